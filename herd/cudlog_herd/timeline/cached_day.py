"""The stored format of one animal's UTC day. A change to it needs a new CACHE_VERSION.

Most reads need only intervals, and totals for each hour or quarter of an hour. Those are stored
uncompressed. The tables for each minute are compressed, and decoded on demand.
"""

import zlib
from typing import NamedTuple, Self

import msgspec
import numpy as np

from cudlog.arrays import Float32Array, StructuredArray
from cudlog.units import DAY_MIN, DAY_S, MINUTE_S
from cudlog_herd.formats.serialisation import deserialise_tables
from cudlog_herd.store.database import translate_corrupt_blob
from cudlog_herd.timeline.source_merge import CoverageGap, SourceInterval

QUARTER_S = 900
"""A quarter of an hour. The offset of every time zone is a multiple of it."""
_CHECKSUM_BYTES = 4

BOLUS_DTYPE = np.dtype([("start_s", "<f8"), ("end_s", "<f8"), ("chews", "<u2")])
BOUT_DTYPE = np.dtype(
    [
        ("start_s", "<f8"),
        ("end_s", "<f8"),
        ("rumination", "?"),
        ("resumed", "?"),
        ("movements", "<u4"),
    ]
)
"""Unobserved time splits a bout into segments. Every segment after the first is `resumed`."""
KIND_COUNT_DTYPE = np.dtype([("movements", "<u2")])
MINUTE_DTYPE = np.dtype(
    [
        ("rumination_chews", "<u2"),
        ("eating_chews", "<u2"),
        ("eating_bites", "<u2"),
        ("chewing_energy", "<f4"),
        ("level_db", "<f2"),
        ("movement_db", "<f2"),
    ]
)
"""`level_db` is the audio level, and `movement_db` the mean energy of the movements in bouts.

In a minute without a bout, `movement_db` is that of a neighbour's chewing, if any was removed.
"""
HOUR_DTYPE = np.dtype(
    [
        ("listened_min", "<f4"),
        ("level_db", "<f4"),  # the median audio level of the minutes
        ("spread_db", "<f4"),  # their interquartile range
        ("rest_level_db", "<f4"),  # the same two, over the minutes away from any bout
        ("rest_spread_db", "<f4"),
        ("chewing_db", "<f4"),  # the movement energy in the loudest minute of a bout
        ("rumination_db", "<f4"),  # the median movement energy in rumination
        ("eating_db", "<f4"),  # the same in eating
        ("device_checksum", "<u4"),
        ("stream_checksum", "<u4"),
    ]
)
"""In both dtypes, a level of NaN means no data."""

_MINUTE_COLUMNS = ("rumination_chews", "eating_chews", "eating_bites", "chewing_energy")
COUNT_COLUMNS = (*_MINUTE_COLUMNS, "boluses", "bolus_chews")
"""The first rows of a count table. One row for each movement kind follows."""


class DayDetail(NamedTuple):
    minutes: StructuredArray
    """DAY_MIN rows of MINUTE_DTYPE."""
    kind_counts: StructuredArray
    """DAY_MIN rows of KIND_COUNT_DTYPE for each kind."""
    boluses: StructuredArray

    def tabulate_counts(self) -> Float32Array:
        """Return the count table, with one column for each minute."""
        bolus_minutes = (self.boluses["start_s"] % DAY_S // MINUTE_S).astype(np.intp)
        rows = [
            *(self.minutes[name] for name in _MINUTE_COLUMNS),
            np.bincount(bolus_minutes, minlength=DAY_MIN),
            np.bincount(bolus_minutes, self.boluses["chews"], DAY_MIN),
            *self.kind_counts["movements"].reshape(-1, DAY_MIN),
        ]
        return np.array(rows, "<f4")


class CachedDay(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A `bytes` field is the buffer of an array. Intervals are little-endian float64."""

    kinds: tuple[str, ...]
    gaps: list[CoverageGap]
    sources: list[SourceInterval]
    listening: bytes
    fragments: bytes
    doubled: bytes
    neighbours: bytes
    is_corrected: bool
    """False if the day's movements and their kinds are as the recogniser stored them."""
    bouts: bytes
    hours: bytes
    quarters: bytes
    """The count table, with one column for each quarter of an hour."""
    detail: memoryview
    """The serialised tables of a DayDetail, which have their own checksum."""

    def decode_detail(self) -> DayDetail:
        with translate_corrupt_blob():
            return DayDetail(**deserialise_tables(bytes(self.detail))[1])

    def to_bytes(self) -> bytes:
        payload = msgspec.msgpack.encode(self)
        return self._compute_checksum(memoryview(payload)) + payload

    @classmethod
    def from_bytes(cls, data: bytes) -> Self | None:
        """Return None if `data` is corrupt."""
        payload = memoryview(data)[_CHECKSUM_BYTES:]
        try:
            day = msgspec.msgpack.decode(payload, type=cls)
        except msgspec.DecodeError, UnicodeDecodeError:
            return None
        return day if day._compute_checksum(payload) == data[:_CHECKSUM_BYTES] else None

    def _compute_checksum(self, payload: memoryview) -> bytes:
        return zlib.crc32(payload[: -len(self.detail)]).to_bytes(_CHECKSUM_BYTES)


def sum_quarters(minute_counts: Float32Array) -> Float32Array:
    """Convert a count table with a column for each minute to one for each quarter of an hour."""
    quarters = minute_counts.reshape(len(minute_counts), -1, QUARTER_S // MINUTE_S)
    return np.asarray(quarters.sum(axis=-1), "<f4")
