"""Observation sheets: scan samples or intervals, with clock times or seconds."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta, tzinfo
from itertools import pairwise
from pathlib import Path

from cudlog.errors import FormatError
from cudlog.formats.csv_reader import CsvRow
from cudlog.formats.labels import Label
from cudlog.units import DAY_S, HOUR_S
from cudlog_trainer.bouts.observer_records import ObserverRecord
from cudlog_trainer.bouts.reference_tables import TableHeader, is_time_of_day, parse_time_of_day

_NUMBER = re.compile(r"[\d.,]+")
_ANIMAL_PREFIX = re.compile(r"^(cow|animal)[ _#]*(?=\d)", re.IGNORECASE)
_LABEL_KEYS = ("behaviour", "activity")
_MAX_WRAP_STEP_S = HOUR_S  # the longest usual interval between scans


@dataclass
class _SheetClock:
    """Dates clock times. A blank date continues the one above, across midnight."""

    zone: tzinfo | None
    start: datetime | None
    """The value of --start, which dates a sheet without dates."""
    day: date | None = None
    day_line: int = 0
    previous_times: dict[str | None, datetime] = field(default_factory=dict)

    def parse_start(self, row: CsvRow, text: str, column: str, animal: str | None) -> datetime:
        if not is_time_of_day(text):
            return row.parse_time(column, self.zone)
        if row.has_value("date") and row.line != self.day_line:
            self.day, self.day_line = row.parse_date("date"), row.line
            self.previous_times.clear()
        previous = self.previous_times.get(animal)
        if self.day is None:
            if self.start is None:
                raise row.create_error(f"{text!r} has no date. Add a date column, or give --start.")
            previous = previous or self.start
        day = previous.date() if previous else self.day
        assert day is not None
        self.previous_times[animal] = self._parse_later(row, text, day, previous)
        return self.previous_times[animal]

    def parse_end(self, row: CsvRow, start: datetime) -> datetime:
        text = row.get_text("end")
        if is_time_of_day(text):
            return self._parse_later(row, text, start.date(), start)
        return row.parse_time("end", self.zone)

    def _parse_later(self, row: CsvRow, text: str, day: date, earlier: datetime | None) -> datetime:
        zone = self.zone or (self.start.tzinfo if self.start else None)
        time = parse_time_of_day(row, text, day, zone)
        if earlier is None or time >= earlier:
            return time
        if (earlier - time).total_seconds() <= DAY_S / 2:
            raise row.create_error(
                f"{text!r} is before the preceding time, {earlier:%H:%M}. "
                "Use the 24-hour clock, and give the row's date."
            )
        return parse_time_of_day(row, text, day + timedelta(1), zone)


def is_sheet_header(header: TableHeader) -> bool:
    if "selection" in header.names:  # Raven's
        return False
    keys = header.sources.keys()
    has_intervals = {"behaviour", "start", "end"} <= keys
    has_time = bool(keys & {"time", "date"}) and len(header.cells) > 1
    return has_intervals or has_time or ("animal" in keys and any(map(_is_clock, header.cells)))


def remove_animal_prefix(name: str) -> str:
    """Return the ID in a name such as "Cow 0042"."""
    return _ANIMAL_PREFIX.sub("", name)


def read_sheet(
    path: Path, header: TableHeader, zone: tzinfo | None, start: datetime | None
) -> list[ObserverRecord]:
    """Return one record for each animal. Raises FormatError."""
    has_intervals = {"start", "end"} <= header.sources.keys()
    keys = ("start",) if has_intervals else ("time", "start", "date")
    column = next((key for key in keys if key in header.sources), "time")
    rows = header.read_rows(path, ["behaviour"] if has_intervals else [])
    has_seconds = _has_seconds(rows, header, column)
    clock, labels = _SheetClock(zone, start), defaultdict(list)
    rows_by_animal = defaultdict(list)
    for row, animal, time_text, label in _iter_entries(path, rows, header, column):
        if has_seconds:
            start_s = row.parse_number(column)
            end_s = row.parse_number("end") if has_intervals else start_s
        else:
            time = clock.parse_start(row, time_text, column, animal)
            start_s = time.timestamp()
            end_s = clock.parse_end(row, time).timestamp() if has_intervals else start_s
        if not 0 <= start_s <= end_s:
            raise row.create_error("The times must satisfy 0 <= start <= end. Correct them.")
        labels[animal].append(Label(start_s, end_s, label))
        rows_by_animal[animal].append(row)
    for animal, animal_rows in rows_by_animal.items():
        entries = list(zip(animal_rows, labels[animal], strict=True))
        _check_observers(entries)
        if not has_seconds:
            _check_clock_wraps(entries)
    return [
        ObserverRecord(path, animal, sorted(animal_labels), not has_seconds)
        for animal, animal_labels in labels.items()
    ]


def _check_observers(entries: Sequence[tuple[CsvRow, Label]]) -> None:
    """Reject two observers' entries for one instant, which would be merged as one observer's."""
    observers: dict[float, str] = {}
    for row, label in entries:
        observer = row.get_text("observer", "")
        if (other := observers.setdefault(label.start_s, observer)) != observer:
            raise row.create_error(
                f"Observers {other!r} and {observer!r} both scored this animal at this time. "
                "Score each observer's rows separately."
            )


def _check_clock_wraps(entries: Sequence[tuple[CsvRow, Label]]) -> None:
    """Reject one animal's entries if they are in order, except for steps back of 12 or 24 h."""
    steps = [
        (row, label.start_s - previous.start_s)
        for (_, previous), (row, label) in pairwise(entries)
        if label.start_s < previous.start_s
    ]
    is_ordered = 2 * len(steps) < len(entries) - 1
    if steps and is_ordered and all(_is_clock_wrap(step_s) for _, step_s in steps):
        row, step_s = steps[0]
        raise row.create_error(
            f"The time is {-step_s / HOUR_S:.1f} h before the animal's preceding one. Use the "
            "24-hour clock, and the next date after midnight. If the times are correct, sort them."
        )


def _is_clock_wrap(step_s: float) -> bool:
    return step_s > -DAY_S and 0 < step_s % (DAY_S / 2) <= _MAX_WRAP_STEP_S


def _is_clock(heading: str) -> bool:
    return ":" in heading and is_time_of_day(heading)


def _has_seconds(rows: Sequence[CsvRow], header: TableHeader, column: str) -> bool:
    """Whether the times are seconds. A scan's 630 or 6.30 is a clock time unless named time_s."""
    if header.sources.get(column, "").endswith("_s"):
        return True
    is_undated_interval = column == "start" and "date" not in header.sources
    return is_undated_interval and all(_NUMBER.fullmatch(row.cells[column]) for row in rows)


def _iter_entries(
    path: Path, rows: Sequence[CsvRow], header: TableHeader, column: str
) -> Iterator[tuple[CsvRow, str | None, str, str]]:
    """Yield the row, animal, time and label of each entry, in any of three layouts."""
    headings = {
        name: cell
        for name, cell in zip(header.names, header.cells, strict=True)
        if name and name not in header.sources.values()
    }
    has_animal = "animal" in header.sources
    times = {name: cell for name, cell in headings.items() if _is_clock(cell)}
    if "behaviour" not in header.sources and has_animal and not times:
        raise FormatError(
            f"{path} has no column 'behaviour'. "
            "Name the one that it uses with --column behaviour=HEADING."
        )
    for row in rows:
        animal = row.get_text("animal") if has_animal else None
        if "behaviour" in header.sources:  # one row per entry
            # One of two columns may hold the posture.
            words = (row.get_text(key, "") for key in _LABEL_KEYS if key in header.sources)
            yield row, animal, row.get_text(column), " ".join(words).strip()
        elif has_animal:  # one column per time
            yield from ((row, animal, time, row.get_text(name, "")) for name, time in times.items())
        else:  # one column per animal
            for name, heading in headings.items():
                animal = remove_animal_prefix(heading)
                yield row, animal, row.get_text(column), row.get_text(name, "")
