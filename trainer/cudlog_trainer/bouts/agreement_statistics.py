"""Agreement statistics, with 95% confidence intervals in which the animal is the sampling unit.

Samples and periods of one animal are correlated, so each function takes its data by animal.
Standard errors are from the delete-one-animal jackknife, with Student's t on one degree of freedom
less than the number of animals. One animal gives no interval.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from cudlog.arrays import FloatArray

LIMITS_Z = 1.96  # Bland-Altman limits contain 95% of normally distributed differences
UPPER_PROBABILITY = 0.975
_MAX_CORRELATION = 1 - 1e-9  # keeps Fisher's z finite
_GRID_SIZE = 20_000

type _Statistic = Callable[[FloatArray], FloatArray]
"""Maps sums of shape (terms, ...) to values of shape (...)."""


class Estimate(NamedTuple):
    """A value and its confidence interval. NaN means undefined."""

    value: float = np.nan
    low: float = np.nan
    high: float = np.nan


def estimate_proportion(successes: FloatArray, totals: FloatArray) -> Estimate:
    """Return the pooled proportion, with Wilson's interval at the effective sample size."""
    sums = np.column_stack((successes, totals))[totals > 0]
    value, error, critical = _run_jackknife(sums, lambda sums: sums[0] / sums[1])
    if np.isnan(error):
        return Estimate(value)
    count = min(value * (1 - value) / error**2 if error else np.inf, float(totals.sum()))
    weight = critical**2 / count
    centre, margin = value + weight / 2, np.sqrt(weight * value * (1 - value) + weight**2 / 4)
    return Estimate(value, (centre - margin) / (1 + weight), (centre + margin) / (1 + weight))


def estimate_kappa(confusions: FloatArray) -> Estimate:
    """Return Cohen's kappa for confusion matrices of shape (animals, states, states)."""

    def compute_kappa(sums: FloatArray) -> FloatArray:
        reference, estimated = np.split(sums[1:], 2)
        total = reference.sum(axis=0)
        chance = (reference * estimated).sum(axis=0) / total**2
        return np.asarray((sums[0] / total - chance) / (1 - chance))

    agreements = np.trace(confusions, axis1=1, axis2=2)
    sums = np.column_stack((agreements, confusions.sum(axis=2), confusions.sum(axis=1)))
    return _estimate_correlation(sums, compute_kappa)


def estimate_concordance(minutes: Sequence[FloatArray]) -> Estimate:
    """Return Lin's coefficient. Each animal has a (periods, 2) array of reference and estimate."""

    def compute_concordance(sums: FloatArray) -> FloatArray:
        reference, estimated, squares, products = sums[1:] / sums[0]
        covariance = products - reference * estimated
        denominator = squares - 2 * reference * estimated
        is_defined = (sums[0] > 1) & (denominator > 1e-9)
        return np.where(is_defined, 2 * covariance / denominator, np.nan)

    sums = [(len(rows), *rows.sum(0), (rows**2).sum(), rows.prod(1).sum()) for rows in minutes]
    return _estimate_correlation(np.array(sums), compute_concordance)


def estimate_mean(values: Sequence[FloatArray]) -> Estimate:
    """Return the pooled mean of each animal's values."""
    sums = np.array([(part.sum(), len(part)) for part in values])
    value, error, critical = _run_jackknife(sums, lambda sums: sums[0] / sums[1])
    return Estimate(value, value - critical * error, value + critical * error)


def estimate_limits(differences: Sequence[FloatArray]) -> tuple[Estimate, Estimate]:
    """Return the lower and upper Bland-Altman limits, for repeated measures on each animal.

    The variance is the sum of the components between and within animals. The intervals combine
    those of the bias and of both components, by the method of variance estimates recovery.
    """
    bias, counts = estimate_mean(differences), np.array([len(part) for part in differences])
    if counts.sum() < 2:
        return Estimate(), Estimate()
    if len(counts) == 1:
        margin = LIMITS_Z * float(differences[0].std(ddof=1))
        return Estimate(bias.value - margin), Estimate(bias.value + margin)
    components = [(np.var([part.mean() for part in differences], ddof=1), len(counts) - 1)]
    if within_df := int(counts.sum()) - len(counts):
        within = sum(len(part) * part.var() for part in differences) / within_df
        components.append(((1 - np.mean(1 / counts)) * within, within_df))
    variance = sum(component for component, _ in components)

    def compute_margin_error(probability: float, sign: int) -> float:
        errors = [
            value * (df / compute_chi2_quantile(probability, df) - 1) for value, df in components
        ]
        bound = max(variance + sign * np.linalg.norm(errors), 0)
        return float(np.hypot(bias.high - bias.value, LIMITS_Z * np.sqrt(bound) - margin))

    margin = LIMITS_Z * float(np.sqrt(variance))
    outward = compute_margin_error(1 - UPPER_PROBABILITY, 1)
    inward = compute_margin_error(UPPER_PROBABILITY, -1)
    low, high = bias.value - margin, bias.value + margin
    return Estimate(low, low - outward, low + inward), Estimate(high, high - inward, high + outward)


@cache
def compute_t_quantile(probability: float, df: int) -> float:
    """Return a quantile of Student's t. The plain install has no SciPy."""
    angle = _invert_density(lambda x: (df - 1) * np.log(np.cos(x)), -np.pi / 2, np.pi / 2)
    return float(np.sqrt(df) * np.tan(angle(probability)))


@cache
def compute_chi2_quantile(probability: float, df: int) -> float:
    """Return a quantile of the chi-squared distribution."""
    root = _invert_density(lambda x: (df - 1) * np.log(x) - x**2 / 2, 0, np.sqrt(df) + 8)
    return root(probability) ** 2


def _invert_density(
    log_density: Callable[[FloatArray], FloatArray], lower: float, upper: float
) -> Callable[[float], float]:
    """Return the quantile function of an unnormalised density, by the midpoint rule."""
    edges = np.linspace(lower, upper, _GRID_SIZE + 1)
    logs = log_density((edges[:-1] + edges[1:]) / 2)
    cumulative = np.append(0, np.exp(logs - logs.max()).cumsum())
    return lambda probability: float(np.interp(probability * cumulative[-1], cumulative, edges))


def _estimate_correlation(sums: FloatArray, statistic: _Statistic) -> Estimate:
    """Compute the interval on Fisher's z scale, which keeps it between -1 and 1."""
    value, _, critical = _run_jackknife(sums, statistic)
    z_value, z_error, _ = _run_jackknife(
        sums, lambda sums: np.arctanh(statistic(sums).clip(-_MAX_CORRELATION, _MAX_CORRELATION))
    )
    return Estimate(value, *np.tanh(z_value + critical * z_error * np.array([-1, 1])))


def _run_jackknife(sums: FloatArray, statistic: _Statistic) -> tuple[float, float, float]:
    """Return the value, its standard error and the critical t. `sums` is (animals, terms)."""
    count, total = len(sums), sums.sum(axis=0, dtype=np.float64)
    with np.errstate(divide="ignore", invalid="ignore"):
        value, replicates = float(statistic(total)), statistic((total - sums).T)
    if count < 2:
        return value, np.nan, np.nan
    error = float(np.sqrt((count - 1) * replicates.var()))
    return value, error, compute_t_quantile(UPPER_PROBABILITY, count - 1)
