"""Measure the error of daily totals when parts of real cow-days are deleted.

    python tests/benchmarks/gap_filling.py DATA

Each cow's recordings from Martinez-Rau et al. 2023 become consecutive days, aligned at the time
when the halter was fitted. The movements are those that the study's detector found. Each summary
with deleted time is compared with the summary of the complete day.
"""

import argparse
import re
import sys
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np

from cudlog.units import DAY_S
from cudlog_herd.store.database import open_temporary_herd
from cudlog_trainer.simulation.timeline import MovementTimeline

sys.path.append(str(Path(__file__).parents[1]))
from support.herd import read_summary_rows
from support.timeline import create_duty_cycle, log_device

PART_S = 21_838.5
COLUMNS = ("rumination_min", "eating_min")
MAX_GAP_S = DAY_S // 10


def read_cows(directory):
    """Return each cow's movements and number of days. Kinds are omitted: they leak the answer."""
    days_by_cow = defaultdict(lambda: defaultdict(list))
    for path in sorted((directory / "daylong/detected-jaw-movements").glob("*.txt")):
        day, cow, part = re.match(r"(D\d+RS\d+)ID(\d+)P(\d)", path.name).groups()
        if path.stat().st_size:
            times_s = np.loadtxt(path, usecols=(0, 1), ndmin=2) + PART_S * (int(part) - 1)
            days_by_cow[cow][day].append(times_s[times_s[:, 1] < DAY_S])
    cows = []
    for days in days_by_cow.values():
        parts = [part + DAY_S * index for index, day in enumerate(days.values()) for part in day]
        start_s, end_s = np.concatenate(parts).T
        kinds = np.full(len(start_s), "chew")
        cows.append((MovementTimeline(start_s, end_s - start_s, kinds, []), len(days)))
    return cows


def summarise_cows(cows, create_gaps):
    """Return the shape (cow-days, 2, 2): COLUMNS, as estimated and as observed."""
    totals = []
    for cow, day_count in cows:
        with open_temporary_herd() as herd:
            log_device(herd, cow, day_count * DAY_S, gaps=create_gaps(day_count))
            rows = read_summary_rows(herd, min_coverage=0.1)
        totals += [[[row[p + name] for name in COLUMNS] for p in ("", "heard_")] for row in rows]
    return np.array(totals, float)


def repeat_daily(starts_s, length_s):
    """Return a gap at each start. `starts_s` has one row for each day, of times within that day."""
    starts_s = starts_s + DAY_S * np.arange(len(starts_s))[:, None]
    # A gap that passes the end of its day continues at the start of that day.
    day_ends_s = (starts_s // DAY_S + 1) * DAY_S
    ends_s = starts_s + length_s
    inside = np.c_[starts_s.ravel(), np.minimum(ends_s, day_ends_s).ravel()]
    return np.r_[inside, np.c_[day_ends_s.ravel(), ends_s.ravel()] - DAY_S]


def create_random_gaps(rng, gap_count, day_count):
    return repeat_daily(rng.integers(0, DAY_S, (day_count, gap_count)), MAX_GAP_S / gap_count)


def create_fixed_gaps(start_s, days, day_count):
    return repeat_daily(np.full((day_count, 1), start_s), MAX_GAP_S)[:day_count][days]


def create_shifted_duty_cycle(on_s, period_s, offset_s, day_count):
    return create_duty_cycle(on_s, period_s, (day_count + 1) * DAY_S) + offset_s - period_s


def list_scenarios(rng):
    """Return, for each scenario's name, a function for each run that returns a cow's gaps."""
    starts_s = range(0, DAY_S, MAX_GAP_S)
    scenarios = {
        "one random gap of 10%": [partial(create_random_gaps, rng, 1)] * 20,
        "12 random gaps of 12 min": [partial(create_random_gaps, rng, 12)] * 4,
        "10% at a fixed hour, every third day": [
            partial(create_fixed_gaps, start_s, slice(first_day, None, 3))
            for start_s in starts_s
            for first_day in range(3)
        ],
        "10% at a fixed hour, every day": [
            partial(create_fixed_gaps, start_s, slice(None)) for start_s in starts_s
        ],
    }
    for on_s, period_s in ((55, 60), (60, 120), (60, 300), (300, 1500), (600, 3000)):
        offsets_s = range(0, period_s, on_s)  # together, the runs observe the whole day
        scenarios[f"{on_s} s in {period_s}"] = [
            partial(create_shifted_duty_cycle, on_s, period_s, offset_s) for offset_s in offsets_s
        ]
    return scenarios


def run_benchmark(directory, selection):
    cows = read_cows(directory)
    truth = summarise_cows(cows, lambda _: ())[:, 0]
    print(f"{len(truth)} cow-days, with means of {truth.mean(axis=0).round()} min")
    for name, runs in list_scenarios(np.random.default_rng(0)).items():
        if selection not in name:
            continue
        totals = np.array([summarise_cows(cows, create_gaps) for create_gaps in runs])
        is_changed = (totals[:, :, 0] != totals[:, :, 1]).any(axis=-1)
        errors = (totals - truth[:, None])[is_changed]
        bias_pct = 100 * errors.mean(axis=0) / truth.mean(axis=0)
        run_bias_pct = 100 * (totals[:, :, 0] - truth).sum(axis=1) / is_changed.sum(axis=1)[:, None]
        worst_pct = np.abs(run_bias_pct / truth.mean(axis=0)).max(axis=0)
        error_min = abs(errors[:, 0]).mean(axis=0)
        print(
            f"{name}: bias {bias_pct[0].round(1)} % (unfilled {bias_pct[1].round(1)}), worst run "
            f"{worst_pct.round(1)} %, mean absolute error {error_min.round()} min",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", default="", help="run the scenarios whose name contains this")
    options = parser.parse_args()
    run_benchmark(options.data, options.only)
