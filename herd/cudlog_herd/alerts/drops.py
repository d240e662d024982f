"""Statistics of drops in chewing time: each 24 hours, compared with a baseline and with the group.

No result depends on later data. Arrays have shape (MEASURES, animals, hours) unless stated, and
describe the 24 hours that end with each hour. NaN is unknown. A `log_change` is the natural
logarithm of a ratio: -0.36 is a drop of 30%.
"""

import math
from dataclasses import dataclass

import numpy as np

from cudlog.arrays import BoolArray, FloatArray, IndexArray
from cudlog.units import DAY_H
from cudlog_herd.bouts import EATING, RUMINATION
from cudlog_herd.timeline.array_statistics import compute_quantile, sum_trailing
from cudlog_herd.timeline.rhythm import RHYTHM_DAYS, estimate_daily_rhythm

ACTIVITIES = (RUMINATION, EATING)
# Healthy cows trade rumination against eating, so the sum varies much less than either part.
MEASURES = (*ACTIVITIES, "chewing")

HISTORY_DAYS = 28
BASELINE_DAYS = 21
MIN_BASELINE_DAYS = 3
OUTLIER_FRACTION = 0.35  # a day this far from the median is excluded from the baseline
MIN_BASELINE_MIN = 60.0  # a lower baseline indicates a fault
# A gradual decline enters the baseline. The mean of DECLINE_DAYS is therefore also compared with
# a lagged baseline, which omits the newest BASELINE_LAG_DAYS of the history.
DECLINE_DAYS = 4
BASELINE_LAG_DAYS = 7
# Half a day can show a large drop. Ruling one out, or entering the baseline, needs more.
MIN_ALERT_LISTENED_H = 12
MIN_ASSESSED_LISTENED_H = 18
# A drop is tested on the mean of this many hourly totals, so that an early or late bout at the
# end of the 24 hours changes little.
SMOOTHING_H = 2
MIN_GROUP_SIZE = 5  # the median of fewer animals does not represent a group
MIN_HEALTHY_COUNT = 3  # fewer members without an episode do not show what a group has in common

# A drop must exceed both thresholds: in standard deviations, by measure, and as a fraction.
# tests/benchmarks/alert_rates.py gives the resulting rates.
THRESHOLD_SDS = (3.25, 3.8, 2.95)
DECLINE_THRESHOLD_SDS = (3.2, 3.8, 3.1)
MIN_DROP_FRACTION = 0.15
MIN_TOTAL_DROP_FRACTION = 0.2  # in 24 hours; a smaller drop is left to each activity's own test
# An activity that varies by more than NOISY_SD shows few illnesses for its false episodes. Its
# threshold rises by this many standard deviations per unit of excess, in favour of the total's.
NOISY_SD = 0.09
NOISY_PENALTY_SDS = (13.0, 13.0, 0.0)
GROUP_THRESHOLD_SDS = 3.8
# A group's median is noisy, so it is shrunk towards 0: by half at this many standard errors.
GROUP_EFFECT_SES = 2.5
MIN_GROUP_DROP_FRACTION = 0.10

# A short history estimates a standard deviation poorly. An animal's is shrunk towards its group's,
# and the group's towards PRIOR_SDS, by measure. The weights are in days.
PRIOR_SDS = (0.075, 0.08, 0.06)
ANIMAL_PRIOR_DAYS = 60
GROUP_PRIOR_DAYS = 30
# The error of a short baseline raises the threshold, but as if it had this many more days. A drop
# of 25% is then detected in the first week too, at the cost of more false episodes in that week.
SHORT_BASELINE_BONUS_DAYS = 3
# 24 hours that end among many bouts vary more than 24 hours that end at rest. A group's sums of
# deviations by hour of the day scale the standard deviation. The prior is in animal-days.
HOURLY_DEVIATION_SHAPE = (len(MEASURES), DAY_H + 1)
HOURLY_PRIOR_DAYS = 30
# Bouts occur at random times, so variance grows by this times unobserved over observed activity.
UNOBSERVED_VARIANCE = 0.01

CONTEXT_DAYS = RHYTHM_DAYS + DECLINE_DAYS + 1
"""The totals of an hour depend on this many earlier days of hourly data."""


@dataclass(frozen=True)
class TrailingTotals:
    listened_h: FloatArray
    """Shape (animals, hours)."""
    fraction: FloatArray
    """The part of a usual day's activity that falls in the observed time."""
    day_min: FloatArray
    """The estimate for all 24 hours. NaN below MIN_ALERT_LISTENED_H."""
    smoothed_min: FloatArray
    """The mean of `day_min` in the last SMOOTHING_H hours."""
    complete_min: FloatArray
    """`day_min`, but NaN below MIN_ASSESSED_LISTENED_H."""

    def get_earlier_days(self, animals: IndexArray, hours: slice) -> FloatArray:
        """Return `complete_min` on the MIN_BASELINE_DAYS before one day, on a new first axis."""
        shape = (MIN_BASELINE_DAYS, len(MEASURES), len(animals), DAY_H)
        earlier_min = np.full(shape, np.nan, "f4")
        for index in range(min(MIN_BASELINE_DAYS, hours.start // DAY_H)):
            stop = hours.start - index * DAY_H
            earlier_min[index] = self.complete_min[:, animals, stop - DAY_H : stop]
        return earlier_min


@dataclass(frozen=True)
class Comparison:
    """Animals or a group, against the baseline. For a group, minutes are ratios to its baseline."""

    day_min: FloatArray
    baseline_min: FloatArray
    lagged_baseline_min: FloatArray
    group_log_change: FloatArray
    """The part of the change that the animal's group explains."""
    severity: FloatArray
    """The drop in 24 hours, as a multiple of its threshold."""
    decline_severity: FloatArray
    """The drop in DECLINE_DAYS, as a multiple of its threshold."""


@dataclass(frozen=True)
class GroupComparison:
    animals: Comparison
    group: Comparison
    """Has one row on the animal axis, which is NaN below MIN_GROUP_SIZE."""
    sd: FloatArray
    """The standard deviation of each animal's log change."""
    baseline_days: IndexArray
    """Shape (animals, hours)."""


def compute_trailing_totals(active_min: FloatArray, listened_min: FloatArray) -> TrailingTotals:
    """`active_min` has each of ACTIVITIES by hour; `listened_min` has shape (animals, hours)."""
    listened_h = sum_trailing(listened_min, DAY_H) / 60
    usual_rate = estimate_daily_rhythm(active_min, np.broadcast_to(listened_min, active_min.shape))
    fraction = sum_trailing(usual_rate * listened_min / 60, DAY_H) / sum_trailing(usual_rate, DAY_H)
    fraction[..., :DAY_H] = listened_h[:, :DAY_H] / DAY_H
    fraction[:, listened_h < MIN_ALERT_LISTENED_H] = np.nan
    observed_min = np.maximum(sum_trailing(active_min, DAY_H), 0.01)  # has a finite logarithm
    day_min = observed_min / fraction
    day_min = np.concatenate([day_min, day_min.sum(axis=0, keepdims=True)])
    fraction = np.concatenate([fraction, observed_min.sum(axis=0, keepdims=True) / day_min[-1]])
    complete_min = np.where(listened_h >= MIN_ASSESSED_LISTENED_H, day_min, np.nan)
    known_count = sum_trailing(np.isfinite(day_min).astype("f4"), SMOOTHING_H)
    smoothed_min = sum_trailing(np.nan_to_num(day_min), SMOOTHING_H) / np.maximum(known_count, 1)
    smoothed_min[np.isnan(day_min)] = np.nan
    return TrailingTotals(listened_h, fraction, day_min, smoothed_min, complete_min)


def compare_group(
    day_min: FloatArray,
    smoothed_min: FloatArray,
    fraction: FloatArray,
    earlier_min: FloatArray,
    history_min: FloatArray,
    hourly_deviations: FloatArray,
    has_episode: BoolArray,
) -> GroupComparison:
    """Compare the animals of one group with their baselines.

    `earlier_min` adds a first axis with the same 24 hours of the MIN_BASELINE_DAYS previous
    days, which are the baseline while the history is shorter. `history_min` has shape (MEASURES,
    animals, HISTORY_DAYS), newest first. `hourly_deviations` is from `add_hourly_deviations`.
    `has_episode` has shape (animals,).
    """
    history_baseline_min, day_count = compute_baseline(history_min[..., :BASELINE_DAYS])
    earlier_sum_min = np.fmax(earlier_min, 0).sum(axis=0)
    earlier_count = np.isfinite(earlier_min).sum(axis=0, dtype="f4")
    has_history = day_count >= MIN_BASELINE_DAYS
    day_count = np.where(has_history, day_count, np.maximum(day_count, earlier_count))
    earlier_mean_min = np.where(
        earlier_count == MIN_BASELINE_DAYS, earlier_sum_min / MIN_BASELINE_DAYS, np.nan
    )
    baseline_min = np.where(has_history, history_baseline_min, earlier_mean_min)
    baseline_min[baseline_min < MIN_BASELINE_MIN] = np.nan
    lagged_min, lagged_count = compute_baseline(history_min[..., BASELINE_LAG_DAYS:])
    has_lagged = np.isfinite(baseline_min) & (lagged_count >= MIN_BASELINE_DAYS)
    lagged_min = np.where(has_lagged, lagged_min, np.nan)

    variance = _estimate_variance(np.log(history_min / history_baseline_min))
    unobserved_variance = UNOBSERVED_VARIANCE * np.maximum(1 / fraction - 1, 0)
    deviations = hourly_deviations[:, None] + HOURLY_PRIOR_DAYS * _by_measure(PRIOR_SDS)
    factor = np.square(deviations[..., :-1] / deviations[..., -1:])
    factor = factor + 1 / (day_count + SHORT_BASELINE_BONUS_DAYS)
    sd = np.sqrt(variance * factor + unobserved_variance)
    log_change = np.log(smoothed_min / baseline_min)
    penalty_sds = _by_measure(NOISY_PENALTY_SDS) * np.maximum(np.sqrt(variance) - NOISY_SD, 0)
    effect, severity, group_severity = _test_drop(
        log_change, sd, _by_measure(THRESHOLD_SDS) + penalty_sds, has_episode
    )
    severity[-1] = np.minimum(severity[-1], log_change[-1] / math.log1p(-MIN_TOTAL_DROP_FRACTION))

    decline_count = earlier_count + 1
    decline = np.log((earlier_sum_min + day_min) / decline_count / lagged_min)
    decline[decline_count < DECLINE_DAYS - 1] = np.nan
    decline_sd = np.sqrt(
        variance * (1 / decline_count + 1 / np.maximum(lagged_count, 1, dtype="f4"))
    )
    _, decline_severity, group_decline = _test_drop(
        decline, decline_sd, _by_measure(DECLINE_THRESHOLD_SDS) + penalty_sds, has_episode
    )

    lagged_ratio = compute_group_median(lagged_min / baseline_min)
    ratio = compute_group_median(day_min / baseline_min)
    ones = np.ones_like(ratio)
    effect = np.broadcast_to(effect, day_min.shape)
    return GroupComparison(
        Comparison(day_min, baseline_min, lagged_min, effect, severity, decline_severity),
        Comparison(ratio, ones, lagged_ratio, 0 * ones, group_severity, group_decline),
        np.where(np.isfinite(log_change), sd, np.nan),
        day_count[0].astype(np.intp),
    )


def add_hourly_deviations(
    deviations: FloatArray, totals: TrailingTotals, animals: IndexArray, stop: int
) -> FloatArray:
    """Return the decayed sums, with the changes over two days to the day that ends at `stop`.

    The sums have HOURLY_DEVIATION_SHAPE. The last column is for the totals of the history.
    """

    def select_day(end: int) -> FloatArray:
        smoothed_min = totals.smoothed_min[:, animals, end - DAY_H : end]
        return np.concatenate([smoothed_min, totals.complete_min[:, animals, end - 1 : end]], -1)

    if stop < 3 * DAY_H or not len(animals):
        return deviations
    # Adjacent days would count a bout twice if it moved from one to the other.
    changes = np.log(select_day(stop) / select_day(stop - 2 * DAY_H))
    changes = np.abs(changes - np.nan_to_num(compute_group_median(changes)))
    changes = np.minimum(changes[:, np.isfinite(changes).all(axis=(0, 2))], 2 * OUTLIER_FRACTION)
    return np.asarray(deviations * (1 - 1 / HISTORY_DAYS) + changes.sum(axis=1))


def compute_baseline(history_min: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the mean without outliers, and the number of days.

    Both reduce the last axis to a length of 1.
    """
    median = compute_quantile(history_min)[..., None]
    is_inlier = np.abs(history_min - median) < OUTLIER_FRACTION * median
    inlier_count = is_inlier.sum(axis=-1, keepdims=True, dtype="f4")
    total_min = np.where(is_inlier, history_min, 0).sum(axis=-1, keepdims=True)
    mean = np.where(inlier_count > 0, total_min / np.maximum(inlier_count, 1), median)
    day_count = np.isfinite(history_min).sum(axis=-1, keepdims=True, dtype="f4")
    return mean, day_count


def compute_group_median(values: FloatArray) -> FloatArray:
    """Reduce the animal axis to a length of 1. NaN with fewer than MIN_GROUP_SIZE values."""
    size = np.isfinite(values).sum(axis=1)
    return np.where(size >= MIN_GROUP_SIZE, compute_quantile(values, axis=1), np.nan)[:, None]


def _by_measure(values: tuple[float, ...]) -> FloatArray:
    return np.array(values, "f4")[:, None, None]


def _test_drop(
    log_change: FloatArray, sd: FloatArray, threshold_sds: FloatArray, has_episode: BoolArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the group's effect, each animal's severity and the group's."""
    is_known = np.isfinite(log_change)
    size = np.maximum(is_known.sum(axis=1, keepdims=True, dtype="f4"), 1)
    median = compute_group_median(log_change)
    mean_sd = np.where(is_known, sd, 0).sum(axis=1, keepdims=True) / size
    median_sd = np.maximum(mean_sd * np.sqrt(np.pi / 2 / size), 1e-3)
    # Members with their own episode would explain away the next member's illness.
    healthy_changes = np.where(has_episode[:, None], np.nan, log_change)
    healthy_count = np.isfinite(healthy_changes).sum(axis=1, keepdims=True)
    is_shared = np.isfinite(median) & (healthy_count >= MIN_HEALTHY_COUNT)
    shared_change = np.where(is_shared, compute_quantile(healthy_changes, axis=1)[:, None], 0)
    evidence = np.square(np.square(shared_change / (GROUP_EFFECT_SES * median_sd)))
    effect = np.nan_to_num(shared_change * evidence / (evidence + 1))
    # The second term prevents an alert for an unchanged animal while its group rises.
    severity = np.minimum(
        (effect - log_change) / (threshold_sds * sd),
        log_change / math.log1p(-MIN_DROP_FRACTION),
    )
    threshold = np.maximum(GROUP_THRESHOLD_SDS * median_sd, -math.log1p(-MIN_GROUP_DROP_FRACTION))
    return effect, severity, -median / threshold


def _estimate_variance(log_changes: FloatArray) -> FloatArray:
    """Return the variance over the last axis (days), after subtracting the group's median."""
    median = compute_group_median(log_changes)
    # The median fits the same values, which shrinks their deviations by about 0.8 / size.
    size = np.isfinite(log_changes).sum(axis=1, keepdims=True, dtype="f4")
    scale = np.where(np.isfinite(median), size / (size - 0.8), 1)
    deviations = scale * np.abs(log_changes - np.nan_to_num(median))
    # The limit keeps an illness that began before the first baseline from raising the threshold.
    deviations = np.minimum(deviations, 2 * OUTLIER_FRACTION)
    sd_sum = np.fmax(deviations, 0).sum(axis=-1, keepdims=True) * np.float32(np.sqrt(np.pi / 2))
    day_count = np.isfinite(log_changes).sum(axis=-1, keepdims=True, dtype="f4")
    weight = np.sqrt(day_count * np.maximum(day_count - 1, 0))  # the baseline fits the same days
    prior_sum = GROUP_PRIOR_DAYS * _by_measure(PRIOR_SDS)
    group_sd = (sd_sum.sum(axis=1, keepdims=True) + prior_sum) / (
        weight.sum(axis=1, keepdims=True) + GROUP_PRIOR_DAYS
    )
    return np.asarray((sd_sum + ANIMAL_PRIOR_DAYS * group_sd) / (weight + ANIMAL_PRIOR_DAYS)) ** 2
