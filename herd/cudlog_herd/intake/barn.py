"""The published barn model: the eating rate of an animal that is fed in the barn all day.

Johnston and DeVries 2018, doi:10.3168/jds.2017-13743, found that animals that eat for longer eat
more slowly, so daily intake changes little between them. An animal's ordinary day follows their
regression line. Below its own ordinary eating time, intake falls in proportion to that time.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cudlog.arrays import BoolArray, Float64Array

# From the study's abstract: 132 cow-weeks of lactating cows.
MEAN_KG, SD_KG = 27.0, 3.1
MEAN_EATING_MIN, SD_EATING_MIN = 230.4, 35.5
MEAN_KG_PER_MIN, SD_KG_PER_MIN = 0.13, 0.03
SLOPE_KG_PER_MIN = 0.02

HISTORY_DAYS = 28  # longer than most illnesses, and short enough to follow a lactation
# The study supports no shorter ordinary day, so intake is proportional to time below this.
MIN_REFERENCE_MIN = MEAN_EATING_MIN - 3 * SD_EATING_MIN
# A day this close to the usual eating time is ordinary. Without the margin, variation between days
# would lower the mean intake.
ORDINARY_FRACTION = 0.9
# The usual time omits days below this fraction of the third-longest, so an illness does not lower
# it, and two unusually long days do not raise it.
BASELINE_FRACTION, BASELINE_RANK = 0.8, 3
MIN_DAYS_PER_RANK = 4  # with fewer days, the third-longest could already be a day of illness

_NORMAL_90 = 1.645  # 90% of a normal distribution is within this many SDs of its mean
INTAKE_HALF_RANGE = _NORMAL_90 * SD_KG / MEAN_KG
RATE_HALF_RANGE = _NORMAL_90 * SD_KG_PER_MIN / MEAN_KG_PER_MIN
DESCRIPTION = (
    f"barn: {MEAN_KG:g} kg/day at {MEAN_EATING_MIN:.0f} min + {SLOPE_KG_PER_MIN:g} kg/min,"
    " in proportion below the usual time (published)"
)


def compute_barn_rates(eating_min: Float64Array, is_barn_day: BoolArray) -> Float64Array:
    """Return the shape (days, 3): each day's kilograms per eating minute, and its low and high.

    The arguments cover consecutive days of one animal; a blank in `eating_min` is NaN. A row
    depends on its own day and the HISTORY_DAYS before it, and is NaN unless `is_barn_day`.
    """
    if not is_barn_day.any():
        return np.full((len(eating_min), 3), np.nan)
    usual_min = _compute_usual_minutes(np.where(is_barn_day, eating_min, np.nan))
    day_min = np.where(
        np.isnan(eating_min), np.nan_to_num(usual_min, nan=MEAN_EATING_MIN), eating_min
    )
    reference_min = np.fmax(np.maximum(day_min, MIN_REFERENCE_MIN), ORDINARY_FRACTION * usual_min)
    rates = (MEAN_KG + SLOPE_KG_PER_MIN * (reference_min - MEAN_EATING_MIN)) / reference_min
    # The further an animal is below its usual time, the more its unknown eating rate matters.
    half_range = np.interp(day_min / reference_min, (0, 1), (RATE_HALF_RANGE, INTAKE_HALF_RANGE))
    rates[~is_barn_day] = np.nan
    return rates[:, None] * (1 + np.outer(half_range, (0, -1, 1)))


def _compute_usual_minutes(eating_min: Float64Array) -> Float64Array:
    """Return the median of the ordinary days before each day, or NaN if there is none."""
    padded = np.append(np.full(HISTORY_DAYS, np.nan), eating_min[:-1])
    windows = -np.sort(-sliding_window_view(padded, HISTORY_DAYS))  # descending, with NaN last
    rows = np.arange(len(windows))
    ranks = np.minimum(np.isfinite(windows).sum(axis=1) // MIN_DAYS_PER_RANK, BASELINE_RANK - 1)
    counts = (windows >= BASELINE_FRACTION * windows[rows, ranks, None]).sum(axis=1)
    usual_min: Float64Array = (windows[rows, (counts - 1) // 2] + windows[rows, counts // 2]) / 2
    return usual_min
