"""Detection of a trimmed or converted copy of a recording, from its jaw movements.

Trimming changes the content hash. The irregular times and energies of the movements remain, and
they are also known for a recording whose audio file is gone.
"""

from collections.abc import Iterable
from pathlib import PurePath

import numpy as np

from cudlog.arrays import StructuredArray

MAX_CANDIDATE_COUNT = 8
"""A recording is compared with this many of the same name, which keeps the total time linear."""
MAX_NAMESAKE_COUNT = 500
"""The candidates are selected from this many recordings."""
DURATION_TOLERANCE_MS = 200
"""A codec's padding changes the duration by less than this."""

# Trimming moves the analysis frames, and 90% of movements then stay within each tolerance.
_TIME_TOLERANCE_MS = 60
_ENERGY_TOLERANCE_CB = 15
# Up to 8% of unrelated movements agree at one offset. The best offset of a long reference does
# better by chance, so the required count also grows with the logarithm of its length.
_MIN_MATCH_FRACTION = 0.35
_CHANCE_MATCHES_PER_LOG_LENGTH = 0.8
MIN_MATCH_COUNT = 10
_PROBE_COUNT = 48  # movements that vote for an offset

MOVEMENT_DTYPE = np.dtype([("start_ms", "i8"), ("energy_cb", "i8")])


def get_stem(name: str) -> str:
    return PurePath(name).stem


def create_movements(rows: Iterable[tuple[int, int]]) -> StructuredArray:
    """Return rows of `start_ms` and `energy_cb` as an argument for `find_offset_ms`."""
    return np.fromiter(rows, MOVEMENT_DTYPE)


def find_offset_ms(reference: StructuredArray, other: StructuredArray) -> int | None:
    """Return the time in `reference` at which `other` starts, or None if the audio differs.

    Both have the fields `start_ms` and `energy_cb`, in time order. Either may be the excerpt.
    """
    if len(other) > len(reference):
        inverse_ms = find_offset_ms(other, reference)
        return None if inverse_ms is None else -inverse_ms
    if len(other) < MIN_MATCH_COUNT:
        return None
    times_ms, energies_cb = (reference[name].astype(int) for name in ("start_ms", "energy_cb"))
    probes = other[:: -(-len(other) // _PROBE_COUNT)][["start_ms", "energy_cb"]].tolist()
    votes_ms = np.concatenate(
        [
            times_ms[np.abs(energies_cb - energy_cb) <= _ENERGY_TOLERANCE_CB] - start_ms
            for start_ms, energy_cb in probes
        ]
    )
    if not len(votes_ms):
        return None
    votes_ms.sort()
    ends = np.searchsorted(votes_ms, votes_ms + 2 * _TIME_TOLERANCE_MS, "right")
    first = int(np.argmax(ends - np.arange(len(ends))))
    offset_ms = round(float(np.median(votes_ms[first : ends[first]])))

    expected_ms = other["start_ms"].astype(int) + offset_ms
    indices = np.searchsorted(times_ms, expected_ms - _TIME_TOLERANCE_MS).clip(0, len(times_ms) - 1)
    match_count = np.count_nonzero(
        (np.abs(times_ms[indices] - expected_ms) <= _TIME_TOLERANCE_MS)
        & (np.abs(energies_cb[indices] - other["energy_cb"]) <= _ENERGY_TOLERANCE_CB)
    )
    chance_count = _CHANCE_MATCHES_PER_LOG_LENGTH * np.log(len(reference))
    if match_count < max(MIN_MATCH_COUNT, _MIN_MATCH_FRACTION * len(other) + chance_count):
        return None
    return offset_ms if abs(offset_ms) > _TIME_TOLERANCE_MS else 0
