"""The timeline and the farm days of each cow-period of a trial."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from cudlog.errors import ConfigError
from cudlog.units import DAY_S
from cudlog_herd.farm import Farm
from cudlog_herd.store.animal_ids import check_animal_spelling
from cudlog_herd.store.database import HerdConnection
from cudlog_herd.summary.periods import Periods, create_day_periods
from cudlog_herd.timeline.reader import AnimalTimeline, read_timeline
from cudlog_herd.trials.design import CowPeriod

# Periods this close share one timeline, which reads about as many days of context anyway.
_MAX_SHARED_GAP_S = 15 * DAY_S
_UNKNOWN_FEED = "feed without coefficients"


class PeriodTimeline(NamedTuple):
    entry: CowPeriod
    timeline: AnimalTimeline
    days: Periods
    """Its farm has the animal's day start and the period's diet."""


def iter_period_timelines(
    herd: HerdConnection, farm: Farm, design: list[CowPeriod]
) -> Iterator[PeriodTimeline]:
    """Yield the entries of `design` in order. Raises DataError if an ID is probably misspelt."""
    check_animal_spelling(herd, dict.fromkeys(entry.animal for entry in design))
    get_days = lru_cache(64)(create_day_periods)
    runs: list[list[tuple[CowPeriod, Periods]]] = []
    for entry in design:
        days = get_days(_select_farm(farm, entry), entry.start, entry.end)
        previous_entry, previous_days = runs[-1][-1] if runs else (entry, days)
        gap_s = days.edges_s[0] - previous_days.edges_s[-1]
        if previous_entry.animal != entry.animal or not 0 <= gap_s <= _MAX_SHARED_GAP_S:
            runs.append([])
        runs[-1].append((entry, days))
    for run in runs:
        start_s = min(days.history_start_s for _, days in run)
        entry, last_days = run[-1]
        end_s = last_days.edges_s[-1]
        timeline = read_timeline(herd, farm.bout_model, entry.animal, start_s, end_s)
        yield from (PeriodTimeline(entry, timeline, days) for entry, days in run)


def _select_farm(farm: Farm, entry: CowPeriod) -> Farm:
    farm = farm.select_animal(entry.animal)
    try:
        return farm.select_diet(entry.factors.get("feed"), entry.treatment)
    except ConfigError:  # a description such as "50% hay": only intake depends on it
        return farm.select_diet(_UNKNOWN_FEED, entry.treatment)
