"""The paths in a herd database, and the test that a file is unchanged."""

from pathlib import Path

from cudlog_herd.store.database import HerdConnection


def get_herd_directory(herd: HerdConnection) -> Path:
    """Return the directory that relative paths start from."""
    # A read-only database in an old format is attached to a temporary copy.
    files = [file for _, _, file in herd.execute("PRAGMA database_list") if file]
    return Path(files[0]).parent if files else Path.cwd()


def format_path(value: object) -> str:
    """Return a path, or a message that has one, as valid text. An invalid byte becomes "?"."""
    return str(value).encode(errors="replace").decode()


def read_stamp(path: Path) -> str | None:
    """Return the size and modification time of `path`, or None if it cannot be examined."""
    try:
        status = path.stat()
    except OSError, ValueError:
        return None
    return f"{status.st_size} {status.st_mtime_ns}"
