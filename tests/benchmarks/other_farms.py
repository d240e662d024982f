"""Measure the correction of kinds, and the removal of neighbours and crosstalk.

    python tests/benchmarks/other_farms.py DATA {shifts,second-farm,neighbours,noise,channels}

Audio goes through the recogniser, a device database and the timeline. For held-out figures, give
`shifts` the bundles of a cross-validation with --model. Bundle N of five must not have trained on
every fifth recording from the Nth. With --species, each must not have trained on that forage.
"""

import argparse
import csv
import sys
import tempfile
from dataclasses import replace
from functools import partial
from itertools import combinations, product
from pathlib import Path

import numpy as np
import soundfile
import soxr

from cudlog import recognise
from cudlog.formats.labels import read_track
from cudlog.movements import BITING_KINDS, CHEW, Heard
from cudlog.recognition.bundle import load_bundle
from cudlog_herd.store.database import open_temporary_herd
from cudlog_herd.timeline import crosstalk
from cudlog_trainer.data.datasets import load_dataset, load_noise
from cudlog_trainer.evaluation.cross_farm import build_cross_farm_shifts
from cudlog_trainer.evaluation.metrics import compute_scores, pair_events
from cudlog_trainer.simulation.splicing import generate_background, splice_movements
from cudlog_trainer.simulation.timeline import simulate_activity

sys.path.append(str(Path(__file__).parents[1]))
from support.farms import export_movements, summarise_recordings

FOLD_COUNT = 5
MIN_CHEW_COUNT = 10  # to splice rumination from
RUMINATION_DB = -6  # relative to the chews of grazing
OTHER_FORAGE = "rumination from the other forage"
NOISE_LEVELS_DB = (6, 18)
SHOWN_COLUMNS = ("heard_eating_min", "heard_rumination_min", "neighbour_min")


def run_timeline(*results, gap_s=0):
    """Return the summary row and the exported movements of consecutive recordings."""
    with tempfile.TemporaryDirectory() as directory, open_temporary_herd() as herd:
        row = summarise_recordings(herd, Path(directory), *results, gap_s=gap_s)
        return row, export_movements(herd)


def splice_activity(clip, activity, duration_s, rng, gain_db=0):
    labels = simulate_activity(activity, duration_s, rng).to_labels()
    return splice_movements(clip, labels, duration_s, rng, gain_db)


def score_movements(labels, movements, start_s, duration_s):
    """Return the pairs of the movements whose midpoints are in a part of the audio."""
    shifted = [replace(row, start_s=row.start_s - start_s) for row in movements]
    return pair_events(
        labels, [row for row in shifted if 0 <= row.start_s + row.duration_s / 2 < duration_s]
    )


def load_clips(options):
    clips = load_dataset(options.data / "jaw-movements", lambda _: None)
    return [
        (index, clip)
        for index, clip in enumerate(clips)
        if sum(label.kind == CHEW for label in clip.labels) >= MIN_CHEW_COUNT
    ]


def read_species(options):
    with (options.data / "jaw-movements/features.csv").open() as file:
        return {row["recording"]: row["species"] for row in csv.DictReader(file)}


def list_trials(options):
    """Return each recording with the bundle that it tests."""
    clips, bundles = load_clips(options), list(map(load_bundle, options.model))
    if options.species:
        species = read_species(options)
        held_out = dict(zip(options.species, bundles, strict=True))
        pairs = [(clip, held_out.get(species[clip.name])) for _, clip in clips]
        return [(clip, bundle) for clip, bundle in pairs if bundle]
    bundles *= FOLD_COUNT if len(bundles) == 1 else 1
    folds = [(clip, index % FOLD_COUNT) for index, clip in clips]
    return [(clip, bundles[fold]) for clip, fold in folds if fold < len(bundles)]


def hide_bites(result, rng):
    """Call half the bites chews, mostly the quieter ones, as on an unfamiliar microphone."""
    movements = list(result.movements)
    rows = [index for index, row in enumerate(movements) if row.kind in BITING_KINDS]
    rows.sort(key=lambda index: movements[index].energy_db + rng.normal(0, 4))
    for index in rows[: len(rows) // 2]:
        movements[index] = replace(movements[index], kind=CHEW)
    return Heard(movements, result.spans)


def measure_shifts(options):
    trials = list_trials(options)
    print(f"{len(trials)} recordings. Bite count error (%) and event F1, before and after.")
    shifts = {
        "none": lambda clip, _: clip,
        **({} if options.species else build_cross_farm_shifts()),
    }
    shifts[OTHER_FORAGE], species, clips = (
        shifts["none"],
        read_species(options),
        load_clips(options),
    )
    for name, shift in shifts.items():
        pairs = {}
        for seed, (clip, bundle) in enumerate(trials):
            rng = np.random.default_rng(seed)
            others = [other for _, other in clips if species[other.name] != species[clip.name]]
            source = others[seed % len(others)] if name == OTHER_FORAGE else clip
            rumination = splice_activity(source, "rumination", 60, rng, RUMINATION_DB)
            is_microphone = "tilt" in name or "clipped" in name  # it changes rumination too
            grazing = clip if is_microphone else shift(clip, rng)
            joined = replace(grazing, samples=np.append(grazing.samples, rumination))
            audio = shift(joined, rng).samples if is_microphone else joined.samples
            result = recognise(audio / (2 * np.abs(audio).max()), clip.sample_rate, bundle)
            score = partial(
                score_movements, grazing.labels, start_s=0, duration_s=grazing.duration_s
            )
            for suffix, heard in (
                ("", result),
                (", half the bites hidden", hide_bites(result, rng)),
            ):
                stages = heard.movements, run_timeline(heard)[1]
                pairs.setdefault(name + suffix, []).append(list(map(score, stages)))
        for title, rows in pairs.items():
            before, after = map(compute_scores, zip(*rows, strict=True))
            print(
                f"{title}: {100 * before.bite_count_error:.1f}, {100 * after.bite_count_error:.1f};"
                f" {before.event_f1:.3f}, {after.event_f1:.3f}",
                flush=True,
            )


def measure_second_farm(options):
    directory = options.data / "second-farm"
    grazing, rate = soundfile.read(directory / "grazing.flac")
    audio = {"G": grazing, "R": soundfile.read(directory / "rumination.flac")[0]}
    labels = read_track(directory / "grazing.txt")
    bite_count = sum(label.kind in BITING_KINDS for label in labels)
    print("G is grazing, R is rumination, and a space is ten minutes between two files.")
    for layout in ("G", "GR", "RG", "G R", "R G", "GR" * 6, "RG" * 6, "R" * 5 + "G" * 10):
        files = [np.concatenate([audio[part] for part in parts]) for parts in layout.split()]
        results = [recognise(samples, rate, options.model[0]) for samples in files]
        row, movements = run_timeline(*results, gap_s=600)
        durations_s = [len(audio[part]) / rate if part in audio else 600 for part in layout]
        starts_s = np.cumsum([0, *durations_s])[:-1][[part == "G" for part in layout]]
        scores = compute_scores(
            score_movements(labels, movements, start_s, len(grazing) / rate) for start_s in starts_s
        )
        ratio = (row["eating_bites"] or 0) / bite_count / len(starts_s)
        print(f"{layout}: bites {ratio:.2f}, event F1 {scores.event_f1:.2f}", flush=True)


def measure_neighbours(options):
    print("The wearer grazes for 5 minutes and ruminates for 5; a neighbour then chews for 5.")
    print(f"Each recording's {SHOWN_COLUMNS}")
    for rumination_db, activity, drop_db in product(
        (-6, -18), ("grazing", "rumination"), (20, 27, 35)
    ):
        rows = []
        for seed, clip in load_clips(options)[::8]:
            rng, gains_db = np.random.default_rng(seed), {"grazing": 0, "rumination": rumination_db}
            parts = [*gains_db.items(), (activity, gains_db[activity] - drop_db)]
            audio = [splice_activity(clip, name, 300, rng, gain_db) for name, gain_db in parts]
            audio.insert(2, generate_background(clip, 120, rng))
            result = recognise(np.concatenate(audio), clip.sample_rate, options.model[0])
            row, _ = run_timeline(result)
            rows.append([row[name] for name in SHOWN_COLUMNS])
        print(f"rumination {rumination_db} dB, {activity} {drop_db} dB down: {rows}", flush=True)


def measure_noise(options):
    """Mix noise into three of eight minutes of the wearer's own chewing."""
    clips, rng = load_clips(options), np.random.default_rng(0)
    noises = load_noise(options.data / "noise", lambda _: None)[::4]
    for activity in ("rumination", "grazing"):
        totals = np.zeros((len(NOISE_LEVELS_DB), len(SHOWN_COLUMNS)))
        for noise, (_, clip) in zip(noises, clips * 2, strict=False):
            audio, rate = splice_activity(clip, activity, 480, rng), clip.sample_rate
            samples = np.zeros_like(audio)
            resampled = soxr.resample(noise.samples, noise.sample_rate, rate)
            samples[60 * rate : 240 * rate] = np.resize(resampled / resampled.std(), 180 * rate)
            for index, level_db in enumerate(NOISE_LEVELS_DB):
                mixed = audio + samples * audio.std() * 10 ** (level_db / 20)
                row, _ = run_timeline(
                    recognise(mixed / np.abs(mixed).max(), rate, options.model[0])
                )
                totals[index] += [row[name] for name in SHOWN_COLUMNS]
        print(f"{8 * len(noises)} minutes of {activity}, with noise {NOISE_LEVELS_DB} dB above it:")
        print(SHOWN_COLUMNS, totals.round(1).tolist(), flush=True)


def measure_channels(options):
    """Pair the real movement times of different cows, as if one were always the louder."""
    paths = sorted((options.data / "daylong/detected-jaw-movements").glob("*P2*.txt"))
    tracks = [np.loadtxt(path, usecols=(0, 1), ndmin=2) for path in paths if path.stat().st_size]
    midpoints_s = [np.sort(track.mean(axis=1)) for track in tracks]
    removed_count = total_count = 0
    for own_s, other_s in combinations(midpoints_s, 2):
        own = crosstalk.Channel(own_s, np.full(len(own_s), -40.0), np.array([-60.0]))
        other = crosstalk.Channel(other_s, np.full(len(other_s), -20.0), np.array([-60.0]))
        removed_count += crosstalk.find_shared_movements(own, other).sum()
        total_count += len(own_s)
    print(f"{removed_count} of {total_count} movements were removed by chance")


if __name__ == "__main__":
    measurements = {
        "shifts": measure_shifts,
        "second-farm": measure_second_farm,
        "neighbours": measure_neighbours,
        "noise": measure_noise,
        "channels": measure_channels,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("measurement", choices=measurements)
    parser.add_argument("--model", nargs="+", default=["default"])
    parser.add_argument("--species", nargs="+", help="the forage that each model has not heard")
    arguments = parser.parse_args()
    measurements[arguments.measurement](arguments)
