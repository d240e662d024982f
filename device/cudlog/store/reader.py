"""Read-only access to a device database. Readers never block the writer."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from cudlog.errors import StoreError
from cudlog.store.connection import (
    SQLITE_ERRORS,
    connect,
    get_result_code,
    translate_sqlite_error,
)
from cudlog.store.files import append_suffix, has_content
from cudlog.store.integrity import (
    find_missing_columns,
    has_device_application_id,
    verify_database,
    verify_schema,
)
from cudlog.store.migrations import check_format_version
from cudlog.store.schema import FORMAT_VERSION


def open_readonly(path: Path) -> sqlite3.Connection:
    """Open a device database, which may be in use or on a read-only card.

    The connection is in autocommit mode. Any other file raises StoreError, and is not modified.
    """
    if not path.is_file():
        raise StoreError(f"There is no database at {path}. Check the path.")
    wal_path = append_suffix(path, "-wal")
    try:
        # Reject another program's database first: only an immutable connection creates no WAL
        # files. It can fail on an intact database during a checkpoint, so ignore SQLite's errors.
        with suppress(*SQLITE_ERRORS):
            _connect_and_validate(path, "immutable=1").close()
        try:
            # Only a read-write connection deletes the WAL files that it creates. But on closing,
            # it would checkpoint an existing WAL into the database.
            return _connect_and_validate(path, "mode=ro" if wal_path.exists() else "mode=rw")
        except sqlite3.OperationalError:
            # On a full or read-only disk SQLite cannot create the WAL index. An empty WAL does
            # not need one.
            if has_content(wal_path):
                raise
            return _connect_and_validate(path, "immutable=1")
    except SQLITE_ERRORS as error:
        raise translate_sqlite_error(path, error) from error


@contextmanager
def open_snapshot(path: Path) -> Iterator[sqlite3.Connection]:
    """Yield a read transaction on a device database. SQLite's errors become StoreError."""
    with closing(open_readonly(path)) as connection:
        try:
            connection.execute("BEGIN")
            try:
                yield connection
            except ArithmeticError, LookupError, TypeError, ValueError:
                verify_database(connection)  # distinguishes a corrupt value from a bug
                raise
            except sqlite3.OperationalError as error:
                if get_result_code(error) == sqlite3.SQLITE_ERROR:
                    verify_schema(connection)  # an SQL error alone is not corruption
                raise
        except SQLITE_ERRORS as error:
            raise translate_sqlite_error(path, error) from error


def _connect_and_validate(path: Path, uri_parameters: str) -> sqlite3.Connection:
    connection = connect(path, uri_parameters)
    try:
        connection.execute("PRAGMA query_only = ON")
        # A database that was restored from an SQL dump has the tables, but no application_id.
        if not has_device_application_id(connection) and find_missing_columns(connection):
            raise StoreError(f"{path} is not a cudlog device database. Name another file.")
        check_format_version(connection, path, FORMAT_VERSION)
        connection.execute("SELECT count(*) FROM sqlite_master").fetchone()  # parses the schema
    except BaseException:
        connection.close()
        raise
    return connection
