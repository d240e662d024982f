"""Prediction of the time at which a device's battery will be empty. Times are Unix seconds.

Each boot is taken as one pack. A pack that was changed early shows only a lower limit of its run
time. Such packs never lower the prediction, or following it would shorten it without end.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from cudlog.store.clock_correction import Boot
from cudlog.system.power_supply import CHARGING, Battery
from cudlog.units import DAY_S, HOUR_S
from cudlog_herd.store.device_reports import DatedReport

CHANGE_HORIZON_S = 26 * HOUR_S  # until tomorrow's round, which may be two hours later
_MIN_EMPTY_GAP_S = HOUR_S // 2  # after a longer gap before the next boot, the pack had run out
_RECENT_PACK_COUNT = 5  # capacity falls with age and cold
_MIN_PACK_S = 4 * HOUR_S  # a shorter boot is a bench test or a restart
_MAX_PACK_S = 14 * DAY_S  # a longer boot has mains power
_MAX_RUN_RATIO = 2  # runs that differ by more are not from the same kind of pack
_MAX_GAUGE_PERCENT = 90  # above this, too little is used to extrapolate from


@dataclass(frozen=True)
class BatteryForecast:
    start_s: float | None
    """When the pack was connected."""
    empty_s: float | None
    gauge: Battery | None = None
    gauge_s: float = 0.0
    """The time of the `gauge` reading."""
    run_time_s: float | None = None
    """That of the earlier packs."""
    is_lower_limit: bool = False
    """No earlier pack ran out, so `run_time_s` is the longest that one was used."""

    def is_due(self, at_s: float) -> bool:
        is_ending = self.empty_s is not None and self.empty_s < at_s + CHANGE_HORIZON_S
        return is_ending or bool(self.gauge and self.gauge.is_low)


def forecast_battery(
    boots: Sequence[Boot], latest: DatedReport | None, at_s: float
) -> BatteryForecast | None:
    """Return None if there is no gauge and no prediction. `boots` are in order of number."""
    runs = sorted(
        (origin_s, boot.end_s)
        for boot in boots
        if (origin_s := boot.confirmed_origin_utc) and origin_s <= at_s
    )
    is_current_dated = bool(runs) and boots[-1].confirmed_origin_utc is not None
    start_s, elapsed_s = runs[-1] if is_current_dated else (None, 0.0)
    # A record from before the latest boot describes another pack.
    if latest and (gauge := latest.report.status.battery) and latest.time_s >= (start_s or 0):
        run_time_s, _ = _estimate_run_time(runs)
        return _forecast_from_gauge(gauge, latest, run_time_s)
    run_time_s, is_lower_limit = _estimate_run_time(runs)
    if start_s is None or run_time_s is None or elapsed_s > _MAX_RUN_RATIO * run_time_s:
        return None
    return BatteryForecast(start_s, start_s + run_time_s, None, 0.0, run_time_s, is_lower_limit)


def _forecast_from_gauge(
    gauge: Battery, latest: DatedReport, run_time_s: float | None
) -> BatteryForecast:
    uptime_s, empty_s = latest.report.status.uptime_s, None
    if gauge.percent is not None and gauge.status not in (CHARGING, "full", "not charging"):
        # A pack that was not full gives too short a time, so it is listed early and not late.
        if gauge.percent <= _MAX_GAUGE_PERCENT and uptime_s >= _MIN_PACK_S:
            run_time_s = uptime_s * 100 / (100 - gauge.percent)
        empty_s = run_time_s and latest.time_s + run_time_s * gauge.percent / 100
    return BatteryForecast(latest.boot_start_s, empty_s, gauge, latest.time_s)


def _estimate_run_time(runs: Sequence[tuple[float, float]]) -> tuple[float | None, bool]:
    """Return the run time of the packs before the last of `runs`, and if it is a lower limit."""
    packs = [
        (duration_s, next_start_s - start_s - duration_s >= _MIN_EMPTY_GAP_S)
        for (start_s, duration_s), (next_start_s, _) in pairwise(runs)
        if duration_s >= _MIN_PACK_S
    ]
    longest_s = max((duration_s for duration_s, _ in packs), default=0)
    emptied_s = [
        duration_s
        for duration_s, is_emptied in packs
        if is_emptied and duration_s * _MAX_RUN_RATIO >= longest_s
    ]
    if longest_s > _MAX_PACK_S or (not emptied_s and len(packs) < 2):
        return None, False
    return min(emptied_s[-_RECENT_PACK_COUNT:], default=longest_s), not emptied_s
