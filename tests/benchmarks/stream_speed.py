"""Prints the costs of `run --stdin` and `Recogniser.feed` in docs/speed.md, in FFT passes."""

import argparse
import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import soxr
from analyze_speed import create_database_name, read_grazing
from yardstick import SAMPLE_RATE, measure_fft_pass_s

from cudlog import Recogniser

WARM_UP_S = 20
# Runs the daemon twice and times the second run, so that the first absorbs start-up.
MEASUREMENT_CODE = """
import os, sys, time
from cudlog.cli import main
pipe = os.dup(0)
for source, database in (os.open(sys.argv[1], os.O_RDONLY), "warm-up.db"), (pipe, sys.argv[2]):
    os.dup2(source, 0)
    start_s = time.process_time()
    main(["run", "--stdin", "--db", database, *sys.argv[3:]], standalone_mode=False)
print(time.process_time() - start_s)
"""


def measure_daemon_s(samples, sample_rate):
    """Return the CPU seconds of `run --stdin`, which reads from a pipe."""
    samples[: WARM_UP_S * sample_rate].tofile("warm-up.raw")
    arguments = "warm-up.raw", create_database_name(), "--rate", str(sample_rate)
    command = sys.executable, "-c", MEASUREMENT_CODE, *arguments
    result = subprocess.run(command, input=samples.tobytes(), capture_output=True, check=True)
    return float(result.stdout.splitlines()[-1])


def measure_feed_s(samples, sample_rate):
    """Return the CPU seconds of `Recogniser.feed`, with 1 s of audio in each call."""
    recogniser, start_s = Recogniser(sample_rate), time.process_time()
    for start in range(0, len(samples), sample_rate):
        recogniser.feed(samples[start : start + sample_rate])
    return time.process_time() - start_s


def run_benchmarks(data_directory, round_count):
    grazing = read_grazing(data_directory)
    for name, measure_s, sample_rate in (
        ("run --stdin", measure_daemon_s, 48_000),
        ("Recogniser.feed", measure_feed_s, SAMPLE_RATE),
        ("Recogniser.feed", measure_feed_s, 48_000),
    ):
        samples = soxr.resample(grazing, SAMPLE_RATE, sample_rate)
        rounds = [
            (measure_s(samples, sample_rate), measure_fft_pass_s()) for _ in range(round_count)
        ]
        cpu_s, pass_s = map(min, zip(*rounds, strict=True))
        cost_s = cpu_s * sample_rate / len(samples)
        print(f"{name}, {sample_rate} Hz: {cost_s * 1e6:.0f} µs, {cost_s / pass_s:.1f} passes")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory of the public data sets")
    parser.add_argument("--rounds", type=int, default=7, help="the fastest round is reported")
    arguments = parser.parse_args()
    data_directory = arguments.data.resolve()
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        run_benchmarks(data_directory, arguments.rounds)
