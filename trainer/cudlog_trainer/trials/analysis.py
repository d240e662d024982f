"""Analyses each measure of a trial."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from math import isnan

import numpy as np

from cudlog.arrays import Float64Array
from cudlog.errors import DataError
from cudlog.formats.text import format_name_list
from cudlog_trainer.statistics.inference import (
    SIGNIFICANCE_LEVEL,
    FTest,
    LinearEstimate,
    PairwiseComparison,
    assign_letters,
    build_difference_matrix,
    compare_pairs,
    compute_f_test,
    estimate_combination,
)
from cudlog_trainer.statistics.mixed_model import EstimationError
from cudlog_trainer.trials.layout import TrialLayout, infer_layout
from cudlog_trainer.trials.measures import LABELS
from cudlog_trainer.trials.model import (
    CARRY_OVER,
    INTERACTION,
    add_carry_over,
    apply_pen_means,
    build_model,
)
from cudlog_trainer.trials.records import PeriodRecord, TrialData, TrialOptions

_BASELINE = "the covariate period's value"


@dataclass(frozen=True)
class TreatmentMean:
    estimate: LinearEstimate
    unit_count: int
    """The cows, or pens, that have a value on this treatment."""
    letters: str
    """Means that share no letter differ."""


@dataclass(frozen=True)
class MeasureResult:
    measure: str
    heading: str
    """The measure as the input spells it."""
    means: dict[str, TreatmentMean]
    """By treatment. The comparisons index its order."""
    comparisons: list[PairwiseComparison]
    tests: dict[str, FTest]
    """By term: treatment, and carry-over or the interaction with period if they apply."""
    fixed_terms: list[str]
    random_terms: list[str]
    variances: dict[str, float]
    """Of the random terms. With `uses_pen_means`, of those that apply to the means."""
    uses_pen_means: bool
    omitted: list[PeriodRecord]
    """The records that lack the value or a covariate."""
    fitted_values: Float64Array
    residuals: Float64Array

    @property
    def label(self) -> str:
        return LABELS.get(self.measure, self.heading)


@dataclass(frozen=True)
class TrialAnalysis:
    records: list[PeriodRecord]
    """With those of the covariate period."""
    layout: TrialLayout
    results: list[MeasureResult]
    notes: list[str]


def analyse_trial(data: TrialData, options: TrialOptions) -> TrialAnalysis:
    """Raises DataError if no measure can be analysed, or one of `options.measures` cannot."""
    layout = infer_layout(data, options)
    results = []
    failures: dict[str, list[str]] = {}
    for measure in layout.covariates:
        try:
            results.append(analyse_measure(layout, measure))
        except EstimationError as error:
            failures.setdefault(str(error), []).append(layout.get_heading(measure))
    messages = [
        f"Cannot analyse {format_name_list(measures, 4)}: {cause}."
        for cause, measures in sorted(failures.items(), key=lambda item: -len(item[1]))
    ]
    if messages and (options.measures or not results):
        raise DataError(f"{messages[0]} Check the design and the data.")
    if names := [
        result.heading
        for result in results
        if CARRY_OVER in result.tests and result.tests[CARRY_OVER].p <= SIGNIFICANCE_LEVEL
    ]:
        messages.append(
            f"Carry-over is significant for {format_name_list(names)}, so those treatment means "
            "may be biased. Consider more adaptation days."
        )
    return TrialAnalysis(data.records, layout, results, data.notes + messages)


def select_complete_records(
    layout: TrialLayout, measure: str
) -> tuple[list[PeriodRecord], Float64Array, dict[str, Float64Array]]:
    """Return the records that have `measure` and its covariates, their values and covariates."""
    covariate_names = list(layout.covariates[measure])
    if any(measure in values for values in layout.baselines.values()):
        covariate_names.append(_BASELINE)
    constants = {name: _find_animal_constants(layout, name) for name in covariate_names}
    records, rows = [], []
    for record in layout.records:
        baseline = layout.baselines.get(record.animal, {})
        known = {
            name: constants[name].get(record.animal, baseline.get(name, np.nan))
            for name in covariate_names
        }
        known |= record.values | {_BASELINE: baseline.get(measure, np.nan)}
        row = [known.get(name, np.nan) for name in (measure, *covariate_names)]
        if not any(map(isnan, row)):
            records.append(record)
            rows.append(row)
    if not rows:
        raise EstimationError("there are no values")
    values, *covariates = np.array(rows).T
    return records, values, dict(zip(covariate_names, covariates, strict=True))


def _find_animal_constants(layout: TrialLayout, column: str) -> dict[str, float]:
    """Return each animal's value if `column` was entered once for each animal, or else nothing."""
    pairs = [(item.animal, item.values[column]) for item in layout.records if column in item.values]
    constants = dict(pairs)
    return constants if len(constants) == len(pairs) else {}


def analyse_measure(layout: TrialLayout, measure: str) -> MeasureResult:
    """Raises EstimationError."""
    records, values, covariates = select_complete_records(layout, measure)
    model = build_model(layout, records, values, covariates)
    full_fit = model.fit_values()
    fitted_model, fit = apply_pen_means(model, full_fit)
    tests = {"treatment": compute_f_test(fit, fitted_model.select_contrasts("treatment"))}
    if INTERACTION in model.column_terms:
        tests[INTERACTION] = compute_f_test(full_fit, model.select_contrasts(INTERACTION))
    if extended := add_carry_over(model, layout, records):
        with suppress(EstimationError):  # the test is then blank
            extended, extended_fit = apply_pen_means(extended, extended.fit_values())
            if CARRY_OVER in extended.column_terms:
                contrasts = extended.select_contrasts(CARRY_OVER)
                tests[CARRY_OVER] = compute_f_test(extended_fit, contrasts)

    estimates = [estimate_combination(fit, weights) for weights in fitted_model.weights]
    comparisons = compare_pairs(fit, fitted_model.weights, tukey=True)
    is_different = build_difference_matrix(comparisons, len(estimates))
    letters = assign_letters(np.array([estimate.value for estimate in estimates]), is_different)
    units = {(record.treatment, record.levels[layout.unit]) for record in records}
    counts = Counter(treatment for treatment, _ in units)
    keys = {(record.animal, record.period) for record in records}
    return MeasureResult(
        measure,
        layout.get_heading(measure),
        {
            name: TreatmentMean(estimates[index], counts[name], letters[index] or "a")
            for index, name in enumerate(filter(counts.get, layout.treatments))
        },
        comparisons,
        tests,
        list(dict.fromkeys(model.column_terms)),
        [name for name in model.random_terms if name in full_fit.variances],
        fit.variances,
        fitted_model is not model,
        [record for record in layout.records if (record.animal, record.period) not in keys],
        fitted_model.values - fit.residuals,
        fit.residuals,
    )
