"""Reading a trial design from a CSV file."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from pathlib import Path

from cudlog.errors import DataError, FormatError
from cudlog.formats.csv_reader import CsvRow, read_table
from cudlog_herd.formats.csv_aliases import ANIMAL_ALIASES

MAX_PERIOD_DAYS = 1100  # three years: a longer period is a typing error
KEY_COLUMNS = ("animal", "period", "treatment")
_REQUIRED_COLUMNS = (*KEY_COLUMNS, "start", "end")
_ADAPTATION = "adaptation_days"
COLUMN_ALIASES = {
    **ANIMAL_ALIASES,
    **dict.fromkeys(("diet", "trt"), "treatment"),
    **dict.fromkeys(("from", "start_date", "first_day"), "start"),
    **dict.fromkeys(("to", "end_date", "last_day"), "end"),
    **dict.fromkeys(("adaptation", "adaptation_d", "adaption_days", "adapt_days"), _ADAPTATION),
}


@dataclass(frozen=True, slots=True)
class CowPeriod:
    """One cow on one treatment. `start` and `end` are farm days, both inclusive."""

    animal: str
    period: str
    treatment: str
    start: date
    end: date
    adaptation_days: int
    factors: dict[str, str]
    """The design's other columns, such as block or parity."""


def read_design(path: Path, animals: Sequence[str] = ()) -> list[CowPeriod]:
    """Return the rows of `animals` (default: all), sorted by animal and date.

    Raises FormatError for an invalid row or for overlapping periods of one animal, and DataError
    if none of `animals` has a row.
    """
    rows = read_table(path, _REQUIRED_COLUMNS, COLUMN_ALIASES)
    if not rows:
        raise FormatError(f"{path} has no rows. Add one for each animal and period.")
    columns = dict.fromkeys(column for row in rows for column in row.cells)
    factors = [name for name in columns if name not in ("", *_REQUIRED_COLUMNS, _ADAPTATION)]
    if _ADAPTATION not in columns and (similar := [name for name in factors if "adap" in name]):
        raise FormatError(f"{path} has a column {similar[0]!r}. Name it {_ADAPTATION}.")

    row_by_key: dict[tuple[str, str], CsvRow] = {}
    design = []
    for row in rows:
        design.append(entry := _parse_cow_period(row, factors))
        if (first_row := row_by_key.setdefault((entry.animal, entry.period), row)) is not row:
            raise row.create_error(
                f"Animal {entry.animal!r} has period {entry.period!r} on line {first_row.line} "
                "too. Remove or rename one."
            )
    design.sort(key=lambda entry: (entry.animal, entry.start))
    for previous, entry in pairwise(design):
        if previous.animal == entry.animal and entry.start <= previous.end:
            raise row_by_key[entry.animal, entry.period].create_error(
                f"Animal {entry.animal!r} is in periods {previous.period!r} and {entry.period!r} "
                f"on {entry.start}. A period's end is its last day: start the next one after it."
            )
    selected = [entry for entry in design if not animals or entry.animal in animals]
    if not selected:
        raise DataError(f"{path} has no row for animal {animals[0]!r}. Check the ID.")
    return selected


def _parse_cow_period(row: CsvRow, factors: list[str]) -> CowPeriod:
    start, end = row.parse_date("start"), row.parse_date("end")
    day_count = (end - start).days + 1
    if not 1 <= day_count <= MAX_PERIOD_DAYS:
        raise row.create_error(
            f"Start {start} to end {end} is not a period of 1 to {MAX_PERIOD_DAYS} days. "
            "Correct the dates."
        )
    adaptation_days = row.parse_number(_ADAPTATION) if row.has_value(_ADAPTATION) else 0
    if adaptation_days not in range(day_count):
        raise row.create_error(
            f"{_ADAPTATION} is {adaptation_days:g} in a period of {day_count} days. "
            f"Give a whole number from 0 to {day_count - 1}, so that a day remains to measure."
        )
    animal, period, treatment = map(row.get_text, ("animal", "period", "treatment"))
    levels = {column: _read_factor(row, column) for column in factors}
    return CowPeriod(animal, period, treatment, start, end, int(adaptation_days), levels)


def _read_factor(row: CsvRow, column: str) -> str:
    """Return the cell's text. A decimal comma becomes a point, as in the other output columns."""
    text = row.get_text(column, "")
    if re.fullmatch(r"[-+]?\d+,\d+", text):
        with suppress(FormatError):  # the comma may separate thousands
            return str(row.parse_number(column))
    return text
