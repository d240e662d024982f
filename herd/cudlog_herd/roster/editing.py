"""Validated changes to the roster."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from itertools import combinations
from unicodedata import normalize

from cudlog.errors import ConfigError, DataError
from cudlog.formats.datetimes import convert_bound
from cudlog.formats.text import format_name_list
from cudlog.store.connection import begin_transaction
from cudlog_herd.farm import Farm
from cudlog_herd.intake.timetable import parse_timetable
from cudlog_herd.roster.table import Departure, RosterEntry, format_roster_row, parse_roster_options
from cudlog_herd.store.allocations import mark_animals_stale, refresh_allocations
from cudlog_herd.store.animal_ids import check_animal_spelling
from cudlog_herd.store.database import HerdConnection
from cudlog_herd.store.inventory import has_animal_data
from cudlog_herd.store.roster import (
    SETTING_NAMES,
    Roster,
    RosterRow,
    delete_roster_row,
    list_roster_rows,
    write_roster_row,
)


def find_roster_row(herd: HerdConnection, row_id: int) -> RosterRow:
    """Raises ConfigError if no row has `row_id`."""
    for row in list_roster_rows(herd):
        if row.id == row_id:
            return row
    raise ConfigError(f"There is no row {row_id}. `cudlog roster --herd FILE` lists the rows.")


def edit_roster_row(row: RosterRow, texts: Mapping[str, str], farm: Farm) -> list[RosterEntry]:
    """Return the entries that replace `row`, with `texts` in its columns. "" clears a column."""
    cells = {name: str(value or "") for name, value in format_roster_row(row, farm).items()}
    first, *others = parse_roster_options(cells | dict(texts), farm.zone)
    return [replace(first, id=row.id), *others]


def change_roster(
    herd: HerdConnection,
    farm: Farm,
    add: Sequence[RosterEntry] = (),
    remove: Sequence[RosterRow] = (),
) -> None:
    """Remove and add rows in one transaction. A row that already exists is not added again.

    Raises DataError if an ID or a group is misspelt, or if two rows contradict each other.
    """
    with begin_transaction(herd):
        check_animal_spelling(herd, (entry.animal for entry in add if entry.animal))
        existing, removable = list_roster_rows(herd), set(remove)
        kept = [row for row in existing if row not in removable]
        new_rows = [entry for entry in add if isinstance(entry, RosterRow)]
        farm = replace(farm, roster=Roster([*kept, *new_rows]))
        rows = dict.fromkeys([*kept, *(_convert_entry(entry, farm) for entry in add)])
        _check_group_names(farm.roster.groups)
        _check_conflicts(list(rows), farm)
        removed, stored = [row for row in existing if row not in rows], set(existing)
        added = [row for row in rows if row not in stored]
        for row in removed:
            delete_roster_row(herd, row)
        for row in added:
            write_roster_row(herd, row)
        departures = (row for row in (*removed, *added) if row.left_s is not None)
        mark_animals_stale(herd, {row.animal for row in departures if row.animal})
    refresh_allocations(herd)


def list_roster_warnings(
    herd: HerdConnection, farm: Farm, entries: Sequence[RosterEntry]
) -> Iterator[str]:
    """Yield the probable mistakes in `entries`, which have been stored."""
    animals = {entry.animal for entry in entries if entry.animal}
    if names := sorted(animal for animal in animals if not has_animal_data(herd, animal)):
        yield f"There is no data of animal {format_name_list(names)}. Check the spelling."
    settings = [entry for entry in entries if isinstance(entry, RosterRow) and not entry.animal]
    used_groups = {row.group for row in list_roster_rows(herd) if row.animal}
    if names := sorted({row.group for row in settings if row.group} - used_groups):
        yield f"No animal is in group {format_name_list(names)}. Add one with --animal and --group."
    feeds = {feed for row in settings if row.feeding for feed in parse_timetable(row.feeding).feeds}
    if names := sorted(feeds.difference(farm.coefficients)):
        yield f"Intake is blank on {format_name_list(names)} until `cudlog calibrate` fits it."


def _convert_entry(entry: RosterEntry, farm: Farm) -> RosterRow:
    if not isinstance(entry, Departure):
        return entry
    left_s = convert_bound(entry.left, farm.select_animal(entry.animal).get_day_start_s)
    return RosterRow(entry.animal, left_s=left_s, id=entry.id)


def _check_group_names(groups: Sequence[str]) -> None:
    spellings: dict[str, str] = {}
    for group in groups:
        key = "".join(normalize("NFKC", group).casefold().split()).lstrip("0").rstrip(".")
        if (other := spellings.setdefault(key, group)) != group:
            raise DataError(f"The groups {other!r} and {group!r} would be two. Use one spelling.")


def _check_conflicts(rows: Sequence[RosterRow], farm: Farm) -> None:
    def format_row(row: RosterRow) -> str:
        cells = format_roster_row(row, farm)
        return ", ".join(f"{name} {value}" for name, value in cells.items() if value)

    rows_by_subject = defaultdict(list)
    for row in rows:
        rows_by_subject[row.animal, None if row.animal else row.group].append(row)
    for subject_rows in rows_by_subject.values():
        for first, second in combinations(subject_rows, 2):
            if _is_conflict(first, second, farm):
                fix = f"Correct one, or use --change {first.id}" if first.id else "Correct one"
                if first.left_s is second.left_s is None:
                    fix += ". A later change needs its own 'from' date"
                raise DataError(f"({format_row(first)}) contradicts ({format_row(second)}). {fix}.")


def _is_conflict(first: RosterRow, second: RosterRow, farm: Farm) -> bool:
    """Compare two different rows of one animal, or of one group's settings."""
    if first.animal is None:
        pairs = ((getattr(first, name), getattr(second, name)) for name in SETTING_NAMES)
        return first.first_day == second.first_day and any(a and b and a != b for a, b in pairs)
    departures_s = [row.left_s for row in (first, second) if row.left_s is not None]
    if len(departures_s) != 1:
        # A new membership without a date would precede the stored ones, which is rarely intended.
        is_undated = first.id is not None and second.id is None and second.first_day == date.min
        return is_undated or first.first_day == second.first_day
    first_day = max(first.first_day, second.first_day)
    if first_day == date.min or farm.zone is None:
        return False
    return first_day > farm.select_animal(first.animal).get_date(departures_s[0])
