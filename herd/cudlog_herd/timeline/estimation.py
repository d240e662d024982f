"""Estimates of whole-period totals, in which unobserved time is filled.

A gap of up to half an hour is filled at the rate observed around it, which also suits duty
cycles. A longer gap is filled from the animal's daily rhythm, scaled to the activity observed on
that day. A day with half the usual rumination is therefore filled at half the usual rate.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cudlog.arrays import BoolArray, Float64Array, IndexArray
from cudlog.units import HOUR_S, MINUTE_S
from cudlog_herd.intervals import compute_bin_durations
from cudlog_herd.timeline.array_statistics import divide_or_fill
from cudlog_herd.timeline.cached_day import COUNT_COLUMNS, QUARTER_S
from cudlog_herd.timeline.reader import AnimalTimeline
from cudlog_herd.timeline.rhythm import estimate_daily_rhythm

MIN_LOCAL_MIN = 0.7  # observed in a quarter of an hour: about the shortest classifiable fragment
_TOLERANCE_MIN = 1e-6  # the rounding error of a Unix time is below this
_HOUR_QUARTERS = HOUR_S // QUARTER_S
_COUNT_ROWS = [COUNT_COLUMNS.index(name) for name in ("eating_bites", "chewing_energy")]


class Totals(NamedTuple):
    """One value for each bin. All but the first are estimates for the whole bin."""

    classified_min: Float64Array
    """The observed time."""
    rumination_min: Float64Array
    eating_min: Float64Array
    eating_bites: Float64Array
    chewing_energy: Float64Array


def estimate_totals(
    timeline: AnimalTimeline,
    edges_s: NDArray[np.int64],
    day_edges_s: NDArray[np.int64] | None = None,
    is_needed: BoolArray | None = None,
) -> Totals:
    """Return the totals between `edges_s`, which are ascending whole minutes in `timeline`.

    `day_edges_s` is a subset of `edges_s` with the same ends, and defaults to those ends. Within
    each of its days, the totals are additive, however `edges_s` divides that day. A bin that is
    false in `is_needed` may be left unfilled, which saves time.
    """
    totals = _sum_observed(timeline, edges_s)
    has_gap = np.diff(edges_s) / MINUTE_S - totals[0] > _TOLERANCE_MIN
    if (has_gap if is_needed is None else has_gap & is_needed).any():
        day_edges_s = edges_s[[0, -1]] if day_edges_s is None else day_edges_s
        totals[1:] += _fill_gaps(timeline, edges_s, day_edges_s)
    return Totals(*totals)


def _sum_observed(timeline: AnimalTimeline, edges_s: NDArray[np.int64]) -> Float64Array:
    """Return the observed values of the fields of Totals, with the shape (5, bins)."""
    layers = timeline.listening, timeline.rumination, timeline.eating
    minutes = [compute_bin_durations(intervals, edges_s) / MINUTE_S for intervals in layers]
    return np.vstack((*minutes, timeline.counts.sum_bins(edges_s)[_COUNT_ROWS]))


def _fill_gaps(
    timeline: AnimalTimeline, edges_s: NDArray[np.int64], day_edges_s: NDArray[np.int64]
) -> Float64Array:
    """Return the activity in the unobserved time of each bin, with the shape (4, bins)."""
    grid_s = np.arange(timeline.start_s, (edges_s[-1] // HOUR_S + 2) * HOUR_S + 1, QUARTER_S)
    quarters = _sum_observed(timeline, grid_s)
    hours = quarters.reshape(len(quarters), -1, _HOUR_QUARTERS) @ np.ones(_HOUR_QUARTERS)

    # A cell lies within one bin and one quarter.
    cell_edges_s = grid_s[(grid_s >= edges_s[0]) & (grid_s <= edges_s[-1])]
    if (edges_s % QUARTER_S).any():
        cell_edges_s = np.union1d(cell_edges_s, edges_s)
    cell_starts_s = cell_edges_s[:-1]
    cell_quarters = (cell_starts_s - timeline.start_s) // QUARTER_S
    observed_min = compute_bin_durations(timeline.listening, cell_edges_s) / MINUTE_S
    missing_min = np.diff(cell_edges_s) / MINUTE_S - observed_min
    gaps = np.flatnonzero(missing_min > _TOLERANCE_MIN)

    rhythm = estimate_daily_rhythm(hours[1:], hours[0]).take(
        cell_quarters // _HOUR_QUARTERS, axis=1
    )
    day_cells = np.searchsorted(cell_starts_s, day_edges_s[:-1])
    expected = np.add.reduceat(rhythm * observed_min, day_cells, axis=1)
    scales = divide_or_fill(_sum_observed(timeline, day_edges_s)[1:], expected, 0)
    rates = scales[:, np.searchsorted(day_cells, gaps, side="right") - 1] * rhythm[:, gaps]
    rates /= np.maximum(rates[0] + rates[1], 1)  # the activities cannot exceed the time

    local_rates = _compute_local_rates(quarters, cell_quarters[gaps])
    amounts = np.where(np.isnan(local_rates), rates, local_rates) * missing_min[gaps]
    gap_bins = np.searchsorted(edges_s, cell_starts_s[gaps], side="right") - 1
    return np.array([np.bincount(gap_bins, row, len(edges_s) - 1) for row in amounts])


def _compute_local_rates(quarters: Float64Array, indices: IndexArray) -> Float64Array:
    """Return the rates in each quarter, or else the mean of those on both sides, or NaN.

    At most two consecutive quarters are bridged, which is all that a gap of 30 minutes can hide.
    """
    totals = quarters.take(np.maximum(indices + np.arange(-2, 3)[:, None], 0), axis=1)
    observed_min = np.where(totals[0] >= MIN_LOCAL_MIN, totals[0], np.nan)
    earlier, previous, rates, following, later = (totals[1:] / observed_min).swapaxes(0, 1)
    for before, after in ((previous, following), (previous, later), (earlier, following)):
        rates = np.where(np.isnan(rates), (before + after) / 2, rates)
    return np.asarray(rates)
