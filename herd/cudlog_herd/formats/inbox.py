"""The layout of an inbox, and the device to which a server confines a directory.

Each device pushes to its own directory, `cudlog-DEVICE`. On a server that `cudlog provision`
configures, that directory is inside a chroot of the same name, with a file that names the device
and that only root can write.
"""

import re
from pathlib import Path

DIRECTORY_PREFIX = "cudlog-"
CLIPS_DIRECTORY_NAME = "clips"
OWNER_FILE_NAME = "cudlog-device.txt"
REPORT_FILE_NAME = "cudlog-status.json"
DEPLOYMENT_SUFFIX = ".deployment"
_MAX_DEVICE_NAME_LENGTH = 64  # keeps a parcel's path within the Windows limit


def format_directory_name(device: str) -> str:
    """Return a name that every file system accepts. Collisions are harmless: parcels are unique."""
    return DIRECTORY_PREFIX + re.sub(r"[^A-Za-z0-9_-]", "_", device)[:_MAX_DEVICE_NAME_LENGTH]


def is_pushed_clip(path: Path) -> bool:
    return (
        path.parent.name == CLIPS_DIRECTORY_NAME
        and path.parent.parent.name.startswith(DIRECTORY_PREFIX)
        and path.suffix in (".flac", ".txt")
    )


def find_owners(directory: Path) -> frozenset[str]:
    """Return the devices that are named in `directory` or above it; none if it is not confined.

    A file is authentic if its device equals every owner. A device can therefore add an owner file
    below its own, but cannot override the server's.
    """
    directory, owners = directory.resolve(), set()
    for parent in (directory, *directory.parents):
        if (path := parent / OWNER_FILE_NAME).is_file():
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                owners.add(file.readline(_MAX_DEVICE_NAME_LENGTH).strip())
    return frozenset(owners)
