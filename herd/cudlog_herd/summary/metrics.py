"""One animal's metrics for each period. NaN is a blank.

The timeline must cover the time from `periods.history_start_s` to the end of the periods.
"""

from bisect import bisect, bisect_left

import numpy as np
from numpy.typing import NDArray

from cudlog.arrays import BoolArray, Float64Array
from cudlog.formats.csv_reader import normalise_column_name
from cudlog.units import MINUTE_S
from cudlog_herd.bouts import select_bolus_intervals
from cudlog_herd.intake import estimation as intake
from cudlog_herd.intake.barn import compute_barn_rates
from cudlog_herd.intervals import (
    Intervals,
    compute_bin_durations,
    merge_intervals,
    subtract_intervals,
)
from cudlog_herd.summary.periods import Periods
from cudlog_herd.timeline.array_statistics import divide_or_fill
from cudlog_herd.timeline.cached_day import COUNT_COLUMNS
from cudlog_herd.timeline.estimation import Totals, estimate_totals
from cudlog_herd.timeline.reader import AnimalTimeline
from cudlog_herd.timeline.source_merge import EXCLUDED_PREFIX, SourceInterval

MIN_COVERAGE = 0.9  # the default; the estimate is measured with up to 10% of a day missing
_COVERAGE_TOLERANCE = 1e-9  # 1296 of 1440 minutes must count as 0.9 despite rounding
# The bolus count is blank if gaps hid the boluses of more rumination than both of these.
_MAX_HIDDEN_FRACTION, _MAX_HIDDEN_MIN = 0.1, 2.0

type Metrics = dict[str, Float64Array]
"""Numeric summary columns, by name."""


def compute_totals(
    timeline: AnimalTimeline, periods: Periods, min_coverage: float = MIN_COVERAGE
) -> Metrics:
    """Return the coverage, the minutes of each activity, chews per bolus and intake."""
    return _compute_totals(timeline, periods, min_coverage)[0]


def compute_summary_columns(
    timeline: AnimalTimeline, periods: Periods, min_coverage: float
) -> tuple[Metrics, list[str | None]]:
    """Return every numeric column, and `intake_coefficients`."""
    metrics, coefficients = _compute_totals(timeline, periods, min_coverage)
    counts = timeline.counts.sum_bins(periods.edges_s)
    is_unclassified = np.isnan(metrics["heard_eating_min"])
    for name, values in _count_bouts(timeline, periods, counts, metrics).items():
        metrics[name] = np.where(is_unclassified, np.nan, values)

    has_audio, kind_counts = metrics["listened_min"] > 0, counts[len(COUNT_COLUMNS) :]
    metrics["jaw_movements"] = np.where(has_audio, kind_counts.sum(axis=0), np.nan)
    for kind, values in zip(timeline.counts.kinds, kind_counts, strict=True):
        is_detectable = has_audio
        if not all(kind in source.kinds for source in timeline.sources):
            sources = merge_intervals([row[:2] for row in timeline.sources if kind in row.kinds])
            is_detectable = has_audio & (_sum_minutes(sources, periods) > 0)
        metrics[format_kind_column(kind)] = np.where(is_detectable, values, np.nan)

    exclusions = [gap[:2] for gap in timeline.gaps if gap.reason.startswith(EXCLUDED_PREFIX)]
    faults = [gap[:2] for gap in timeline.gaps if not gap.reason.startswith(EXCLUDED_PREFIX)]
    for name, intervals in (
        ("doubled_min", timeline.doubled),
        ("excluded_min", np.reshape(exclusions, (-1, 2))),
        ("deaf_min", np.reshape(faults, (-1, 2))),
        ("halter_off_min", timeline.halter_off),
        ("fragmented_min", timeline.fragments),
        ("no_chewing_min", timeline.chewing_stops),
        ("neighbour_min", timeline.neighbours),
    ):
        metrics[name] = _sum_minutes(intervals, periods)
    return metrics, coefficients


def list_sources(timeline: AnimalTimeline, periods: Periods) -> list[list[SourceInterval]]:
    """Return the sources that overlap each period."""
    sources_by_period: list[list[SourceInterval]] = [[] for _ in periods.dates]
    starts_s, ends_s = periods.edges_s[:-1].tolist(), periods.edges_s[1:].tolist()
    for source in timeline.sources:
        for index in range(bisect(ends_s, source.start_s), bisect_left(starts_s, source.end_s)):
            sources_by_period[index].append(source)
    return sources_by_period


def format_kind_column(kind: str) -> str:
    """Return the name of the column that counts a movement kind, such as `n_chew_bite`."""
    return f"n_{normalise_column_name(kind)}"


def _compute_totals(
    timeline: AnimalTimeline, periods: Periods, min_coverage: float
) -> tuple[Metrics, list[str | None]]:
    days, edges_s = periods.days, periods.feed_segments[0]
    is_covered = _is_covered(timeline, periods, min_coverage)
    # The barn model needs each day's eating time, which a stricter minimum must not change.
    is_day_covered = _is_covered(timeline, days, min(min_coverage, MIN_COVERAGE))
    period_numbers = np.searchsorted(periods.edges_s, edges_s[:-1], side="right")
    is_needed = np.append(False, is_covered)[period_numbers]
    is_needed |= is_day_covered[np.searchsorted(days.edges_s, edges_s[:-1], side="right") - 1]
    segments = estimate_totals(timeline, edges_s, days.edges_s, is_needed)
    totals = Totals(*_sum_segments(np.array(segments), periods, periods.edges_s))
    period_min = np.diff(periods.edges_s) / MINUTE_S
    listened_min = totals.classified_min + _sum_minutes(timeline.fragments, periods)
    counts = dict(zip(COUNT_COLUMNS, timeline.counts.sum_bins(periods.edges_s), strict=False))
    metrics = {
        "period_min": period_min,
        "listened_min": listened_min,
        "coverage": listened_min / period_min,
        "chews_per_bolus": divide_or_fill(counts["bolus_chews"], counts["boluses"], np.nan),
    }
    for name, intervals in (("rumination", timeline.rumination), ("eating", timeline.eating)):
        observed_min = _sum_minutes(intervals, periods)
        metrics[f"heard_{name}_min"] = np.where(totals.classified_min > 0, observed_min, np.nan)
    estimates = {"rumination_min": totals.rumination_min, "eating_min": totals.eating_min}
    intakes, coefficients = _estimate_intakes(segments, periods, is_day_covered)
    for name, values in (estimates | intakes).items():
        metrics[name] = np.where(is_covered, values, np.nan)
    for index in np.flatnonzero(np.isnan(metrics["intake_kg"])).tolist():
        coefficients[index] = None
    return metrics, coefficients


def _estimate_intakes(
    segments: Totals, periods: Periods, is_day_covered: BoolArray
) -> tuple[Metrics, list[str | None]]:
    """Return each period's intake regardless of coverage, and the coefficients applied."""
    farm, days, edges_s = periods.farm, periods.days, periods.edges_s
    eating_min = _sum_segments(segments.eating_min, periods, days.edges_s)
    eating_min[~is_day_covered] = np.nan
    day_indices = np.searchsorted(days.edges_s, edges_s[:-1], side="right") - 1
    barn_rates = compute_barn_rates(eating_min, days.is_barn_day)[day_indices]

    feed_indices = periods.feed_segments[1]
    is_fed = (feed_indices == np.arange(len(farm.feeds))[:, None]).astype(np.float64)
    predictors = np.array((segments.eating_bites, segments.eating_min, segments.chewing_energy))
    totals = _sum_segments(is_fed[:, None] * predictors, periods, edges_s).swapaxes(1, 2)
    is_offered = _sum_segments(is_fed, periods, edges_s) > 0
    result = intake.estimate_intakes(farm.feeds, totals, is_offered, farm.coefficients, barn_rates)
    has_timetable = _sum_segments((feed_indices < 0).astype(np.float64), periods, edges_s) == 0
    columns = {"intake": result.kg, "intake_low": result.low_kg, "intake_high": result.high_kg}
    intakes = {f"{name}_kg": np.where(has_timetable, kg, np.nan) for name, kg in columns.items()}
    return intakes, result.coefficients


def _count_bouts(
    timeline: AnimalTimeline, periods: Periods, counts: Float64Array, totals: Metrics
) -> Metrics:
    """Return the columns that count bouts, meals, boluses and the movements in bouts."""
    edges_s, bouts = periods.edges_s, timeline.bouts

    def count_starts(starts_s: Float64Array, weights: Float64Array | None = None) -> Float64Array:
        period_numbers = np.searchsorted(edges_s, starts_s, side="right")
        return np.bincount(period_numbers, weights, len(edges_s) + 1)[1:-1].astype(np.float64)

    by_name = dict(zip(COUNT_COLUMNS, counts, strict=False))
    metrics = {name: by_name[name] for name in ("rumination_chews", "eating_chews", "eating_bites")}
    is_first, is_rumination = ~bouts["resumed"], bouts["rumination"]
    metrics["rumination_bouts"] = count_starts(bouts["start_s"][is_first & is_rumination])
    metrics["eating_bouts"] = count_starts(bouts["start_s"][is_first & ~is_rumination])
    meals = timeline.find_meal_table(periods.farm.meal_criterion_s)
    metrics["meals"] = count_starts(meals["start_s"])
    meal_min = count_starts(meals["start_s"], (meals["end_s"] - meals["start_s"]) / MINUTE_S)
    metrics["meal_length_min"] = divide_or_fill(meal_min, metrics["meals"], np.nan)
    eating_min = totals["heard_eating_min"]
    metrics["bites_per_min"] = divide_or_fill(metrics["eating_bites"], eating_min, np.nan)

    hidden = subtract_intervals(timeline.rumination, select_bolus_intervals(timeline.listening))
    limit_min = np.maximum(_MAX_HIDDEN_FRACTION * totals["heard_rumination_min"], _MAX_HIDDEN_MIN)
    is_countable = _sum_minutes(hidden, periods) <= limit_min
    metrics["boluses"] = np.where(is_countable, by_name["boluses"], np.nan)
    return metrics


def _is_covered(timeline: AnimalTimeline, periods: Periods, min_coverage: float) -> BoolArray:
    coverage = compute_bin_durations(timeline.listening, periods.edges_s) / np.diff(periods.edges_s)
    return (coverage >= min_coverage - _COVERAGE_TOLERANCE) & (coverage > 0)


def _sum_minutes(intervals: Intervals, periods: Periods) -> Float64Array:
    return compute_bin_durations(intervals, periods.edges_s) / MINUTE_S


def _sum_segments(
    values: Float64Array, periods: Periods, edges_s: NDArray[np.int64]
) -> Float64Array:
    """Sum the last axis, which is the feed segments of `periods`, between `edges_s`."""
    indices = np.searchsorted(periods.feed_segments[0], edges_s[:-1])
    return np.add.reduceat(values, indices, axis=-1)
