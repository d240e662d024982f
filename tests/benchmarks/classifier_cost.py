"""Measure the CPU cost of each bundle, and of Li et al.'s BiLSTM called once per clip.

    python tests/benchmarks/classifier_cost.py DATA [--model NAME|PATH ...]

DATA contains jaw-movements/. Cost is CPU time per second of real audio with continuous chewing.
For a bundle it runs from opening the file to committed rows. A baseline only cleans and classifies
clips cut at the labels. The exit status is 1 if a bundle costs over 1/20 of Keras `predict`.
"""

import argparse
import contextlib
import io
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from yardstick import measure_fft_pass_s

from cudlog.commands.analyze import command as analyze_command
from cudlog.formats.table_writer import write_table
from cudlog.recognition.bundle import ClassifierMethod, list_shipped_bundles
from cudlog.recognition.classifiers.neural import load_spectrogram_classifier
from cudlog_trainer.data.datasets import load_dataset
from cudlog_trainer.data.segments import SEGMENT_SAMPLE_RATE, extract_segments
from cudlog_trainer.replication.li.cleaning import compute_paper_spectrogram
from cudlog_trainer.training.classifiers.export import export_tflite
from cudlog_trainer.training.classifiers.networks import build_network

REPEAT_COUNT = 3  # the minimum is reported, which excludes the start-up cost of the first
KERAS_CLIP_COUNT = 40  # sampled across the recordings; all clips would take minutes
MIN_SPEEDUP = 20


def measure_cpu_s(function):
    return min(timeit.repeat(function, timer=time.process_time, repeat=REPEAT_COUNT, number=1))


def analyse_file(model, audio_path):
    with tempfile.TemporaryDirectory() as directory, contextlib.redirect_stdout(io.StringIO()):
        arguments = [str(audio_path), "--db", f"{directory}/cow.db", "--model", model]
        arguments += ["--jobs", "1", "--animal", "1", "--start", "2026-05-01T09:00Z"]
        analyze_command.main(arguments, standalone_mode=False)


def measure_baseline_s(classify_spectrograms, clips, stride=1):
    """Return the CPU time for all `clips`, extrapolated from every `stride`-th."""
    sample = clips[::stride]

    def classify_sample():
        for clip in sample:
            classify_spectrograms(compute_paper_spectrogram(clip, filtered=True)[None])

    return measure_cpu_s(classify_sample) * len(clips) / len(sample)


def run_benchmark(data_directory, models):
    """Print the table, and return whether every bundle reaches MIN_SPEEDUP."""
    recordings = load_dataset(data_directory / "jaw-movements")
    clips = [segment.samples for segment in extract_segments(recordings)]
    network = build_network(ClassifierMethod.BILSTM, 3, seed=0)  # weights do not affect the time
    stride = max(1, len(clips) // KERAS_CLIP_COUNT)
    keras_s = measure_baseline_s(partial(network.predict, verbose=0), clips, stride)
    tflite_classifier = load_spectrogram_classifier(export_tflite(network, quantised=False))
    baselines = {
        "BiLSTM per clip, Keras predict": keras_s,
        "BiLSTM per clip, float TFLite": measure_baseline_s(tflite_classifier, clips),
    }
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "chewing.wav"
        samples = np.concatenate([recording.samples for recording in recordings])
        soundfile.write(path, samples, SEGMENT_SAMPLE_RATE)
        bundles = {model: measure_cpu_s(partial(analyse_file, model, path)) for model in models}
    duration_s = sum(recording.duration_s for recording in recordings)
    fft_pass_s = measure_fft_pass_s()
    rows = [
        {
            "model": name,
            "µs per second": round(cpu_s / duration_s * 1e6),
            "FFT passes": round(cpu_s / duration_s / fft_pass_s, 1),
            "times cheaper than Keras": round(keras_s / cpu_s),
        }
        for name, cpu_s in (bundles | baselines).items()
    ]
    write_table(rows, list(rows[0]))
    print(f"\n{len(clips)} movements in {duration_s:.0f} s. FFT pass: {fft_pass_s * 1e6:.0f} µs.")
    return max(bundles.values()) <= keras_s / MIN_SPEEDUP


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", action="append", help="default: every shipped bundle")
    options = parser.parse_args()
    sys.exit(not run_benchmark(options.data, options.model or list_shipped_bundles()))
