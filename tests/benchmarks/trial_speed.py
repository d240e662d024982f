"""Measure the CPU time of trial-stats for a Latin square of 48 cows and 84 days.

    python tests/benchmarks/trial_speed.py

Four cows are simulated and synced. The others have copies of their cached days, which are all that
trial-stats reads.
"""

import csv
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from herd_scale import measure_cpu_s
from report_scale import add_cow_copies

from cudlog.units import DAY_S
from cudlog_herd.farm import read_farm, save_farm_settings
from cudlog_herd.store.database import open_herd
from cudlog_herd.timeline.daily_cache import refresh_stale_days
from cudlog_trainer.simulation.herd import log_cow, simulate_cow_days

COW_COUNT, TEMPLATE_COUNT, PERIOD_DAYS, TREATMENTS = 48, 4, 28, "ABC"
START = datetime(2026, 5, 4, tzinfo=UTC)


def write_herd(path):
    start_s = int(START.timestamp())
    end_s = start_s + len(TREATMENTS) * PERIOD_DAYS * DAY_S
    cows = [simulate_cow_days(f"{seed:04}", start_s, end_s, seed) for seed in range(TEMPLATE_COUNT)]
    with open_herd(path, create=True) as herd:
        save_farm_settings(herd, tz="UTC", feeding="pasture")
        for seed, cow in enumerate(cows):
            log_cow(herd, cow, seed)
        refresh_stale_days(herd, read_farm(herd).bout_model)
    add_cow_copies(path, cows, COW_COUNT)


def write_design(path):
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["animal", "period", "treatment", "start", "end"])
        for cow in range(COW_COUNT):
            for period in range(len(TREATMENTS)):
                start = START.date() + timedelta(period * PERIOD_DAYS)
                treatment = TREATMENTS[(cow + period * (1 + cow % 2)) % len(TREATMENTS)]
                end = start + timedelta(PERIOD_DAYS - 1)
                writer.writerow([f"{cow:04}", period + 1, treatment, start, end])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        herd_path, design_path = Path(directory, "herd.db"), Path(directory, "design.csv")
        write_herd(herd_path)
        write_design(design_path)
        arguments = ("trial-stats", herd_path, "--design", design_path)
        print(f"trial-stats          {measure_cpu_s(*arguments):5.1f} CPU s")
        print(f"trial-stats --output {measure_cpu_s(*arguments, '-o', directory):5.1f} CPU s")
        print(Path(directory, "methods.txt").read_text(encoding="utf-8"))
