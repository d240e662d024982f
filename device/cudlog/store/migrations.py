"""Schema migrations. `PRAGMA user_version` holds the format version of a database."""

import sqlite3
from collections.abc import Callable, Sequence
from pathlib import Path

from cudlog.errors import StoreError
from cudlog.store.connection import begin_transaction

type Migration = Sequence[str | Callable[[sqlite3.Connection], object]]
"""Steps in order: SQL statements, or callables that take the connection."""


def read_format_version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def check_format_version(connection: sqlite3.Connection, path: Path, max_version: int) -> None:
    """Raise StoreError if the database at `path` has a format newer than `max_version`."""
    if (version := read_format_version(connection)) > max_version:
        raise StoreError(
            f"{path} is in format {version}, from a newer cudlog; this one reads format "
            f"{max_version}. Upgrade cudlog."
        )


def apply_migrations(connection: sqlite3.Connection, migrations: Sequence[Migration]) -> None:
    """Apply all pending migrations in one transaction, and set `user_version`.

    `migrations[i]` upgrades version i to i + 1. A current database is not locked or written.
    """
    if read_format_version(connection) >= len(migrations):
        return
    with begin_transaction(connection):
        # Read again under the lock: another process may have migrated in the meantime.
        for version in range(read_format_version(connection), len(migrations)):
            for step in migrations[version]:
                if isinstance(step, str):
                    connection.execute(step)
                else:
                    step(connection)
            connection.execute(f"PRAGMA user_version = {version + 1}")
