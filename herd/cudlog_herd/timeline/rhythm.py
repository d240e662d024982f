"""An animal's daily rhythm: how its activity is usually distributed over the hours of the day."""

import numpy as np

from cudlog.arrays import FloatArray
from cudlog.units import DAY_H
from cudlog_herd.timeline.array_statistics import divide_or_fill, sum_trailing

RHYTHM_DAYS = 14
# This much time at the animal's mean rate is added to each hour of the day, so that an hour that
# was never observed has a rate.
PRIOR_MIN = 15


def estimate_daily_rhythm(active_min: FloatArray, listened_min: FloatArray) -> FloatArray:
    """Return each hour's usual rate of an activity, relative to the animal's mean rate.

    The last axis is consecutive hours. A value depends only on the RHYTHM_DAYS before its hour,
    and is 1 if they have no activity. `active_min` may also be a count, such as bites.
    """
    window_h = RHYTHM_DAYS * DAY_H
    min_per_activity = divide_or_fill(
        sum_trailing(listened_min, window_h + 1) - listened_min,
        sum_trailing(active_min, window_h + 1) - active_min,
        np.nan,
    ).astype(active_min.dtype, copy=False)
    usual_min = _sum_previous_days(active_min) * min_per_activity
    rhythm = (usual_min + PRIOR_MIN) / (_sum_previous_days(listened_min) + PRIOR_MIN)
    return np.where(np.isnan(rhythm), 1, rhythm)


def _sum_previous_days(hourly: FloatArray) -> FloatArray:
    """Return the total at the same hour of the previous RHYTHM_DAYS days."""
    totals = np.zeros_like(hourly)
    for offset_h in range(DAY_H, (RHYTHM_DAYS + 1) * DAY_H, DAY_H):
        totals[..., offset_h:] += hourly[..., :-offset_h]
    return totals
