"""Measure detection, retention and false episodes on simulated herds.

    python tests/benchmarks/alert_rates.py [--cows 1500] [--seed 1]

The variation between a cow's days comes from the expert bouts of Martinez-Rau et al. 2023, in
$CUDLOG_DATA/daylong/bouts. Time in the barn is unlabelled, so a day's value is the fraction of its
other time that was spent in each activity. The logarithms of these fractions, less each cow's mean,
give the covariance of rumination and eating from which simulated days are drawn. Two more
scenarios use the bouts of `simulate_cow_days`, whose activities vary independently by 8%.

Every third cow has one illness, which starts at a random hour of days 16 to 32. A cow that already
had an episode at that hour is not counted. False episodes are counted in the same herds without
illness, from the first assessed day.

The input is the true hourly minutes. tests/herd/alerts/test_assessment.py starts from movements.
"""

import argparse
import os
import re
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

import numpy as np

from cudlog.formats.labels import read_track
from cudlog.units import DAY_H, DAY_S, HOUR_S
from cudlog_herd.alerts.drops import MIN_BASELINE_DAYS
from cudlog_herd.alerts.tracking import HerdHours, track_episodes
from cudlog_herd.intervals import compute_bin_durations, merge_intervals
from cudlog_trainer.simulation.herd import (
    BETWEEN_ANIMAL_CV,
    MEAN_DAILY_MIN,
    MEAN_START_HOURS_UTC,
    simulate_cow_days,
)

DAY_COUNT = 45
HOUR_COUNT = DAY_COUNT * DAY_H
KINDS = ("rumination", "grazing")  # in the order of ACTIVITIES
MIN_REAL_DAY_H = 20  # one of the 23 recordings ends after 9 hours
DROP, ILL_DAYS, DAILY_DECLINE, DECLINE_LIMIT = 0.3, 5, 0.02, 0.25
SICK_STRIDE = 3
MORNING_H = 5
HOURLY_VARIANCE_SHARE = 1 / 3  # assumed: this part is independent between hours, the rest by day
AFFECTED = {"both": (1, 1), "rumination": (1, 0)}


def measure_real_covariance(directory):
    seconds = defaultdict(Counter)
    for path in sorted(directory.glob("*.txt")):
        day, cow = re.match(r"D(\d+)RS\d+ID(\d+)", path.name).groups()
        labels = read_track(path)
        seconds[cow, day]["total"] += max(label.end_s for label in labels)
        for start_s, end_s, kind in labels:
            seconds[cow, day][kind.split()[0].lower()] += end_s - start_s
    by_cow = defaultdict(list)
    for (cow, _), day in seconds.items():
        if day["total"] >= MIN_REAL_DAY_H * HOUR_S:
            by_cow[cow].append([day[kind] / (day["total"] - day["barn"]) for kind in KINDS])
    residuals = np.vstack([np.log(days) - np.log(days).mean(axis=0) for days in by_cow.values()])
    return residuals.T @ residuals / (len(residuals) - len(by_cow)), len(residuals)


def simulate_hours(cow_count, covariance, gap_h, rng):
    """Return the hourly minutes of each activity, and of audio."""
    weights = np.stack(
        [np.bincount(np.array(MEAN_START_HOURS_UTC[kind], int), minlength=DAY_H) for kind in KINDS]
    )
    weights = (weights + 0.2) / (weights + 0.2).sum(axis=1, keepdims=True)

    def draw_factors(factor_covariance, count):
        """Return log-normal factors with a mean of 1 and shape (activities, count, cows)."""
        log_covariance = np.log1p(factor_covariance)
        mean = -np.diag(log_covariance) / 2
        return np.exp(rng.multivariate_normal(mean, log_covariance, (cow_count, count))).T

    hourly_covariance = HOURLY_VARIANCE_SHARE * np.diag(np.diag(covariance))
    hour_factors = draw_factors(hourly_covariance / np.square(weights).sum(axis=1), HOUR_COUNT)
    # A cow's days start at a random hour. 24 hours then contain 2/3 of a day's variance on average.
    days = (np.arange(HOUR_COUNT)[:, None] + rng.integers(DAY_H, size=cow_count)) // DAY_H
    day_factors = draw_factors(1.5 * (covariance - hourly_covariance), DAY_COUNT + 1)
    factors = (hour_factors * day_factors[:, days, np.arange(cow_count)]).transpose(0, 2, 1)
    mean_min = np.array([MEAN_DAILY_MIN[kind] for kind in KINDS])[:, None, None]
    mean_min = mean_min * rng.normal(1, BETWEEN_ANIMAL_CV, (2, cow_count, 1))
    active_min = mean_min * np.tile(weights, DAY_COUNT)[:, None] * factors
    gap_starts = rng.integers(DAY_H, size=(cow_count, DAY_COUNT, 1))
    is_observed = ((np.arange(DAY_H) - gap_starts) % DAY_H >= gap_h).reshape(cow_count, -1)
    return (active_min * is_observed).astype("f4"), 60 * is_observed


def simulate_bout_hours(cow_count, variation, rng):
    """As `simulate_hours`, from the bouts of `simulate_cow_days`."""
    edges_s = 20_000 * DAY_S + HOUR_S * np.arange(HOUR_COUNT + 1)
    active_min = np.empty((2, cow_count, HOUR_COUNT), "f4")
    for index in range(cow_count):
        bouts = simulate_cow_days("", edges_s[0], edges_s[-1], rng, variation).bouts
        for row, kind in enumerate(KINDS):
            intervals = merge_intervals([bout[:2] for bout in bouts if bout.kind == kind])
            active_min[row, index] = compute_bin_durations(intervals, edges_s) / 60
    return active_min, np.full(active_min.shape[1:], 60)


def find_episodes(active_min, listened_min, group_size):
    """Return whether each cow is listed at the end of each hour, and the numbers of episodes."""
    animals = [str(index) for index in range(len(listened_min))]
    hours = HerdHours(
        0,
        animals,
        active_min.astype("f4"),
        listened_min.astype("f4"),
        np.full(len(animals), HOUR_COUNT),
        lambda animal, _: str(int(animal) // group_size),
    )
    is_listed, counts = np.zeros(listened_min.shape, bool), Counter()
    for item in track_episodes(hours).episodes:
        counts["cow" if item.animal else "group"] += 1
        if item.animal:
            end_s = max(
                drop.end_s or (DAY_COUNT + 1) * DAY_S for drop in item.episode.drops.values()
            )
            is_listed[
                int(item.animal), item.episode.start_s // HOUR_S - 1 : end_s // HOUR_S - 1
            ] = 1
    return is_listed, counts


def simulate_illness(active_min, listened_min, group_size, affected, get_drop, rng):
    """Return the onset hour of each cow that falls ill, and its listing from then on."""
    onsets = rng.integers(15 * DAY_H, (DAY_COUNT - 13) * DAY_H, len(listened_min))
    is_sick = np.arange(len(onsets)) % SICK_STRIDE == 0
    age_days = (np.arange(HOUR_COUNT) - onsets[:, None] + 0.5) / DAY_H
    drop = get_drop(age_days) * (age_days > 0) * is_sick[:, None]
    factors = 1 - np.array(affected)[:, None, None] * drop
    is_listed, _ = find_episodes(active_min * factors, listened_min, group_size)
    return [
        (onset, row[onset:])
        for onset, row in zip(onsets[is_sick], is_listed[is_sick], strict=True)
        if not row[onset - 1]
    ]


def run_scenario(name, herd, rng):
    cow_count, group_size = len(herd[1]), herd[2]
    is_listed, counts = find_episodes(*herd)
    cow_days = cow_count * (DAY_COUNT - MIN_BASELINE_DAYS - 1)
    print(
        f"\n{name}, groups of {group_size}\n  false episodes per 100"
        f" days: cow {100 * counts['cow'] / cow_days:.2f},"
        f" group {100 * counts['group'] * group_size / cow_days:.2f};"
        f" healthy cows listed {is_listed[:, MORNING_H - 1 :: DAY_H].sum() / cow_days:.1%}"
    )
    for activity, affected in AFFECTED.items():
        cows = simulate_illness(*herd, affected, lambda age: DROP * (age < ILL_DAYS), rng)
        detected = np.mean([listed[:DAY_H].any() for _, listed in cows])
        retained, always_listed, cleared = [], [], []
        for onset, listed in cows:
            mornings = np.arange((MORNING_H - 1 - onset) % DAY_H, ILL_DAYS * DAY_H, DAY_H)
            always_listed.append(listed[mornings[mornings >= DAY_H - 1]].all())
            if listed[: ILL_DAYS * DAY_H].any():
                retained.append(listed[mornings[mornings >= listed.argmax()]].all())
                cleared.append(listed[ILL_DAYS * DAY_H :].argmin())
        line = (
            f"  {activity:11}{len(cows)} cows: in 24 h {detected:.1%}, retained"
            f" {np.mean(retained):.1%}, every morning {np.mean(always_listed):.1%},"
            f" cleared in {np.median(cleared):.0f} h"
        )
        cows = simulate_illness(*herd, affected, lambda age: DAILY_DECLINE * age * (age < 13), rng)
        limit_h = round(DECLINE_LIMIT / DAILY_DECLINE * DAY_H)
        print(f"{line}; decline {np.mean([listed[:limit_h].any() for _, listed in cows]):.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--cows", type=int, default=1500, help="total over the groups of a scenario"
    )
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    real, day_count = measure_real_covariance(Path(os.environ["CUDLOG_DATA"], "daylong/bouts"))
    sds = np.sqrt(np.diag(real))
    print(
        f"{day_count} real cow-days: SD {sds.round(3)}, correlation {real[0, 1] / sds.prod():.2f}"
    )
    for name, simulate, group_size in (
        ("Real variation", partial(simulate_hours, options.cows, real, 0), 50),
        ("The same, 2 h a day unobserved", partial(simulate_hours, options.cows, real, 2), 10),
        ("8%, mostly between days", partial(simulate_bout_hours, options.cows, "days"), 50),
        ("8%, mostly between bouts", partial(simulate_bout_hours, options.cows, "bouts"), 50),
    ):
        rng = np.random.default_rng(options.seed)
        run_scenario(name, (*simulate(rng), group_size), rng)
