"""Seeded timelines of jaw movements, from one bout to a whole day.

Times are seconds from the start of the timeline. As in labelled recordings, a movement spans
nearly its whole jaw cycle. The pasture parameters follow the expert-labelled tracks of
Martinez-Rau et al. 2023. The barn parameters are assumptions.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from cudlog.arrays import BoolArray, Float64Array
from cudlog.formats.labels import Label
from cudlog.movements import BITE, CHEW, CHEW_BITE
from cudlog.units import DAY_S, MINUTE_S
from cudlog_herd.bouts import EATING, RUMINATION

KINDS = np.array([BITE, CHEW, CHEW_BITE])
ACTIVITIES = ("grazing", "barn", "rumination", "idle")

PERIOD_S = {"grazing": 0.72, "barn": 0.8, "rumination": 0.77}
# The mean number of consecutive biting movements, and of the chews that follow them.
RUN_LENGTHS = {"grazing": (6.0, 2.3), "barn": (2.5, 5.0)}
PURE_BITE_FRACTION = 0.19  # of biting movements; the others are chew-bites
CHEWS_PER_BOLUS = 57
BOLUS_PAUSE_S = 6.5
MEAN_BOUT_S = {"rumination": 33 * MINUTE_S, "grazing": 60 * MINUTE_S, "barn": 25 * MINUTE_S}
DRIFT_MOVEMENTS = 12  # the period drifts to a new value over this many movements

type Seed = int | Sequence[int] | Generator


@dataclass(frozen=True)
class MovementTimeline:
    """Movements in time order, and their true bouts."""

    start_s: Float64Array
    duration_s: Float64Array
    kind: NDArray[np.str_]
    bouts: list[Label]

    @property
    def biting(self) -> BoolArray:
        return np.isin(self.kind, (BITE, CHEW_BITE))

    def to_labels(self) -> list[Label]:
        """Return one label per movement."""
        end_s = self.start_s + self.duration_s
        return list(
            map(Label, self.start_s.tolist(), end_s.tolist(), self.kind.tolist(), strict=True)
        )

    def sum_minutes(self, kind: str) -> float:
        """Return the total duration of the true bouts of `kind`."""
        return sum(bout.end_s - bout.start_s for bout in self.bouts if bout.kind == kind) / MINUTE_S


def simulate_activity(activity: str, duration_s: float, seed: Seed = 0) -> MovementTimeline:
    """Simulate one interval of one of ACTIVITIES."""
    return simulate_schedule([Label(0, duration_s, activity)], seed)


def simulate_day(
    seed: Seed = 0,
    rumination_min: float = 440,
    eating_min: float = 480,
    duration_s: float = DAY_S,
    eating: str = "grazing",
) -> MovementTimeline:
    """Simulate bouts in random order, with the given totals. `eating` is grazing or barn."""
    rng = np.random.default_rng(seed)
    idle_s = duration_s - MINUTE_S * (rumination_min + eating_min)
    if idle_s < 0:
        raise ValueError(f"{rumination_min=} plus {eating_min=} exceeds {duration_s=}.")
    totals_s = (("rumination", MINUTE_S * rumination_min), (eating, MINUTE_S * eating_min))
    bouts = [
        (activity, bout_s)
        for activity, total_s in totals_s
        if total_s > 0
        for bout_s in _split_total(rng, total_s, max(1, round(total_s / MEAN_BOUT_S[activity])))
    ]
    schedule, time_s = [], 0.0
    gaps_s = _split_total(rng, idle_s, len(bouts) + 1)
    for index, gap_s in zip(rng.permutation(len(bouts)), gaps_s, strict=False):
        activity, bout_s = bouts[index]
        schedule.append(Label(time_s + gap_s, time_s + gap_s + bout_s, activity))
        time_s += gap_s + bout_s
    return simulate_schedule(schedule, rng)


def simulate_schedule(
    schedule: Sequence[Label], seed: Seed = 0, irregularity: float = 1.0
) -> MovementTimeline:
    """Simulate movements for intervals, in time order, whose kinds are ACTIVITIES.

    `irregularity` scales the variation within a rumination bout. At 0 it is exactly periodic.
    """
    rng = np.random.default_rng(seed)
    columns = [(np.empty(0), np.empty(0), KINDS[:0])]
    bouts = []
    for start_s, end_s, activity in schedule:
        if activity == "idle":
            continue
        period_s = PERIOD_S[activity] * rng.uniform(0.95, 1.08)
        count = int((end_s - start_s) / period_s * 1.3) + 10  # more than the interval can contain
        if activity == "rumination":
            intervals, kinds = _draw_rumination(rng, count, period_s, irregularity)
        else:
            intervals, kinds = _draw_eating(rng, count, period_s, RUN_LENGTHS[activity])
        durations = 0.95 * np.minimum(np.minimum(intervals, np.roll(intervals, -1)), period_s)
        starts = start_s + np.cumsum(intervals) - intervals[0] + (period_s - durations) / 2
        inside = starts + durations <= end_s
        columns.append((starts[inside], durations[inside], kinds[inside]))
        bouts.append(Label(start_s, end_s, RUMINATION if activity == "rumination" else EATING))
    starts, durations, kinds = map(np.concatenate, zip(*columns, strict=True))
    return MovementTimeline(starts, durations, kinds, bouts)


def add_recognition_errors(
    timeline: MovementTimeline,
    seed: Seed = 0,
    jitter_s: float = 0.05,
    missed_fraction: float = 0.03,
    extra_fraction: float = 0.03,
    wrong_kind_fraction: float = 0.1,
) -> MovementTimeline:
    """Return a copy with timing errors, and with missed, extra and misclassified movements."""
    rng = np.random.default_rng(seed)
    retained, duplicated = (
        np.flatnonzero(rng.random(len(timeline.start_s)) < fraction)
        for fraction in (1 - missed_fraction, extra_fraction)
    )
    indices = np.concatenate([retained, duplicated])
    shift_s = np.concatenate(
        [rng.normal(0, jitter_s, len(retained)), rng.uniform(0.25, 0.5, len(duplicated))]
    )
    start_s = np.maximum(timeline.start_s[indices] + shift_s, 0)
    is_wrong = rng.random(len(indices)) < wrong_kind_fraction
    kind_offsets = is_wrong * rng.integers(1, len(KINDS), len(indices))
    kinds = KINDS[(np.searchsorted(KINDS, timeline.kind[indices]) + kind_offsets) % len(KINDS)]
    order = np.argsort(start_s)
    duration_s = timeline.duration_s[indices]
    return MovementTimeline(start_s[order], duration_s[order], kinds[order], timeline.bouts)


def _split_total(rng: Generator, total: float, part_count: int) -> list[float]:
    parts: list[float] = (total * rng.dirichlet(np.full(part_count, 6.0))).tolist()
    return parts


def _draw_intervals(rng: Generator, count: int, period_s: float, log_sd: float) -> Float64Array:
    """Return log-normal intervals about a drifting period."""
    knots = rng.normal(0, log_sd / 2, count // DRIFT_MOVEMENTS + 2)
    drift = np.interp(np.arange(count) / DRIFT_MOVEMENTS, np.arange(len(knots)), knots)
    intervals: Float64Array = period_s * np.exp(drift + rng.normal(0, log_sd, count))
    return intervals


def _draw_rumination(
    rng: Generator, count: int, period_s: float, irregularity: float
) -> tuple[Float64Array, NDArray[np.str_]]:
    intervals = _draw_intervals(rng, count, period_s, log_sd=0.06 * irregularity)
    chews = rng.normal(CHEWS_PER_BOLUS * rng.uniform(0.85, 1.1), 5 * irregularity, count // 20 + 1)
    pauses = np.cumsum(np.maximum(chews, 20).astype(int))
    pauses = pauses[pauses < count]
    intervals[pauses] = BOLUS_PAUSE_S * rng.lognormal(
        rng.uniform(-0.35, 0.15), 0.13 * irregularity, len(pauses)
    )
    return intervals, np.full(count, CHEW, dtype=KINDS.dtype)


def _draw_eating(
    rng: Generator, count: int, period_s: float, run_lengths: tuple[float, float]
) -> tuple[Float64Array, NDArray[np.str_]]:
    intervals = _draw_intervals(rng, count, period_s, log_sd=0.09)
    # Frequent short delays to reach the next tuft; rare long ones to raise the head or to walk.
    intervals *= np.where(rng.random(count) < 0.08, rng.uniform(1.2, 1.9, count), 1)
    intervals += np.where(rng.random(count) < 0.006, rng.lognormal(0.9, 0.7, count), 0)
    runs = rng.geometric(1 / np.array(run_lengths), (count // 2 + 1, 2))
    biting = np.repeat(np.tile([True, False], len(runs)), runs.ravel())[:count]
    biting_kinds = np.where(rng.random(count) < PURE_BITE_FRACTION, BITE, CHEW_BITE)
    return intervals, np.where(biting, biting_kinds, CHEW)
