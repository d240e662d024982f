"""The hours and days for which minutes are compared, and the rule for partial ones."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo

import numpy as np

from cudlog.formats.datetimes import format_time
from cudlog.formats.text import format_name_list
from cudlog.units import HOUR_S, MINUTE_S
from cudlog_herd.farm import Farm
from cudlog_trainer.bouts.agreement import BoutComparison, MinutePair, Period
from cudlog_trainer.bouts.monitor import COVERAGE_TOLERANCE
from cudlog_trainer.bouts.observations import EmitNote

# Observers rarely watch for whole days. A day is partial below this fraction of their usual one.
MIN_SESSION_FRACTION = 0.75


@dataclass(frozen=True)
class PeriodCalendar:
    """Days from the farm's day start, or from midnight if there is no farm or time zone."""

    zone: tzinfo | None
    farm: Farm | None = None

    def get_day_start_s(self, animal: str, day: date) -> float:
        if self.farm:
            return self.farm.select_animal(animal).get_day_start_s(day)
        return datetime.combine(day, time(), self.zone or UTC).timestamp()

    def get_day(self, animal: str, time_s: float) -> Period:
        day = datetime.fromtimestamp(time_s, self.zone or UTC).date()
        day -= timedelta(time_s < self.get_day_start_s(animal, day))
        start_s, end_s = (self.get_day_start_s(animal, day + timedelta(n)) for n in (0, 1))
        return Period(day.isoformat(), start_s, end_s, (end_s - start_s) / MINUTE_S)

    def get_hour(self, origin_s: float | None, time_s: float) -> Period:
        """Count hours from `origin_s`, or use clock hours if it is None."""
        zone = self.zone or UTC
        if origin_s is None:
            origin_s = -(datetime.fromtimestamp(time_s, zone).utcoffset() or timedelta()).seconds
        start_s = origin_s + (time_s - origin_s + COVERAGE_TOLERANCE) // HOUR_S * HOUR_S
        return Period(format_time(start_s, zone), start_s, start_s + HOUR_S, HOUR_S / MINUTE_S)


def create_track_periods(name: str, by_hour: bool) -> Callable[[float], Period]:
    """Return the period function of a track without a date: its hours, or the whole track."""

    def get_period(time_s: float) -> Period:
        if not by_hour:
            return Period(name, -np.inf, np.inf)
        hour = int(time_s // HOUR_S)
        start_s = HOUR_S * hour
        return Period(f"{name} hour {hour + 1:02}", start_s, start_s + HOUR_S, HOUR_S / MINUTE_S)

    return get_period


def omit_partial_periods(
    comparison: BoutComparison, min_coverage: float, has_sessions: bool, emit_note: EmitNote
) -> BoutComparison:
    """Remove the pairs that cover less than `min_coverage` of their period, and name them.

    With `has_sessions`, the usual observed part of a day replaces the whole day.
    """
    fractions = np.array([_get_fraction(pair) for pair in comparison.pairs])
    min_fraction = min_coverage
    if has_sessions and len(fractions):
        # Weighted by duration, so that sessions that end just after midnight do not lower it.
        usual = np.quantile(fractions, 0.5, weights=fractions, method="inverted_cdf")
        if usual < min_coverage:
            min_fraction = min(MIN_SESSION_FRACTION * usual, min_coverage)
    whole = []
    partial_names: dict[str, None] = {}
    for pair, fraction in zip(comparison.pairs, fractions, strict=True):
        if fraction >= min_fraction - COVERAGE_TOLERANCE:
            whole.append(pair)
        else:
            partial_names[f"{pair.animal} {pair.period} ({pair.compared_min:.0f} min)"] = None
    if partial_names:
        emit_note(
            f"Omitted {len(partial_names)} partial periods from the minutes, because under "
            f"{min_fraction:.0%} of each was compared: {format_name_list(list(partial_names))}."
        )
    return BoutComparison(whole, comparison.confusions)


def _get_fraction(pair: MinutePair) -> float:
    return pair.compared_min / pair.whole_min if pair.whole_min else 1.0
