"""Set operations on time intervals."""

import numpy as np
from numpy.typing import ArrayLike

from cudlog.arrays import BoolArray, Float64Array

type Intervals = Float64Array
"""Shape (n, 2). Each row is [start, end). Rows are sorted and disjoint."""


def merge_intervals(*parts: ArrayLike) -> Intervals:
    """Return the union of all [start, end) rows, which may overlap and be in any order."""
    rows = np.concatenate([np.empty((0, 2)), *(np.reshape(part, (-1, 2)) for part in parts)])
    rows = rows[rows[:, 1] > rows[:, 0]]
    if not len(rows):
        return rows
    rows = rows[np.argsort(rows[:, 0])]
    ends = np.maximum.accumulate(rows[:, 1])
    has_gap = rows[1:, 0] > ends[:-1]
    return np.column_stack((rows[np.append(True, has_gap), 0], ends[np.append(has_gap, True)]))


def is_in_intervals(intervals: Intervals, times: ArrayLike) -> BoolArray:
    """Return a mask with the shape of `times`."""
    mask: BoolArray = np.searchsorted(intervals.ravel(), times, side="right") % 2 == 1
    return mask


def intersect_intervals(first: Intervals, second: Intervals) -> Intervals:
    edges = np.sort(np.append(first, second))
    starts, ends = edges[:-1], edges[1:]
    mask = (starts < ends) & is_in_intervals(first, starts) & is_in_intervals(second, starts)
    return np.column_stack((starts[mask], ends[mask]))


def subtract_intervals(intervals: Intervals, removed: Intervals) -> Intervals:
    complement = np.concatenate(([-np.inf], removed.ravel(), [np.inf])).reshape(-1, 2)
    return intersect_intervals(intervals, complement)


def compute_bin_durations(intervals: Intervals, edges: ArrayLike) -> Float64Array:
    """Return the duration of `intervals` between each pair of consecutive `edges`."""
    if not len(intervals):
        return np.zeros(np.size(edges) - 1)
    cumulative = np.zeros(intervals.size)
    cumulative[1::2] = (intervals[:, 1] - intervals[:, 0]).cumsum()
    cumulative[2::2] = cumulative[1:-1:2]
    totals: Float64Array = np.interp(np.asarray(edges, float), intervals.ravel(), cumulative)
    return totals[1:] - totals[:-1]
