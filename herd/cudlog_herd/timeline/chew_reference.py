"""The spectral ratio of one cow's pure chews, on one microphone."""

from typing import NamedTuple

import numpy as np

from cudlog.arrays import BoolArray, FloatArray
from cudlog.store.rows import RECORDING
from cudlog.units import DAY_S
from cudlog_herd.store.allocations import RECORDING_MARGIN_DAYS
from cudlog_herd.store.database import HerdConnection
from cudlog_herd.timeline.activities import STEADY_MOVEMENTS, MovementTrack
from cudlog_herd.timeline.array_statistics import find_runs
from cudlog_herd.timeline.source_merge import StreamSource, read_observations

MIN_REFERENCE_CHEWS = 3 * STEADY_MOVEMENTS // 4
MIN_RATIO_SD_DB = 1.0  # twice the step in which the ratio is stored
_QUARTILE_RANGE_SD = 1.35  # of a normal distribution


class ChewReference(NamedTuple):
    mean_db: float
    sd_db: float


def estimate_reference(ratios_db: FloatArray) -> ChewReference | None:
    """Return None for too few chews. Quartiles are not affected by noise, or by a few bites."""
    ratios_db = np.sort(ratios_db[np.isfinite(ratios_db)])
    if len(ratios_db) < MIN_REFERENCE_CHEWS:
        return None
    low, median, high = ratios_db[len(ratios_db) * np.arange(1, 4) // 4].tolist()
    return ChewReference(median, max((high - low) / _QUARTILE_RANGE_SD, MIN_RATIO_SD_DB))


def select_rhythmic_chews(track: MovementTrack) -> BoolArray:
    """Return a mask of the steady runs that have a jaw's rhythm, in a bout or not."""
    is_rhythmic = np.zeros(len(track.is_steady), bool)
    for first, stop in find_runs(track.is_steady):
        is_rhythmic[first:stop] = stop - first >= MIN_REFERENCE_CHEWS and track.has_rhythm(
            first, stop
        )
    return is_rhythmic


def read_nearby_reference(
    herd: HerdConnection, animal: str, day: int, source: StreamSource
) -> ChewReference | None:
    """Return the reference in the recordings near a UTC day, from the device and model of `source`.

    A recording of grazing may have no rumination, and a farm's daytime may span two UTC days.
    """
    start_s, end_s = (
        DAY_S * (day + offset) for offset in (-RECORDING_MARGIN_DAYS, RECORDING_MARGIN_DAYS + 1)
    )
    rows = herd.execute(
        "SELECT s.key FROM shares a CROSS JOIN blocks b ON b.id = a.block"
        " CROSS JOIN streams s ON s.key = b.stream CROSS JOIN clocks c ON c.uid = s.clock"
        " WHERE a.animal = ? AND a.start_s > ? AND a.start_s < ? AND c.source = ?",
        (animal, start_s - DAY_S, end_s, RECORDING),
    )
    if not (keys := {key for (key,) in rows}):
        return None
    observations = read_observations(herd, animal, start_s, end_s)
    is_usable = [row.key in keys and row[1:] == source[1:] for row in observations.streams]
    track = MovementTrack.from_observations(observations)
    mask = np.array(is_usable, bool)[track.streams] & select_rhythmic_chews(track)
    return estimate_reference(track.ratio_db[mask])
