"""The farm's local days and hours. A day lasts 23 or 25 hours when the clocks change."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from itertools import groupby, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cudlog.arrays import BoolArray, IndexArray
from cudlog.formats.datetimes import format_time
from cudlog.units import HOUR_S, MINUTE_S
from cudlog_herd.farm import Farm
from cudlog_herd.intake import barn


@dataclass(frozen=True)
class Periods:
    """Consecutive days or hours."""

    farm: Farm
    """One animal's view, from `Farm.select_animal`."""
    edges_s: NDArray[np.int64]
    """Unix seconds, in whole minutes: the start of each period, then the end of the last."""
    dates: list[date]
    """For each period, the date on which its farm day began."""
    is_hourly: bool = False

    @cached_property
    def days(self) -> Periods:
        """The whole days, after the earlier days on which their intake depends."""
        first_day = self.dates[0]
        if any(map(self.farm.is_barn_day, dict.fromkeys(self.dates))):
            first_day -= timedelta(barn.HISTORY_DAYS)
        return create_day_periods(self.farm, first_day, self.dates[-1])

    @property
    def history_start_s(self) -> int:
        """The time from which a timeline is needed."""
        return int(self.days.edges_s[0])

    @cached_property
    def is_barn_day(self) -> BoolArray:
        return np.array(list(map(self.farm.is_barn_day, self.dates)))

    @cached_property
    def feed_segments(self) -> tuple[NDArray[np.int64], IndexArray]:
        """The edges of `days`, of the periods and of the feeds; and each segment's feed, or -1."""
        minutes_s = np.arange(self.history_start_s, self.edges_s[-1], MINUTE_S)
        feed_indices = self.farm.get_feed_indices(minutes_s)
        changes_s = minutes_s[1:][np.diff(feed_indices) != 0]
        changes_s = changes_s[changes_s > self.edges_s[0]]
        edges_s = np.unique(np.concatenate((self.days.edges_s, self.edges_s, changes_s)))
        return edges_s, feed_indices[(edges_s[:-1] - edges_s[0]) // MINUTE_S]

    @cached_property
    def time_columns(self) -> dict[str, list[Any]]:
        """The summary's columns that identify each period."""
        zone, starts_s = self.farm.require_zone(), self.edges_s[:-1].tolist()
        local_times = [datetime.fromtimestamp(start_s, zone) for start_s in starts_s]
        columns: dict[str, list[Any]] = {
            "date": [day.isoformat() for day in self.dates],
            "start": [format_time(start_s, zone) for start_s in starts_s],
            # R's as.POSIXct discards the time of day that follows a "T".
            "start_time_utc": [str(local.astimezone(UTC)) for local in local_times],
        }
        if self.is_hourly:
            days = groupby(self.dates)
            columns["hour"] = [hour for _, hours in days for hour, _ in enumerate(hours)]
            columns["clock_hour"] = [round(t.hour + t.minute / 60, 2) for t in local_times]
        return columns


def create_day_periods(farm: Farm, first_day: date, last_day: date) -> Periods:
    """Return the days from `first_day` to `last_day`, inclusive."""
    dates = [first_day + timedelta(offset) for offset in range((last_day - first_day).days + 2)]
    return Periods(farm, np.array([farm.get_day_start_s(day) for day in dates]), dates[:-1])


def create_hour_periods(farm: Farm, first_day: date, last_day: date) -> Periods:
    """Return the hours of those days, counted from the start of each day."""
    days = create_day_periods(farm, first_day, last_day)
    date_by_start_s = {
        start_s: day
        for day, bounds in zip(days.dates, pairwise(days.edges_s.tolist()), strict=True)
        for start_s in range(*bounds, HOUR_S)
    }
    edges_s = np.array([*date_by_start_s, days.edges_s[-1]])
    return Periods(farm, edges_s, list(date_by_start_s.values()), is_hourly=True)
