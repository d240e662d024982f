import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cudlog_herd.intervals import (
    compute_bin_durations,
    intersect_intervals,
    is_in_intervals,
    merge_intervals,
    subtract_intervals,
)

ROWS = st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), max_size=6)
INTERVALS = ROWS.map(merge_intervals)


def to_set(rows):
    return {second for start, end in rows for second in range(int(start), int(end))}


@given(ROWS)
def test_merge_intervals_gives_sorted_disjoint_union(rows):
    merged = merge_intervals(rows)
    assert to_set(merged) == to_set(rows)
    assert np.all(np.diff(merged.ravel()) > 0)


@given(INTERVALS, INTERVALS)
def test_intersect_intervals_matches_set_intersection(first, second):
    assert to_set(intersect_intervals(first, second)) == to_set(first) & to_set(second)


@given(INTERVALS, INTERVALS)
def test_subtract_intervals_matches_set_difference(first, second):
    assert to_set(subtract_intervals(first, second)) == to_set(first) - to_set(second)


@given(INTERVALS)
def test_is_in_intervals_matches_set_membership(intervals):
    assert set(np.flatnonzero(is_in_intervals(intervals, np.arange(31)))) == to_set(intervals)


@given(INTERVALS)
def test_compute_bin_durations_counts_seconds_per_bin(intervals):
    expected = [len(to_set(intervals) & set(range(start, start + 7))) for start in range(0, 35, 7)]
    assert compute_bin_durations(intervals, range(0, 36, 7)).tolist() == expected
