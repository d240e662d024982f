"""Blocks: one day of one stream, the unit that `push` sends and the herd database stores.

Times are milliseconds on the device's clock, and days count from that clock's origin, so a clock
correction does not change a block. A stream is append-only. Of two copies of a block, the one with
the greater extent therefore contains the other. A merge keeps that one, and cannot lose or
duplicate a movement in any order of arrival.

The field names of the dtypes and of StreamDescriptor are part of the stored format.
"""

import hashlib
import re
from dataclasses import dataclass
from typing import Self

import msgspec
import numpy as np

from cudlog.arrays import Float32Array, StructuredArray
from cudlog.movements import LISTENING
from cudlog.store.rows import MAX_RATIO_STEPS, RATIO_STEPS_PER_DB, TRUST_LEVELS
from cudlog.units import DAY_MS
from cudlog_herd.formats.serialisation import deserialise_tables, serialise_tables, view_bytes

# A day's last movements, and the level of its last span, are final this long after its end.
_FINALISATION_DELAY_MS = 300_000
# No uptime or recording is this long, so a greater time is corruption.
_MAX_CLOCK_MS = 10_000 * DAY_MS
_MIN_ORIGIN_UTC, _MAX_ORIGIN_UTC = -6e10, 2.5e11  # about the years 70 and 9900
_MAX_INTEGER = 2**62  # SQLite can store it, and can still increment it
_MAX_MOVEMENT_MS = 3_600_000  # far above any jaw movement

BLOCK_MOVEMENT_DTYPE = np.dtype(
    [
        ("start_ms", "<i4"),
        ("duration_ms", "<i4"),
        ("kind", "u1"),
        ("confidence_pct", "u1"),
        ("energy_cb", "<i2"),
        ("ratio_code", "u1"),
    ]
)
"""`ratio_code` is `ratio_half_db` + RATIO_CODE_OFFSET, or 0 if the ratio was not measured."""
RATIO_CODE_OFFSET = MAX_RATIO_STEPS + 1
_FORMAT_1_MOVEMENT_DTYPE = np.dtype(BLOCK_MOVEMENT_DTYPE.descr[:-1])
BLOCK_SPAN_DTYPE = np.dtype(
    [("start_ms", "<i4"), ("end_ms", "<i4"), ("state", "u1"), ("level_cb", "<f4")]
)


@dataclass(frozen=True, slots=True, order=True)
class BlockVersion:
    """Identifies a block, and how recent one copy of it is."""

    stream_key: str
    day: int
    extent_ms: int
    """The stream's end relative to the day's start, limited to slightly more than a day."""
    clock_revision: int


class StreamDescriptor(msgspec.Struct, frozen=True):
    """A snapshot of one row of a device's `streams` table, joined with its clock."""

    uid: str
    channel: int
    animal: str | None
    model: str
    kinds: str
    name: str
    clock: str
    device: str
    source: str
    origin_utc: float | None
    trust: str
    revision: int
    start_ms: int
    end_ms: int

    def __post_init__(self) -> None:
        if not -DAY_MS <= self.start_ms < self.end_ms <= _MAX_CLOCK_MS:
            raise ValueError(f"invalid stream start_ms={self.start_ms}, end_ms={self.end_ms}")
        if not _MIN_ORIGIN_UTC < (self.origin_utc or 0) < _MAX_ORIGIN_UTC:
            raise ValueError(f"invalid clock origin_utc={self.origin_utc}")
        _check_integers(channel=self.channel, revision=self.revision)
        if self.trust not in TRUST_LEVELS:
            raise ValueError(f"invalid clock trust={self.trust[:20]!r}")

    @property
    def key(self) -> str:
        """A unique identifier that is safe in a file name."""
        return hashlib.sha256(f"{self.clock}\n{self.uid}".encode()).hexdigest()[:24]

    @property
    def days(self) -> range:
        return range(self.start_ms // DAY_MS, (self.end_ms - 1) // DAY_MS + 1)

    def get_block_version(self, day: int) -> BlockVersion:
        extent_ms = min(self.end_ms - day * DAY_MS, DAY_MS + _FINALISATION_DELAY_MS)
        return BlockVersion(self.key, day, extent_ms, self.revision)


class RecordingDescriptor(msgspec.Struct, frozen=True):
    """What is known about a recording beyond its stream. Release 0.1.0 sends none."""

    fingerprint: str | None
    """None for silence, which does not identify a recording."""
    analysis_revision: int
    """The clock's own revision. The stream's is the higher of this and `withdrawal_revision`."""
    withdrawn: bool = False
    withdrawal_revision: int = 0
    """0 if it was never withdrawn."""

    def __post_init__(self) -> None:
        _check_integers(
            analysis_revision=self.analysis_revision, withdrawal_revision=self.withdrawal_revision
        )
        if self.fingerprint is not None and not re.fullmatch(r"[^/]+/[0-9]+", self.fingerprint):
            raise ValueError(f"invalid fingerprint={self.fingerprint[:40]!r}")


@dataclass(frozen=True, slots=True)
class Block:
    """Times are relative to the start of the block's day."""

    movements: StructuredArray
    """Rows of BLOCK_MOVEMENT_DTYPE in time order. `kind` indexes the stream's kinds."""
    spans: StructuredArray
    """Rows of BLOCK_SPAN_DTYPE. `state` indexes `states`. `level_cb` is NaN without audio."""
    states: list[str]

    def select_spans(self, state: str) -> StructuredArray:
        index = self.states.index(state) if state in self.states else len(self.states)
        spans: StructuredArray = self.spans[self.spans["state"] == index]
        return spans

    @property
    def listened_ms(self) -> int:
        spans = self.select_spans(LISTENING)
        return int(np.sum(spans["end_ms"] - spans["start_ms"]))

    @property
    def bounds_ms(self) -> tuple[int, int]:
        starts = np.append(self.spans["start_ms"], self.movements["start_ms"])
        ends = np.append(self.spans["end_ms"], self.movements["start_ms"] + 1)
        return (int(starts.min()), int(ends.max())) if len(starts) else (0, 0)

    def validate_rows(self, stream: StreamDescriptor, day: int) -> None:
        """Raise ValueError unless every value is possible for this day of `stream`."""
        movements, spans = self.movements, self.spans
        if movements.dtype != BLOCK_MOVEMENT_DTYPE or spans.dtype != BLOCK_SPAN_DTYPE:
            raise ValueError("invalid columns")
        if day not in stream.days:
            raise ValueError(f"day={day} is outside its stream")
        kinds = msgspec.json.decode(stream.kinds, type=list[str])
        states = msgspec.convert(self.states, list[str])
        if len(set(states)) < len(states):
            raise ValueError("repeated span state")
        span_edges_ms = np.column_stack((spans["start_ms"], spans["end_ms"])).ravel()
        for name, values, minimum, maximum, is_sorted in (
            ("movement kind", movements["kind"], 0, len(kinds) - 1, False),
            ("movement start_ms", movements["start_ms"], -DAY_MS, DAY_MS - 1, True),
            ("movement duration_ms", movements["duration_ms"], 0, _MAX_MOVEMENT_MS, False),
            ("span state", spans["state"], 0, len(states) - 1, False),
            ("span time", span_edges_ms, 0, DAY_MS, True),
        ):
            if len(values) and not minimum <= values.min() <= values.max() <= maximum:
                raise ValueError(f"{name} is outside {minimum} to {maximum}")
            if is_sorted and (values[1:] < values[:-1]).any():
                raise ValueError(f"{name} is out of order")

    def to_bytes(self, *, compress: bool = True) -> bytes:
        movements = self.movements.copy()
        movements["start_ms"] = np.diff(movements["start_ms"], prepend=0)  # compresses better
        metadata = {"states": self.states}
        return serialise_tables(metadata, compress, movements=movements, spans=self.spans)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Raises ValueError if `data` is corrupt."""
        metadata, tables = deserialise_tables(data)
        movements = tables["movements"]
        if movements.dtype == _FORMAT_1_MOVEMENT_DTYPE:
            rows = view_bytes(movements).reshape(-1, movements.itemsize)
            movements = np.pad(rows, ((0, 0), (0, 1))).ravel().view(BLOCK_MOVEMENT_DTYPE)
        movements["start_ms"] = np.cumsum(movements["start_ms"])
        return cls(movements, tables["spans"], metadata["states"])


def decode_ratios_db(movements: StructuredArray) -> Float32Array:
    """Return the spectral ratios of rows of BLOCK_MOVEMENT_DTYPE, with NaN where there is none."""
    ratios_db = (np.arange(256, dtype=np.float32) - RATIO_CODE_OFFSET) / RATIO_STEPS_PER_DB
    ratios_db[0] = np.nan
    return np.asarray(ratios_db.take(movements["ratio_code"]))


def _check_integers(**values: int) -> None:
    for name, value in values.items():
        if not 0 <= value < _MAX_INTEGER:
            raise ValueError(f"invalid {name}={value}")
