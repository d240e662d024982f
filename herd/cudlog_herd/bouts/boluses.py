"""Division of a rumination bout into boluses.

Missed chews leave gaps too, so a pause is judged against the animal's own pauses nearby. No rule
assumes a number of chews, which falls to a third in a sick cow.
"""

import numpy as np

from cudlog.arrays import FloatArray, IndexArray
from cudlog_herd.bouts.behaviour import Bolus
from cudlog_herd.bouts.features import MIN_PAUSE_S
from cudlog_herd.intervals import Intervals, is_in_intervals

BOLUS_CHEW_RANGE = (5, 150)  # more is several boluses with missed pauses
MAX_BOLUS_S = 180.0
# Typical values are medians over neighbouring runs of chews. A run is long enough to hold a pause.
RUN_CHEWS, TYPICAL_RADIUS_RUNS = 80, 5
# A clear pause is nearly as long as the typical one, and longer than two missed chews.
CLEAR_PAUSE_FRACTION_RANGE, CLEAR_PAUSE_PERIODS = (0.55, 0.75), 3.4
MAX_TYPICAL_PAUSE_S = 10.0  # longer gaps are interruptions or detector faults
# A pause is the longest gap within these fractions of a typical bolus. A false movement can
# shorten a pause, so an unclear one counts too, but only where a pause is missing.
CLEAR_RADIUS_BOLUSES, UNCLEAR_RADIUS_BOLUSES = 0.3, 0.7

_RUN_OFFSETS = np.arange(-TYPICAL_RADIUS_RUNS, TYPICAL_RADIUS_RUNS + 1)
_WINDOW_INDICES = np.arange(2 * RUN_CHEWS + 1)


def find_boluses(
    start_s: FloatArray, end_s: FloatArray, fragments: Intervals, reported: Intervals
) -> tuple[Bolus, ...]:
    """Return the whole boluses in the chews of one bout, which are in time order.

    `fragments` is the time observed without a gap. A bolus must start within `reported`.
    """
    rows = np.searchsorted(fragments[:, 0], start_s, side="right") - 1
    follows_gap = np.diff(rows, prepend=rows[0]) > 0
    intervals_s = np.diff((start_s + end_s) / 2, prepend=start_s[0]) * ~follows_gap
    pauses, typical_chews = _find_pauses(intervals_s)
    edges = np.flatnonzero(follows_gap | np.bincount(pauses, minlength=len(start_s)))
    first, last = np.append(0, edges), np.append(edges, len(start_s)) - 1
    chews, from_s, to_s = last - first + 1, start_s[first], end_s[last]
    # A bolus is whole if a pause was observed on each side of it.
    is_valid = from_s - fragments[rows[first], 0] >= MIN_PAUSE_S
    is_valid &= fragments[rows[first], 1] - to_s >= MIN_PAUSE_S
    is_valid &= is_in_intervals(reported, from_s)
    is_valid &= (chews >= BOLUS_CHEW_RANGE[0]) & (chews <= BOLUS_CHEW_RANGE[1])
    is_valid &= chews >= CLEAR_RADIUS_BOLUSES * typical_chews[first // RUN_CHEWS]  # not a fragment
    is_valid &= (to_s > from_s) & (to_s - from_s < MAX_BOLUS_S)
    columns = (values[is_valid].tolist() for values in (from_s, to_s, chews))
    return tuple(map(Bolus, *columns, strict=True))


def _find_pauses(intervals_s: FloatArray) -> tuple[IndexArray, FloatArray]:
    """Return the index of each chew after a pause, and the typical bolus size in each run."""
    intervals_s = intervals_s.round(3)  # so that equal gaps compare equal at any time offset
    count = len(intervals_s)
    run_count = -(-count // RUN_CHEWS)
    runs = _reflect_indices(np.arange(run_count * RUN_CHEWS), count).reshape(-1, RUN_CHEWS)
    neighbours = _reflect_indices(np.arange(run_count)[:, None] + _RUN_OFFSETS, run_count)

    def compute_typical(run_values: FloatArray) -> FloatArray:
        return np.sort(run_values[neighbours])[:, TYPICAL_RADIUS_RUNS]

    sorted_s = np.sort(intervals_s[runs])
    pause_s = np.minimum(compute_typical(sorted_s[:, -1]), MAX_TYPICAL_PAUSE_S)
    missed_chews_s = CLEAR_PAUSE_PERIODS * compute_typical(sorted_s[:, RUN_CHEWS // 2])
    min_fraction, max_fraction = CLEAR_PAUSE_FRACTION_RANGE
    clear_s = np.clip(missed_chews_s, min_fraction * pause_s, max_fraction * pause_s)
    gaps = np.flatnonzero(intervals_s >= MIN_PAUSE_S)
    is_clear = intervals_s[gaps] >= clear_s[gaps // RUN_CHEWS]
    sizes = np.diff(np.concatenate(([0], gaps[is_clear], [count])))
    run_sizes = np.sort(sizes.astype(np.float64).repeat(sizes)[runs])[:, RUN_CHEWS // 2]
    typical_chews = np.minimum(compute_typical(run_sizes), RUN_CHEWS)
    radii = np.where(is_clear, CLEAR_RADIUS_BOLUSES, UNCLEAR_RADIUS_BOLUSES)
    radii *= typical_chews[gaps // RUN_CHEWS]
    padding = np.zeros(RUN_CHEWS)
    windows = np.concatenate((padding, intervals_s, padding))[gaps[:, None] + _WINDOW_INDICES]
    is_near = np.abs(_WINDOW_INDICES - RUN_CHEWS) <= radii[:, None]
    is_pause = (windows * is_near).argmax(axis=1) == RUN_CHEWS
    # The ends of the bout are pauses too.
    is_pause &= is_clear | (np.minimum(gaps, count - gaps) > radii)
    return gaps[is_pause], typical_chews


def _reflect_indices(indices: IndexArray, count: int) -> IndexArray:
    """Map indices into range(count), as np.pad's "reflect" does at ten times the cost."""
    period = max(2 * count - 2, 1)
    reflected: IndexArray = np.minimum(indices % period, -indices % period)
    return reflected
