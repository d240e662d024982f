"""Detection of a neighbour's chewing on a day when the wearer does not do that activity at all.

Such a day has no level of its own to compare with, so the reference is the same stream's earlier
days. The gain is constant within a stream.
"""

import numpy as np

from cudlog.arrays import BoolArray, StructuredArray
from cudlog.units import DAY_H, HOUR_S, MINUTE_S
from cudlog_herd.intervals import Intervals, intersect_intervals, merge_intervals
from cudlog_herd.timeline.array_statistics import compute_quantile, find_runs
from cudlog_herd.timeline.halter import REFERENCE_DAYS
from cudlog_herd.timeline.neighbours import EATING_DROP_DB

RUMINATION_DROP_DB = 13.0  # more than within a day, because the fit of a halter changes
MIN_CONTRAST_DB = 3.0  # above the same hour at rest; otherwise the level is that of noise
MIN_REFERENCE_HOURS = 3  # fewer could all be the other activity, misclassified
_OWN_QUANTILE = 0.75  # the wearer's level, even if most earlier hours were a neighbour's


def find_neighbour_bouts(
    hours: StructuredArray, first_day: int, bouts: StructuredArray
) -> Intervals:
    """Return the whole minutes of those `bouts` that are far below the wearer's earlier level.

    `hours` has a row of HOUR_DTYPE for each hour from the start of the UTC `first_day`.
    """
    parts = []
    for name, drop_db, mask in (
        ("rumination_db", RUMINATION_DROP_DB, bouts["rumination"]),
        ("eating_db", EATING_DROP_DB, ~bouts["rumination"]),
    ):
        if runs := find_runs(_detect_faint_hours(hours, name, drop_db)):
            minutes = np.floor(bouts["start_s"] / MINUTE_S), np.ceil(bouts["end_s"] / MINUTE_S)
            active = merge_intervals(MINUTE_S * np.column_stack(minutes)[mask])
            faint = HOUR_S * (first_day * DAY_H + np.array(runs, np.float64))
            parts.append(intersect_intervals(active, faint))
    return merge_intervals(*parts)


def _detect_faint_hours(hours: StructuredArray, name: str, drop_db: float) -> BoolArray:
    levels_db, streams = hours[name], hours["stream_checksum"]
    is_faint = levels_db < np.fmax.accumulate(levels_db) - drop_db  # excludes most hours quickly
    is_clear = levels_db - hours["rest_level_db"] >= MIN_CONTRAST_DB
    candidates = np.flatnonzero(is_faint)
    for day, stream in set(
        zip((candidates // DAY_H).tolist(), streams[candidates].tolist(), strict=True)
    ):
        earlier = slice(max(day - REFERENCE_DAYS, 0) * DAY_H, day * DAY_H)
        reference_db = levels_db[earlier][(streams[earlier] == stream) & is_clear[earlier]]
        limit_db = -np.inf
        if len(reference_db) >= MIN_REFERENCE_HOURS:
            limit_db = float(compute_quantile(reference_db, _OWN_QUANTILE)) - drop_db
        today = slice(day * DAY_H, (day + 1) * DAY_H)
        is_faint[today] &= (streams[today] != stream) | (levels_db[today] < limit_db)
    return is_faint
