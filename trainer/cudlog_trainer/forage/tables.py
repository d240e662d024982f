"""Results as rows for other programs, and in the layout of Table 2 of Li et al. 2021."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from itertools import groupby
from math import floor, log10

import numpy as np

from cudlog.errors import DataError
from cudlog.formats.table_writer import write_table
from cudlog.formats.text import escape_control_characters
from cudlog_trainer.forage.analysis import MeasureAnalysis
from cudlog_trainer.forage.models import FactorialFit, LeastSquaresMean, Term
from cudlog_trainer.forage.study import MEASURES, ForageStudy
from cudlog_trainer.statistics.design_matrices import compute_group_means
from cudlog_trainer.statistics.inference import SIGNIFICANCE_LEVEL, FTest
from cudlog_trainer.statistics.rounding import round_significant

type Row = dict[str, object]

_LEGEND = f"""\
Least-squares mean ± SEM; p is from a type III test. Amplitude is a fraction of full scale, and
duration is in seconds. Under one heading, means that share no letter differ (Fisher's LSD,
p ≤ {SIGNIFICANCE_LEVEL}); where there are no letters, none differ.
mixed: {{}}. Report this one.
paper: every movement counts as independent, as in Li et al. 2021. Its p-values are too small."""


def build_rows(row_type: str, study: ForageStudy, analyses: Sequence[MeasureAnalysis]) -> list[Row]:
    """Return the table that `row_type` names: cells, means, anova or movements."""
    if row_type == "movements":
        return list(_build_movement_rows(study))
    builders = {"cells": _build_cell_rows, "means": _build_mean_rows, "anova": _build_anova_rows}
    return [row for analysis in analyses for row in builders[row_type](analysis)]


def print_paper_tables(analyses: Sequence[MeasureAnalysis]) -> None:
    """Print one table per kind, with a column for each measure under each model."""
    for kind, group in groupby(analyses, lambda analysis: analysis.kind):
        kind_analyses = list(group)
        first = kind_analyses[0]
        headings = []
        for term in first.terms:
            headings.append(_format_term(first, term))
            headings += (f"- {level}" for level in _list_levels(first, term))
        columns = {"": headings} | {
            f"{analysis.measure}, {model}": list(_format_column(analysis, fit))
            for analysis in kind_analyses
            for model, fit in analysis.fits.items()
        }
        recording_count = first.recording_indices.max() + 1
        suffix = f" in {recording_count} recordings" if first.fits["mixed"] else ""
        suffix += f" of {first.cow_count} cows" if first.cow_count > 1 else ""
        print(f"{escape_control_characters(kind)}: {len(first.values)} movements{suffix}")
        rows = zip(*columns.values(), strict=True)
        write_table((dict(zip(columns, row, strict=True)) for row in rows), list(columns))
        print()
    unit = (
        "cow is the experimental unit" if analyses[0].cow_count else "recording is a random effect"
    )
    print(_LEGEND.format(unit))


def _build_cell_rows(analysis: MeasureAnalysis) -> Iterator[Row]:
    means = compute_group_means(analysis.values, analysis.cell_indices)
    for index, estimates in enumerate(_build_estimate_columns(analysis, analysis.terms[-1])):
        del estimates["paper_mean"]  # equal to the arithmetic mean
        recording_indices = analysis.recording_indices[analysis.cell_indices == index]
        metrics = {
            "mean": round_significant(means[index]),
            "movements": len(recording_indices),
            "recordings": len(np.unique(recording_indices)),
            **estimates,
        }
        if reserved := {"kind", "measure", *metrics}.intersection(analysis.factor_names):
            raise DataError(f"The factor name {reserved.pop()!r} is reserved. Rename that column.")
        levels = dict(zip(analysis.factor_names, analysis.cells[index], strict=True))
        yield {"kind": analysis.kind, "measure": analysis.measure, **levels, **metrics}


def _build_mean_rows(analysis: MeasureAnalysis) -> Iterator[Row]:
    for term in analysis.terms:
        estimates = _build_estimate_columns(analysis, term)
        for level, columns in zip(_list_levels(analysis, term), estimates, strict=True):
            yield {**_build_term_columns(analysis, term), "level": level, **columns}


def _build_anova_rows(analysis: MeasureAnalysis) -> Iterator[Row]:
    for term in analysis.terms:
        row = _build_term_columns(analysis, term)
        for model, fit in analysis.fits.items():
            row |= _build_model_columns(model, FTest, fit.test_term(term) if fit else None)
        yield row


def _build_movement_rows(study: ForageStudy) -> Iterator[Row]:
    """Yield a table that `read_study` can read back."""
    for movement in study.movements:
        yield {
            "recording": movement.recording,
            **({"cow": movement.cow} if movement.cow else {}),
            **dict(zip(study.factor_names, movement.cell, strict=True)),
            "kind": movement.kind,
            **{measure: round_significant(getattr(movement, measure)) for measure in MEASURES},
        }


def _build_estimate_columns(analysis: MeasureAnalysis, term: Term) -> list[Row]:
    """Return the columns of both models for each level of `term`."""
    rows: list[Row] = [{} for _ in _list_levels(analysis, term)]
    for model, fit in analysis.fits.items():
        estimates = fit.estimate_means(term) if fit else [None] * len(rows)
        for row, estimate in zip(rows, estimates, strict=True):
            row |= _build_model_columns(model, LeastSquaresMean, estimate)
    return rows


def _build_term_columns(analysis: MeasureAnalysis, term: Term) -> Row:
    term_name = _format_term(analysis, term)
    return {"kind": analysis.kind, "measure": analysis.measure, "term": term_name}


def _build_model_columns(
    model: str, result_type: type[LeastSquaresMean | FTest], result: object
) -> Row:
    """Return one column per field of `result_type`. They are empty if `result` is None."""
    names = (field.name for field in fields(result_type))
    return {f"{model}_{name}": round_significant(getattr(result, name, None)) for name in names}


def _format_column(analysis: MeasureAnalysis, fit: FactorialFit | None) -> Iterator[str]:
    # Three decimals as in the paper, or more for a quiet microphone.
    decimals = max(3, 1 - floor(log10(analysis.values.mean() or 1)))
    for term in analysis.terms:
        if not fit:
            yield from [""] * (1 + len(_list_levels(analysis, term)))
            continue
        p_value = fit.test_term(term).p
        yield "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"
        for estimate in fit.estimate_means(term):
            yield f"{estimate.mean:.{decimals}f} ± {estimate.sem:.{decimals}f} {estimate.letters}"


def _list_levels(analysis: MeasureAnalysis, term: Term) -> list[str]:
    levels = dict.fromkeys(tuple(cell[factor] for factor in term) for cell in analysis.cells)
    return [", ".join(level) for level in levels]


def _format_term(analysis: MeasureAnalysis, term: Term) -> str:
    return " x ".join(analysis.factor_names[factor] for factor in term)
