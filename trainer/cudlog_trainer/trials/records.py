"""A trial's data: one record for each animal and period, read from a table."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path
from statistics import fmean, mode

from natsort import natsorted

from cudlog.errors import DataError, FormatError
from cudlog.formats.csv_reader import CsvRow, read_table
from cudlog.formats.text import format_name_list
from cudlog_herd.store.animal_ids import check_spelling
from cudlog_herd.trials.daily_values import SCALING_COLUMNS, convert_to_24_h
from cudlog_herd.trials.design import COLUMN_ALIASES, KEY_COLUMNS
from cudlog_trainer.data.factors import LevelReader, normalise_level
from cudlog_trainer.trials.measures import (
    LABELS,
    is_design_column,
    is_schedule_column,
    is_summary_detail,
)

MAX_MEASURE_COUNT = 90  # the residual plots are then 30 rows high
PEN_COLUMNS = ("pen", "paddock", "group", "lot", "mob", "herd")
BLOCK_COLUMNS = ("square", "block")
TABLE_ALIASES = COLUMN_ALIASES | {
    f"{column}_{suffix}": column
    for column in ("period", *PEN_COLUMNS, *BLOCK_COLUMNS)
    for suffix in ("id", "no", "nr", "number", "name")
}
_SUMMARY_MARKERS = {"period_min", "valid_days"}  # every table of `cudlog summary` has one
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth")
_MAX_VALUE = 1e30  # powers of larger values overflow
_ROMAN_PERIODS = ("I", "II", "III", "IV", "V", "VI", "VII", "VIII")  # also in alphabetical order


@dataclass(frozen=True)
class TrialOptions:
    """The user's choices. Columns have normalised names, and an empty choice is inferred."""

    measures: Sequence[str] = ()
    unit: str | None = None
    factors: Sequence[str] = ()
    covariates: Sequence[str] = ()
    covariate_period: str | None = None


@dataclass(frozen=True)
class PeriodRecord:
    levels: dict[str, str]
    """Animal, period, treatment and each grouping column. A level may be empty."""
    values: dict[str, float]
    """A missing value has no key."""

    @property
    def animal(self) -> str:
        return self.levels["animal"]

    @property
    def period(self) -> str:
        return self.levels["period"]

    @property
    def treatment(self) -> str:
        return self.levels["treatment"]


@dataclass
class TrialData:
    records: list[PeriodRecord]
    periods: list[str]
    """In time order, if `is_period_order_known`."""
    numeric_columns: list[str]
    headings: dict[str, str] = field(default_factory=dict)
    """The user's own spelling of each column that is not one of cudlog's measures."""
    notes: list[str] = field(default_factory=list)
    is_period_order_known: bool = True


def read_trial_table(path: Path, options: TrialOptions) -> TrialData:
    """Read a table of cow-periods, or of cow-days, which are averaged. Raises a CudlogError."""
    notes: list[str] = []
    rows = _read_rows(path, notes)
    columns = [*dict.fromkeys(name for row in rows for name, text in row.cells.items() if text)]
    if "hour" in columns and "period_min" in columns:
        raise DataError(f"{path} has hours. Give the table of `summary --design --by period`.")
    selected = [*options.factors, *filter(None, [options.unit])]
    candidates = dict.fromkeys((*KEY_COLUMNS, *PEN_COLUMNS, *BLOCK_COLUMNS, *selected))
    level_columns = [name for name in candidates if name in columns or name in KEY_COLUMNS]
    requested = {*options.measures, *options.covariates}
    is_summary = not _SUMMARY_MARKERS.isdisjoint(columns)
    if is_summary and "group" in columns:
        _set_period_groups(rows)

    def is_detail(name: str) -> bool:
        """In a user's own table, a numeric column with a name of the summary is a measure."""
        if is_summary or is_schedule_column(name):
            return is_summary_detail(name)
        return is_summary_detail(name) and not (name and _is_mostly_numeric(rows, name))

    other_columns = [
        name
        for name in columns
        if name not in level_columns and (name in requested or not is_detail(name))
    ]
    numeric_columns = [
        name
        for name in other_columns
        if name in requested or (not is_design_column(name) and _is_mostly_numeric(rows, name))
    ]

    if len(numeric_columns) > MAX_MEASURE_COUNT and not options.measures:
        raise DataError(
            f"{path} has {len(numeric_columns)} numeric columns, and the limit is "
            f"{MAX_MEASURE_COUNT}. Select some with --measure."
        )

    reader, spellings = LevelReader(), dict[str, str]()
    levels_by_key: dict[tuple[str, str], dict[str, str]] = {}
    rows_by_key = defaultdict(list)
    for row in rows:
        levels = {name: _read_level(reader, row, name) for name in level_columns}
        # Outputs show a treatment as it was typed, such as with "²".
        levels["treatment"] = spellings.setdefault(
            levels["treatment"], row.get_text("treatment", "")
        )
        key = levels["animal"], levels["period"]
        for name, level in levels_by_key.setdefault(key, levels).items():
            if level != levels[name]:
                raise row.create_error(
                    f"Animal {key[0]!r} has {name} {levels[name]!r} in period {key[1]!r}, and "
                    f"{level!r} on an earlier line. Correct one."
                )
        rows_by_key[key].append(row)
    check_spelling({animal for animal, _ in rows_by_key}, ())
    washouts = [key for key, levels in levels_by_key.items() if _is_washout(levels)]
    for key in washouts:
        del rows_by_key[key]
    if not rows_by_key:
        raise DataError(f"{path} has only washout periods. Add the treatments.")
    records = [
        PeriodRecord(levels_by_key[key], _average_rows(key_rows, numeric_columns))
        for key, key_rows in rows_by_key.items()
    ]
    periods = _order_periods(rows_by_key, columns)
    listed_periods = list(dict.fromkeys(period for _, period in rows_by_key))
    data = TrialData(records, periods or listed_periods, numeric_columns, notes=notes)
    if not periods:
        data.is_period_order_known = False
        data.notes.append(
            "The order of the periods is unknown, so carry-over was not tested. Number the "
            "periods, or add a column 'start' with their dates."
        )
    data.headings = {name: rows[0].get_heading(name) for name in columns if name not in LABELS}
    if washouts:
        data.notes.append(f"{len(washouts)} cow-periods of washout were not analysed.")
    if (row_count := sum(map(len, rows_by_key.values()))) > len(records):
        data.notes.append(
            f"The {row_count} rows were averaged to {len(records)}, one for each cow and period"
            f"{', from valid days only' if 'valid' in columns else ''}."
        )
    unused = [name for name in other_columns if name not in numeric_columns]
    if unused := unused + ["one without a heading"] * ("" in columns):
        data.notes.append(f"Columns that were not used: {format_name_list(unused)}.")
    return data


def _read_rows(path: Path, notes: list[str]) -> list[CsvRow]:
    """Return the rows that have a key. A table with one row for each animal needs no period."""
    rows, skipped_lines = [], []
    for row in read_table(path, ("animal", "treatment"), TABLE_ALIASES):
        if any(map(row.cells.get, KEY_COLUMNS)):
            rows.append(row)
        else:  # such as a row of units or of means
            skipped_lines.append(row.line)
    if not rows:
        raise FormatError(f"{path} has no rows. Add one for each animal and period.")
    if skipped_lines:
        notes.append(
            f"Skipped, with no animal, period or treatment: line {format_name_list(skipped_lines)}."
        )
    if not any("period" in row.cells for row in rows):
        if len({row.get_text("animal") for row in rows}) < len(rows):
            raise FormatError(
                f"{path} has several rows for one animal, and no column 'period'. Add it."
            )
        for row in rows:
            row.cells["period"] = "1"
    return rows


def _set_period_groups(rows: list[CsvRow]) -> None:
    """Give each row of a summary the group of most measurement days in its cow-period."""
    rows_by_key = defaultdict(list)
    for row in rows:
        rows_by_key[row.get_text("animal"), row.get_text("period")].append(row)
    for key_rows in rows_by_key.values():
        measured = [row for row in key_rows if row.cells.get("phase") != "adaptation"]
        group = mode(row.get_text("group", "none") for row in measured or key_rows)
        for row in key_rows:
            row.cells["group"] = group


def _read_level(reader: LevelReader, row: CsvRow, column: str) -> str:
    if column == "animal":
        return row.get_text(column)
    if column != "period" and not row.get_text(column, ""):
        return ""
    level, text = reader.read_level(row, column), row.get_text(column)
    if level != normalise_level(text):
        raise row.create_error(
            f"The {column}s {level!r} and {text!r} differ only in spelling. "
            "Use one spelling, or distinct names."
        )
    return level


def _is_washout(levels: dict[str, str]) -> bool:
    return any(re.match(r"wash\W?out", levels[name], re.IGNORECASE) for name in KEY_COLUMNS[1:])


def _has_number(row: CsvRow, column: str) -> bool:
    return row.has_value(column) and row.cells[column] != "."  # SAS writes "." for missing


def _parse_value(row: CsvRow, column: str) -> float | None:
    if not _has_number(row, column):
        return None
    if abs(value := row.parse_number(column)) > _MAX_VALUE:
        raise row.create_error(f"{row.cells[column]!r} in {column!r} is too large. Correct it.")
    return value


def _is_mostly_numeric(rows: list[CsvRow], column: str) -> bool:
    """A measure with a typing error must give an error, and not be ignored as text."""
    cells = [row.cells[column] for row in rows if _has_number(row, column)]
    pattern = re.compile(r"[-+\u2212]?[\d\s.,'\u2019]*\d([eE][-+]?\d+)?")
    return 2 * sum(bool(pattern.fullmatch(cell)) for cell in cells) > len(cells)


def _average_rows(rows: list[CsvRow], columns: list[str]) -> dict[str, float]:
    """Apply the rules of `summary --design --by period`, if the rows have its day columns."""
    values = defaultdict(list)
    for row in rows:
        is_invalid = row.cells.get("valid", "").lower() in ("0", "false", "no")
        if is_invalid or row.cells.get("phase", "").lower() == "adaptation":
            continue
        names = [*columns, *SCALING_COLUMNS] if "period_min" in row.cells else columns
        day = convert_to_24_h({name: _parse_value(row, name) for name in names})
        for column in columns:
            if day[column] is not None:
                values[column].append(day[column])
    return {column: fmean(numbers) for column, numbers in values.items()}


def _order_periods(
    rows_by_key: dict[tuple[str, str], list[CsvRow]], columns: list[str]
) -> list[str] | None:
    """Order by the periods' numbers, or else by their dates, or else as in each animal's rows.

    None if the animals' rows contradict each other.
    """
    periods = list(dict.fromkeys(period for _, period in rows_by_key))
    for pattern in (r"\d+$", r"^\d+(st|nd|rd|th)?"):
        if len({re.sub(pattern, "#", period) for period in periods}) == 1:
            return natsorted(periods)
    if {period.lower() for period in periods}.issubset(_ORDINALS):
        return sorted(periods, key=lambda period: _ORDINALS.index(period.lower()))
    if date_column := next((name for name in ("date", "start") if name in columns), None):
        days = defaultdict(list)
        for (_, period), rows in rows_by_key.items():
            days[period].append(rows[0].parse_date(date_column).toordinal())
        return sorted(periods, key=lambda period: fmean(days[period]))
    numbered = {name for name in periods if name[-1].isdigit() or name in _ROMAN_PERIODS}
    if len(numbered) > 1 and len({re.sub(r"\d+$|^[IVX]+$", "#", name) for name in numbered}) == 1:
        ordered = iter(natsorted(numbered))
        return [next(ordered) if period in numbered else period for period in periods]
    sorter = TopologicalSorter[str](dict.fromkeys(periods, ()))
    keys = sorted(rows_by_key, key=lambda key: key[0])
    for (animal, period), (next_animal, next_period) in pairwise(keys):
        if animal == next_animal:
            sorter.add(next_period, period)
    try:
        return list(sorter.static_order())
    except CycleError:
        return None
