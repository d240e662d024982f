"""Opening a herd database."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from cudlog.errors import CudlogError, StoreError
from cudlog.store.connection import connect, format_uri, get_result_code, translate_sqlite_error
from cudlog.store.migrations import apply_migrations, check_format_version, read_format_version
from cudlog_herd.store.allocations import refresh_allocations
from cudlog_herd.store.schema import APPLICATION_ID, MIGRATIONS

type HerdConnection = sqlite3.Connection
"""A connection to a herd database, in autocommit mode."""

_BUSY_TIMEOUT_S = 120  # another program, such as an SQL client, may hold a lock
_TABLES_QUERY = "SELECT name FROM main.sqlite_schema WHERE type = 'table'"


def read_application_id(path: Path) -> int | None:
    """Read SQLite's `application_id` without a connection. None if `path` is not SQLite."""
    with path.open("rb") as file:
        header = file.read(72)
    return int.from_bytes(header[68:], "big") if header.startswith(b"SQLite format 3\0") else None


@contextmanager
def open_herd(path: Path, *, create: bool = False) -> Iterator[HerdConnection]:
    """Open a herd database, and translate SQLite's errors to StoreError.

    Any other file raises StoreError and is not modified. If a CudlogError leaves a newly created
    database empty, the file is deleted.
    """
    is_new = not path.exists() or (path.is_file() and path.stat().st_size == 0)
    if is_new and not create:
        raise StoreError(f"There is no herd database at {path}. Create one with `cudlog sync`.")
    if not is_new and read_application_id(path) != APPLICATION_ID:
        raise StoreError(
            f"{path} is not a cudlog herd database. Name another file; `cudlog sync` creates one."
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(connect(path, "mode=rwc", _BUSY_TIMEOUT_S)) as herd:
            check_format_version(herd, path, len(MIGRATIONS))
            # A spill would lock readers out from then until the commit.
            herd.execute("PRAGMA cache_spill = OFF")
            if _migrate_if_writable(herd):
                yield herd
            else:
                with _open_migrated_copy(path, read_format_version(herd)) as migrated_copy:
                    yield migrated_copy
    except sqlite3.Error as error:
        raise translate_sqlite_error(path, error) from error
    except CudlogError:
        if is_new and _is_empty(path):
            path.unlink()
        raise


@contextmanager
def open_temporary_herd(version: int = len(MIGRATIONS)) -> Iterator[HerdConnection]:
    """Open an empty herd database in format `version`. It is deleted when it is closed."""
    with closing(
        sqlite3.connect("", timeout=_BUSY_TIMEOUT_S, isolation_level=None, uri=True)
    ) as herd:
        apply_migrations(herd, MIGRATIONS[:version])
        yield herd


@contextmanager
def translate_corrupt_blob() -> Iterator[None]:
    """Translate the ValueError from deserialising a stored blob to StoreError."""
    try:
        yield
    except ValueError as error:
        raise StoreError(
            f"Part of the herd database is damaged ({error}). Restore a backup, and sync again."
        ) from error


def _migrate_if_writable(herd: HerdConnection) -> bool:
    """Return False if `herd` needs a migration and is read-only."""
    try:
        apply_migrations(herd, MIGRATIONS)
        refresh_allocations(herd)
    except sqlite3.OperationalError as error:
        # With a read-only directory, SQLite cannot open its journal.
        is_read_only = get_result_code(error) in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN)
        if is_read_only and read_format_version(herd):
            return False
        raise
    return True


@contextmanager
def _open_migrated_copy(path: Path, version: int) -> Iterator[HerdConnection]:
    """Open a read-only copy in the current format. The large table `blocks` is read in place."""
    with open_temporary_herd(version) as herd:
        herd.execute("ATTACH ? AS original", (format_uri(path, "mode=ro"),))
        for (table,) in herd.execute(f"{_TABLES_QUERY} AND name != 'blocks'").fetchall():
            rows = herd.execute("SELECT name FROM pragma_table_info(?, 'main')", (table,))
            names = [name for (name,) in rows]
            # The cached days are large too, and a format change makes them stale.
            columns = "animal, day" if table == "days" else ", ".join(names)
            herd.execute(
                f"INSERT INTO main.{table} ({columns}) SELECT {columns} FROM original.{table}"
            )
        herd.execute("DETACH original")  # the migration would request its write lock
        apply_migrations(herd, MIGRATIONS)
        herd.execute("DROP TABLE main.blocks")
        herd.execute("ATTACH ? AS original", (format_uri(path, "mode=ro"),))
        refresh_allocations(herd)
        herd.execute("PRAGMA query_only = ON")
        yield herd


def _is_empty(path: Path) -> bool:
    with closing(connect(path, "mode=ro", _BUSY_TIMEOUT_S)) as herd:
        tables = herd.execute(f"{_TABLES_QUERY} AND name NOT LIKE 'sqlite%'").fetchall()
        return not any(herd.execute(f"SELECT 1 FROM {name}").fetchone() for (name,) in tables)
