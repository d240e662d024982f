"""A study: measured jaw movements, each in one cell of a factorial design."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path
from typing import NamedTuple

from cudlog.errors import DataError
from cudlog.formats.csv_reader import CsvRow
from cudlog.formats.labels import normalise_kind
from cudlog.formats.text import format_name_list
from cudlog_trainer.data.factors import (
    Cell,
    LevelReader,
    WarningCallback,
    read_cows,
    read_factor_table,
)

MEASURES = ("amplitude", "duration")
"""Fields of MeasuredMovement, and also the names of table columns."""
_MAX_CELL_COUNT = 64  # every pair of cells is compared


class MeasuredMovement(NamedTuple):
    recording: str
    cell: Cell
    kind: str
    amplitude: float
    """A fraction of full scale."""
    duration: float
    """Seconds of audible signal, which is less than the whole jaw cycle."""
    cow: str = ""


@dataclass(frozen=True)
class ForageStudy:
    factor_names: tuple[str, ...]
    movements: Sequence[MeasuredMovement]

    def list_cells(self) -> list[Cell]:
        """Return every combination of levels, with the levels in order of first appearance."""
        observed_cells = dict.fromkeys(movement.cell for movement in self.movements)
        levels = [dict.fromkeys(column) for column in zip(*observed_cells, strict=True)]
        if (cell_count := prod(map(len, levels))) > _MAX_CELL_COUNT:
            raise DataError(
                f"The levels of {format_name_list(self.factor_names)} make {cell_count} cells, and "
                f"the limit is {_MAX_CELL_COUNT}. Select fewer factors with --factor."
            )
        return list(product(*levels))

    def format_cell(self, cell: Cell) -> str:
        """Return a description such as "species rye, height tall"."""
        return ", ".join(map(" ".join, zip(self.factor_names, cell, strict=True)))


def read_study(
    path: Path, factor_names: Sequence[str], emit_warning: WarningCallback
) -> ForageStudy:
    """Read a CSV with one row per movement. Empty `factor_names` are inferred from its columns."""
    rows, factor_names = read_factor_table(path, ("kind", *MEASURES), factor_names, emit_warning)
    complete_rows = [row for row in rows if all(map(row.has_value, MEASURES))]
    if not complete_rows:
        raise DataError(f"No row of {path} has both amplitude and duration. Add the values.")
    if omitted_count := len(rows) - len(complete_rows):
        emit_warning(f"Rows left out because they lack amplitude or duration: {omitted_count}.")
    has_recordings = any(row.has_value("recording") for row in complete_rows)
    reader = LevelReader()
    movements = [
        MeasuredMovement(
            reader.read_level(row, "recording") if has_recordings else "",
            reader.read_cell(row, factor_names),
            normalise_kind(row.get_text("kind")),
            _parse_measure(row, "amplitude"),
            _parse_measure(row, "duration"),
            cow,
        )
        for row, cow in zip(complete_rows, read_cows(complete_rows, factor_names), strict=True)
    ]
    return ForageStudy(factor_names, movements)


def _parse_measure(row: CsvRow, measure: str) -> float:
    value = row.parse_number(measure)
    if value < 0:
        raise row.create_error(
            f"The {measure} {value:g} is negative. Correct it, or leave it empty."
        )
    return value
