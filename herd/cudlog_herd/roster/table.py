"""Roster rows as text: the cells of a table, or the options of `cudlog roster`."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, tzinfo
from pathlib import Path

from cudlog.errors import ConfigError, CudlogError, FormatError
from cudlog.formats.csv_reader import CsvRow, read_table
from cudlog.formats.datetimes import format_time, parse_date, parse_date_or_time
from cudlog.formats.text import format_name_list
from cudlog_herd.farm import Farm, parse_day_start
from cudlog_herd.formats.csv_aliases import ANIMAL_ALIASES, RANGE_ALIASES
from cudlog_herd.intake.timetable import parse_timetable
from cudlog_herd.store.roster import RosterRow, format_day

ROSTER_COLUMNS = ("row", "animal", "group", "from", "to", "left", "feeding", "day_start")
_DAY_COLUMNS: tuple[str, ...] = ("from", "to")
_HEADERS = (("animal", "group"), ("animal", "left"), ("group",), ("feeding",), ("day_start",))
_ALIASES = {
    **ANIMAL_ALIASES,
    **RANGE_ALIASES,
    **dict.fromkeys(("group_name", "group_id", "pen", "lot", "mob"), "group"),
    **dict.fromkeys(("date", "moved", "moved_on", "entry_date"), "from"),
    **dict.fromkeys(("left_on", "left_date", "date_left", "exit", "exit_date"), "left"),
    **dict.fromkeys(("culled", "cull_date", "sold"), "left"),
    **dict.fromkeys(("feed", "timetable", "feeding_timetable"), "feeding"),
}


@dataclass(frozen=True)
class Departure:
    """A departure as it was typed. A date needs the animal's day start to become a time."""

    animal: str
    left: date | datetime
    id: int | None = None


type RosterEntry = RosterRow | Departure


def read_roster_table(
    path: Path, zone: tzinfo | None, on_warning: Callable[[str], object]
) -> list[RosterEntry]:
    """Read a table with any of ROSTER_COLUMNS. Raises FormatError."""
    rows = _read_rows(path)
    if not rows:
        raise FormatError(f"{path} has no rows below its header. Add a row for each animal.")
    columns = {column for row in rows for column in row.cells if row.has_value(column)}
    if unknown_columns := sorted(columns.difference(ROSTER_COLUMNS, [""])):
        on_warning(
            f"These columns of {path} were not read: {format_name_list(unknown_columns)}. "
            f"The roster's columns are {', '.join(ROSTER_COLUMNS[1:])}."
        )
    if lines := [row.line for row in rows if _has_animal_only(row)]:
        if len(lines) == len(rows):
            raise FormatError(f"{path} has no value in 'group' or 'left'. Enter one for an animal.")
        on_warning(f"Skipped, with no group and no departure: line {format_name_list(lines)}.")
    return [entry for row in rows if not _has_animal_only(row) for entry in _parse_row(row, zone)]


def parse_roster_options(texts: Mapping[str, str], zone: tzinfo | None) -> list[RosterEntry]:
    """Parse texts by column name. An empty text is no value. Raises a CudlogError."""
    texts = {name: text for name, text in texts.items() if text}
    days = {name: parse_date(texts[name]) for name in _DAY_COLUMNS if name in texts}
    left = parse_date_or_time(texts["left"], zone) if "left" in texts else None
    return _create_entries(texts, days, left)


def format_roster_row(row: RosterRow, farm: Farm) -> dict[str, str | int | None]:
    """Return a row of ROSTER_COLUMNS that `read_roster_table` can read back."""
    left = None
    if row.animal and row.left_s is not None:
        left = format_time(row.left_s, farm.zone or UTC)
        if farm.zone:
            animal_farm = farm.select_animal(row.animal)
            day = animal_farm.get_date(row.left_s)
            left = day.isoformat() if animal_farm.get_day_start_s(day) == row.left_s else left
    days = format_day(row.first_day), format_day(row.last_day)
    values = (row.id, row.animal, row.group, *days, left, row.feeding, row.day_start)
    return dict(zip(ROSTER_COLUMNS, values, strict=True))


def _read_rows(path: Path) -> list[CsvRow]:
    try:
        return read_table(path, _HEADERS[0], _ALIASES)
    except FormatError:
        for required in _HEADERS[1:]:
            with suppress(FormatError):
                return read_table(path, required, _ALIASES)
        raise


def _has_animal_only(row: CsvRow) -> bool:
    return [name for name in ROSTER_COLUMNS[1:] if row.has_value(name)] == ["animal"]


def _parse_row(row: CsvRow, zone: tzinfo | None) -> list[RosterEntry]:
    texts = {name: row.get_text(name) for name in ROSTER_COLUMNS if row.has_value(name)}
    days = {name: row.parse_date(name) for name in _DAY_COLUMNS if name in texts}
    left = row.parse_date_or_time("left", zone) if "left" in texts else None
    try:
        return _create_entries(texts, days, left)
    except CudlogError as error:
        raise row.create_error(str(error)) from error


def _create_entries(
    texts: Mapping[str, str], days: Mapping[str, date], left: date | datetime | None
) -> list[RosterEntry]:
    """Split one input row into its membership, its departure and its group's settings."""
    animal, group = texts.get("animal"), texts.get("group")
    first_day, last_day = days.get("from", date.min), days.get("to", date.max)
    if last_day < first_day:
        raise ConfigError(f"'to' is {last_day}, which is before 'from', {first_day}. Swap them.")
    feeding = str(parse_timetable(texts["feeding"])) if "feeding" in texts else None
    day_start = f"{parse_day_start(texts['day_start']):%H:%M}" if "day_start" in texts else None
    entries: list[RosterEntry] = []
    if feeding or day_start:
        if not group and (animal or not days):
            raise ConfigError(
                "A feeding timetable or a day start needs a group. To change it for the whole farm "
                "on a date, give 'from' and no animal."
            )
        entries.append(RosterRow(None, group, first_day, last_day, None, feeding, day_start))
    if animal and group:
        entries.append(RosterRow(animal, group, first_day, last_day))
    elif animal and days:
        raise ConfigError(f"Animal {animal} has a 'from' or 'to' date, but no group. Give one.")
    if left:
        if not animal:
            raise ConfigError(f"'left' is {texts['left']}, but there is no animal. Give its ID.")
        entries.append(Departure(animal, left))
    if not entries:
        raise ConfigError(
            f"Nothing is set (animal is {animal or 'empty'}, group is {group or 'empty'}). Give an "
            "animal with a group or the day it left, or a group with a timetable or a day start."
        )
    return entries
