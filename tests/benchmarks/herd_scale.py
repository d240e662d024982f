"""Measure the CPU time and the disk space for one day of a large herd.

    python tests/benchmarks/herd_scale.py [--cows 500] [--history-days 0]

Every cow has the same simulated day. Confidence and energy are random, so they compress no better
than real values. History days have listening spans but no movements: they enlarge every index and
directory listing, and still fit on a small disk.
"""

import argparse
import resource
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from cudlog.movements import LISTENING, Heard, JawMovement, Span
from cudlog.store import rows
from cudlog.store.writer import DeviceStore
from cudlog.units import DAY_S, HOUR_S
from cudlog_herd.sync.destinations import DirectoryDestination
from cudlog_herd.sync.push import push_database
from cudlog_trainer.simulation.timeline import KINDS, simulate_day

TODAY = date(2026, 5, 1)
# From 05:00, so that the data spans two UTC days, as it does on a farm.
START_S = (TODAY - date(1970, 1, 1)).days * DAY_S + 5 * HOUR_S


def write_device_database(path, origin_utc, result):
    batch = rows.RowBatch(rows.StreamRow("cow", "default@00000000", tuple(KINDS), "microphone"))
    batch.add_result(result)
    clock = rows.ClockRow(
        rows.generate_uid(), "pi", rows.MICROPHONE, None, origin_utc, rows.NETWORK
    )
    with DeviceStore(path) as store:
        store.commit(clock, [batch])
    return path


def simulate_recognised_day():
    day, rng = simulate_day(), np.random.default_rng(0)
    confidence, energy_db = rng.uniform(0.4, 1, len(day.kind)), rng.normal(-35, 6, len(day.kind))
    movements = map(
        JawMovement, day.start_s, day.duration_s, day.kind, confidence, energy_db, strict=True
    )
    spans = [
        Span(start, start + 60, LISTENING, rng.normal(-40, 6)) for start in range(0, DAY_S, 60)
    ]
    return Heard(list(movements), spans)


def push_copies(template_path, cards_directory, inbox, cow_count):
    """Copy a device database for each cow, with new identifiers, and push each copy."""
    cards_directory.mkdir()
    for cow in range(cow_count):
        path = Path(shutil.copy(template_path, cards_directory / f"{cow}.db"))
        with closing(sqlite3.connect(path)) as connection, connection:
            uid = rows.generate_uid()
            connection.execute("UPDATE clocks SET uid = ?, device = ?", (uid, f"pi-{cow}"))
            connection.execute("UPDATE streams SET uid = ?, animal = ?", (uid, f"{cow:04}"))
        push_database(path, DirectoryDestination(inbox))


def measure_cpu_s(*arguments):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "cudlog", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def run_benchmark(directory, cow_count, history_days):
    inbox, cards, herd = directory / "inbox", directory / "cards", directory / "herd.db"
    inbox.mkdir()
    measure_cpu_s("farm", "--herd", herd, "--tz=UTC", "--day-start=05:00", "--feeding=pasture")
    if history_days:
        history = Heard([], [Span(0, history_days * DAY_S, LISTENING, -40)])
        path = write_device_database(directory / "past.db", START_S - history_days * DAY_S, history)
        push_copies(path, directory / "old-cards", inbox, cow_count)
        measure_cpu_s("sync", inbox, "--herd", herd)
    day = simulate_recognised_day()
    push_copies(
        write_device_database(directory / "today.db", START_S, day), cards, inbox, cow_count
    )
    initial_size = herd.stat().st_size
    herd_copy = shutil.copy(herd, directory / "copy.db")

    print(f"{cow_count} cows, {len(day.movements):,} movements each, {history_days} earlier days")
    for name, arguments in {
        "sync of pushed parcels": ("sync", inbox, "--herd", herd),
        "sync of device databases": ("sync", cards, "--herd", herd_copy),
        "sync with nothing new": ("sync", inbox, "--herd", herd),
        "summary of the day": ("summary", herd, "--format=csv", "--from", TODAY),
        "summary of 30 days": ("summary", herd, "--format=csv", "--from", TODAY - timedelta(29)),
    }.items():
        print(f"{name:<25}{measure_cpu_s(*arguments):6.1f} CPU s")
    growth = (herd.stat().st_size - initial_size) / (cow_count * len(day.movements))
    print(f"{'herd database':<25}{growth:6.2f} bytes per movement")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cows", type=int, default=500)
    parser.add_argument("--history-days", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        run_benchmark(Path(temporary_directory), options.cows, options.history_days)
