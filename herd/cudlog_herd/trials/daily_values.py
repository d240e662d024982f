"""Converts a day of the summary to values for 24 fully observed hours."""

import numpy as np
from numpy.typing import NDArray

from cudlog.units import DAY_MIN, MINUTE_S
from cudlog_herd.bouts.observed_time import MAX_BRIDGED_GAP_S
from cudlog_herd.intervals import Intervals, compute_bin_durations, merge_intervals
from cudlog_herd.summary.table import Row

DERIVED_COLUMNS = ("chewing_min", "rumination_bout_min", "eating_bout_min", "chews_per_min")
SCALING_COLUMNS = (
    *("period_min", "long_gap_min", "rumination_min", "eating_min"),
    *("heard_rumination_min", "heard_eating_min"),
)
"""The columns from which `convert_to_24_h` computes its factors."""

_TOTAL_COLUMNS = (
    *("listened_min", "rumination_min", "eating_min", "chewing_min"),
    *("intake_kg", "intake_low_kg", "intake_high_kg"),
)
_EVENT_COLUMNS = ("rumination_bouts", "eating_bouts", "meals")
_COUNT_COLUMNS = {
    ("rumination",): ("rumination_chews", "boluses"),
    ("eating",): ("eating_chews", "eating_bites"),
    ("rumination", "eating"): ("jaw_movements", "n_bite", "n_chew", "n_chew_bite"),
}


def compute_long_gap_minutes(listening: Intervals, edges_s: NDArray[np.int64]) -> list[float]:
    """Return each day's time in which a whole bout could have been missed.

    A bout in a short gap is still counted from its observed part, so each gap is reduced by
    MAX_BRIDGED_GAP_S, which is about the length of a bout.
    """
    padded = merge_intervals(listening + np.array([-0.5, 0.5]) * MAX_BRIDGED_GAP_S)
    gaps_s = np.maximum(np.diff(edges_s) - compute_bin_durations(padded, edges_s), 0)
    return list(map(float, gaps_s / MINUTE_S))


def convert_to_24_h(day: Row) -> Row:
    """Scale the totals to 24 h, and the observed counts also to the unobserved time."""
    if not (period_min := day.get("period_min")):
        return day
    factors = dict.fromkeys(_TOTAL_COLUMNS, DAY_MIN / period_min)
    counted_min = max(period_min - (day.get("long_gap_min") or 0), 1)
    factors |= dict.fromkeys(_EVENT_COLUMNS, DAY_MIN / counted_min)
    for activities, columns in _COUNT_COLUMNS.items():
        total_min, heard_min = (
            sum(day.get(f"{prefix}{activity}_min") or 0 for activity in activities)
            for prefix in ("", "heard_")
        )
        ratio = total_min / heard_min if total_min and heard_min else 1
        factors |= dict.fromkeys(columns, ratio * DAY_MIN / period_min)
    return day | {
        column: factor * day[column]
        for column, factor in factors.items()
        if day.get(column) is not None
    }


def derive_measures(day: Row) -> Row:
    """Return DERIVED_COLUMNS, or nothing if the day's totals are blank."""
    if day["rumination_min"] is None or day["eating_min"] is None:
        return {}
    scaled = convert_to_24_h(day)

    def compute_ratio(numerator: float | None, denominator: float | None) -> float | None:
        return round(numerator / denominator, 2) if numerator and denominator else None

    return {
        "chewing_min": round(day["rumination_min"] + day["eating_min"], 2),
        "rumination_bout_min": compute_ratio(scaled["rumination_min"], scaled["rumination_bouts"]),
        "eating_bout_min": compute_ratio(scaled["eating_min"], scaled["eating_bouts"]),
        "chews_per_min": compute_ratio(day["rumination_chews"], day["heard_rumination_min"]),
    }
