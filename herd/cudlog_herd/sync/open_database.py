"""One entry point for the commands that read either a herd database or a device database."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cudlog.errors import StoreError
from cudlog.store import schema as device_schema
from cudlog_herd.store import schema as herd_schema
from cudlog_herd.store.database import (
    HerdConnection,
    open_herd,
    open_temporary_herd,
    read_application_id,
)
from cudlog_herd.sync.sources import copy_device_database


@contextmanager
def open_database(path: Path) -> Iterator[HerdConnection]:
    """Open a herd database, or a temporary one with the data of a device database.

    A device database is not modified. Raises StoreError for a corrupt file or any other file.
    """
    if is_herd_database(path):
        with open_herd(path) as herd:
            yield herd
    else:
        with open_temporary_herd() as herd:
            if errors := copy_device_database(herd, path):
                raise StoreError(errors[0])
            yield herd


def is_herd_database(path: Path) -> bool:
    """False for a device database. Raises StoreError for any other file."""
    application_id = read_application_id(path) if path.is_file() else None
    if application_id not in (herd_schema.APPLICATION_ID, device_schema.APPLICATION_ID):
        raise StoreError(f"{path} is not a cudlog device or herd database. Check the path.")
    return application_id == herd_schema.APPLICATION_ID
