"""SQLite connections, transactions and errors, for the device database and the herd database."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cudlog.errors import StoreError

# SQLite quotes a corrupt schema in its message, and Python then fails to decode that message.
SQLITE_ERRORS = (sqlite3.Error, UnicodeDecodeError)
# Corruption with no error code of its own: invalid UTF-8 in a row, and an invalid file header.
_CORRUPTION_MESSAGES = ("Could not decode to UTF-8", "unsupported file format")
# The surrogates stand for the bytes of a file name that is not UTF-8.
_URI_ESCAPES = {ord(character): f"%{ord(character):X}" for character in "%?#"} | {
    0xDC00 + byte: f"%{byte:X}" for byte in range(0x80, 0x100)
}


class CorruptDatabaseError(StoreError):
    """The file is corrupt, or is not an SQLite database."""


class UnavailableDatabaseError(StoreError):
    """The file is intact, but it is locked or its disk is full or failing. A retry may succeed."""


class IntegrityCheckError(sqlite3.DatabaseError):
    """Corruption that a cudlog check found, as opposed to an error code from SQLite."""


def format_uri(path: Path, uri_parameters: str) -> str:
    """Return SQLite's URI for `path`, with parameters such as "mode=ro"."""
    # Path.as_uri would import urllib.request and ssl, and would put a Windows share in the
    # URI's host, which SQLite rejects.
    location = path.resolve().as_posix().translate(_URI_ESCAPES)
    location = location if location.startswith("/") else f"/{location}"  # a Windows drive
    return f"file://{location}?{uri_parameters}"


def connect(path: Path, uri_parameters: str, timeout_s: float = 5) -> sqlite3.Connection:
    """Open `path` in autocommit mode."""
    uri = format_uri(path, uri_parameters)
    return sqlite3.connect(uri, timeout=timeout_s, isolation_level=None, uri=True)


@contextmanager
def begin_transaction(connection: sqlite3.Connection) -> Iterator[None]:
    """Commit on success, and roll back on an exception. A nested call joins the outer one."""
    if connection.in_transaction:
        yield
        return
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        yield


def get_result_code(error: Exception) -> int:
    """Return SQLite's primary result code, or 0 if the error did not come from SQLite."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def translate_sqlite_error(path: Path, error: Exception) -> StoreError:
    """Return a CorruptDatabaseError or an UnavailableDatabaseError, with the fix for `error`."""
    code = get_result_code(error)
    if (
        code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
        or isinstance(error, IntegrityCheckError | UnicodeDecodeError)
        or str(error).startswith(_CORRUPTION_MESSAGES)
    ):
        return CorruptDatabaseError(
            f"{path} is damaged, or is not a database ({error}). Check the path, or use a backup."
        )
    match code:
        case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED:
            fix = "Close the program that is writing to it."
        case sqlite3.SQLITE_FULL:
            fix = "Free some space."
        case sqlite3.SQLITE_ERROR | sqlite3.SQLITE_CONSTRAINT:
            fix = "Undo any change to its tables, triggers or indexes."
        case _:
            fix = "Check its directory's permissions and free space."
    return UnavailableDatabaseError(f"Cannot use {path}: {error}. {fix}")
