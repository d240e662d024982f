"""Integrity checks of a device database, including corruption that SQLite does not detect."""

import sqlite3
from contextlib import closing
from functools import cache

from cudlog.store.connection import IntegrityCheckError
from cudlog.store.migrations import apply_migrations, read_format_version
from cudlog.store.rows import TRUST_LEVELS
from cudlog.store.schema import APPLICATION_ID, MIGRATIONS

# SQLite stores no checksums, so a changed byte can leave a valid file with an impossible row.
_ROW_INVARIANTS = {
    "clocks": f"trust IN {TRUST_LEVELS} AND typeof(revision) = 'integer'"
    " AND typeof(source) = 'text'"
    " AND coalesce(origin_utc BETWEEN -1e10 AND 1e11, source = 'recording')",
    "streams": "typeof(kinds) = 'text' AND json_valid(kinds) AND typeof(model) = 'text'",
    "spans": "start_ms BETWEEN 0 AND end_ms AND end_ms < 1e12 AND typeof(state) = 'text'"
    " AND typeof(level_cb) IN ('integer', 'null')",
}
_TABLES = ("clocks", "streams", "movements", "spans")
_COLUMNS_QUERY = "SELECT lower(name), upper(type), pk FROM pragma_table_info(?)"
_UNIQUE_COLUMNS_QUERY = """
    SELECT lower(c.name), 'UNIQUE', 0 FROM pragma_index_list(?) i, pragma_index_info(i.name) c
    WHERE i."unique" AND i.origin != 'pk'"""


def has_device_application_id(connection: sqlite3.Connection) -> bool:
    return bool(connection.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID)


def find_missing_columns(connection: sqlite3.Connection) -> list[str]:
    """Return each required `table.column` that is absent, or has lost its type or its key.

    The comparison is structural. SQL comments and formatting are ignored, and so are columns,
    tables, indexes and views that a user has added.
    """
    version = max(read_format_version(connection), 1)  # an SQL dump has lost its version
    missing = _get_required_columns(version) - _read_columns(connection)
    return sorted({f"{table}.{column}" for table, column, *_ in missing})


def verify_schema(connection: sqlite3.Connection) -> None:
    """Raise IntegrityCheckError if a required column is missing."""
    if missing := find_missing_columns(connection):
        raise IntegrityCheckError(f"column {missing[0]} is missing or has changed")


def verify_database(connection: sqlite3.Connection) -> None:
    """Read every page, and raise IntegrityCheckError for corruption."""
    if (result := connection.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
        raise IntegrityCheckError(result.splitlines()[-1])
    verify_schema(connection)
    for table, invariant in _ROW_INVARIANTS.items():
        if connection.execute(f"SELECT 1 FROM {table} WHERE ({invariant}) IS NOT 1").fetchone():
            raise IntegrityCheckError(f"a row of {table} has an impossible value")


def _read_columns(connection: sqlite3.Connection) -> set[tuple[object, ...]]:
    return {
        (table, *column)
        for table in _TABLES
        for query in (_COLUMNS_QUERY, _UNIQUE_COLUMNS_QUERY)
        for column in connection.execute(query, (table,))
    }


@cache
def _get_required_columns(version: int) -> set[tuple[object, ...]]:
    with closing(sqlite3.connect(":memory:")) as connection:
        apply_migrations(connection, MIGRATIONS[:version])
        return _read_columns(connection)
