"""Prints the figures for `analyze` in docs/speed.md, which gives the method."""

import argparse
import contextlib
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import numpy as np
import soundfile
import soxr
from yardstick import SAMPLE_RATE, measure_fft_pass_s

from cudlog.formats.labels import read_track

# suffix, sample rate, subtype, channel count, seconds
FORMATS = [
    ("wav", SAMPLE_RATE, "PCM_16", 1, 3600),
    ("wav", SAMPLE_RATE, "FLOAT", 1, 1800),
    ("wav", 16_000, "PCM_16", 1, 1800),
    ("wav", 44_100, "PCM_16", 1, 1800),
    ("wav", 48_000, "PCM_16", 1, 1800),
    ("wav", 48_000, "PCM_24", 2, 1800),
    ("wav", 384_000, "PCM_16", 1, 300),
    ("flac", SAMPLE_RATE, "PCM_16", 1, 900),
    ("mp3", 44_100, None, 1, 600),
    ("ogg", SAMPLE_RATE, None, 1, 600),
]
# Runs `analyze` once per argument list and times the last, so that the first absorbs start-up.
MEASUREMENT_CODE = """
import json, sys, time
from cudlog.cli import main
for arguments in json.loads(sys.argv[1]):
    start_s = time.process_time()
    main(["analyze", *arguments], standalone_mode=False)
cpu_s = time.process_time() - start_s
from cudlog.system.hardware import read_peak_memory_mb
print(json.dumps([cpu_s, read_peak_memory_mb()]))
"""


def write_audio(path, samples, duration_s, sample_rate=SAMPLE_RATE, subtype=None, channel_count=1):
    """Repeat `samples`, which are int16 at SAMPLE_RATE, to fill a file of `duration_s`."""
    resampler = soxr.ResampleStream(SAMPLE_RATE, sample_rate, 1, "int16")
    blocks = samples[: len(samples) // SAMPLE_RATE * SAMPLE_RATE].reshape(-1, SAMPLE_RATE)
    with soundfile.SoundFile(path, "w", sample_rate, channel_count, subtype) as file:
        for block in itertools.islice(itertools.cycle(blocks), duration_s):
            block = block if sample_rate == SAMPLE_RATE else resampler.resample_chunk(block)
            block = block / 32768 if subtype == "FLOAT" else block  # libsndfile does not scale it
            file.write(np.repeat(block[:, None], channel_count, axis=1))
    return path


def run_python(*arguments):
    """Return the wall seconds, CPU seconds and standard output of a new Python process."""
    start_wall_s, start_cpu_s = time.perf_counter(), sum(os.times()[2:4])
    result = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, check=True)
    return time.perf_counter() - start_wall_s, sum(os.times()[2:4]) - start_cpu_s, result.stdout


def create_database_name():
    return f"{time.time_ns()}.db"


def measure_analyze(*paths):
    """Return the CPU seconds for the last of `paths`, and the peak memory in MB."""
    database = create_database_name()
    runs = json.dumps([[path, "--db", database] for path in paths])
    return json.loads(run_python("-c", MEASUREMENT_CODE, runs)[2].splitlines()[-1])


def measure_decoding_s(path):
    """Return the CPU seconds in which the faster of libsndfile and FFmpeg decodes the file."""
    start_s = time.process_time()
    with soundfile.SoundFile(path) as file:
        while len(file.read(2**16, "int16" if file.subtype == "PCM_16" else "float32")):
            pass
    middle_s = time.process_time()
    with av.open(path) as container:
        for _ in container.decode(audio=0):
            pass
    return min(middle_s - start_s, time.process_time() - middle_s)


def report_cost(name, path, warm_up_path, duration_s, round_count):
    rounds = [
        (*measure_analyze(warm_up_path, path), measure_decoding_s(path), measure_fft_pass_s())
        for _ in range(round_count)
    ]
    cost_s, peak_mb, decoding_s, pass_s = np.min(rounds, axis=0) / (duration_s, 1, duration_s, 1)
    print(
        f"{name}: {cost_s * 1e6:.0f} µs per second, {cost_s / pass_s:.1f} passes, decoding "
        f"{decoding_s / pass_s:.1f} passes, one pass {pass_s * 1e6:.0f} µs, {peak_mb:.0f} MB"
    )


def read_grazing(data_directory):
    """Return all the public recordings as one int16 array."""
    paths = sorted((data_directory / "jaw-movements" / "audios").glob("*.wav"))
    return np.concatenate([soundfile.read(path, dtype="int16")[0] for path in paths])


def run_benchmarks(data_directory, round_count, scale):
    grazing = read_grazing(data_directory)

    def scale_duration(duration_s):
        return max(round(duration_s * scale), 1)

    for suffix, *encoding, duration_s in FORMATS:
        duration_s = scale_duration(duration_s)
        path = write_audio(f"audio.{suffix}", grazing, duration_s, *encoding)
        warm_up_path = write_audio(f"warm-up.{suffix}", grazing, 5, *encoding)
        report_cost(f"{suffix} {encoding}", path, warm_up_path, duration_s, round_count)

    short_path = write_audio("short.wav", grazing, 1)
    hiss = np.random.default_rng(0).normal(0, 30, 60 * SAMPLE_RATE).astype(np.int16)
    duration_s = scale_duration(3600)
    path = write_audio("audio.wav", hiss, duration_s)
    report_cost("idle", path, write_audio("warm-up.wav", grazing, 5), duration_s, round_count)

    for duration_s in (60, scale_duration(36_000)):
        _, peak_mb = measure_analyze(write_audio("audio.wav", grazing, duration_s))
        print(f"Peak memory for {duration_s} s: {peak_mb:.0f} MB")

    command = "-m", "cudlog", "analyze"
    timings = [
        run_python(*command, short_path, "--db", create_database_name())[:2]
        for _ in range(round_count)
    ]
    print("Start-up: {:.2f} s, {:.2f} s of CPU".format(*np.median(timings, axis=0)))

    Path("batch").mkdir()
    for index in range(12):
        write_audio(f"batch/{index}.wav", np.roll(grazing, index), scale_duration(7200))
    for job_count in (1, 2):
        options = "--db", create_database_name(), "--jobs", job_count
        wall_s, cpu_s, _ = run_python(*command, "batch", *options)
        print(f"--jobs {job_count}: {wall_s:.2f} s, {cpu_s:.2f} s of CPU")

    paths = list((data_directory / "daylong" / "detected-jaw-movements").glob("*.txt"))
    start_s = time.process_time()
    label_count = sum(len(read_track(path)) for path in paths)
    print(f"Reading {label_count} labels: {time.process_time() - start_s:.2f} s of CPU")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory of the public data sets")
    # On a shared server, one round can take 50% longer than the next.
    parser.add_argument("--rounds", type=int, default=7, help="the fastest round is reported")
    parser.add_argument("--scale", type=float, default=1, help="multiplies each file's duration")
    arguments = parser.parse_args()
    data_directory = arguments.data.resolve()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed program has cached bytecode
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        run_benchmarks(data_directory, arguments.rounds, arguments.scale)
