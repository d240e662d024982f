"""The statements that write the rows of a device database, and that read a clock."""

import json
import sqlite3
from operator import attrgetter
from typing import Literal

from cudlog.store.rows import ClockRow, RowBatch, StreamRow

CLOCK_COLUMNS = "uid, device, source, fingerprint, origin_utc, trust, revision"
_get_clock_values = attrgetter(*CLOCK_COLUMNS.split(", "))


def read_clock(
    connection: sqlite3.Connection, column: Literal["id", "uid", "fingerprint"], value: object
) -> ClockRow | None:
    """Return the latest clock whose `column` equals `value`."""
    query = f"SELECT {CLOCK_COLUMNS} FROM clocks WHERE {column} = ? ORDER BY id DESC"
    row = connection.execute(query, (value,)).fetchone()
    return ClockRow(*row) if row else None


def upsert_clock(connection: sqlite3.Connection, clock: ClockRow) -> int:
    """Insert `clock`, or update it if its revision is higher. Return its `id`."""
    connection.execute(
        f"INSERT INTO clocks ({CLOCK_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (uid)"
        " DO UPDATE SET origin_utc = excluded.origin_utc, trust = excluded.trust,"
        " device = excluded.device, fingerprint = excluded.fingerprint,"
        " revision = excluded.revision WHERE excluded.revision > revision",
        _get_clock_values(clock),
    )
    return _read_id(connection, "clocks", clock.uid)


def upsert_stream(connection: sqlite3.Connection, clock_id: int, stream: StreamRow) -> int:
    """Insert `stream`, or update its name. Return its `id`."""
    kinds = json.dumps(stream.kinds)
    connection.execute(
        "INSERT INTO streams (uid, clock, channel, animal, model, kinds, name)"
        " VALUES (?, ?, ?, ?, ?, ?, ?)"
        " ON CONFLICT (uid) DO UPDATE SET name = excluded.name WHERE name != excluded.name",
        (stream.uid, clock_id, stream.channel, stream.animal, stream.model, kinds, stream.name),
    )
    return _read_id(connection, "streams", stream.uid)


def upsert_batch(
    connection: sqlite3.Connection, clock_id: int, stream_id: int, batch: RowBatch
) -> None:
    """Insert the rows of `batch`, and extend the last stored span.

    It is idempotent, so a commit that reported an error but took effect can be repeated.
    """
    connection.executemany(
        "INSERT INTO movements"
        " (clock, start_ms, stream, duration_ms, kind, confidence_pct, ratio_half_db, energy_cb)"
        f" VALUES ({clock_id}, ?, {stream_id}, ?, ?, ?, ?, ?)"
        " ON CONFLICT (clock, start_ms, stream) DO NOTHING",
        batch.movements,
    )
    connection.executemany(
        "INSERT INTO spans (clock, start_ms, stream, end_ms, state, level_cb)"
        f" VALUES ({clock_id}, ?, {stream_id}, ?, ?, ?) ON CONFLICT (clock, start_ms, stream)"
        " DO UPDATE SET end_ms = excluded.end_ms, level_cb = excluded.level_cb",
        [(span.start_ms, span.end_ms, span.state, span.level_cb) for span in batch.spans],
    )


def _read_id(connection: sqlite3.Connection, table: str, uid: str) -> int:
    return int(connection.execute(f"SELECT id FROM {table} WHERE uid = ?", (uid,)).fetchone()[0])
