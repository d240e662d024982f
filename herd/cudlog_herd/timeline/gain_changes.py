"""Detection of a change of gain between two recordings or boots, from hourly levels.

A change of gain moves the level of the chewing and the level at rest together. When a halter comes
off beside a neighbour, the chewing falls much further than the level at rest.
"""

import numpy as np

from cudlog.arrays import BoolArray, FloatArray, IndexArray, StructuredArray
from cudlog.units import DAY_H
from cudlog_herd.timeline.array_statistics import compute_quantile

MIN_GAIN_STEP_DB = 6.0  # the halter detection tolerates a smaller change
MIN_REST_STEP_FRACTION = 0.6  # of the step in chewing; a recorder's own noise ignores the gain
CHEWING_HOUR_COUNT = 6  # on each side: enough to include eating, which is the loudest chewing
REST_HOUR_COUNT = 3  # on each side: enough for a median that ignores one noisy hour


def identify_setups(hours: StructuredArray) -> IndexArray:
    """Return a number for each consecutive row of HOUR_DTYPE, equal for one device at one gain."""
    setups, setup_count = np.zeros(len(hours), np.intp), 0
    has_audio = hours["listened_min"] > 0
    for checksum in set(hours["device_checksum"][has_audio].tolist()):
        indices = np.flatnonzero(has_audio & (hours["device_checksum"] == checksum))
        streams = hours["stream_checksum"][indices]
        boundaries = indices[1:][streams[1:] != streams[:-1]]
        if len(boundaries):
            boundaries = boundaries[_is_gain_change(hours, indices, boundaries)]
        setups[indices] = setup_count + boundaries.searchsorted(indices, "right")
        setup_count += len(boundaries) + 1
    return setups


def _is_gain_change(
    hours: StructuredArray, indices: IndexArray, boundaries: IndexArray
) -> BoolArray:
    def select_levels(name: str, count: int) -> FloatArray:
        """Return (2, boundaries, count): the nearest known levels before and after each."""
        known = indices[np.isfinite(hours[name][indices])]
        rows = known.searchsorted(boundaries)[:, None] + np.arange(2 * count)
        levels_db = np.pad(hours[name][known], count, constant_values=np.nan)[rows]
        # A day's result must not depend on data that is more than a day later.
        levels_db[np.pad(known, count)[rows] >= boundaries[:, None] + DAY_H] = np.nan
        return np.array(np.hsplit(levels_db, 2))

    before_db, after_db = np.fmax.reduce(select_levels("chewing_db", CHEWING_HOUR_COUNT), axis=2)
    step_db = after_db - before_db
    before_db, after_db = compute_quantile(select_levels("rest_level_db", REST_HOUR_COUNT))
    is_rest_unchanged = (after_db - before_db) * step_db < MIN_REST_STEP_FRACTION * step_db**2
    return np.asarray((np.abs(step_db) >= MIN_GAIN_STEP_DB) & ~is_rest_unchanged)
