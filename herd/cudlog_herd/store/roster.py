"""The roster: each animal's group over time, its departure, and each group's settings."""

import math
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, timedelta
from operator import itemgetter

from cudlog_herd.store.database import HerdConnection

SETTING_NAMES = ("feeding", "day_start")
_COLUMNS = "animal, group_name, first_day, last_day, left_s, feeding, day_start, id"

type GroupHistory = tuple[tuple[date, str | None], ...]
"""In order: the first farm day in each group. None is no group."""


@dataclass(frozen=True)
class RosterRow:
    """A membership (`animal`, `group`), a departure (`animal`, `left_s`) or settings (no `animal`).

    Settings without a `group` apply to the whole farm. A row applies from `first_day` to `last_day`
    inclusive, except where a row with a later `first_day` applies.
    """

    animal: str | None = None
    group: str | None = None
    first_day: date = date.min
    last_day: date = date.max
    left_s: float | None = None
    feeding: str | None = None
    day_start: str | None = None
    id: int | None = field(default=None, compare=False)


class Roster:
    """An index of roster rows."""

    def __init__(self, rows: Iterable[RosterRow] = ()) -> None:
        self._left_s: dict[str, float] = {}
        self._settings: dict[str | None, list[RosterRow]] = {}
        memberships = defaultdict(list)
        self.groups: list[str] = []
        for row in sorted(rows, key=lambda row: row.first_day):
            if row.animal is None:
                self._settings.setdefault(row.group, []).append(row)
            elif row.left_s is None:
                memberships[row.animal].append(row)
            else:
                self._left_s[row.animal] = row.left_s
            if row.group and row.group not in self.groups:
                self.groups.append(row.group)
        self._histories = {animal: _create_history(rows) for animal, rows in memberships.items()}

    def get_history(self, animal: str) -> GroupHistory:
        return self._histories.get(animal, ())

    def get_group(self, animal: str, day: date) -> str | None:
        return _get_group(self.get_history(animal), day)

    def get_left_s(self, animal: str) -> float:
        """Return the Unix time at which `animal` left, or infinity."""
        return self._left_s.get(animal, math.inf)

    def has_left(self, animal: str, time_s: float) -> bool:
        return time_s >= self.get_left_s(animal)

    def list_settings(self, history: GroupHistory) -> list[tuple[date, dict[str, str]]]:
        """Return the settings of an animal with `history`, on each day on which they may change."""
        days = {date.min, *(day for day, _ in history)}
        for group in {None, *(group for _, group in history)}:
            days.update(_list_change_days(self._settings.get(group, ())))
        return [(day, self._get_settings(_get_group(history, day), day)) for day in sorted(days)]

    def _get_settings(self, group: str | None, day: date) -> dict[str, str]:
        return {
            name: text
            for row in (*self._settings.get(None, ()), *self._settings.get(group, ()))
            for name in SETTING_NAMES
            if row.first_day <= day <= row.last_day and (text := getattr(row, name))
        }


def list_roster_rows(herd: HerdConnection) -> list[RosterRow]:
    rows = herd.execute(
        f"SELECT {_COLUMNS} FROM roster"
        " ORDER BY animal, left_s, CASE WHEN animal IS NULL THEN group_name END, first_day, id"
    )
    return [
        RosterRow(
            animal,
            group,
            date.fromisoformat(first_day) if first_day else date.min,
            date.fromisoformat(last_day) if last_day else date.max,
            *fields,
        )
        for animal, group, first_day, last_day, *fields in rows
    ]


def write_roster_row(herd: HerdConnection, row: RosterRow) -> None:
    days = format_day(row.first_day), format_day(row.last_day)
    herd.execute(
        f"INSERT INTO roster ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (row.animal, row.group, *days, row.left_s, row.feeding, row.day_start, row.id),
    )


def delete_roster_row(herd: HerdConnection, row: RosterRow) -> None:
    herd.execute("DELETE FROM roster WHERE id = ?", (row.id,))


def format_day(day: date) -> str | None:
    """Return an ISO date, or None for an open bound."""
    return day.isoformat() if date.min < day < date.max else None


def _list_change_days(rows: Iterable[RosterRow]) -> list[date]:
    days = set()
    for row in rows:
        days.add(row.first_day)
        if row.last_day < date.max:
            days.add(row.last_day + timedelta(1))
    return sorted(days)


def _create_history(rows: list[RosterRow]) -> GroupHistory:
    return tuple(
        (day, next((r.group for r in reversed(rows) if r.first_day <= day <= r.last_day), None))
        for day in _list_change_days(rows)
    )


def _get_group(history: GroupHistory, day: date) -> str | None:
    index = bisect(history, day, key=itemgetter(0))
    return history[index - 1][1] if index else None
