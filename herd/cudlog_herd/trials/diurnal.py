"""A cow-period's mean activity in each hour after feeding."""

from datetime import datetime, time, timedelta

import numpy as np

from cudlog.arrays import Float64Array
from cudlog.units import HOUR_S, MINUTE_S
from cudlog_herd.farm import Farm
from cudlog_herd.intervals import compute_bin_durations, intersect_intervals, merge_intervals
from cudlog_herd.trials.timelines import PeriodTimeline


def find_feeding_time(farm: Farm, period: PeriodTimeline) -> time | None:
    """Return the first time of the farm day at which the period's timetable offers a feed.

    None if the timetable has no times.
    """
    day, diet_farm = period.entry.end, period.days.farm
    day_start = diet_farm.get_day_start(day)
    for source in (diet_farm, farm.select_animal(period.entry.animal)):
        timetable = source.get_timetable(day)
        starts_s = [start_s for start_s, _ in timetable.entries] if timetable else []
        if any(starts_s):
            times = [time(*divmod(start_s // MINUTE_S, 60)) for start_s in starts_s]
            return min(times, key=lambda start: (start < day_start, start))
    return None


def compute_diurnal_profile(
    period: PeriodTimeline, is_valid: list[bool], feeding_time: time
) -> Float64Array:
    """Return minutes of eating and of rumination per observed hour of the valid days: (2, 24).

    Hours count from the most recent `feeding_time`. One that was never observed is NaN.
    """
    entry, timeline, days = period
    zone = days.farm.require_zone()
    dates = [entry.start + timedelta(offset) for offset in range(-1, len(days.dates) + 2)]
    feedings_s = np.array([datetime.combine(day, feeding_time, zone).timestamp() for day in dates])
    edges_s = np.minimum(feedings_s[:-1, None] + HOUR_S * np.arange(25), feedings_s[1:, None])
    valid_days = merge_intervals(np.column_stack((days.edges_s[:-1], days.edges_s[1:]))[is_valid])
    observed_s, *active_s = (
        np.append(compute_bin_durations(intersect_intervals(part, valid_days), edges_s.ravel()), 0)
        .reshape(-1, 25)[:, :24]
        .sum(0)
        for part in (timeline.listening, timeline.eating, timeline.rumination)
    )
    return np.asarray(60 * np.array(active_s) / np.where(observed_s > 0, observed_s, np.nan))
