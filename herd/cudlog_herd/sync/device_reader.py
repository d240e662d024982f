"""Reading blocks from a device database, which the daemon may be writing to."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec
import numpy as np

from cudlog.arrays import StructuredArray
from cudlog.errors import StoreError
from cudlog.movements import LISTENING
from cudlog.store.connection import CorruptDatabaseError, translate_sqlite_error
from cudlog.store.reader import open_readonly
from cudlog.store.rows import RECORDING
from cudlog.store.schema import has_ratio_column
from cudlog.store.withdrawals import get_withdrawals_source
from cudlog.units import DAY_MS
from cudlog_herd.formats.blocks import (
    BLOCK_MOVEMENT_DTYPE,
    BLOCK_SPAN_DTYPE,
    RATIO_CODE_OFFSET,
    Block,
    BlockVersion,
    RecordingDescriptor,
    StreamDescriptor,
)
from cudlog_herd.sync.parcels import Parcel

# Two row IDs, the fields of RecordingDescriptor, then those of StreamDescriptor.
_STREAMS_QUERY = f"""
    SELECT s.id, s.clock,
        CASE WHEN c.source = '{RECORDING}' AND c.fingerprint GLOB '?*/[0-9]*' AND EXISTS (
            SELECT 1 FROM spans WHERE clock = c.id AND state = '{LISTENING}'
        ) THEN c.fingerprint END,
        c.revision, coalesce(w.withdrawn, 0), coalesce(w.revision, 0),
        s.uid, s.channel, s.animal, s.model, s.kinds, s.name, c.uid, c.device, c.source,
        c.origin_utc, c.trust, max(c.revision, coalesce(w.revision, 0)),
        (SELECT start_ms FROM spans WHERE clock = c.id AND stream = s.id ORDER BY start_ms),
        (SELECT end_ms FROM spans WHERE clock = c.id AND stream = s.id ORDER BY start_ms DESC)
    FROM streams s JOIN clocks c ON c.id = s.clock LEFT JOIN {{}} w ON w.clock = c.id"""
_RECORDING_COLUMNS, _STREAM_COLUMNS = slice(2, 6), slice(6, None)
# The subquery starts the index scan at the span that contains the start of the day.
_SPANS_QUERY = """
    SELECT max(start_ms - :day_start, 0), min(end_ms, :day_end) - :day_start, state, level_cb
    FROM spans
    WHERE clock = :clock AND stream = :stream AND end_ms > :day_start AND start_ms < :day_end
    AND start_ms >= coalesce((
        SELECT start_ms FROM spans WHERE clock = :clock AND stream = :stream
        AND start_ms BETWEEN :stream_start AND :day_start ORDER BY start_ms DESC), :day_start)
    ORDER BY start_ms"""
# NumPy parses one string per column twice as fast as it converts rows. Two bytes share a string.
_MOVEMENTS_QUERY = """
    SELECT group_concat(start_ms - :day_start), group_concat(duration_ms), group_concat(kind),
        group_concat(256 * confidence_pct + {}), group_concat(energy_cb)
    FROM movements
    WHERE clock = :clock AND stream = :stream AND start_ms >= :min_start AND start_ms < :day_end"""
_RATIO_CODE = f"coalesce(ratio_half_db + {RATIO_CODE_OFFSET}, 0)"


class DeviceReader:
    """Each method takes its own short snapshot, so a slow transfer never blocks the daemon.

    Methods raise CorruptDatabaseError for corrupt data, and StoreError for other failures.
    """

    def __init__(self, path: Path, *, compress: bool = True) -> None:
        self._path, self._compress = path, compress
        self._streams_query = ""
        self._connection = open_readonly(path)

    def close(self) -> None:
        self._connection.close()

    def list_blocks(self) -> dict[BlockVersion, StreamDescriptor]:
        with self._open_snapshot():
            self._streams_query = _STREAMS_QUERY.format(get_withdrawals_source(self._connection))
            rows = self._connection.execute(self._streams_query).fetchall()
            streams = [_parse_stream(row[_STREAM_COLUMNS]) for row in rows if row[-1] is not None]
        return {stream.get_block_version(day): stream for stream in streams for day in stream.days}

    def read_parcel(self, stream_uid: str, day: int) -> Parcel:
        """Return a block that `list_blocks` showed, in its current version."""
        execute = self._connection.execute
        with self._open_snapshot():
            row = execute(f"{self._streams_query} WHERE s.uid = ?", (stream_uid,)).fetchone()
            if row is None:
                raise StoreError(f"{self._path} changed while it was being read. Try again.")
            stream, day_start_ms = _parse_stream(row[_STREAM_COLUMNS]), day * DAY_MS
            parameters = {
                "stream": row[0],
                "clock": row[1],
                "day_start": day_start_ms,
                "day_end": day_start_ms + DAY_MS,
                "stream_start": stream.start_ms,
                # A stream's first movement can start slightly before its first span.
                "min_start": day_start_ms - DAY_MS if day == stream.days.start else day_start_ms,
            }
            ratio_code = _RATIO_CODE if has_ratio_column(self._connection) else "0"
            query = _MOVEMENTS_QUERY.format(ratio_code)
            movements = _parse_movements(execute(query, parameters).fetchone())
            rows = execute(_SPANS_QUERY, parameters).fetchall()
            states = sorted({state for _, _, state, _ in rows})
            spans = [(start, end, states.index(state), level) for start, end, state, level in rows]
            block = Block(movements, np.array(spans, BLOCK_SPAN_DTYPE), states)
            block.validate_rows(stream, day)
            recording = None
            if stream.source == RECORDING:
                fingerprint, revision, withdrawn, withdrawal_revision = row[_RECORDING_COLUMNS]
                recording = RecordingDescriptor(
                    fingerprint, revision, bool(withdrawn), withdrawal_revision
                )
        return Parcel(stream, day, block, block.to_bytes(compress=self._compress), recording)

    @contextmanager
    def _open_snapshot(self) -> Iterator[None]:
        try:
            self._connection.execute("BEGIN")
            with self._connection:
                yield
        except sqlite3.Error as error:
            raise translate_sqlite_error(self._path, error) from error
        except (TypeError, ValueError, OverflowError) as error:
            raise CorruptDatabaseError(
                f"{self._path} is damaged ({error}). Use a backup."
            ) from error


def _parse_stream(values: Sequence[object]) -> StreamDescriptor:
    fields = dict(zip(StreamDescriptor.__struct_fields__, values, strict=True))
    return msgspec.convert(fields, StreamDescriptor)


def _parse_movements(column_texts: Sequence[str | None]) -> StructuredArray:
    columns = np.array([np.fromstring(text or "", np.int64, sep=",") for text in column_texts])
    start_ms, duration_ms, kind, packed, energy_cb = columns[:, np.argsort(columns[0])]
    fields = start_ms, duration_ms, kind, packed >> 8, energy_cb, packed & 0xFF
    movements = np.empty(len(start_ms), BLOCK_MOVEMENT_DTYPE)
    for name, column in zip(BLOCK_MOVEMENT_DTYPE.names or (), fields, strict=True):
        movements[name] = column
    return movements
