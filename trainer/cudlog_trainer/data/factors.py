"""Experimental factors, such as forage species and height, read from CSV tables.

A cell is one level of every factor.
"""

import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path

from cudlog.errors import DataError
from cudlog.formats.csv_reader import CsvRow, normalise_column_name, read_table
from cudlog.formats.text import format_name_list
from cudlog_herd.formats.csv_aliases import ANIMAL_ALIASES
from cudlog_herd.store.animal_ids import check_spelling

type Cell = tuple[str, ...]
type WarningCallback = Callable[[str], None]

_DEFAULT_FACTORS = ("species", "height")  # those of Li et al. 2021
_COLUMN_ALIASES = {
    **dict.fromkeys(("event", "label", "behaviour", "behavior"), "kind"),
    **dict.fromkeys(("file", "filename", "file_name"), "recording"),
    "duration_s": "duration",
}
_COW_COLUMNS = ("animal", *ANIMAL_ALIASES)
_NON_FACTOR_COLUMNS = {
    *_COW_COLUMNS,
    *("recording", "kind", "event", "start", "end"),
    *("amplitude", "duration", "zero_crossings", "envelope_symmetry"),
}


def normalise_level(text: str) -> str:
    """Return `text` with one form of each character and single spaces."""
    return " ".join(unicodedata.normalize("NFKC", text).split())


class LevelReader:
    """Reads "Tall  Fescue" and "tall fescue" as one level, in the spelling that came first."""

    def __init__(self) -> None:
        self._spellings: dict[tuple[str, str], str] = {}

    def read_level(self, row: CsvRow, column: str) -> str:
        """Return the level in `column`. Raises FormatError if it is empty."""
        text = normalise_level(row.get_text(column))
        return self._spellings.setdefault((column, text.casefold().rstrip(".")), text)

    def read_cell(self, row: CsvRow, factor_names: Sequence[str]) -> Cell:
        """Return the level of each factor."""
        return tuple(self.read_level(row, name) for name in factor_names)


def read_cows(rows: Sequence[CsvRow], factor_names: Sequence[str]) -> list[str]:
    """Return each row's cow, or "" if there is no such column or it is a selected factor."""
    for column in _COW_COLUMNS:
        if column not in factor_names and any(row.has_value(column) for row in rows):
            cows = [row.get_text(column) for row in rows]
            check_spelling(dict.fromkeys(cows), ())
            return cows
    return [""] * len(rows)


def read_recording_factors(
    path: Path, factor_names: Sequence[str], emit_warning: WarningCallback
) -> tuple[tuple[str, ...], dict[str, Cell]]:
    """Return the factor names of a CSV that lists recordings, and the cell of each recording.

    If `factor_names` is empty, the factors are inferred from the columns.
    """
    rows, factor_names = read_factor_table(path, ("recording",), factor_names, emit_warning)
    reader = LevelReader()
    cell_by_recording: dict[str, Cell] = {}
    for row in rows:
        name, cell = reader.read_level(row, "recording"), reader.read_cell(row, factor_names)
        if cell_by_recording.setdefault(name, cell) != cell:
            raise row.create_error(f"{name} is listed above with other levels. Keep one row.")
    return factor_names, cell_by_recording


def read_recording_cows(path: Path, factor_names: Sequence[str]) -> dict[str, str]:
    """Return the cow of each recording that `read_recording_factors` returns, or else ""."""
    rows, _ = read_factor_table(path, ("recording",), factor_names, lambda _: None)
    reader, cows = LevelReader(), dict[str, str]()
    for row, cow in zip(rows, read_cows(rows, factor_names), strict=True):
        if cows.setdefault(name := reader.read_level(row, "recording"), cow) != cow:
            raise row.create_error(f"{name} is listed above with another cow. Keep one row.")
    return cows


def read_factor_table(
    path: Path,
    required_columns: Sequence[str],
    factor_names: Sequence[str],
    emit_warning: WarningCallback,
) -> tuple[list[CsvRow], tuple[str, ...]]:
    """Return the rows of a CSV and its factor names. Raises FormatError or DataError.

    Without `factor_names`, they are species and height, or else all other non-empty columns.
    """
    factors = tuple(dict.fromkeys(map(normalise_column_name, factor_names)))
    aliases = {
        alias: column
        for alias, column in _COLUMN_ALIASES.items()
        if column in {"recording", *required_columns} and alias not in factors
    }
    rows = read_table(path, (*required_columns, *factors), aliases)
    if not rows:
        raise DataError(f"{path} has no rows under its header. Add the data.")
    if factors:
        return rows, factors
    columns = dict.fromkeys(column for row in rows for column, text in row.cells.items() if text)
    candidates = tuple(name for name in columns if name and name not in _NON_FACTOR_COLUMNS)
    if not candidates:
        raise DataError(f"{path} has no factor column. Add one such as species or height.")
    factors = _DEFAULT_FACTORS if set(_DEFAULT_FACTORS) <= set(candidates) else candidates
    if unused := [name for name in candidates if name not in factors]:
        emit_warning(
            f"Columns not used as factors: {format_name_list(unused)}. Select with --factor."
        )
    return rows, factors
