"""A farm's settings, parsed: time zone, day start, feeding, meal criterion and bout model."""

import re
import sqlite3
from bisect import bisect
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import date, datetime, time, timedelta, tzinfo
from functools import cached_property
from itertools import pairwise
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cudlog.arrays import IndexArray
from cudlog.errors import ConfigError, CudlogError, ModelError
from cudlog.formats import datetimes
from cudlog.formats.text import read_text
from cudlog.store.connection import begin_transaction
from cudlog.units import MINUTE_S
from cudlog_herd.bouts import MEAL_CRITERION_S
from cudlog_herd.bouts.model import BoutModel, load_bout_model, parse_bout_model
from cudlog_herd.intake.estimation import BARN, DEFAULT_COEFFICIENTS, IntakeCoefficients
from cudlog_herd.intake.timetable import (
    FeedingTimetable,
    normalise_feed_name,
    parse_feed_name,
    parse_timetable,
)
from cudlog_herd.store import settings as stored
from cudlog_herd.store.database import HerdConnection
from cudlog_herd.store.roster import GroupHistory, Roster, list_roster_rows
from cudlog_herd.timeline.reader import MAX_MEAL_CRITERION_S


class Routine(NamedTuple):
    """The settings that apply from the farm day `first_day`."""

    first_day: date
    day_start: time
    timetable: FeedingTimetable | None


type _Schedule = tuple[Routine, ...]
"""In order of date. The first routine starts at `date.min`."""


@dataclass(frozen=True, eq=False)
class Farm:
    """`day_start` and `timetable` are the defaults. The methods also apply the roster."""

    zone: tzinfo | None
    day_start: time
    timetable: FeedingTimetable | None
    meal_criterion_s: float
    coefficients: Mapping[str, IntakeCoefficients]
    """By feed: the calibrated coefficients, or else the published ones."""
    bout_model_path: str | None
    """The file that the bout model came from. None selects the shipped model."""
    bout_model_json: str | None = field(repr=False)
    roster: Roster = field(default_factory=Roster, repr=False)
    overridden: frozenset[str] = frozenset()
    """The settings that were given as options. They take precedence over the roster."""
    schedule: _Schedule = ()
    """Set by `select_animal` and `select_diet`. Empty selects that of an animal in no group."""

    @cached_property
    def bout_model(self) -> BoutModel:
        """Parsed on first use. Raises ModelError if only the path of a lost file is stored."""
        if self.bout_model_path is None:
            return load_bout_model()
        if self.bout_model_json is None:
            raise ModelError(
                f"The farm's bout model {self.bout_model_path} is missing or invalid, and the herd "
                "database has no copy. Store it with `cudlog farm --bout-model FILE`, or select "
                "the shipped model with --bout-model ''."
            )
        return parse_bout_model(self.bout_model_json, f"The stored copy of {self.bout_model_path}")

    def require_zone(self) -> tzinfo:
        """Return `zone`. Raises ConfigError if it is not set."""
        if self.zone is None:
            raise ConfigError(
                "The farm's time zone is not set. Give --tz, such as --tz Europe/Dublin, "
                "or store it in the herd database with `cudlog farm`."
            )
        return self.zone

    def select_animal(self, animal: str) -> Farm:
        """Return the farm with the day starts and timetables of the groups of `animal`.

        Animals with the same history of groups share one object, which can be a cache key.
        """
        history = self.roster.get_history(animal)
        if history not in self._farms_by_history:
            schedule = self._create_schedule(history)
            if schedule not in self._farms_by_schedule:
                self._farms_by_schedule[schedule] = replace(self, schedule=schedule)
            self._farms_by_history[history] = self._farms_by_schedule[schedule]
        return self._farms_by_history[history]

    def select_diet(self, feeding: str | None, treatment: str) -> Farm:
        """Return the farm with one timetable on all days, for a period of a trial.

        `feeding` decides, or else `treatment` if a feed has that name. Otherwise nothing changes.
        Raises ConfigError if `feeding` is not a feed name or a timetable.
        """
        if not feeding:
            feeding = normalise_feed_name(treatment)
            if feeding not in (*self.coefficients, *self.scheduled_feeds):
                return self
        timetable = parse_timetable(feeding)
        if timetable not in self._farms_by_diet:
            self._farms_by_diet[timetable] = replace(
                self,
                timetable=timetable,
                overridden=self.overridden | {"feeding"},
                schedule=tuple(routine._replace(timetable=timetable) for routine in self._routines),
            )
        return self._farms_by_diet[timetable]

    def get_group_at(self, animal: str, time_s: float) -> str | None:
        return self.roster.get_group(animal, self.select_animal(animal).get_date(time_s))

    def get_day_start(self, day: date) -> time:
        return self._get_routine(day).day_start

    def get_day_start_s(self, day: date) -> int:
        """Return the Unix time, in whole minutes, at which the farm day `day` starts."""
        start = datetime.combine(day, self.get_day_start(day), self.require_zone())
        return int(start.timestamp()) // MINUTE_S * MINUTE_S

    def get_date(self, time_s: float) -> date:
        """Return the date of the farm day that contains the Unix time `time_s`."""
        day = datetime.fromtimestamp(time_s, self.require_zone()).date()
        return day if time_s >= self.get_day_start_s(day) else day - timedelta(1)

    def parse_range(self, start: str | None, end: str | None) -> tuple[float, float]:
        """Return [start, end) in Unix seconds. A date includes that whole farm day."""
        return datetimes.parse_range(start, end, self.zone, self.get_day_start_s)

    def get_timetable(self, day: date) -> FeedingTimetable | None:
        return self._get_routine(day).timetable

    def is_barn_day(self, day: date) -> bool:
        """Whether the published barn model applies to the whole of `day`."""
        timetable = self.get_timetable(day)
        is_published = self.coefficients[BARN] is DEFAULT_COEFFICIENTS[BARN]
        return is_published and timetable is not None and timetable.feeds == (BARN,)

    @cached_property
    def feeds(self) -> tuple[str, ...]:
        """The feeds that `get_feed_indices` indexes."""
        return _list_feeds(self._routines)

    @cached_property
    def scheduled_feeds(self) -> tuple[str, ...]:
        """The feeds of every timetable, of any group and on any day."""
        routines = list(self._routines)
        for group in self.roster.groups:
            routines += self._create_schedule(((date.min, group),))
        return _list_feeds(routines)

    def get_feed_indices(self, times_s: NDArray[np.int64]) -> IndexArray:
        """Return an index into `feeds`, or -1, for each of the ascending Unix times `times_s`."""
        indices = np.full(len(times_s), -1, np.intp)
        changes_s = [self.get_day_start_s(routine.first_day) for routine in self._routines[1:]]
        edges = [0, *np.searchsorted(times_s, changes_s), len(times_s)]
        for routine, (first, stop) in zip(self._routines, pairwise(edges), strict=True):
            if (timetable := routine.timetable) and first < stop:
                lookup = np.array([self.feeds.index(feed) for feed in timetable.feeds])
                local_indices = timetable.get_feed_indices(times_s[first:stop], self.require_zone())
                indices[first:stop] = lookup[local_indices]
        return indices

    @cached_property
    def _routines(self) -> _Schedule:
        return self.schedule or self._create_schedule(())

    @cached_property
    def _farms_by_history(self) -> dict[GroupHistory, Farm]:
        return {}

    @cached_property
    def _farms_by_schedule(self) -> dict[_Schedule, Farm]:
        return {self._routines: self}

    @cached_property
    def _farms_by_diet(self) -> dict[FeedingTimetable, Farm]:
        return {}

    def _get_routine(self, day: date) -> Routine:
        return self._routines[bisect(self._routines, day, key=attrgetter("first_day")) - 1]

    def _create_schedule(self, history: GroupHistory) -> _Schedule:
        routines: list[Routine] = []
        for day, settings in self.roster.list_settings(history):
            texts = {name: text for name, text in settings.items() if name not in self.overridden}
            day_start, feeding = texts.get("day_start"), texts.get("feeding")
            routine = Routine(
                day,
                parse_day_start(day_start) if day_start else self.day_start,
                parse_timetable(feeding) if feeding else self.timetable,
            )
            if not routines or routine[1:] != routines[-1][1:]:
                routines.append(routine)
        return tuple(routines)


def read_farm(herd: HerdConnection, **overrides: str | None) -> Farm:
    """Parse the stored settings. Raises a CudlogError if one is invalid.

    The keywords are tz, day_start, feeding, meal_criterion and bout_model, as a user types them.
    None selects the stored value, and "" the default.
    """
    options = _clean_settings(overrides)
    settings = {name: text for name, text in (stored.read_settings(herd) | options).items() if text}
    model_json = None
    if model_path := settings.get("bout_model"):
        model_json = (
            _read_model_file(model_path)
            if "bout_model" in options
            else stored.read_bout_model_json(herd, model_path) or _import_model(herd, model_path)
        )
    rows = stored.read_coefficient_rows(herd)
    return Farm(
        datetimes.parse_zone(settings["tz"]) if "tz" in settings else None,
        parse_day_start(settings.get("day_start", "00:00")),
        parse_timetable(settings["feeding"]) if "feeding" in settings else None,
        _parse_meal_criterion(settings.get("meal_criterion")),
        DEFAULT_COEFFICIENTS | {row["feed"]: IntakeCoefficients(**row) for row in rows},
        model_path,
        model_json,
        Roster(list_roster_rows(herd)),
        frozenset(options),
    )


def save_farm_settings(herd: HerdConnection, **overrides: str | None) -> None:
    """Store the keywords of `read_farm`, if all are valid. A bout model's content is stored too."""
    settings = _clean_settings(overrides)
    if settings.get("bout_model"):
        settings["bout_model"] = str(Path(settings["bout_model"]).resolve())
    with begin_transaction(herd):
        farm = read_farm(herd, **settings)
        stored.write_settings(herd, settings)
        if "bout_model" in settings:
            stored.delete_bout_model_json(herd)
            if farm.bout_model_json:
                stored.write_bout_model_json(herd, settings["bout_model"], farm.bout_model_json)


def save_coefficients(herd: HerdConnection, coefficients: IntakeCoefficients) -> None:
    stored.write_coefficient_row(herd, asdict(coefficients))


def delete_coefficients(herd: HerdConnection, feed: str) -> None:
    """Raises ConfigError if `feed` has no calibrated coefficients."""
    stored.delete_coefficient_row(herd, parse_feed_name(feed))


def parse_day_start(text: str) -> time:
    match = re.fullmatch(r"([01]?\d|2[0-3])(?:[:.h]?([0-5]\d)(?::00)?)?", text)
    if not match:
        raise ConfigError(f"--day-start {text!r} is not a time of day. Write it like 06:00.")
    return time(int(match[1]), int(match[2] or 0))


def _list_feeds(routines: Iterable[Routine]) -> tuple[str, ...]:
    timetables = (routine.timetable for routine in routines if routine.timetable)
    return tuple(dict.fromkeys(feed for timetable in timetables for feed in timetable.feeds))


def _clean_settings(settings: Mapping[str, str | None]) -> dict[str, str]:
    return {name: text.strip() for name, text in settings.items() if text is not None}


def _read_model_file(path: str) -> str:
    model_json = read_text(path)
    parse_bout_model(model_json, path)  # validation only
    return model_json


def _import_model(herd: HerdConnection, path: str) -> str | None:
    """Copy a model into a database from 0.1.0, which stored only `path`. None if it is lost."""
    try:
        model_json = _read_model_file(path)
    except OSError, CudlogError:
        return None
    with suppress(sqlite3.OperationalError):  # a read-only database continues to use the file
        stored.write_bout_model_json(herd, path, model_json)
    return model_json


def _parse_meal_criterion(text: str | None) -> float:
    if text is None:
        return MEAL_CRITERION_S
    minutes = float(text.replace(",", ".")) if re.fullmatch(r"\d+([.,]\d+)?", text) else 0
    if not 0 < MINUTE_S * minutes <= MAX_MEAL_CRITERION_S:
        raise ConfigError(
            f"--meal-criterion {text!r} is invalid. "
            f"Give minutes, above 0 and up to {MAX_MEAL_CRITERION_S // MINUTE_S}."
        )
    return MINUTE_S * minutes
