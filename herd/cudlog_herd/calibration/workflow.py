"""Calibration of a farm: measure the eating during each weighing, fit each feed, store the fits."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, timedelta
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from cudlog.arrays import BoolArray
from cudlog.store.connection import begin_transaction
from cudlog.units import HOUR_S, MINUTE_S
from cudlog_herd.calibration.fitting import FeedCalibration, calibrate_feed, compute_rms
from cudlog_herd.calibration.weighings import Weighing
from cudlog_herd.farm import Farm, save_coefficients
from cudlog_herd.intake.barn import compute_barn_rates
from cudlog_herd.intake.estimation import BARN, DEFAULT_COEFFICIENTS, EatingTotals
from cudlog_herd.intervals import compute_bin_durations
from cudlog_herd.store.animal_ids import check_animal_spelling
from cudlog_herd.store.database import HerdConnection
from cudlog_herd.timeline.estimation import estimate_totals
from cudlog_herd.timeline.reader import read_timeline

# A weighing this long includes other feeds' hours. A shorter one is a test meal of its own feed.
MIN_TIMETABLED_WEIGHING_S = 12 * HOUR_S
_EPSILON = 1e-9  # absorbs rounding errors, and prevents division by zero


def calibrate_farm(
    herd: HerdConnection,
    farm: Farm,
    weighings: Sequence[Weighing],
    *,
    min_coverage: float,
    predictors: Sequence[str] = (),
    dry_run: bool = False,
    on_skipped: Callable[[list[Weighing]], object] = lambda weighings: None,
) -> list[FeedCalibration]:
    """Fit every feed in `weighings`, and store the coefficients unless `dry_run`.

    A fit that is worse than the mean is returned, but not stored.

    `on_skipped` receives any weighings below `min_coverage` before the fits, because they may
    explain the DataError that is raised if a feed cannot be fitted. Nothing is stored in that case.
    """
    check_animal_spelling(herd, (weighing.animal for weighing in weighings))
    if farm.zone is None and len(farm.scheduled_feeds) < 2:  # times with UTC offsets need no zone
        farm = replace(farm, zone=UTC)
    totals, skipped = {}, []
    for weighing in weighings:
        eating, coverage = measure_eating(herd, farm, weighing)
        if coverage >= min_coverage - _EPSILON:
            totals[weighing] = eating
        else:
            skipped.append(weighing)
    if skipped:
        on_skipped(sorted(skipped, key=attrgetter("line")))
    calibrations = [
        _calibrate_rows(
            farm, feed, {row: totals[row] for row in totals if row.feed == feed}, predictors
        )
        for feed in dict.fromkeys(weighing.feed for weighing in weighings)
    ]
    if not dry_run:
        with begin_transaction(herd):
            for calibration in calibrations:
                if not calibration.is_worse_than_mean:
                    save_coefficients(herd, calibration.coefficients)
    return calibrations


def measure_eating(
    herd: HerdConnection, farm: Farm, weighing: Weighing
) -> tuple[EatingTotals, float]:
    """Return the eating during `weighing`, estimated as in the summary, and its coverage."""
    start_s, end_s, farm = weighing.start_s, weighing.end_s, farm.select_animal(weighing.animal)
    day_edges_s = _list_day_edges(farm, weighing)
    timeline = read_timeline(herd, farm.bout_model, weighing.animal, *day_edges_s[[0, -1]])
    minute_edges_s = np.arange(day_edges_s[0], day_edges_s[-1] + 1, MINUTE_S)
    minutes = estimate_totals(timeline, minute_edges_s, day_edges_s)
    edges_s = np.clip(minute_edges_s, start_s, end_s)
    is_offered = _find_offered_minutes(farm, weighing, minute_edges_s[:-1])
    fractions = np.diff(edges_s) / MINUTE_S * is_offered
    # Totals are per minute, so a partial minute is weighted by its fraction of the eating.
    eating_s = compute_bin_durations(timeline.eating, minute_edges_s)
    eating_fractions = compute_bin_durations(timeline.eating, edges_s) / np.maximum(
        eating_s, _EPSILON
    )
    weights = np.where(eating_s > _EPSILON, eating_fractions * is_offered, fractions)
    predictors = (minutes.eating_bites, minutes.eating_min, minutes.chewing_energy)
    totals = EatingTotals(*(float(weights @ values) for values in predictors))
    return totals, float(fractions @ minutes.classified_min / max(fractions.sum(), _EPSILON))


def format_calibration_row(calibration: FeedCalibration) -> dict[str, object]:
    """Return the rounded output columns of `cudlog calibrate`."""
    coefficients, weighed_kg = calibration.coefficients, calibration.weighed_kg
    errors_kg, published_kg = calibration.held_out_kg - weighed_kg, calibration.published_kg
    return {
        "feed": coefficients.feed,
        "animals": calibration.animal_count,
        "weighings": len(weighed_kg),
        "g_per_bite": float(f"{1000 * coefficients.kg_per_bite:.4g}") or None,
        "kg_per_min": float(f"{coefficients.kg_per_eating_min:.4g}") or None,
        "kg_per_energy": float(f"{coefficients.kg_per_chewing_energy:.4g}") or None,
        "low_ratio": round(coefficients.low_ratio, 2),
        "high_ratio": round(coefficients.high_ratio, 2),
        "bias_kg": round(float(errors_kg.mean()), 3),
        "rmse_kg": round(calibration.rmse_kg, 3),
        "rmse_pct": round(round(compute_rms(100 * errors_kg / weighed_kg.mean()), 3), 1),
        "published_rmse_kg": (
            None if published_kg is None else round(compute_rms(published_kg - weighed_kg), 3)
        ),
        "mean_rmse_kg": round(calibration.mean_rmse_kg, 3),
        "r2": None if calibration.r_squared is None else round(calibration.r_squared, 3),
    }


def _calibrate_rows(
    farm: Farm, feed: str, totals: Mapping[Weighing, EatingTotals], predictors: Sequence[str]
) -> FeedCalibration:
    animals, kg = [row.animal for row in totals], [row.kg for row in totals]
    day_counts = [row.day_count for row in totals] if all(map(_is_daily, totals)) else None
    calibration = calibrate_feed(feed, animals, [*totals.values()], kg, predictors, day_counts)
    if feed not in DEFAULT_COEFFICIENTS:
        return calibration
    published_kg = [_estimate_published_kg(farm, *item) for item in totals.items()]
    return replace(calibration, published_kg=np.array(published_kg))


def _estimate_published_kg(farm: Farm, weighing: Weighing, totals: EatingTotals) -> float:
    """Apply the feed's default model, taking a day in the barn as an ordinary day."""
    is_all_day = _is_daily(weighing) and not _has_other_feeds(
        farm.select_animal(weighing.animal), weighing
    )
    if weighing.feed == BARN and is_all_day:
        daily_min = np.array([totals.eating_min / weighing.day_count])
        return totals.eating_min * float(compute_barn_rates(daily_min, np.array([True]))[0, 0])
    return DEFAULT_COEFFICIENTS[weighing.feed].estimate_kg(totals)


def _is_daily(weighing: Weighing) -> bool:
    return weighing.end_s - weighing.start_s >= MIN_TIMETABLED_WEIGHING_S


def _list_days(farm: Farm, weighing: Weighing) -> list[date]:
    first_day, last_day = farm.get_date(weighing.start_s), farm.get_date(weighing.end_s - 1)
    return [first_day + timedelta(offset) for offset in range((last_day - first_day).days + 1)]


def _list_day_edges(farm: Farm, weighing: Weighing) -> NDArray[np.int64]:
    days = _list_days(farm, weighing)
    return np.array([farm.get_day_start_s(day) for day in (*days, days[-1] + timedelta(1))])


def _has_other_feeds(farm: Farm, weighing: Weighing) -> bool:
    """Whether the timetables during `weighing` have its feed and another."""
    timetables = filter(None, map(farm.get_timetable, _list_days(farm, weighing)))
    feeds = {feed for timetable in timetables for feed in timetable.feeds}
    return feeds > {weighing.feed}


def _find_offered_minutes(farm: Farm, weighing: Weighing, starts_s: NDArray[np.int64]) -> BoolArray:
    if _is_daily(weighing) and _has_other_feeds(farm, weighing):
        return np.asarray(farm.get_feed_indices(starts_s) == farm.feeds.index(weighing.feed))
    return np.ones(len(starts_s), bool)
