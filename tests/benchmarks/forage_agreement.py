"""Prints the figures of docs/forage.md.

Usage: python tests/benchmarks/forage_agreement.py DATASET, a clone of Vanrell et al.'s data set.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from cudlog_trainer.forage.analysis import analyse_study
from cudlog_trainer.forage.measurement import measure_study
from cudlog_trainer.forage.study import MEASURES, ForageStudy, read_study
from cudlog_trainer.statistics.inference import SIGNIFICANCE_LEVEL

PERMUTATION_COUNT = 40
MODELS = ("mixed", "paper")


def find_significant_terms(study):
    """Return a table with one row per test, and one Boolean column per model."""
    return pd.DataFrame(
        {model: analysis.fits[model].test_term(term).p <= SIGNIFICANCE_LEVEL for model in MODELS}
        for analysis in analyse_study(study, print)
        for term in analysis.terms
    )


def compare_measures(directory, published):
    measured = measure_study(directory, directory / "features.csv", (), print)
    names = {movement.recording for movement in measured.movements}
    movements = [movement for movement in published.movements if movement.recording in names]
    estimated, reference = pd.DataFrame(measured.movements), pd.DataFrame(movements)
    assert estimated[["recording", "kind"]].equals(reference[["recording", "kind"]])
    for measure in MEASURES:
        errors = estimated[measure] - reference[measure]
        cell_errors = errors.groupby([estimated.kind, estimated.cell]).mean()
        print(
            f"{measure}: r {estimated[measure].corr(reference[measure]):.3f}, "
            f"bias {errors.mean():+.3f}, mean absolute {errors.abs().mean():.3f}, "
            f"worst cell mean {cell_errors.abs().max():.3f}"
        )
    expected = find_significant_terms(ForageStudy(published.factor_names, movements))
    agreements = find_significant_terms(measured).mixed == expected.mixed
    print(f"The mixed model's conclusion agrees in {agreements.sum()} of {len(agreements)} tests")


def measure_false_positive_rate(study):
    """Permuting the cells among the recordings removes every true effect."""
    cells = {movement.recording: movement.cell for movement in study.movements}
    rng, tables = np.random.default_rng(0), []
    for _ in range(PERMUTATION_COUNT):
        permuted = dict(zip(rng.permutation(list(cells)), cells.values(), strict=True))
        movements = [
            movement._replace(cell=permuted[movement.recording]) for movement in study.movements
        ]
        tables.append(find_significant_terms(ForageStudy(study.factor_names, movements)))
    observed, null = find_significant_terms(study), pd.concat(tables)
    for model in MODELS:
        print(
            f"{model}: {observed[model].sum()} effects; "
            f"permuted, {null[model].mean():.1%} of {len(null)}"
        )


if __name__ == "__main__":
    directory = Path(sys.argv[1])
    published = read_study(directory / "features.csv", (), print)
    compare_measures(directory, published)
    measure_false_positive_rate(published)
