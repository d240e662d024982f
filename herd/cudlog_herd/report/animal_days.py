"""The part of an animal's timeline that the report shows."""

from dataclasses import dataclass, replace
from datetime import time

import numpy as np

from cudlog.arrays import Float64Array
from cudlog.units import DAY_S
from cudlog_herd.alerts.drops import ACTIVITIES
from cudlog_herd.intervals import Intervals, compute_bin_durations
from cudlog_herd.report import SIMULATED_MODEL, strips
from cudlog_herd.summary.metrics import compute_totals
from cudlog_herd.summary.periods import Periods
from cudlog_herd.timeline.reader import AnimalTimeline

TOTAL_COLUMNS = (
    "rumination_min",
    "eating_min",
    "chews_per_bolus",
    "intake_low_kg",
    "intake_high_kg",
)
OBSERVED_COLUMNS = ("heard_rumination_min", "heard_eating_min")


@dataclass(frozen=True)
class AnimalDays:
    periods: Periods
    metrics: dict[str, Float64Array]
    """The summary's TOTAL_COLUMNS and OBSERVED_COLUMNS for each period. NaN is a blank."""
    row_indices: range
    """The periods in the table: from the current one back to the first with data."""
    day_start: time
    """Of the current period. The strips of all days start at this time, and share one axis."""
    strips_url: str
    """An image of the last 24 hours, and then of each of `row_indices`."""
    recent_min: dict[str, float]
    """The observed minutes of each activity in the last 24 hours."""
    is_simulated: bool


def compute_animal_days(
    timeline: AnimalTimeline, periods: Periods, requested_s: float, recent_end_s: float
) -> AnimalDays:
    """The strips are blank after `requested_s`. The first one ends at `recent_end_s`."""
    summary = compute_totals(timeline, periods)
    layers = (timeline.listening, timeline.rumination, timeline.eating)
    starts_s = periods.edges_s[:-1]
    first_data_s = min(
        [requested_s, *timeline.listening[:1, 0], *(gap[0] for gap in timeline.list_unobserved())]
    )
    first_index, current_index = starts_s.searchsorted((first_data_s, requested_s), "right") - 1
    row_indices = range(current_index, max(first_index, 0) - 1, -1)

    zone = periods.farm.require_zone()
    day_start = periods.farm.get_day_start(periods.dates[current_index])
    recent_strip = strips.rasterise_strips(
        layers, strips.compute_recent_times(recent_end_s), requested_s
    )
    day_strips = strips.rasterise_strips(
        layers, strips.compute_day_times(tuple(periods.dates), day_start, zone), requested_s
    )
    pixels = np.concatenate((recent_strip, day_strips[row_indices]))
    recent_min = {
        activity: _sum_minutes(intervals, recent_end_s - DAY_S, min(recent_end_s, requested_s))
        for activity, intervals in zip(ACTIVITIES, layers[1:], strict=True)
    }
    return AnimalDays(
        periods,
        {name: summary[name] for name in TOTAL_COLUMNS + OBSERVED_COLUMNS},
        row_indices,
        day_start,
        strips.encode_png_url(pixels, 1 + len(periods.dates)),
        recent_min,
        any(source.model == SIMULATED_MODEL for source in timeline.sources),
    )


def omit_later_data(days: AnimalDays, timeline: AnimalTimeline, end_s: float) -> AnimalDays:
    """For a past report: a day with data after `end_s` keeps only its earlier observed time."""
    edges_s = days.periods.edges_s
    if not _sum_minutes(timeline.listening, end_s, edges_s[-1]):
        return days
    metrics = {
        name: np.where(edges_s[1:] <= end_s, days.metrics[name], np.nan) for name in TOTAL_COLUMNS
    }
    for name, intervals in zip(
        OBSERVED_COLUMNS, (timeline.rumination, timeline.eating), strict=True
    ):
        metrics[name] = compute_bin_durations(intervals, np.minimum(edges_s, end_s)) / 60
    return replace(days, metrics=metrics)


def _sum_minutes(intervals: Intervals, start_s: float, end_s: float) -> float:
    clipped = np.minimum(np.maximum(intervals, start_s), end_s)
    return float((clipped[:, 1] - clipped[:, 0]).sum()) / 60
