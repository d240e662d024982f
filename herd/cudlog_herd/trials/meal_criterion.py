"""Fits the meal criterion to the intervals between eating bouts.

The log intervals are modelled as two normal distributions, within meals and between meals. The
criterion is the interval at which both are equally likely.
"""

import numpy as np

from cudlog.arrays import Float64Array
from cudlog.errors import DataError
from cudlog.units import MINUTE_S
from cudlog_herd.bouts.observed_time import MAX_BRIDGED_GAP_S
from cudlog_herd.farm import Farm
from cudlog_herd.intervals import compute_bin_durations
from cudlog_herd.store.database import HerdConnection
from cudlog_herd.timeline.reader import MAX_MEAL_CRITERION_S
from cudlog_herd.trials.design import CowPeriod
from cudlog_herd.trials.timelines import iter_period_timelines

MIN_INTERVAL_COUNT = 100  # 20 for each parameter of the mixture
_MIN_OBSERVED_FRACTION = 0.9  # of an interval; a meal could have been missed in a larger gap
_MIN_COMPONENT_FRACTION = 0.05  # a smaller component describes outliers
_MIN_SEPARATION = 2.0  # Ashman's D; below it, the two distributions are not distinct
_MIN_LOG_SD = 0.1  # prevents a component from collapsing on one value
_ITERATION_COUNT = 300


def list_eating_intervals(
    herd: HerdConnection, farm: Farm, design: list[CowPeriod]
) -> Float64Array:
    """Return the observed intervals between eating bouts on the measurement days, in seconds."""
    intervals_s = []
    for entry, timeline, days in iter_period_timelines(herd, farm, design):
        # With this criterion, only the parts of a bout around a gap are joined.
        bouts = timeline.find_meal_table(1.0)
        edges_s = np.column_stack((bouts["end_s"][:-1], bouts["start_s"][1:]))
        start_s, end_s = days.edges_s[[entry.adaptation_days, -1]]
        edges_s = edges_s[(edges_s[:, 0] >= start_s) & (edges_s[:, 0] < end_s)]
        if len(edges_s):
            durations_s = edges_s[:, 1] - edges_s[:, 0]
            observed_s = compute_bin_durations(timeline.listening, edges_s.ravel())[::2]
            is_observed = observed_s >= _MIN_OBSERVED_FRACTION * durations_s
            is_observed &= durations_s - observed_s <= MAX_BRIDGED_GAP_S
            intervals_s += durations_s[is_observed].tolist()
    return np.array(intervals_s)


def fit_meal_criterion(intervals_s: Float64Array) -> float:
    """Return the criterion in seconds. Raises DataError unless there are two distributions."""
    advice = "Give minutes instead, such as --meal-criterion 20."
    if len(intervals_s) < MIN_INTERVAL_COUNT:
        raise DataError(
            f"--meal-criterion fit needs {MIN_INTERVAL_COUNT} intervals between eating bouts, and "
            f"the trial has {len(intervals_s)}. {advice}"
        )
    logs = np.log(np.maximum(intervals_s, 1))
    means, sds, fractions = np.quantile(logs, [0.15, 0.85]), np.ones(2), np.full(2, 0.5)

    def compute_densities(points: Float64Array) -> Float64Array:
        deviates = (points[:, None] - means) / sds
        return np.asarray(fractions / sds * np.exp(-0.5 * deviates**2) + 1e-300)

    for _ in range(_ITERATION_COUNT):  # expectation-maximisation
        weights = compute_densities(logs)
        weights /= weights.sum(1, keepdims=True)
        totals = weights.sum(0)
        fractions, means = totals / len(logs), logs @ weights / totals
        variances = (weights * (logs[:, None] - means) ** 2).sum(0) / totals
        sds = np.maximum(np.sqrt(variances), _MIN_LOG_SD)
    grid = np.linspace(means[0], means[1], 2000)
    index = np.argmax(np.diff(compute_densities(grid))[:, 0] > 0)
    criterion_s = round(float(np.exp(grid[index])) / MINUTE_S, 1) * MINUTE_S
    if (
        index == 0
        or fractions.min() < _MIN_COMPONENT_FRACTION
        or np.ptp(means) < _MIN_SEPARATION * np.sqrt(np.mean(sds**2))
        or not 0 < criterion_s <= MAX_MEAL_CRITERION_S
    ):
        raise DataError(
            f"--meal-criterion fit failed: the {len(logs)} intervals between eating bouts do not "
            f"separate into short and long ones. {advice}"
        )
    return criterion_s
