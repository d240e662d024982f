"""The writer lock: an SQLite lock on a marker file. It is portable, and ends with its process."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from cudlog.errors import StoreError
from cudlog.store.connection import connect, get_result_code, translate_sqlite_error
from cudlog.store.files import append_suffix
from cudlog.store.migrations import read_format_version

# Longer than `has_writer` holds the lock, and than a killed writer takes to release it.
LOCK_TIMEOUT_S = 1.0


def get_marker_path(path: Path) -> Path:
    """Return the empty file that marks the database at `path` as created by cudlog."""
    return append_suffix(path, ".cudlog")


def acquire_writer_lock(path: Path) -> sqlite3.Connection:
    """Return a connection that holds the lock until it is closed. Raises StoreError."""
    marker_path, lock = get_marker_path(path), None
    try:
        lock = connect(marker_path, "mode=rwc", LOCK_TIMEOUT_S)
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        if lock:
            lock.close()
        if get_result_code(error) != sqlite3.SQLITE_BUSY:
            raise translate_sqlite_error(path, error) from error
        raise StoreError(
            f"Another cudlog is already writing to {path}. Stop it, or use another database."
        ) from error
    with suppress(OSError):
        os.utime(marker_path)  # `status` reads the writer's start time from the marker
    return lock


def has_writer(path: Path) -> bool:
    """Return whether a cudlog process holds the writer lock of the database at `path`."""
    try:
        with closing(connect(get_marker_path(path), "mode=ro", timeout_s=0)) as connection:
            read_format_version(connection)
    except sqlite3.Error as error:
        return get_result_code(error) == sqlite3.SQLITE_BUSY
    return False
