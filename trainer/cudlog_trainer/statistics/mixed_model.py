"""Linear models with any number of nested or crossed random intercepts, fitted by REML.

The degrees of freedom are Satterthwaite's, computed as R's lmerTest does. statsmodels has no
small-sample degrees of freedom, and its tests are too liberal for a trial with few cows.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy import optimize

from cudlog.arrays import Float64Array, IndexArray
from cudlog.errors import DataError
from cudlog_trainer.statistics.design_matrices import (
    RELATIVE_TOLERANCE,
    build_indicators,
    compute_group_means,
    compute_rank,
    encode_levels,
    subtract_group_means,
)

# Fixed effects plus the levels of all random terms but the largest. Time grows with its cube.
MAX_COLUMN_COUNT = 600
# The optimiser's parameter for a term is log(1 + largest group size * variance ratio).
_MAX_PARAMETER = 25.0  # the residual variance is then zero within rounding
_MIN_PARAMETER = 1e-6  # a smaller one is a variance of zero
_DERIVATIVE_STEP = 2e-3  # balances truncation and rounding errors in the second derivative


class EstimationError(DataError):
    """The data cannot support the model. The message is the cause, as a clause."""


@dataclass(frozen=True)
class MixedFit:
    coefficients: Float64Array
    covariance: Float64Array
    """Of the coefficients."""
    variances: dict[str, float]
    """Of each random term that the data can identify."""
    residual_variance: float
    residuals: Float64Array
    """Conditional on the predicted random effects."""
    _covariance_gradients: Float64Array
    _parameter_covariance: Float64Array

    def compute_df(self, contrast: Float64Array) -> float:
        """Return Satterthwaite's degrees of freedom for one combination of the coefficients."""
        gradient = self._covariance_gradients @ contrast @ contrast
        variance = contrast @ self.covariance @ contrast
        return float(2 * variance**2 / (gradient @ self._parameter_covariance @ gradient))


class _Solution(NamedTuple):
    log_determinant: float
    sum_of_squares: float
    coefficients: Float64Array
    information: Float64Array
    """The inverse covariance of the coefficients, for a residual variance of 1."""
    random_effects: Float64Array
    """Of all terms but the first."""


class _Equations:
    """The mixed-model equations. The first term is absorbed, so it may have any size."""

    def __init__(
        self, values: Float64Array, design: Float64Array, groupings: list[IndexArray]
    ) -> None:
        self.groups = groupings[0] if groupings else np.zeros(len(values), np.intp)
        self.level_counts = [int(indices.max()) + 1 for indices in groupings[1:]]
        self.max_sizes = np.array([np.bincount(indices).max() for indices in groupings])
        self.columns = np.column_stack([*map(build_indicators, groupings[1:]), design, values])
        self.sizes = np.bincount(self.groups)
        self.means = compute_group_means(self.columns, self.groups)
        deviations = subtract_group_means(self.columns, self.groups)
        self.within_products = deviations.T @ deviations

    def compute_ratios(self, parameters: Float64Array) -> Float64Array:
        """Return each term's variance divided by the residual variance."""
        return np.asarray(np.expm1(parameters) / self.max_sizes)

    def compute_solution(self, parameters: Float64Array) -> _Solution:
        ratios = self.compute_ratios(parameters)
        inflations = 1 + ratios[:1].sum() * self.sizes
        products = self.within_products + (self.means.T * (self.sizes / inflations)) @ self.means
        count = sum(self.level_counts)
        scaled = np.repeat(ratios[1:], self.level_counts)[:, None] * products[:count]
        system = np.eye(count) + scaled[:, :count]
        regression = np.linalg.solve(system, scaled[:, count:])
        products = products[count:, count:] - products[count:, :count] @ regression
        information = products[:-1, :-1]
        coefficients = np.linalg.solve(information, products[:-1, -1])
        return _Solution(
            np.log(inflations).sum()
            + np.linalg.slogdet(system).logabsdet
            + np.linalg.slogdet(information).logabsdet,
            max(products[-1, -1] - products[-1, :-1] @ coefficients, 1e-300),
            coefficients,
            information,
            regression @ np.append(-coefficients, 1),
        )

    def compute_residuals(self, parameters: Float64Array) -> Float64Array:
        solution = self.compute_solution(parameters)
        weights = np.concatenate([-solution.random_effects, -solution.coefficients, [1]])
        shrinkage = 1 - 1 / (1 + self.compute_ratios(parameters)[:1].sum() * self.sizes)
        return np.asarray(
            self.columns @ weights - (shrinkage * (self.means @ weights))[self.groups]
        )


def fit_mixed_model(
    values: Float64Array, design: Float64Array, random_terms: Mapping[str, IndexArray]
) -> MixedFit:
    """Fit `values` to the independent columns of `design`, with a random intercept for each term.

    A term gives each value's group, from 0. Without terms, this is ordinary least squares. A term
    that equals the residual, an earlier term or fixed effects is omitted. Raises EstimationError.
    """
    terms = _select_identifiable_terms(design, random_terms)
    check_column_count(design.shape[1] + sum(int(term.max()) + 1 for term in [*terms.values()][1:]))
    # Standardised least-squares residuals make the tolerances independent of the unit and origin.
    offsets = np.linalg.lstsq(design, values)[0]
    scale = float(np.std(values - design @ offsets))
    if scale <= RELATIVE_TOLERANCE * np.abs(values).max():
        raise EstimationError("the values have no residual variation")
    equations = _Equations((values - design @ offsets) / scale, design, list(terms.values()))
    residual_df = len(values) - design.shape[1]
    parameters = _minimise_deviance(equations, residual_df)
    solution = equations.compute_solution(parameters)
    variance = solution.sum_of_squares / residual_df

    # A variance at its bound of zero counts as known.
    is_free = parameters > 0

    def compute_values(steps: Float64Array) -> tuple[float, Float64Array]:
        shifted = parameters.copy()
        shifted[is_free] += steps[1:]
        result, shifted_variance = equations.compute_solution(shifted), variance * np.exp(steps[0])
        deviance = result.log_determinant + result.sum_of_squares / shifted_variance
        return deviance + residual_df * steps[0], shifted_variance * np.linalg.inv(
            result.information
        )

    hessian, gradients = _compute_derivatives(compute_values, 1 + int(is_free.sum()))
    ratios = equations.compute_ratios(parameters)
    return MixedFit(
        offsets + scale * solution.coefficients,
        scale**2 * variance * np.linalg.inv(solution.information),
        dict(zip(terms, (scale**2 * variance * ratios).tolist(), strict=True)),
        scale**2 * variance,
        scale * equations.compute_residuals(parameters),
        scale**2 * gradients,
        2 * np.linalg.pinv(hessian, rtol=1e-7, hermitian=True),
    )


def check_column_count(column_count: int) -> None:
    """Raise EstimationError above MAX_COLUMN_COUNT. Call it before building a large matrix."""
    if column_count > MAX_COLUMN_COUNT:
        raise EstimationError(
            f"the model has {column_count} effects, and the limit is {MAX_COLUMN_COUNT}"
        )


def _select_identifiable_terms(
    design: Float64Array, random_terms: Mapping[str, IndexArray]
) -> dict[str, IndexArray]:
    """Return the terms in descending order of their number of levels."""
    terms: dict[str, IndexArray] = {}
    for name, groups in random_terms.items():
        indices = encode_levels(groups.tolist())
        level_count = indices.max() + 1
        is_fixed = level_count <= design.shape[1] == compute_rank(design, [indices])
        is_repeated = any(np.array_equal(indices, other) for other in terms.values())
        if level_count < len(indices) and not is_fixed and not is_repeated:
            terms[name] = indices
    return dict(sorted(terms.items(), key=lambda item: -item[1].max()))


def _minimise_deviance(equations: _Equations, residual_df: int) -> Float64Array:
    def compute_deviance(parameters: Float64Array) -> float:
        solution = equations.compute_solution(parameters)
        return float(solution.log_determinant + residual_df * np.log(solution.sum_of_squares))

    def compute_gradient(parameters: Float64Array) -> list[float]:
        return [
            (compute_deviance(parameters + step) - compute_deviance(parameters - step)) / 2e-4
            for step in 1e-4 * np.eye(len(parameters))
        ]

    if not (term_count := len(equations.max_sizes)):
        return np.empty(0)
    parameters = optimize.minimize(
        compute_deviance,
        np.ones(term_count),
        method="SLSQP",
        jac=compute_gradient,
        bounds=[(0, _MAX_PARAMETER)] * term_count,
        options={"ftol": 1e-11, "maxiter": 200},
    ).x
    if parameters.max() > _MAX_PARAMETER - 1:
        raise EstimationError("the values do not vary within an animal or a group")
    return np.where(parameters > _MIN_PARAMETER, parameters, 0)


def _compute_derivatives(
    compute_values: Callable[[Float64Array], tuple[float, Float64Array]], count: int
) -> tuple[Float64Array, Float64Array]:
    """Return the Hessian of the first result and the gradient of the second, at zero."""
    steps = _DERIVATIVE_STEP * np.eye(count)
    hessian = np.empty((count, count))
    for row, column in combinations_with_replacement(range(count), 2):
        hessian[row, column] = hessian[column, row] = sum(
            first * second * compute_values(first * steps[row] + second * steps[column])[0]
            for first in (1, -1)
            for second in (1, -1)
        )
    gradients = np.array([compute_values(step)[1] - compute_values(-step)[1] for step in steps])
    return hessian / (2 * _DERIVATIVE_STEP) ** 2, gradients / (2 * _DERIVATIVE_STEP)
