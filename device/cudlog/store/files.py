"""The files of a device database: their paths, their creation and their quarantine."""

import time
from contextlib import closing
from pathlib import Path

from cudlog.store.connection import connect
from cudlog.store.migrations import apply_migrations
from cudlog.store.rows import generate_uid
from cudlog.store.schema import MIGRATIONS

# A commit rewrites whole pages, so small pages reduce SD card wear and the size of a short log.
_PAGE_BYTES = 512
_QUARANTINE_INFIX = ".damaged-"


def append_suffix(path: Path, suffix: str) -> Path:
    """Return the path of a file that accompanies the database, such as its "-wal" file."""
    path = path.resolve()
    return path.with_name(path.name + suffix)


def has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def create_database(path: Path) -> None:
    """Create the database under a temporary name, so that a power cut leaves no partial one."""
    if has_content(append_suffix(path, "-wal")):
        quarantine_database(path)  # SQLite would replay the old WAL into the new database
    # The writer lock makes a fixed name safe, and a fixed name leaves at most one stale file.
    temporary_path = append_suffix(path, ".cudlog-new")
    temporary_path.unlink(missing_ok=True)
    with closing(connect(temporary_path, "mode=rwc")) as connection:
        connection.execute(f"PRAGMA page_size = {_PAGE_BYTES}")
        connection.execute("PRAGMA journal_mode = MEMORY")
        apply_migrations(connection, MIGRATIONS)
        connection.execute("PRAGMA journal_mode = WAL")
    temporary_path.replace(path)


def quarantine_database(path: Path) -> Path:
    """Rename a database and its WAL files to `NAME.damaged-*`, and return the new path."""
    timestamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    # A board without a real-time clock repeats timestamps; no earlier file may be overwritten.
    new_path = append_suffix(path, f"{_QUARANTINE_INFIX}{timestamp}-{generate_uid()[:6]}")
    for suffix in ("", "-wal", "-shm"):
        if (source := append_suffix(path, suffix)).exists():
            source.rename(append_suffix(new_path, suffix))
    return new_path


def has_quarantined_database(path: Path) -> bool:
    prefix = append_suffix(path, _QUARANTINE_INFIX)
    return any(sibling.name.startswith(prefix.name) for sibling in prefix.parent.iterdir())
