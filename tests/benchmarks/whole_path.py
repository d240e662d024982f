"""Splice real movements along expert timelines, then run `analyze`, `sync` and `summary`.

    python tests/benchmarks/whole_path.py DATA [--recordings 5] [--model default]

DATA contains jaw-movements/, daylong/ and noise/. The labelled recordings have no rumination, so
attenuated grazing chews replace it. The shipped models were trained on these movements: the result
tests the pipeline's logic, and is not an accuracy figure.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import soundfile
import soxr

from cudlog.formats.datetimes import format_time
from cudlog.formats.labels import read_track
from cudlog.movements import BITE, CHEW, CHEW_BITE
from cudlog.units import MINUTE_S
from cudlog_trainer.data.datasets import load_dataset, load_noise
from cudlog_trainer.simulation.signals import SAMPLE_RATE
from cudlog_trainer.simulation.splicing import splice_movements

KINDS = (BITE, CHEW, CHEW_BITE)
MIN_MOVEMENTS_PER_KIND = 5
RUMINATION_GAIN_RANGE_DB = (-3, -18)  # relative to grazing, in the day-long recordings
IDLE_S = 300
FILE_S = 600
START_S = 1_777_679_100  # 23:45 UTC, so that the first bout spans midnight
TOTAL_COLUMNS = (
    "heard_rumination_min",
    "heard_eating_min",
    "rumination_bouts",
    "eating_bouts",
    "jaw_movements",
)


def read_expert_track(data_directory, activity):
    labels = read_track(data_directory / f"daylong/expert-jaw-movements/JM_{activity}.txt")
    return [label if label.kind in KINDS else label._replace(kind=CHEW) for label in labels]


def compute_span_min(labels):
    return (labels[-1].end_s - labels[0].start_s) / MINUTE_S


def load_source_clips(data_directory):
    """Return the labelled recordings that have several movements of every kind."""

    def has_all_kinds(clip):
        counts = Counter(label.kind for label in clip.labels)
        return all(counts[kind] >= MIN_MOVEMENTS_PER_KIND for kind in KINDS)

    return list(filter(has_all_kinds, load_dataset(data_directory / "jaw-movements")))


def splice_activities(clip, rumination, grazing, rumination_gain_db):
    """Return the audio of rumination and then grazing, each followed by IDLE_S of background."""
    rng = np.random.default_rng(0)
    parts = [
        splice_movements(clip, labels, labels[-1].end_s + IDLE_S, rng, gain_db)
        for labels, gain_db in ((rumination, rumination_gain_db), (grazing, 0))
    ]
    return np.concatenate(parts)


def concatenate_noise(data_directory):
    clips = load_noise(data_directory / "noise")
    parts = [soxr.resample(clip.samples, clip.sample_rate, SAMPLE_RATE) for clip in clips]
    return np.concatenate(parts)


def run_cudlog(*arguments):
    command = [sys.executable, "-m", "cudlog", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(result.stderr)
    return result.stdout


def summarise_audio(samples, sample_rate, directory, model="default"):
    """Split the audio into files as a recorder does, and return TOTAL_COLUMNS over all days."""
    device, herd, path = (directory / name for name in ("device.db", "herd.db", "part.wav"))
    for offset in range(0, len(samples), FILE_S * sample_rate):
        soundfile.write(path, samples[offset:][: FILE_S * sample_rate].clip(-1, 1), sample_rate)
        start = format_time(START_S + offset // sample_rate)
        run_cudlog(
            "analyze", path, "--db", device, "--animal=1", "--start", start, "--model", model
        )
    run_cudlog("sync", device, "--herd", herd)
    rows = json.loads(run_cudlog("summary", herd, "--tz=UTC", "--format=json"))
    return {column: sum(row[column] or 0 for row in rows) for column in TOTAL_COLUMNS}


def print_errors(data_directory, recording_count, model):
    rumination = read_expert_track(data_directory, "rumination")
    grazing = read_expert_track(data_directory, "grazing")
    rumination_min, grazing_min = compute_span_min(rumination), compute_span_min(grazing)
    print(f"experts: {rumination_min:.1f} min of rumination, {grazing_min:.1f} of grazing")
    clips = load_source_clips(data_directory)
    indices = np.linspace(0, len(clips) - 1, recording_count).round().astype(int)
    gains_db = np.linspace(*RUMINATION_GAIN_RANGE_DB, recording_count)
    for index, gain_db in zip(indices, gains_db, strict=True):
        clip = clips[index]
        with tempfile.TemporaryDirectory() as directory:
            samples = splice_activities(clip, rumination, grazing, gain_db)
            totals = summarise_audio(samples, clip.sample_rate, Path(directory), model)
        print(
            f"{clip.name}, rumination at {gain_db:.0f} dB:"
            f" rumination {totals['heard_rumination_min'] / rumination_min - 1:+.1%},"
            f" eating {totals['heard_eating_min'] / grazing_min - 1:+.1%},"
            f" movements {totals['jaw_movements'] / len(rumination + grazing) - 1:+.1%}"
        )
    with tempfile.TemporaryDirectory() as directory:
        samples = concatenate_noise(data_directory)
        totals = summarise_audio(samples, SAMPLE_RATE, Path(directory), model)
    bout_count = totals["rumination_bouts"] + totals["eating_bouts"]
    print(f"noise clips: {bout_count} bouts from {totals['jaw_movements']} false movements")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--recordings", type=int, default=5)
    parser.add_argument("--model", default="default")
    options = parser.parse_args()
    print_errors(options.data, options.recordings, options.model)
