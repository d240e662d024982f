"""F tests, least-squares means and pairwise comparisons from a fitted model.

A matrix of weights or contrasts has one row for each combination of the model's coefficients.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from string import ascii_lowercase

import numpy as np
from scipy import special

from cudlog.arrays import BoolArray, Float64Array, IndexArray
from cudlog_trainer.statistics.design_matrices import (
    compute_rank,
    compute_row_basis,
    is_estimable,
    subtract_group_means,
)
from cudlog_trainer.statistics.mixed_model import MixedFit

SIGNIFICANCE_LEVEL = 0.05

type DfFunction = Callable[[Float64Array], float]
"""Returns the error degrees of freedom for a matrix of contrasts."""


@dataclass(frozen=True)
class FTest:
    """The field names are output columns."""

    f: float
    df: int
    error_df: float
    p: float


@dataclass(frozen=True)
class LinearEstimate:
    value: float
    standard_error: float
    df: float


@dataclass(frozen=True)
class PairwiseComparison:
    first: int
    second: int
    difference: LinearEstimate
    """The first mean minus the second."""
    p: float


def compute_f_test(fit: MixedFit, contrasts: Float64Array, error_df: float | None = None) -> FTest:
    """Test that independent `contrasts` are all zero. `error_df` defaults to Satterthwaite's."""
    variances, vectors = np.linalg.eigh(contrasts @ fit.covariance @ contrasts.T)
    components, count = vectors.T @ contrasts, len(contrasts)
    statistic = float(np.mean((components @ fit.coefficients) ** 2 / variances))
    if error_df is None:
        dfs = np.array([fit.compute_df(component) for component in components])
        error_df = float(dfs.min())
        if error_df > 2:  # Fai and Cornelius match the mean of F, which exists only above 2
            mean = float(np.sum(dfs / (dfs - 2)))
            error_df = 2 * mean / (mean - count)
    return FTest(statistic, count, error_df, float(special.fdtrc(count, error_df, statistic)))


def estimate_combination(
    fit: MixedFit, weights: Float64Array, df: float | None = None
) -> LinearEstimate:
    """Estimate one combination of the coefficients. `df` defaults to Satterthwaite's."""
    return LinearEstimate(
        float(weights @ fit.coefficients),
        float(np.sqrt(weights @ fit.covariance @ weights)),
        fit.compute_df(weights) if df is None else df,
    )


def compare_pairs(
    fit: MixedFit, weights: Float64Array, *, tukey: bool, get_df: DfFunction | None = None
) -> list[PairwiseComparison]:
    """Compare every two means, with the Tukey-Kramer adjustment or with none."""
    comparisons = []
    for first, second in combinations(range(len(weights)), 2):
        contrast = weights[first] - weights[second]
        difference = estimate_combination(fit, contrast, get_df(contrast[None]) if get_df else None)
        statistic = abs(difference.value) / difference.standard_error
        p_value = 2 * special.stdtr(difference.df, -statistic)
        if tukey and len(weights) > 2:
            adjusted = compute_range_p_value(statistic * 2**0.5, len(weights), difference.df)
            # These bounds apply where the integral loses precision, in the far tail.
            p_value = np.clip(adjusted, p_value, p_value * len(weights) * (len(weights) - 1) / 2)
        comparisons.append(PairwiseComparison(first, second, difference, float(p_value)))
    return comparisons


def compute_range_p_value(statistic: float, mean_count: int, df: float) -> float:
    """Return the upper tail of the studentised range distribution, within 1e-8.

    `scipy.stats.studentized_range` is too slow for every pair of every measure.
    """
    chi_squares = np.geomspace(special.chdtri(df, 1 - 1e-12), special.chdtri(df, 1e-12), 400)
    log_densities = df / 2 * np.log(chi_squares) - chi_squares / 2
    maxima = np.linspace(-8, 8, 65)  # the largest of the standard normal values
    ranges = statistic * np.sqrt(chi_squares / df)[:, None]
    below, within = special.ndtr(maxima), special.ndtr(maxima) - special.ndtr(maxima - ranges)
    exceedances = below ** (mean_count - 1) - within ** (mean_count - 1)
    tails = mean_count * exceedances @ special.softmax(-(maxima**2) / 2)
    return min(float(special.softmax(log_densities) @ tails), 1.0)


def build_difference_matrix(comparisons: Sequence[PairwiseComparison], count: int) -> BoolArray:
    """Return, for each two of `count` means, whether they differ significantly."""
    is_different = np.zeros((count, count), bool)
    for pair in comparisons:
        is_different[pair.first, pair.second] = pair.p <= SIGNIFICANCE_LEVEL
    return is_different | is_different.T


def create_containment_df(design: Float64Array, strata: Sequence[IndexArray]) -> DfFunction:
    """Give contrasts the degrees of freedom of the first stratum with which they are confounded.

    `strata` group the rows of `design`, from coarse to fine. The rows are the last stratum.
    """
    bases = [compute_row_basis(subtract_group_means(design, groups)) for groups in strata]

    @cache
    def count_df(index: int) -> int:
        rank = compute_rank(design, strata[: index + 1]) if index < len(strata) else len(design)
        return rank - compute_rank(design, strata[:index])

    def get_df(contrasts: Float64Array) -> int:
        indices = (index for index, basis in enumerate(bases) if not is_estimable(basis, contrasts))
        return count_df(next(indices, len(strata)))

    return get_df


def assign_letters(means: Float64Array, is_different: BoolArray) -> list[str]:
    """Return a compact letter display, from "a" for the largest mean. Empty if no pair differs.

    Means i and j share a letter unless `is_different[i, j]`.
    """
    if not is_different.any():
        return [""] * len(means)
    groups = {frozenset(range(len(means)))}
    for pair in np.argwhere(np.triu(is_different)).tolist():
        conflicting = {group for group in groups if group.issuperset(pair)}
        groups -= conflicting
        subsets = {group - {index} for group in conflicting for index in pair}
        groups |= {subset for subset in subsets if not any(subset < group for group in groups)}
    ordered = sorted(groups, key=lambda group: sorted(-means[index] for index in group))
    letters = [ascii_lowercase[rank % 26] + "'" * (rank // 26) for rank in range(len(ordered))]
    return [
        "".join(letter for letter, group in zip(letters, ordered, strict=True) if index in group)
        for index in range(len(means))
    ]
