"""CSV tables as European and American spreadsheets save them, and .xlsx workbooks.

Column names match regardless of letter case, spacing and punctuation, so "Dry matter (kg)" is
`dry_matter_kg`. A cell is text until it is parsed as another type: the ID 0042 stays 0042.
"""

import csv
import io
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, tzinfo
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from cudlog.errors import CudlogError, FormatError
from cudlog.formats import datetimes
from cudlog.formats.table_writer import escape_formula
from cudlog.formats.text import format_name_list, read_text
from cudlog.formats.xlsx import is_workbook, read_sheets

SEPARATORS = ",;\t|"
MAX_TITLE_ROWS = 50
MISSING_VALUES = frozenset({"", "na", "n/a", "#n/a", "#div/0!", "nan", "null", "-"})

_HEADER_SEARCH_CHARACTERS = 100_000
_GROUPED_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_DECIMAL_NUMBER = re.compile(r"[+-]?\d*([.,])\d+")


def remove_digit_grouping(number: str) -> str:
    """Remove thousands separators, except a single point or comma, which may be a decimal mark."""
    number = re.sub(r"(?<=\d)[\s'\u2019](?=\d{3}\b)", "", number)
    if (grouped := _GROUPED_NUMBER.fullmatch(number)) and len(re.findall("[.,]", number)) > 1:
        return number.replace(grouped[1], "")
    return number


def normalise_column_name(name: str) -> str:
    """Return the lower-case, underscore-separated form in which column names are compared."""
    return "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).casefold()))


@dataclass(frozen=True)
class _CsvFile:
    """The number and date conventions of a file, inferred from all its cells."""

    path: Path
    separator: str
    headings: dict[str, str]
    rows: list[dict[str, str]]
    duplicates: dict[str, list[int]]
    """The indices of the columns that share each name."""

    @cached_property
    def decimal_marks(self) -> set[str]:
        unambiguous = (cell for cell in self._iter_cells() if not _GROUPED_NUMBER.fullmatch(cell))
        marks = {match[1] for match in map(_DECIMAL_NUMBER.fullmatch, unambiguous) if match}
        return marks or {"," if self.separator == ";" else "."}

    @cached_property
    def day_first(self) -> bool | None:
        orders = {datetimes.infer_day_first(cell) for cell in self._iter_cells()} - {None}
        return orders.pop() if len(orders) == 1 else None

    def _iter_cells(self) -> Iterator[str]:
        return (cell for row in self.rows for cell in row.values())


@dataclass(frozen=True, slots=True)
class CsvRow:
    """One record. Its methods raise FormatError with the file, the line number and the value."""

    line: int
    cells: dict[str, str]
    _file: _CsvFile

    def create_error(self, message: str) -> FormatError:
        """Return an error that prefixes `message` with the file and the line number."""
        return FormatError(f"{self._file.path}, line {self.line}: {message}")

    def get_heading(self, column: str) -> str:
        """Return the header cell of `column` as it is written in the file."""
        return self._file.headings.get(column, column)

    def has_value(self, column: str) -> bool:
        """Whether the cell exists, and is neither empty nor a missing-value marker such as NA."""
        return self.cells.get(column, "").lower() not in MISSING_VALUES

    def get_text(self, column: str, default: str | None = None) -> str:
        """Return the stripped cell. An empty cell gives `default`, or an error if that is None."""
        if column in self._file.duplicates:
            first, second, *_ = self._file.duplicates[column]
            raise FormatError(
                f"{self._file.path} has two columns for {column!r} (columns {first + 1} and "
                f"{second + 1}; case and punctuation are ignored). Rename or remove one."
            )
        cell = self.cells.get(column) or default
        if cell is None:
            raise self.create_error(f"The column {column!r} is empty. Enter a value.")
        if "\ufffd" in cell:
            raise self.create_error(f"{cell!r} is not UTF-8. Save the file as CSV UTF-8.")
        return cell

    def parse_number(self, column: str) -> float:
        """Return the cell as a finite number, read with the file's decimal mark."""
        cell = self.get_text(column)
        digits = remove_digit_grouping(cell.replace("\u2212", "-"))
        grouped = _GROUPED_NUMBER.fullmatch(digits)
        if grouped and grouped[1] not in self._file.decimal_marks:
            raise self.create_error(
                f"{cell!r} in {column!r} could be a decimal or a number of thousands. "
                "Use one decimal mark throughout, and no thousands separator."
            )
        try:
            value = float(digits.replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.create_error(f"{cell!r} in {column!r} is not a number. Enter a number.")
        return value

    def parse_time(self, column: str, zone: tzinfo | None) -> datetime:
        """Return the cell as an aware datetime. `zone` applies if the cell has no UTC offset."""
        day_first = self._file.day_first
        return self.parse_cell(column, lambda cell: datetimes.parse_time(cell, zone, day_first))

    def parse_date(self, column: str) -> date:
        """Return the cell as a date, read with the file's order of day and month."""
        day_first = self._file.day_first
        return self.parse_cell(column, lambda cell: datetimes.parse_date(cell, day_first))

    def parse_date_or_time(self, column: str, zone: tzinfo | None) -> date | datetime:
        """Return the cell as a date if it has no time of day, or else as an aware datetime."""
        parse = partial(datetimes.parse_date_or_time, zone=zone, day_first=self._file.day_first)
        return self.parse_cell(column, parse)

    def parse_cell[T](self, column: str, parse: Callable[[str], T]) -> T:
        """Apply `parse` to the cell, and add the file and the line number to its CudlogError."""
        cell = self.get_text(column)
        try:
            return parse(cell)
        except CudlogError as error:
            raise self.create_error(str(error)) from error


class _Header(NamedTuple):
    separator: str
    line: int
    columns: list[str]
    headings: list[str]


def read_table_texts(path: Path, max_length: int = -1) -> dict[str, str]:
    """Return the text of each sheet of a workbook by title, or that of a text file under "".

    `max_length` limits the characters that are read from a text file.
    """
    if path.is_file() and is_workbook(path):
        return read_sheets(path) or {"empty": ""}
    return {"": read_text(path, max_length)}


def create_sheets_error(path: Path, titles: Sequence[str]) -> FormatError:
    return FormatError(
        f"{path} has data on several sheets ({format_name_list(titles)}). "
        "Put all rows on one sheet, and remove or hide the others."
    )


def read_table(
    path: Path | str, required: Sequence[str], aliases: Mapping[str, str] | None = None
) -> list[CsvRow]:
    """Return the rows below the first line that names every `required` column.

    Other columns are kept. `aliases` maps alternative column names to the required ones, such as
    `{"cow": "animal"}`. An alias of an alias applies only if no other column has that meaning.
    Raises FormatError if the header is missing or a row is malformed.
    """
    path = Path(path)
    try:
        text, header = _find_table(path, required, aliases or {})
        headings = dict(zip(header.columns, header.headings, strict=True))
        duplicates = _find_duplicates(header.columns)
        file, rows = _CsvFile(path, header.separator, headings, [], duplicates), []
        for line, cells in _iter_records(text, header.separator):
            if line <= header.line or not any(cells) or cells[0].startswith("# "):
                continue
            row = CsvRow(line, dict(zip(header.columns, cells, strict=False)), file)
            for name, indices in duplicates.items():  # so that an empty cell hides no value
                filled = (cells[index] for index in indices if index < len(cells) and cells[index])
                row.cells[name] = next(filled, "")
            if any(cells[len(header.columns) :]):
                raise row.create_error(
                    f"There are more cells ({len(cells)}) than columns ({len(header.columns)}). "
                    f"Put quotes around each cell that contains {header.separator!r}."
                )
            rows.append(row)
            file.rows.append(row.cells)
    except csv.Error as error:
        raise FormatError(f"{path} is not a CSV table ({error}). Check its quotes.") from error
    return rows


def _find_duplicates(columns: Sequence[str]) -> dict[str, list[int]]:
    indices = defaultdict(list)
    for index, name in enumerate(columns):
        indices[name].append(index)
    return {name: found for name, found in indices.items() if name and len(found) > 1}


def _find_table(
    path: Path, required: Sequence[str], aliases: Mapping[str, str]
) -> tuple[str, _Header]:
    """Return the text and the header of the file, or of the one sheet that has the columns."""
    tables, errors = {}, []
    for title, text in read_table_texts(path).items():
        try:
            tables[title] = text, _find_header(path, text, required, aliases)
        except FormatError as error:
            errors.append(error)
    if len(tables) > 1:
        raise create_sheets_error(path, list(tables))
    if not tables:
        raise errors[0]
    return tables.popitem()[1]


def _iter_records(
    text: str, separator: str, *, strict: bool = True
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict
    )
    return ((reader.line_num, list(map(_unescape_cell, cells))) for cells in reader)


def _unescape_cell(cell: str) -> str:
    """Remove the markup that forces a cell to be text: ="0042", or `escape_formula`'s prefix."""
    cell = cell.strip()
    if cell.startswith("'") and escape_formula(cell[1:]) == cell:
        return cell[1:]
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') else cell


def _apply_aliases(names: list[str], aliases: Mapping[str, str]) -> list[str]:
    direct = {alias: name for alias, name in aliases.items() if name not in aliases}
    indirect = {alias: aliases[name] for alias, name in aliases.items() if name in aliases}
    for targets in (direct, indirect):
        names = [name if targets.get(name) in names else targets.get(name, name) for name in names]
    return names


def _find_header(
    path: Path, text: str, required: Sequence[str], aliases: Mapping[str, str]
) -> _Header:
    def find_missing(header: _Header) -> list[str]:
        return [column for column in required if column not in header.columns]

    candidates = []
    for separator in SEPARATORS:
        records = _iter_records(text[:_HEADER_SEARCH_CHARACTERS], separator, strict=False)
        for line, cells in islice(records, MAX_TITLE_ROWS):
            columns = _apply_aliases([normalise_column_name(cell) for cell in cells], aliases)
            candidates.append(_Header(separator, line, columns, cells))
    header = min(
        candidates,
        key=lambda header: (len(find_missing(header)), header.line, -len(header.columns)),
        default=_Header("", 0, [], []),
    )
    if missing := find_missing(header):
        raise FormatError(
            f"{path} has no column {missing[0]!r}. Its header must name: {', '.join(required)}."
        )
    for column in (*required, *aliases.values()):
        if header.columns.count(column) > 1:
            raise FormatError(f"{path} has two columns for {column!r}. Rename or remove one.")
    return header
