"""Movements that several channels of one recorder hear.

Such a movement belongs to the channel where it is loudest relative to that channel's own level.
One in five movements of two cows that chew at once coincide by chance, so only a run of
coincidences counts.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cudlog.arrays import BoolArray, Float64Array, FloatArray
from cudlog.movements import LISTENING
from cudlog_herd.formats.blocks import Block
from cudlog_herd.store.channels import list_other_channels
from cudlog_herd.store.database import HerdConnection, translate_corrupt_blob
from cudlog_herd.timeline.array_statistics import compute_quantile, find_dense_runs
from cudlog_herd.timeline.source_merge import AnimalObservations

MAX_OFFSET_S = 0.07  # between midpoints: the recogniser's jitter, and a few metres of travel
RUN_MOVEMENTS, MIN_SHARED_FRACTION = 40, 0.6  # two real cows do not stay in step this long
MIN_MARGIN_DB = 3.0  # a smaller difference does not identify the owner
# A channel's own level lies between its loudest chewing and its quietest minute. The second is
# needed when its cow is idle throughout, so that all its chewing is another cow's.
LOUD_QUANTILE, QUIET_QUANTILE, QUIET_WEIGHT = 0.95, 0.02, 1 / 3
_LEVEL_SAMPLE_COUNT = 2000


class Channel(NamedTuple):
    midpoints_s: Float64Array
    energies_db: FloatArray
    span_levels_db: FloatArray

    def estimate_level_db(self) -> float:
        sample_db = self.energies_db[:: 1 + len(self.energies_db) // _LEVEL_SAMPLE_COUNT]
        loud_db = float(compute_quantile(sample_db, LOUD_QUANTILE))
        quiet_db = float(compute_quantile(np.append(self.span_levels_db, np.nan), QUIET_QUANTILE))
        return loud_db + QUIET_WEIGHT * (quiet_db - loud_db)


def detect_crosstalk(
    herd: HerdConnection, animal: str, observations: AnimalObservations
) -> BoolArray:
    """Return a mask of the movements that belong to another animal's channel."""
    movements, spans = observations.movements, observations.levels
    is_crosstalk = np.zeros(len(movements), bool)
    for index, stream in enumerate(observations.streams):
        if not (other_keys := list_other_channels(herd, stream.key)):
            continue
        rows, own_spans = np.flatnonzero(movements["stream"] == index), spans[spans[:, 3] == index]
        if not len(rows) or not len(own_spans):
            continue
        midpoints_s = movements["start_s"][rows] + movements["duration_s"][rows] / 2
        own = Channel(midpoints_s, movements["energy_db"][rows], own_spans[:, 2])
        for key in other_keys:
            if other := _read_channel(herd, key, animal, own_spans[0, 0], own_spans[-1, 1]):
                is_crosstalk[rows[find_shared_movements(own, other)]] = True
    return is_crosstalk


def find_shared_movements(own: Channel, other: Channel) -> BoolArray:
    """Return a mask of the movements of `own` that belong to `other`."""
    other_count = len(other.midpoints_s)
    nearest = np.interp(own.midpoints_s, other.midpoints_s, np.arange(other_count)) + 0.5
    matches = nearest.astype(np.intp)
    rows = np.flatnonzero(np.abs(other.midpoints_s[matches] - own.midpoints_s) <= MAX_OFFSET_S)
    absolute_db = other.energies_db[matches[rows]] - own.energies_db[rows]
    relative_db = absolute_db - (other.estimate_level_db() - own.estimate_level_db())
    margins_db = np.where(np.abs(relative_db) >= MIN_MARGIN_DB, relative_db, absolute_db)
    weaker, stronger = rows[margins_db >= MIN_MARGIN_DB], rows[margins_db <= -MIN_MARGIN_DB]
    is_weaker = np.zeros(len(matches), bool)
    is_weaker[weaker] = True
    # While both cows chew, the run is in the other cow's own movements.
    is_copied, is_genuine, is_shared = np.zeros((3, other_count), bool)
    is_genuine[:] = True
    is_genuine[matches[stronger]], is_copied[matches[weaker]] = False, True
    genuine = np.flatnonzero(is_genuine)
    for first, stop in find_dense_runs(is_copied[genuine], RUN_MOVEMENTS, MIN_SHARED_FRACTION):
        is_shared[genuine[first:stop]] = True
    is_crosstalk: BoolArray = is_weaker & is_shared[matches]
    for first, stop in find_dense_runs(is_weaker, RUN_MOVEMENTS, MIN_SHARED_FRACTION):
        is_crosstalk[first:stop] = True  # the cow is idle, so unmatched movements are not its own
    return is_crosstalk


def _read_channel(
    herd: HerdConnection, stream_key: str, animal: str, start_s: float, end_s: float
) -> Channel | None:
    """Return a stream's data in [start_s, end_s), except where it is excluded or is `animal`'s."""
    rows = herd.execute(
        "SELECT max(a.start_s, :start), min(a.end_s, :end), a.zero_ms / 1000.0, b.packed"
        " FROM blocks b CROSS JOIN shares a ON a.block = b.id WHERE b.stream = :key"
        " AND a.end_s > :start AND a.start_s < :end AND a.animal != :animal"
        " AND a.excluded IS NULL ORDER BY a.start_s",
        {"key": stream_key, "animal": animal, "start": start_s, "end": end_s},
    ).fetchall()
    parts = []
    for from_s, to_s, zero_s, data in rows:
        with translate_corrupt_blob():
            block, span_starts_s = _decode_block(data)
        bounds_s = from_s - zero_s, to_s - zero_s
        window = slice(*block.midpoints_s.searchsorted(bounds_s))
        levels_db = block.span_levels_db[slice(*span_starts_s.searchsorted(bounds_s))]
        parts.append((block.midpoints_s[window] + zero_s, block.energies_db[window], levels_db))
    if not any(len(part[0]) for part in parts):
        return None
    return Channel(*map(np.concatenate, zip(*parts, strict=True)))


@lru_cache(maxsize=24)  # three days of eight channels
def _decode_block(data: bytes) -> tuple[Channel, Float64Array]:
    """Return a block, and the starts of its listening spans. Times count from its day's start."""
    block = Block.from_bytes(data)
    movements, spans = block.movements, block.select_spans(LISTENING)
    midpoints_s = (movements["start_ms"] + movements["duration_ms"] / 2) / 1000
    order = midpoints_s.argsort(kind="stable")
    energies_db = movements["energy_cb"][order] / np.float32(10)
    channel = Channel(midpoints_s[order], energies_db, spans["level_cb"] / 10)
    return channel, spans["start_ms"] / 1000
