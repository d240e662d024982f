"""Where the analysed recordings were, so that their audio can be played later.

The table is optional: only `analyze` creates it, and it is never pushed.
"""

import os
import re
import sqlite3
from pathlib import Path

_CREATE_TABLE = """CREATE TABLE IF NOT EXISTS recording_paths (
    clock INTEGER PRIMARY KEY REFERENCES clocks,
    path BLOB NOT NULL  -- relative to the database if it is inside its directory
)"""
_UNSAFE_PATH = re.compile(rb"^[/\\][/\\?]|\0")  # a UNC or NT path, or one that no file can have


def encode_path(path: Path, root: Path) -> bytes:
    """Return `path` as bytes. Inside `root` it is relative, so both can be moved together."""
    path = Path(os.path.abspath(path))  # noqa: PTH100 - `resolve` would turn a drive into a share
    for candidate in (path, path.parent.resolve() / path.name):
        if candidate.is_relative_to(root):
            return os.fsencode(candidate.relative_to(root).as_posix())
    return os.fsencode(path.as_posix())


def decode_path(data: bytes, root: Path) -> Path:
    return root / os.fsdecode(data)


def write_recording_path(
    connection: sqlite3.Connection, database_path: Path, clock_uid: str, audio_path: Path
) -> None:
    """Store the path inside the caller's transaction. An unchanged path writes nothing."""
    connection.execute(_CREATE_TABLE)
    connection.execute(
        "INSERT INTO recording_paths (clock, path) SELECT c.id, :path FROM clocks c"
        " WHERE c.uid = :uid ON CONFLICT (clock) DO UPDATE SET path = :path WHERE path != :path",
        {"uid": clock_uid, "path": encode_path(audio_path, database_path.resolve().parent)},
    )


def read_recording_paths(connection: sqlite3.Connection, database_path: Path) -> list[Path]:
    """Return the stored paths, except network paths: Windows would log in to their host."""
    if not connection.execute("SELECT 1 FROM pragma_table_info('recording_paths')").fetchone():
        return []
    rows = connection.execute("SELECT path FROM recording_paths WHERE typeof(path) = 'blob'")
    root = database_path.resolve().parent
    return [decode_path(data, root) for (data,) in rows if not _UNSAFE_PATH.search(data)]
