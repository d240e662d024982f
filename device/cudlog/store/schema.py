"""The tables of a device database. docs/database.md describes each column.

No stored time is absolute. Movements and spans hold milliseconds on a *clock*, and the clock's row
holds its origin in UTC. Correcting the times of a boot therefore changes one row, which is all
that a later sync has to transfer.

A *stream* is the output of one model for one animal on one clock. Every `uid` is random, so a
cloned or restored card never reuses one. A stream is append-only, except that its last span may be
extended. A recording has its own clock and one stream; a higher revision of that clock replaces
the stream.

Rows are keyed by clock and time, not by stream, so that a commit of eight channels writes as few
pages to the SD card as a commit of one.
"""

import sqlite3

APPLICATION_ID = int.from_bytes(b"CUDd", "big")

# Do not edit this text, or its SQL comments: release 0.1.0 quarantines a database if it differs.
_JAW_MOVEMENTS_VIEW = """CREATE VIEW jaw_movements AS
    SELECT s.animal AS animal,
           c.origin_utc + m.start_ms / 1000.0 AS start_utc,
           m.duration_ms / 1000.0 AS duration_s,
           json_extract(s.kinds, '$[' || m.kind || ']') AS kind,
           m.confidence_pct / 100.0 AS confidence
    FROM movements m JOIN streams s ON s.id = m.stream JOIN clocks c ON c.id = m.clock"""
_FORMAT_1 = (
    """CREATE TABLE clocks (
        id INTEGER PRIMARY KEY,
        uid TEXT NOT NULL UNIQUE,
        device TEXT NOT NULL,
        source TEXT NOT NULL,      -- microphone, stdin or recording
        fingerprint TEXT,          -- finds it again: the kernel's boot ID, or a hash of the sound
        origin_utc REAL,           -- Unix seconds at millisecond 0; NULL if there is no guess
        trust TEXT NOT NULL,       -- network, hardware, user, recorder or unconfirmed
        revision INTEGER NOT NULL  -- rises with each change to this clock; the highest wins a sync
    )""",
    "CREATE INDEX clocks_by_fingerprint ON clocks (fingerprint)",
    """CREATE TABLE streams (
        id INTEGER PRIMARY KEY,
        uid TEXT NOT NULL UNIQUE,
        clock INTEGER NOT NULL REFERENCES clocks,
        channel INTEGER NOT NULL,  -- from 1
        animal TEXT,
        model TEXT NOT NULL,       -- the bundle's name and checksum
        kinds TEXT NOT NULL,       -- a JSON list, which movements.kind indexes
        name TEXT NOT NULL         -- of the recording or the sound input
    )""",
    """CREATE TABLE movements (
        clock INTEGER NOT NULL,
        start_ms INTEGER NOT NULL,
        stream INTEGER NOT NULL,
        duration_ms INTEGER NOT NULL,
        kind INTEGER NOT NULL,
        confidence_pct INTEGER NOT NULL,
        energy_cb INTEGER NOT NULL,  -- centibels: tenths of a decibel
        PRIMARY KEY (clock, start_ms, stream)
    ) WITHOUT ROWID""",
    """CREATE TABLE spans (
        clock INTEGER NOT NULL,
        start_ms INTEGER NOT NULL,
        stream INTEGER NOT NULL,
        end_ms INTEGER NOT NULL,
        state TEXT NOT NULL,  -- listening, or the reason why not
        level_cb INTEGER,     -- listening spans last about a minute, so this is a level history
        PRIMARY KEY (clock, start_ms, stream)
    ) WITHOUT ROWID""",
    _JAW_MOVEMENTS_VIEW,
    f"PRAGMA application_id = {APPLICATION_ID}",
)


def has_ratio_column(connection: sqlite3.Connection) -> bool:
    """False for a database in format 1, which only a writer migrates."""
    query = "SELECT 1 FROM pragma_table_info('movements') WHERE lower(name) = 'ratio_half_db'"
    return connection.execute(query).fetchone() is not None


def _add_ratio_column(connection: sqlite3.Connection) -> None:
    if not has_ratio_column(connection):
        connection.execute("ALTER TABLE movements ADD COLUMN ratio_half_db INTEGER")


# Each step is idempotent, because a database that was restored from an SQL dump has no version.
_FORMAT_2 = (
    _add_ratio_column,
    """CREATE TABLE IF NOT EXISTS withdrawals (
        clock INTEGER PRIMARY KEY REFERENCES clocks,
        withdrawn INTEGER NOT NULL,  -- 0 after the recording was restored
        revision INTEGER NOT NULL
    )""",
    "DROP VIEW IF EXISTS jaw_movements",
    f"""{_JAW_MOVEMENTS_VIEW}
    WHERE c.id NOT IN (SELECT w.clock FROM withdrawals w WHERE w.withdrawn)""",
)
MIGRATIONS = (_FORMAT_1, _FORMAT_2)
FORMAT_VERSION = len(MIGRATIONS)
