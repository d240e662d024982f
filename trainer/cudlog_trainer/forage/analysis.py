"""Fits both models to each measure of each kind that has enough movements in every cell."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cudlog.arrays import Float64Array, IndexArray
from cudlog.errors import DataError
from cudlog.formats.text import format_name_list
from cudlog_trainer.data.factors import Cell, WarningCallback
from cudlog_trainer.forage.models import (
    FactorialFit,
    Term,
    fit_independent_model,
    fit_recording_model,
    list_terms,
)
from cudlog_trainer.forage.study import MEASURES, ForageStudy, MeasuredMovement
from cudlog_trainer.statistics.design_matrices import encode_levels

_MIN_MOVEMENTS_PER_CELL = 2  # one movement has no variance


@dataclass(frozen=True)
class MeasureAnalysis:
    """One measure of one kind. The three arrays have one element per movement."""

    kind: str
    measure: str
    factor_names: tuple[str, ...]
    cells: Sequence[Cell]
    terms: list[Term]
    """The last term is the highest-order one, whose levels are the cells."""
    values: Float64Array
    cell_indices: IndexArray
    recording_indices: IndexArray
    cow_count: int
    """0 without a cow column."""
    fits: dict[str, FactorialFit | None]
    """The models "mixed" and "paper". One that the data cannot support is None."""


def analyse_study(study: ForageStudy, emit_warning: WarningCallback) -> list[MeasureAnalysis]:
    """Return the analyses, ordered by kind. Raises DataError if no kind can be analysed."""
    cells = study.list_cells()
    _check_design(study, cells)
    replicates = {(item.cow, item.recording, item.cell) for item in study.movements}
    cell_counts = Counter((cow, name) for cow, name, _ in replicates if name)
    if names := sorted({name for (_, name), count in cell_counts.items() if count > 1}):
        emit_warning(
            f"In several cells, and counted as one recording in each: {format_name_list(names)}."
        )

    movements_by_kind = defaultdict(list)
    for movement in study.movements:
        movements_by_kind[movement.kind].append(movement)
    analyses: list[MeasureAnalysis] = []
    for kind, movements in sorted(movements_by_kind.items()):
        counts = Counter(movement.cell for movement in movements)
        smallest_cell = min(cells, key=counts.__getitem__)
        if (count := counts[smallest_cell]) >= _MIN_MOVEMENTS_PER_CELL:
            analyses += _analyse_kind(study.factor_names, cells, movements)
        else:
            cause = "too few examples" if count else "an empty cell, so too few examples"
            emit_warning(
                f"Left out {kind}: {cause}. It has {count} for {study.format_cell(smallest_cell)}, "
                f"and each cell needs at least {_MIN_MOVEMENTS_PER_CELL}."
            )
    if not analyses:
        raise DataError(
            f"Too few examples: no kind has {_MIN_MOVEMENTS_PER_CELL} movements in every cell. "
            "Label more, or select fewer factors with --factor."
        )

    fits_by_name = {f"{analysis.kind} {analysis.measure}": analysis.fits for analysis in analyses}
    if names := [name for name, fits in fits_by_name.items() if not fits["paper"]]:
        emit_warning(
            f"No tests for {format_name_list(names)}: the values do not vary within any cell."
        )
    if names := [
        name for name, fits in fits_by_name.items() if fits["paper"] and not fits["mixed"]
    ]:
        requirement = "several recordings in a cell" if cell_counts else "a recording column"
        if study.movements[0].cow:
            requirement = "several cows for each level"
        emit_warning(
            f"No mixed model for {format_name_list(names)}: it needs {requirement}. The paper's "
            "analysis cannot separate an effect of forage from a difference between recordings."
        )
    return analyses


def _check_design(study: ForageStudy, cells: Sequence[Cell]) -> None:
    if len(cells) < 2:
        raise DataError(
            f"Every movement has {study.format_cell(cells[0])}, so there is nothing to compare. "
            "Add recordings on another forage."
        )
    observed_cells = {movement.cell for movement in study.movements}
    if empty := [f"({study.format_cell(cell)})" for cell in cells if cell not in observed_cells]:
        raise DataError(
            f"Empty factor cell: there are no movements for {format_name_list(empty)}. "
            "Add recordings, or select fewer factors with --factor."
        )


def _analyse_kind(
    factor_names: tuple[str, ...], cells: Sequence[Cell], movements: Sequence[MeasuredMovement]
) -> Iterator[MeasureAnalysis]:
    level_counts = tuple(len(set(levels)) for levels in zip(*cells, strict=True))
    index_by_cell = {cell: index for index, cell in enumerate(cells)}
    cell_indices = np.array([index_by_cell[movement.cell] for movement in movements])
    recording_indices = encode_levels((item.cow, item.recording, item.cell) for item in movements)
    cow_indices = encode_levels(item.cow for item in movements) if movements[0].cow else None
    for measure in MEASURES:
        values = np.array([getattr(movement, measure) for movement in movements])
        yield MeasureAnalysis(
            movements[0].kind,
            measure,
            factor_names,
            cells,
            list_terms(level_counts),
            values,
            cell_indices,
            recording_indices,
            len({movement.cow for movement in movements} - {""}),
            fits={
                "mixed": fit_recording_model(
                    values, cell_indices, level_counts, recording_indices, cow_indices
                ),
                "paper": fit_independent_model(values, cell_indices, level_counts),
            },
        )
