"""Finding parcels, status records and device databases in a directory tree."""

import errno
import re
from contextlib import suppress
from pathlib import Path

from cudlog.errors import StoreError
from cudlog.store.locking import get_marker_path
from cudlog.store.reader import open_readonly
from cudlog.store.schema import APPLICATION_ID
from cudlog.system.directory_scan import DirectoryScan, scan_directory
from cudlog_herd.formats.inbox import (
    DEPLOYMENT_SUFFIX,
    OWNER_FILE_NAME,
    REPORT_FILE_NAME,
    is_pushed_clip,
)
from cudlog_herd.store.database import read_application_id
from cudlog_herd.sync.destinations import PARTIAL_SUFFIX
from cudlog_herd.sync.parcels import is_parcel_file

# On a device's SD card only this directory is searched, not the operating system.
_CARD_DATA_DIRECTORY = Path("var/lib/cudlog")
_MAX_DEPTH = 100  # well within Python's recursion limit
_DATABASE_SUFFIXES = (".db", ".sqlite", ".sqlite3")
_COMPANION_PATTERN = re.compile(r"(-wal|-shm|\.cudlog(-[a-z]+)?)$")


def scan_sources(directory: Path) -> DirectoryScan:
    """Find the sources. cudlog's other files in a card or an inbox are not listed as skipped."""
    scan = scan_directory(directory, _is_source_file, redirect=_redirect_card, natural_order=False)
    names = set(map(str, scan.paths))
    scan.skipped[:] = [
        entry
        for entry in scan.skipped
        if _COMPANION_PATTERN.sub("", str(entry.path)) not in names
        and not _is_inbox_companion(entry.path)
    ]
    return scan


def _is_inbox_companion(path: Path) -> bool:
    return path.name == OWNER_FILE_NAME or path.suffix == DEPLOYMENT_SUFFIX or is_pushed_clip(path)


def _redirect_card(directory: Path) -> Path:
    if len(directory.parts) > _MAX_DEPTH:  # a device can create any tree in its directory
        raise OSError(errno.ELOOP, f"It is over {_MAX_DEPTH} directories deep", str(directory))
    data_directory = directory / _CARD_DATA_DIRECTORY
    return data_directory if data_directory.is_dir() else directory


def _is_source_file(path: Path) -> bool:
    """Whether `path` is a parcel, a status record or a device database, even a corrupt one."""
    if path.name.endswith((PARTIAL_SUFFIX, ".cudlog-new")) or path.name == "Thumbs.db":
        return False  # the first two are still being written
    if _is_inbox_companion(path):
        return False
    if path.name == REPORT_FILE_NAME or is_parcel_file(path):
        return True
    application_id = read_application_id(path)
    if application_id is None:
        return path.suffix in _DATABASE_SUFFIXES or get_marker_path(path).exists()
    if application_id == 0:  # another program's database, or one restored from an SQL dump
        with suppress(StoreError):
            open_readonly(path).close()
            return True
    return application_id == APPLICATION_ID
