"""Least squares through the origin, cross-validated by animal."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from functools import partial
from itertools import combinations

import numpy as np

from cudlog.arrays import Float64Array, IndexArray
from cudlog.errors import DataError
from cudlog_herd.intake.estimation import EatingTotals, IntakeCoefficients

PREDICTORS = ("bites", "time", "energy")  # in the order of the fields of EatingTotals
MIN_ANIMALS = 3  # one for scoring, one for predictor selection and one for fitting
MIN_WEIGHINGS = 6  # two for each of those animals
MAX_FOLDS = 10  # bounds the cost of the nested cross-validation
# Each additional predictor must reduce the error by this fraction; a smaller gain is overfitting.
MIN_ERROR_REDUCTION = 0.1
RANGE_QUANTILES = (0.05, 0.95)  # the reported range contains 90% of the weighings
# An error below this fraction of the mean weighing is within the precision of a dry matter weight.
# Without it, no fit to a fixed ration could be stored, because the mean predicts that exactly.
WEIGHING_RESOLUTION = 0.01
_EPSILON_KG = 1e-9

type _FitFunction = Callable[[Float64Array, Float64Array, IndexArray], Float64Array]
"""Maps features (weighings, PREDICTORS), kilograms and animal indices to a slope per predictor."""


@dataclass(frozen=True)
class FeedCalibration:
    """The fit of one feed. Each array has one value per weighing."""

    coefficients: IntakeCoefficients
    animal_count: int
    weighed_kg: Float64Array
    held_out_kg: Float64Array
    """Estimates from a predictor selection and a fit that excluded the weighing's animal."""
    mean_kg: Float64Array
    """The mean of the other animals' weighings: the estimate that needs no microphone."""
    published_kg: Float64Array | None = None
    """Estimates from the feed's default model, if it has one."""

    @property
    def rmse_kg(self) -> float:
        return compute_rms(self.held_out_kg - self.weighed_kg)

    @property
    def mean_rmse_kg(self) -> float:
        return compute_rms(self.mean_kg - self.weighed_kg)

    @property
    def r_squared(self) -> float | None:
        """Negative if the fit is worse than the mean. None if the weighings do not vary."""
        if self.mean_rmse_kg < _EPSILON_KG:
            return None
        return 1 - (self.rmse_kg / self.mean_rmse_kg) ** 2

    @property
    def is_worse_than_mean(self) -> bool:
        resolution_kg = WEIGHING_RESOLUTION * float(self.weighed_kg.mean())
        return self.rmse_kg > max(self.mean_rmse_kg, resolution_kg)


def calibrate_feed(
    feed: str,
    animals: Sequence[str],
    totals: Sequence[EatingTotals],
    weighed_kg: Sequence[float],
    predictors: Sequence[str] = (),
    day_counts: Sequence[float] | None = None,
) -> FeedCalibration:
    """Fit `predictors`, or else the best subset of PREDICTORS. The sequences are per weighing.

    With `day_counts`, the mean that the fit is compared with is per day, not per weighing.
    Raises DataError if there are too few weighings, or no predictor has a positive slope.
    """
    animal_ids, groups = np.unique(np.array(animals, str), return_inverse=True)
    if len(animal_ids) < MIN_ANIMALS or len(animals) < MIN_WEIGHINGS:
        raise DataError(
            f"The feed {feed!r} has {len(animals)} usable weighings of {len(animal_ids)} animals. "
            f"Give at least {MIN_WEIGHINGS} weighings of at least {MIN_ANIMALS} animals."
        )
    features, kg = np.array([astuple(row) for row in totals], float), np.array(weighed_kg, float)
    columns = sorted({PREDICTORS.index(name) for name in predictors})
    fit: _FitFunction = partial(_fit_slopes, columns) if columns else _fit_best_subset
    slopes, held_out_kg = fit(features, kg, groups), _predict_held_out(fit, features, kg, groups)
    is_positive = held_out_kg > 0
    if not slopes.any() or not is_positive.any():
        raise DataError(
            f"The observed eating does not predict the intakes of the feed {feed!r}. "
            "Check the weights and times, or give another --predictor."
        )
    low, high = np.quantile(kg[is_positive] / held_out_kg[is_positive], RANGE_QUANTILES).tolist()
    name = f"calibrated on {len(kg)} weighings of {len(animal_ids)} animals"
    per_bite, per_min, per_energy = slopes.tolist()
    durations = np.array(day_counts or [1.0] * len(kg))[:, None]
    return FeedCalibration(
        IntakeCoefficients(feed, name, per_bite, per_min, per_energy, min(low, 1), max(high, 1)),
        len(animal_ids),
        kg,
        held_out_kg,
        _predict_held_out(_fit_mean, durations, kg, groups),
    )


def compute_rms(errors: Float64Array) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def _fit_mean(durations: Float64Array, kg: Float64Array, groups: IndexArray) -> Float64Array:
    return np.array([kg.sum() / durations.sum()])


def _fit_slopes(
    columns: Sequence[int], features: Float64Array, kg: Float64Array, groups: IndexArray
) -> Float64Array:
    """Fit `columns`, dropping any with a negative slope: more eating cannot reduce intake."""
    slopes = np.zeros(len(PREDICTORS))
    active = [column for column in columns if features[:, column].any()]
    while active:
        scale = features[:, active].max(axis=0)  # energy is orders of magnitude below bites
        scaled_slopes = np.linalg.lstsq(features[:, active] / scale, kg, rcond=None)[0]
        if scaled_slopes.min() >= 0:
            slopes[active] = scaled_slopes / scale
            break
        del active[scaled_slopes.argmin()]
    return slopes


def _fit_best_subset(features: Float64Array, kg: Float64Array, groups: IndexArray) -> Float64Array:
    def compute_cost(columns: tuple[int, ...]) -> float:
        errors = _predict_held_out(partial(_fit_slopes, columns), features, kg, groups) - kg
        return compute_rms(errors) / (1 - MIN_ERROR_REDUCTION) ** len(columns)

    indices = range(len(PREDICTORS))
    subsets = (columns for size in indices for columns in combinations(indices, size + 1))
    return _fit_slopes(min(subsets, key=compute_cost), features, kg, groups)


def _predict_held_out(
    fit: _FitFunction, features: Float64Array, kg: Float64Array, groups: IndexArray
) -> Float64Array:
    folds = np.unique(groups, return_inverse=True)[1] % MAX_FOLDS
    estimates = np.empty(len(kg))
    for fold in np.unique(folds):
        test, train = folds == fold, folds != fold
        estimates[test] = features[test] @ fit(features[train], kg[train], groups[train])
    return estimates
