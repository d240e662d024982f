"""The device name, by which the herd database assigns a board's data to an animal.

A new name is `HOST-SERIAL`. Once a database has used a name on a board, that name is reused, so a
change of host name does not affect assignments. The serial number is not on the SD card, so a
clone of the card on another board gets a new name. A name from `cudlog provision` takes
precedence, and stays with the card.
"""

import platform
import re
from contextlib import suppress
from pathlib import Path

from cudlog.errors import StoreError
from cudlog.store.files import append_suffix
from cudlog.store.reader import open_snapshot
from cudlog.store.rows import RECORDING
from cudlog.system.atomic_write import write_atomically, write_durably
from cudlog.system.hardware import SERIAL_DIGIT_COUNT, read_serial_number

# The name is also saved outside the database, where it survives a quarantine.
_NAME_FILE_SUFFIX = ".cudlog-device"
_PROVISIONED_NAME_SUFFIX = ".cudlog-name"


def resolve_device_name(path: Path, serial: str | None = None, host: str | None = None) -> str:
    """Return this board's name for the database at `path`, which may be missing or corrupt.

    `serial` and `host` default to this machine's. `serial` is "" on a machine that has none.
    """
    if name := read_provisioned_name(path):
        return name
    serial = read_serial_number() if serial is None else serial
    # Without a serial number, accept any name that does not end in another board's.
    pattern = f".*-{serial}" if serial else rf"(?!.*-[0-9a-fA-F]{{{SERIAL_DIGIT_COUNT}}}$).+"
    if re.fullmatch(pattern, name := _read_name_file(path)):
        return name
    with suppress(StoreError, OSError), open_snapshot(path) as connection:
        for name, source in connection.execute(
            "SELECT device, source FROM clocks WHERE typeof(device) = 'text' ORDER BY id DESC"
        ):
            # A recording may have the name of its recorder.
            if re.fullmatch(pattern, name) and (serial or source != RECORDING):
                return str(name)
    return create_device_name(serial, host)


def create_device_name(serial: str | None = None, host: str | None = None) -> str:
    """Return the name that a new database gets. The arguments default to this machine's."""
    serial = read_serial_number() if serial is None else serial
    host = (host or platform.node()).partition(".")[0]
    return f"{host}-{serial}" if serial else host


def save_device_name(path: Path, name: str) -> None:
    """Save `name` beside the database. A failure is ignored: the database also holds the name."""
    if _read_name_file(path) != name:
        with suppress(OSError), write_atomically(append_suffix(path, _NAME_FILE_SUFFIX)) as file:
            file.write_text(f"{name}\n", encoding="utf-8")


def save_provisioned_name(path: Path, name: str) -> None:
    write_durably(append_suffix(path, _PROVISIONED_NAME_SUFFIX), f"{name}\n".encode())


def read_provisioned_name(path: Path) -> str:
    """Return "" if the card was not provisioned."""
    return _read_name_file(path, _PROVISIONED_NAME_SUFFIX)


def _read_name_file(path: Path, suffix: str = _NAME_FILE_SUFFIX) -> str:
    with suppress(OSError, UnicodeDecodeError):
        name = append_suffix(path, suffix).read_text(encoding="utf-8").strip()
        if name.isprintable():  # a power cut can leave NUL bytes
            return name
    return ""
