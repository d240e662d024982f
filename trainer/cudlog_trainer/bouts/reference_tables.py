"""The columns and times of a reference table: an observer's sheet or a monitor's export."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, tzinfo
from itertools import islice, product
from pathlib import Path

from cudlog.errors import ConfigError, FormatError
from cudlog.formats.csv_reader import (
    MAX_TITLE_ROWS,
    SEPARATORS,
    CsvRow,
    normalise_column_name,
    read_table,
    read_table_texts,
)
from cudlog.formats.datetimes import parse_time
from cudlog_herd.formats.csv_aliases import ANIMAL_ALIASES


def _list_minute_spellings(*activities: str) -> tuple[str, ...]:
    units = ("", "_min", "_minutes", "_min_d", "_min_day", "_min_h")
    return tuple(map("".join, product(activities, ("", "_time"), units)))


# The spellings of each column, in order of preference.
COLUMN_SPELLINGS = {
    "animal": (*ANIMAL_ALIASES, "subject", "tag", "id"),
    "date": (),
    "time": ("time_s", "hour", "clock_time", "scan_time", "timestamp", "datetime", "date_time"),
    "start": ("start_s", "start_time", "start_time_s", "begin", "from"),
    "end": ("end_s", "stop_s", "stop", "end_time", "end_time_s", "stop_time", "to"),
    "behaviour": ("behavior", "activity", "kind", "label", "annotation", "state", "code"),
    "rumination_min": _list_minute_spellings("rumination", "ruminating"),
    "eating_min": _list_minute_spellings("eating", "grazing", "feeding"),
}
_PREAMBLE_CHARACTERS = 20_000
_TIME_OF_DAY = re.compile(
    r"\d{1,4}|\d\d? ?[ap]m|\d\d?[:.h]\d\d([:.]\d\d(\.\d+)?)? ?([ap]m|Z|[+-][\d:]+)?", re.IGNORECASE
)


@dataclass(frozen=True)
class TableHeader:
    """One line of a table, read as its header."""

    cells: list[str]
    sources: dict[str, str]
    """For each key of COLUMN_SPELLINGS that the line has, the normalised name of its column.

    The key "activity" is present if that column is beside another for the behaviour.
    """

    @property
    def names(self) -> list[str]:
        return list(map(normalise_column_name, self.cells))

    def read_rows(self, path: Path, required: Sequence[str]) -> list[CsvRow]:
        """Read the table. Each cell is also under its key in COLUMN_SPELLINGS."""
        if missing := [key for key in required if key not in self.sources]:
            raise FormatError(
                f"{path} has no column {missing[0]!r}. "
                f"Name the one that it uses with --column {missing[0]}=HEADING."
            )
        rows = read_table(path, list(self.sources.values()))
        for row in rows:
            row.cells.update({key: row.cells.get(name, "") for key, name in self.sources.items()})
            if row.has_value("minute") and re.fullmatch(r"\d\d?", row.cells.get("time", "")):
                row.cells["time"] += f":{row.cells['minute']:0>2}"
        return rows


def parse_column_options(options: Iterable[str]) -> dict[str, str]:
    """Parse `--column` values of the form NAME=HEADING, in either order. Raises ConfigError."""
    headings = {}
    for option in options:
        name, _, heading = map(normalise_column_name, option.partition("="))
        name, heading = (name, heading) if name in COLUMN_SPELLINGS else (heading, name)
        if name not in COLUMN_SPELLINGS or not heading:
            raise ConfigError(
                f"--column {option!r} is invalid. Write NAME=HEADING, where NAME is one of "
                f"{', '.join(COLUMN_SPELLINGS)}."
            )
        headings[name] = heading
    return headings


def iter_first_lines(path: Path) -> Iterator[list[str]]:
    """Yield the cells of each line that can be a header or precede one, for each separator."""
    for text in read_table_texts(path, _PREAMBLE_CHARACTERS).values():
        for separator in SEPARATORS:
            lines = csv.reader(io.StringIO(text[:_PREAMBLE_CHARACTERS]), delimiter=separator)
            with suppress(csv.Error):  # `read_table` reports it
                yield from islice(lines, MAX_TITLE_ROWS)


def find_header(path: Path, headings: Mapping[str, str]) -> TableHeader:
    """Return the line that has the most known columns. `headings` are those from `--column`.

    Raises FormatError if that line lacks one of `headings`.
    """

    def parse_header(cells: Sequence[str]) -> TableHeader:
        names = set(map(normalise_column_name, cells))
        sources = {key: heading for key, heading in headings.items() if heading in names}
        names -= set(headings.values())
        for key, spellings in COLUMN_SPELLINGS.items():
            if source := next((name for name in (key, *spellings) if name in names), None):
                sources.setdefault(key, source)
        if (
            "activity" in names
            and "behaviour" not in headings
            and sources["behaviour"] != "activity"
        ):
            sources["activity"] = "activity"
        return TableHeader([cell.strip() for cell in cells], sources)

    header = max(
        map(parse_header, iter_first_lines(path)),
        key=lambda header: (len(header.sources), sum(map(bool, header.cells))),
        default=TableHeader([], {}),
    )
    for key, heading in headings.items():
        if header.sources.get(key) != heading:
            raise FormatError(f"{path} has no column {heading!r} for --column {key}. Correct it.")
    return header


def is_time_of_day(text: str) -> bool:
    """Whether `text` is a clock time without a date, such as 6, 0630, 6.30 or 6:30 pm."""
    return bool(_TIME_OF_DAY.fullmatch(text))


def parse_time_of_day(row: CsvRow, text: str, day: date, zone: tzinfo | None) -> datetime:
    """Return the clock time `text` on `day`. 24:00 is the end of the day."""
    if text.isdigit():
        text = f"{text}:00" if len(text) <= 2 else f"{text[:-2]}:{text[-2:]}"
    if re.fullmatch("24[:.h]00(:00)?", text):
        day, text = date.fromordinal(day.toordinal() + 1), "00:00"
    try:
        return parse_time(f"{day} {text.replace('h', ':')}", zone)
    except FormatError as error:
        raise row.create_error(str(error)) from error
