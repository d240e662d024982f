"""Gaps in observation: removing them from the time axis, and what the fragments can measure."""

from dataclasses import dataclass

import numpy as np

from cudlog.arrays import FloatArray, IndexArray
from cudlog_herd.intervals import Intervals, intersect_intervals, merge_intervals

MAX_BRIDGED_GAP_S = 1800.0  # about one bout; after a longer gap, the activity is another bout
MAX_NEGLIGIBLE_GAP_S = 1.0  # about one chew, as between consecutive files; it hides no pause
# A shorter fragment holds less than one bolus cycle, so rumination in it resembles eating.
MIN_FRAGMENT_S = 45.0
# In a sparser duty cycle of such short fragments, the rhythm windows mix several bouts.
MAX_CLASSIFIABLE_RATIO, MIN_SPARSE_FRAGMENT_S = 7.0, 240.0
MAX_CYCLE_GAP_S = 7200.0  # recordings that are further apart are not a duty cycle
# A recogniser loses the movement that a gap cuts, which lengthens the interval across the gap.
MAX_CUT_INTERVAL_S = 3.0
TYPICAL_INTERVAL_S = 0.8
# A shorter fragment is a sample from a duty cycle, and represents the gaps around it too.
MIN_CONTINUOUS_S = 600.0
MAX_SAMPLING_RATIO = 10.0  # of represented to observed time; limits memory
# Short boluses fit into a sample more often than long ones. Reporting only those that start this
# long before its end removes that bias, because nearly every bolus is shorter.
BOLUS_MARGIN_S = 90.0


@dataclass(frozen=True)
class JoinedMovements:
    """Movements on a time axis without gaps. Each array has one element per movement."""

    times_s: FloatArray
    sampling_ratios: FloatArray
    """The real time that one second of the axis represents: 5 for one minute in five."""
    long_gap_counts: IndexArray
    """The number of earlier gaps that are longer than MAX_BRIDGED_GAP_S."""


def select_classifiable_intervals(observed: Intervals) -> Intervals:
    """Return the intervals that are long and frequent enough for an unbiased classification."""
    fragments = close_negligible_gaps(observed)
    durations_s, gaps_s = np.diff(fragments)[:, 0], fragments[1:, 0] - fragments[:-1, 1]
    # Only a fragment between two gaps can belong to a duty cycle.
    cycle_gaps_s = np.zeros(len(fragments))
    cycle_gaps_s[1:-1] = np.minimum(gaps_s[:-1], gaps_s[1:])
    is_sparse = (durations_s < MIN_SPARSE_FRAGMENT_S) & (cycle_gaps_s < MAX_CYCLE_GAP_S)
    is_sparse &= cycle_gaps_s > (MAX_CLASSIFIABLE_RATIO - 1) * durations_s
    return intersect_intervals(observed, fragments[(durations_s >= MIN_FRAGMENT_S) & ~is_sparse])


def select_bolus_intervals(observed: Intervals) -> Intervals:
    """Return the time in which `find_bouts` reports a bolus that starts."""
    start_s, end_s = close_negligible_gaps(observed).T
    margin_s = BOLUS_MARGIN_S * (end_s - start_s < MIN_CONTINUOUS_S)
    return intersect_intervals(observed, merge_intervals(np.c_[start_s, end_s - margin_s]))


def close_negligible_gaps(observed: Intervals) -> Intervals:
    """Merge the intervals that are at most MAX_NEGLIGIBLE_GAP_S apart."""
    is_edge = np.ones(observed.shape, bool)
    is_edge[1:, 0] = is_edge[:-1, 1] = observed[1:, 0] - observed[:-1, 1] > MAX_NEGLIGIBLE_GAP_S
    return observed[is_edge].reshape(-1, 2)


def remove_gaps(times_s: FloatArray, rows: IndexArray, observed: Intervals) -> JoinedMovements:
    """Join sorted movement times, which must not be empty. `rows` indexes `observed` for each."""
    gaps_s = observed[1:, 0] - observed[:-1, 1]
    offsets_s = np.append(0, np.cumsum(gaps_s))[rows]
    joined_s = times_s - (offsets_s - offsets_s[0])
    intervals_s = np.diff(joined_s, prepend=joined_s[0])
    is_cut = (np.diff(rows, prepend=rows[0]) > 0) & (intervals_s < MAX_CUT_INTERVAL_S)
    joined_s -= np.cumsum(is_cut * (intervals_s - TYPICAL_INTERVAL_S))

    is_long = gaps_s > MAX_BRIDGED_GAP_S
    adjacent_gaps_s = np.pad(gaps_s * ~is_long, 1)
    durations_s = observed[:, 1] - observed[:, 0]
    ratios = 1 + (adjacent_gaps_s[:-1] + adjacent_gaps_s[1:]) / 2 / durations_s
    ratios = np.where(durations_s < MIN_CONTINUOUS_S, np.minimum(ratios, MAX_SAMPLING_RATIO), 1)
    return JoinedMovements(joined_s, ratios[rows], np.append(0, np.cumsum(is_long))[rows])
