"""Dating many boots from a table of battery changes, in a device database or a herd database."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime, tzinfo
from pathlib import Path

from cudlog.errors import DataError, FormatError
from cudlog.formats.csv_reader import CsvRow, read_table
from cudlog.formats.datetimes import parse_time
from cudlog.formats.text import format_name_list
from cudlog.store.clock_correction import Boot, read_boots, store_clocks
from cudlog.store.rows import MICROPHONE
from cudlog.units import DAY_S
from cudlog_herd.fleet.boot_matching import BatteryChange, match_boots
from cudlog_herd.fleet.server_time import MAX_UNUSED_DAYS
from cudlog_herd.store.boots import read_herd_boots, write_herd_clocks
from cudlog_herd.store.database import HerdConnection

_ALIASES = {
    **dict.fromkeys(("device_id", "logger", "halter"), "device"),
    **dict.fromkeys(("changed", "changed_at", "datetime", "timestamp"), "time"),
}
_MIN_TIME_UTC = 1_577_836_800  # 2020-01-01; an earlier time has a mistyped year


def date_device_boots(
    path: Path, table_path: Path, zone: tzinfo | None, *, force: bool = False
) -> list[str]:
    """Return a message for the boots that were not dated. The column `device` is optional."""
    boots = defaultdict(list)
    for boot in read_boots(path):
        if boot.clock.source == MICROPHONE:
            boots[boot.clock.device].append(boot)
    max_utc = time.time() + MAX_UNUSED_DAYS * DAY_S  # a device's own clock may be behind
    changes = _read_changes(table_path, zone, ("time",), max_utc)
    if "" in changes and len(changes) == 1:
        changes = dict.fromkeys(list(boots)[-1:], changes[""])
    if not changes.keys() & boots.keys():
        raise DataError(
            f"{table_path} has no row for a device in {path}: {format_name_list(list(boots))}. "
            "Check the column 'device'."
        )
    dated, problems = _match_devices(boots, changes, table_path, max_utc, force)
    if dated:
        store_clocks(path, [boot.clock for boot in dated], dated[0].dated_by)
    if problems and (other_names := sorted(changes.keys() - boots.keys())):
        problems.insert(0, f"Rows of other devices were not used: {format_name_list(other_names)}.")
    return problems


def date_herd_boots(
    herd: HerdConnection, table_path: Path, zone: tzinfo | None, *, force: bool = False
) -> list[str]:
    """Return a message for the boots that were not dated, and for each unknown device."""
    now_utc, boots = time.time(), read_herd_boots(herd)
    changes = _read_changes(table_path, zone, ("device", "time"), now_utc + DAY_S)
    dated, problems = _match_devices(boots, changes, table_path, now_utc, force)
    write_herd_clocks(herd, dated)
    problems += [
        f"{name}: The herd database has no boot of this device. Check its name, or sync it first."
        for name in changes
        if name not in boots
    ]
    return problems


def _match_devices(
    boots: Mapping[str, Sequence[Boot]],
    changes: Mapping[str, Sequence[BatteryChange]],
    table_path: Path,
    now_utc: float,
    force: bool,
) -> tuple[list[Boot], list[str]]:
    dated, problems = [], []
    for name, device_boots in boots.items():
        new_boots, messages = match_boots(
            device_boots, changes.get(name, ()), table_path.name, now_utc, force=force
        )
        dated += new_boots
        problems += [f"{name}: {message}" for message in messages]
    return dated, problems


def _read_changes(
    path: Path, zone: tzinfo | None, columns: Sequence[str], max_utc: float
) -> dict[str, list[BatteryChange]]:
    """Return the changes by device. In a table without devices, they are under ""."""
    changes, rows = defaultdict(list), read_table(path, columns, _ALIASES)
    if not rows:
        raise FormatError(f"{path} has no rows below its header. Add a row for each change.")
    has_devices = "device" in columns or any(row.has_value("device") for row in rows)
    for row in rows:
        time_utc = _parse_change_time(row, zone).timestamp()
        if not _MIN_TIME_UTC < time_utc < max_utc:
            raise row.create_error(
                f"The time {row.get_text('time')!r} is implausible. Check its year."
            )
        number = row.parse_number("boot") if row.has_value("boot") else None
        if number is not None and not number.is_integer():
            raise row.create_error(f"The boot is {row.get_text('boot')!r}. Give a whole number.")
        change = BatteryChange(time_utc, None if number is None else int(number))
        changes[row.get_text("device") if has_devices else ""].append(change)
    return dict(changes)


def _parse_change_time(row: CsvRow, zone: tzinfo | None) -> datetime:
    if row.has_value("date"):
        day = row.parse_date("date")
        return row.parse_cell("time", lambda cell: parse_time(f"{day} {cell}", zone))
    value = row.parse_date_or_time("time", zone)
    if not isinstance(value, datetime):
        raise row.create_error(f"{row.get_text('time')!r} has no time of day. Add it.")
    return value
