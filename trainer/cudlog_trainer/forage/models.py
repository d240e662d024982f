"""Two factorial models of one measure, and their significance tests.

Both have one parameter per cell, its mean. A least-squares mean is then an unweighted average of
parameters, and a type III test checks whether contrasts of those averages are zero.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from itertools import combinations

import numpy as np

from cudlog.arrays import Float64Array, IndexArray
from cudlog.errors import DataError
from cudlog_trainer.statistics.design_matrices import (
    build_indicators,
    compute_group_means,
    encode_levels,
    varies_within_groups,
)
from cudlog_trainer.statistics.inference import (
    SIGNIFICANCE_LEVEL,
    DfFunction,
    FTest,
    assign_letters,
    build_difference_matrix,
    compare_pairs,
    compute_f_test,
    create_containment_df,
)
from cudlog_trainer.statistics.mixed_model import (
    MAX_COLUMN_COUNT,
    EstimationError,
    MixedFit,
    fit_mixed_model,
)

type Term = tuple[int, ...]
"""Indices of factors: one for a main effect, several for an interaction."""


@dataclass(frozen=True)
class LeastSquaresMean:
    """The field names are output columns. Means that share no letter differ (Fisher's LSD)."""

    mean: float
    sem: float
    letters: str


@dataclass(frozen=True)
class FactorialFit:
    level_counts: tuple[int, ...]
    """One count per factor. Cells are indexed with the last factor varying fastest."""
    fit: MixedFit
    get_df: DfFunction

    def test_term(self, term: Term) -> FTest:
        """Return the type III test of `term`."""
        return self._test_contrasts(_build_weights(self.level_counts, term, as_contrasts=True))

    def estimate_means(self, term: Term) -> list[LeastSquaresMean]:
        """Return a mean for each combination of the term's levels, over the other factors."""
        weights = _build_weights(self.level_counts, term, as_contrasts=False)
        means = weights @ self.fit.coefficients
        sems = np.sqrt(np.diag(weights @ self.fit.covariance @ weights.T))
        comparisons = []
        # Fisher's protection: pairs are compared only if the overall test is significant.
        if self._test_contrasts(np.diff(weights, axis=0)).p <= SIGNIFICANCE_LEVEL:
            comparisons = compare_pairs(self.fit, weights, tukey=False, get_df=self.get_df)
        letters = assign_letters(means, build_difference_matrix(comparisons, len(means)))
        return list(map(LeastSquaresMean, means, sems, letters, strict=True))

    def _test_contrasts(self, contrasts: Float64Array) -> FTest:
        return compute_f_test(self.fit, contrasts, self.get_df(contrasts))


def list_terms(level_counts: Sequence[int]) -> list[Term]:
    """Return the main effects, then the interactions, of the factors with several levels."""
    factors = [factor for factor, count in enumerate(level_counts) if count > 1]
    return [term for order in range(len(factors)) for term in combinations(factors, order + 1)]


def fit_independent_model(
    values: Float64Array, cell_indices: IndexArray, level_counts: tuple[int, ...]
) -> FactorialFit | None:
    """Fit the paper's model, in which every value is a replicate. None if no cell has variance."""
    if not varies_within_groups(values, cell_indices):
        return None
    fit = fit_mixed_model(values, build_indicators(cell_indices), {})
    return FactorialFit(level_counts, fit, lambda _: len(values) - len(fit.coefficients))


def fit_recording_model(
    values: Float64Array,
    cell_indices: IndexArray,
    level_counts: tuple[int, ...],
    recording_indices: IndexArray,
    cow_indices: IndexArray | None = None,
) -> FactorialFit | None:
    """Fit a random intercept for each recording, which must be in one cell and of one cow.

    With `cow_indices`, each cow and each cow's response to a term are random too. A test has the
    degrees of freedom of the units that replicate it: cows, or else recordings. Returns None if a
    term is not replicated.
    """
    first_rows = np.unique(recording_indices, return_index=True)[1]
    cells, means = cell_indices[first_rows], compute_group_means(values, recording_indices)
    if not varies_within_groups(means, cells):
        return None
    terms, strata = list_terms(level_counts), {}
    if cow_indices is not None:
        cows, levels = cow_indices[first_rows], np.unravel_index(cells, level_counts)
        for term in [(), *terms]:
            keys = zip(cows, *(levels[factor] for factor in term), strict=True)
            strata[f"cow {term}"] = encode_levels(keys)
        _check_stratum_sizes(list(strata.values()), len(first_rows), int(cells.max()) + 1)
    get_df = create_containment_df(build_indicators(cells), list(strata.values()))
    if any(get_df(_build_weights(level_counts, term, as_contrasts=True)) < 1 for term in terms):
        return None
    if not varies_within_groups(values, recording_indices):  # such as one row per recording
        values, cell_indices, recording_indices = means, cells, np.arange(len(means))
    random_terms = {name: groups[recording_indices] for name, groups in strata.items()}
    random_terms["recording"] = recording_indices
    with suppress(EstimationError):
        fit = fit_mixed_model(values, build_indicators(cell_indices), random_terms)
        return FactorialFit(level_counts, fit, get_df)
    return None


def _check_stratum_sizes(strata: list[IndexArray], recording_count: int, cell_count: int) -> None:
    sizes = {groups.tobytes(): int(groups.max()) + 1 for groups in strata}.values()
    count = cell_count + sum(size for size in sizes if size < recording_count)
    if count > MAX_COLUMN_COUNT:
        raise DataError(
            f"The cows and factors make {count} effects, and the limit is {MAX_COLUMN_COUNT}. "
            "Select fewer factors with --factor."
        )


def _build_weights(level_counts: Sequence[int], term: Term, *, as_contrasts: bool) -> Float64Array:
    """Return the matrix that maps cell means to the term's means, or to their contrasts."""
    blocks = [
        np.diff(np.eye(count), int(as_contrasts), axis=0)
        if factor in term
        else np.full((1, count), 1 / count)
        for factor, count in enumerate(level_counts)
    ]
    return np.asarray(reduce(np.kron, blocks), np.float64)
