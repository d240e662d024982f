"""Builds and fits the mixed model of one measure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cudlog.arrays import Float64Array, IndexArray
from cudlog_trainer.statistics.design_matrices import (
    build_indicators,
    compute_group_means,
    compute_rank,
    compute_row_basis,
    encode_levels,
    is_estimable,
    select_independent_columns,
    varies_within_groups,
)
from cudlog_trainer.statistics.mixed_model import (
    EstimationError,
    MixedFit,
    check_column_count,
    fit_mixed_model,
)
from cudlog_trainer.trials.layout import TrialLayout, has_repeats, is_crossover
from cudlog_trainer.trials.records import PeriodRecord

INTERACTION = "treatment \N{MULTIPLICATION SIGN} period"
CARRY_OVER = "carry-over"


@dataclass(frozen=True)
class TrialModel:
    values: Float64Array
    design: Float64Array
    """Its columns are independent, and the first ones indicate the treatments."""
    column_terms: list[str]
    weights: Float64Array
    """A row for each treatment, which maps the coefficients to its least-squares mean."""
    random_terms: dict[str, IndexArray]
    subjects: IndexArray
    """The cow or pen of each value."""
    units: IndexArray
    """What received the treatment: a subject, or in a crossover a subject in one period."""
    pen_term: str | None
    """The random term of `units`, if they are groups of cows."""

    def add_term(self, name: str, columns: Float64Array, weights: Float64Array) -> TrialModel:
        """Return a model with those of `columns` that are independent of the design."""
        design = np.column_stack([self.design, columns])
        selected = select_independent_columns(design)
        weights = np.broadcast_to(weights, (len(self.weights), columns.shape[1]))
        return replace(
            self,
            design=design[:, selected],
            column_terms=self.column_terms + [name] * (len(selected) - len(self.column_terms)),
            weights=np.column_stack([self.weights, weights])[:, selected],
        )

    def fit_values(self) -> MixedFit:
        return fit_mixed_model(self.values, self.design, self.random_terms)

    def select_contrasts(self, term: str) -> Float64Array:
        """Return the contrasts that are all zero if `term` has no effect."""
        if term == "treatment":
            return np.asarray(self.weights[1:] - self.weights[0])
        return np.eye(len(self.column_terms))[[name == term for name in self.column_terms]]

    def list_unit_columns(self) -> list[int]:
        """Return the columns of the design that are constant within each unit."""
        columns = enumerate(self.design.T)
        return [index for index, column in columns if not varies_within_groups(column, self.units)]

    def count_error_df(self) -> int:
        """Return the degrees of freedom that the units leave for the test of treatment."""
        first_rows = np.unique(self.units, return_index=True)[1]
        groupings = [self.subjects[first_rows]] if self.units.max() > self.subjects.max() else []
        design = self.design[first_rows][:, self.list_unit_columns()]
        return len(first_rows) - compute_rank(design, groupings)


def build_model(
    layout: TrialLayout,
    records: Sequence[PeriodRecord],
    values: Float64Array,
    covariates: dict[str, Float64Array],
) -> TrialModel:
    """Raises EstimationError if the treatments are confounded or not replicated."""

    def encode_columns(*columns: str) -> IndexArray:
        return encode_levels(tuple(item.levels[name] for name in columns) for item in records)

    present = {record.treatment for record in records}
    treatments = [name for name in layout.treatments if name in present]
    if len(treatments) < 2:
        raise EstimationError("fewer than two treatments have values")
    indices = np.array([treatments.index(record.treatment) for record in records])
    factors = {name: encode_columns(name) for name in ("period", *layout.factors)}
    check_column_count(len(treatments) + sum(int(levels.max()) for levels in factors.values()))
    subjects, subject_periods = encode_columns(layout.unit), encode_columns(layout.unit, "period")
    crossover, period_term = is_crossover(records, layout.unit), f"{layout.unit_name} within period"
    random_terms = {layout.unit_name: subjects}
    pen_term = None
    if layout.unit != "animal":
        random_terms |= {period_term: subject_periods, "cow": encode_columns("animal")}
        pen_term = period_term if crossover else layout.unit_name
    model = TrialModel(
        values,
        build_indicators(indices),
        ["treatment"] * len(treatments),
        np.eye(len(treatments)),
        random_terms,
        subjects,
        subject_periods if crossover else subjects,
        pen_term,
    )
    for name, levels in factors.items():
        columns = build_indicators(levels)[:, 1:]
        model = _add_nuisance_term(model, name, columns, np.array(1 / (levels.max() + 1)))
    cell_count = len(treatments) * (period_count := int(factors["period"].max()) + 1)
    is_complete = encode_columns("treatment", "period").max() + 1 == cell_count
    if not crossover and is_complete and has_repeats(records, layout.unit):
        check_column_count(cell_count)
        periods = build_indicators(factors["period"])[:, None, 1:]
        columns = (model.design[:, 1 : len(treatments), None] * periods).reshape(len(values), -1)
        weights = np.repeat(np.eye(len(treatments))[:, 1:], period_count - 1, 1) / period_count
        model = model.add_term(INTERACTION, columns, weights)
    for name, column in covariates.items():
        if np.ptp(column):
            standardised = (column - column.mean()) / column.std()
            model = _add_nuisance_term(model, name, standardised[:, None], np.array(0.0))
    if model.count_error_df() < 1:
        count, name = subjects.max() + 1, layout.unit_name
        advice = "" if layout.unit == "animal" else " (if cows were fed singly, give --unit animal)"
        raise EstimationError(
            f"the {name} is the experimental unit, and {count} {name}s leave no degrees of "
            f"freedom for error, so the treatments are not replicated{advice}"
        )
    return model


def add_carry_over(
    model: TrialModel, layout: TrialLayout, records: Sequence[PeriodRecord]
) -> TrialModel | None:
    """Add the treatment of the previous period. None if its effect cannot be tested."""
    if not layout.is_period_order_known or not is_crossover(records, layout.unit):
        return None
    next_periods = dict(zip(layout.periods, layout.periods[1:], strict=False))
    previous = {
        (record.animal, next_periods.get(record.period)): layout.treatments.index(record.treatment)
        for record in layout.records
    }
    indices = np.array([previous.get((record.animal, record.period), -1) for record in records])
    columns = build_indicators(indices + 1, len(layout.treatments) + 1)
    model = model.add_term("no previous period", columns[:, :1], np.zeros(1))
    model = model.add_term(CARRY_OVER, columns[:, 2:], np.zeros(1))
    return model if CARRY_OVER in model.column_terms and model.count_error_df() > 0 else None


def apply_pen_means(model: TrialModel, fit: MixedFit) -> tuple[TrialModel, MixedFit]:
    """Return the model and the fit to report, usually those given. Raises EstimationError.

    If the variance between pens is estimated as zero, the mixed model would count cows as
    replicates. The pens' means are analysed instead, which is exact in a balanced trial.
    """
    if fit.variances.get(model.pen_term or "") != 0:
        return model, fit
    kept = model.list_unit_columns()
    offsets = model.design - model.design[:, : len(model.weights)] @ model.weights
    offsets[:, kept] = 0
    first_rows = np.unique(model.units, return_index=True)[1]
    subjects = model.subjects[first_rows]
    means = TrialModel(
        compute_group_means(model.values - offsets @ fit.coefficients, model.units),
        model.design[first_rows][:, kept],
        [model.column_terms[index] for index in kept],
        model.weights[:, kept],
        {next(iter(model.random_terms)): subjects},
        subjects,
        np.arange(len(subjects)),
        None,
    )
    return means, means.fit_values()


def _add_nuisance_term(
    model: TrialModel, name: str, columns: Float64Array, weight: Float64Array
) -> TrialModel:
    """Add a term whose levels have equal weight in the least-squares means."""
    basis = compute_row_basis(np.column_stack([model.design, columns]))
    contrasts = np.pad(model.select_contrasts("treatment"), ((0, 0), (0, columns.shape[1])))
    if not is_estimable(basis, contrasts):
        raise EstimationError(
            f"treatment is confounded with {name}, so their effects cannot be separated"
        )
    extended = model.add_term(name, columns, weight)
    added_count = len(extended.column_terms) - len(model.column_terms)
    mean_weights = np.append(model.weights[0], np.full(columns.shape[1], weight))
    if added_count and not is_estimable(basis, mean_weights[None]):
        # Nested factors of unequal size: levels are weighted by their number of observations.
        weights = extended.weights.copy()
        weights[:, len(weights) :] = extended.design[:, len(weights) :].mean(0)
        return replace(extended, weights=weights)
    return extended
