"""The single writer of a device database."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Self

from cudlog.errors import StoreError
from cudlog.store.connection import (
    SQLITE_ERRORS,
    CorruptDatabaseError,
    IntegrityCheckError,
    UnavailableDatabaseError,
    begin_transaction,
    connect,
    get_result_code,
    translate_sqlite_error,
)
from cudlog.store.files import create_database, has_content, quarantine_database
from cudlog.store.identity import resolve_device_name, save_device_name
from cudlog.store.integrity import has_device_application_id, verify_schema
from cudlog.store.locking import LOCK_TIMEOUT_S, acquire_writer_lock, get_marker_path
from cudlog.store.migrations import apply_migrations, read_format_version
from cudlog.store.queries import upsert_batch, upsert_clock, upsert_stream
from cudlog.store.reader import open_readonly
from cudlog.store.rows import ClockRow, RowBatch
from cudlog.store.schema import APPLICATION_ID, MIGRATIONS

# Appending reuses few pages; SQLite's default cache would fill with 2 MB of unused ones.
_CACHE_KIB = 128
# The WAL grows while a reader holds an old snapshot, and is truncated to this size afterwards.
_WAL_LIMIT_BYTES = 4_000_000


class DeviceStore:
    """A device database, locked against other writers, and created if it does not exist.

    A method that raises CorruptDatabaseError or UnavailableDatabaseError has changed nothing.
    """

    def __init__(self, path: Path, *, lazy: bool = False) -> None:
        """With `lazy`, only acquire the lock: corruption or a full disk raises at the first use."""
        self.path = path.resolve()
        self._connection: sqlite3.Connection | None = None
        self._inode = 0
        _check_database_path(path)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._lock = acquire_writer_lock(self.path)
        if not lazy:
            try:
                with self.begin_transaction():
                    pass
            except BaseException:
                self.close()
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._disconnect()
        self._lock.close()

    @cached_property
    def device_name(self) -> str:
        """This board's name for this database. It is saved on first access."""
        name = resolve_device_name(self.path)
        save_device_name(self.path, name)
        return name

    def commit(self, clock: ClockRow, batches: Iterable[RowBatch] = ()) -> None:
        """Store `clock` and `batches` durably in one transaction, then clear the batches."""
        batches = list(batches)
        with self.begin_transaction() as connection:
            clock_id = upsert_clock(connection, clock)
            for batch in batches:
                stream_id = upsert_stream(connection, clock_id, batch.stream)
                upsert_batch(connection, clock_id, stream_id, batch)
        for batch in batches:
            batch.clear()

    def quarantine_file(self) -> Path:
        """Rename the database, and return its new path. The next transaction creates a new one."""
        # Rename first: closing would checkpoint the WAL into the corrupt file, and delete it.
        new_path = quarantine_database(self.path)
        self._disconnect()
        return new_path

    @contextmanager
    def begin_transaction(self) -> Iterator[sqlite3.Connection]:
        """Yield the connection in a write transaction. SQLite's errors become StoreError."""
        try:
            if self._connection is None:
                self._connection, self._inode = _connect_writer(self.path), self.path.stat().st_ino
            elif not has_content(self.path) or self.path.stat().st_ino != self._inode:
                # SQLite would continue to write to the unlinked file, without an error.
                raise IntegrityCheckError("it was moved, emptied or deleted while in use")
            try:
                with begin_transaction(self._connection):
                    yield self._connection
            except sqlite3.OperationalError as error:
                if get_result_code(error) == sqlite3.SQLITE_ERROR:
                    verify_schema(self._connection)  # an SQL error alone is not corruption
                raise
        except SQLITE_ERRORS as error:
            raise translate_sqlite_error(self.path, error) from error

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None


def _check_database_path(path: Path) -> None:
    """Raise StoreError unless `path` is unused, or is a writable device database."""
    resolved_path, marker_path = path.resolve(), get_marker_path(path)
    if resolved_path.is_dir():
        raise StoreError(f"{path} is a directory. Name a database file, such as cudlog.db.")
    if resolved_path.parent.is_file():
        raise StoreError(f"{resolved_path.parent} is not a directory. Check the database's path.")
    if has_content(path):
        try:
            open_readonly(path).close()
        except CorruptDatabaseError, UnavailableDatabaseError:
            if not marker_path.exists():  # it may be a user's file, which must not be quarantined
                raise
    # SQLite would open these read-only without an error, and the lock would have no effect.
    for file in (resolved_path, marker_path):
        if file.exists() and not os.access(file, os.W_OK):
            raise StoreError(f"Cannot write to {file}. Correct its permissions, or use sudo.")


def _connect_writer(path: Path) -> sqlite3.Connection:
    if not has_content(path):
        create_database(path)
    connection = connect(path, "mode=rw", LOCK_TIMEOUT_S)
    try:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
        connection.execute(f"PRAGMA journal_size_limit = {_WAL_LIMIT_BYTES}")
        # Creation is atomic, so these header fields were lost later, as in an SQL dump.
        if not has_device_application_id(connection):
            connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        if read_format_version(connection) < 1:
            connection.execute("PRAGMA user_version = 1")
        apply_migrations(connection, MIGRATIONS)
    except BaseException:
        connection.close()
        raise
    return connection
