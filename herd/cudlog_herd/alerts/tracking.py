"""A herd's baselines and episodes, advanced one UTC day at a time. Times are Unix seconds.

The state at the start of a day depends only on earlier data, so it can be saved and resumed.
"""

import copy
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import batched

import msgspec
import numpy as np

from cudlog.arrays import BoolArray, FloatArray, IndexArray
from cudlog.units import DAY_H, DAY_S, HOUR_S
from cudlog_herd.alerts import drops
from cudlog_herd.alerts.episodes import (
    Episode,
    HourStatistics,
    SubjectState,
    close_episode,
    update_subject,
)
from cudlog_herd.store.episode_closures import Closure, ClosureReason

# A day enters the history after this time, when no 24-hour window overlaps it any more.
HISTORY_DELAY_DAYS = 2
_DAYS_PER_CHUNK = 64  # limits the memory for a long history
_HISTORY_SHAPE = (len(drops.MEASURES), drops.HISTORY_DAYS)
_UNGROUPED = ""  # a group's name is never empty


@dataclass(frozen=True)
class HerdHours:
    """Hourly data for complete UTC days. Arrays have shape (animals, hours)."""

    start_s: int
    animals: Sequence[str]
    active_min: FloatArray
    """Has a first axis for ACTIVITIES."""
    listened_min: FloatArray
    latest_hours: IndexArray
    """Shape (animals,). The last hour that may change each animal's episode."""
    get_group: Callable[[str, float], str | None] = lambda animal, time_s: None


class HerdState(msgspec.Struct):
    """The state at `time_s`, which is midnight UTC."""

    time_s: int
    history_min: dict[str, bytes] = {}
    """By animal, the float32 totals of its normal days, with shape (MEASURES, HISTORY_DAYS)."""
    animals: dict[str, SubjectState] = {}
    groups: dict[str, SubjectState] = {}
    hourly_deviations: dict[str, list[list[float]]] = {}
    """By group, the result of `add_hourly_deviations`."""


@dataclass(frozen=True)
class SubjectEpisode:
    """An episode of `animal` or, if that is None, of `group`."""

    animal: str | None
    group: str | None
    episode: Episode


@dataclass(frozen=True)
class LatestStatistics:
    """Each animal's values at its latest hour. Arrays have shape (MEASURES, animals)."""

    day_min: FloatArray
    fraction: FloatArray
    baseline_min: FloatArray
    sd: FloatArray
    listened_h: FloatArray
    """Shape (animals,), as is `baseline_days`."""
    baseline_days: IndexArray


@dataclass
class TrackingResult:
    latest: LatestStatistics
    episodes: list[SubjectEpisode] = field(default_factory=list)
    """Those that ended after the initial state, then those that are open."""
    checkpoint: HerdState | None = None


def track_episodes(
    hours: HerdHours,
    closures: Sequence[Closure] = (),
    state: HerdState | None = None,
    checkpoint_s: int | None = None,
) -> TrackingResult:
    """Advance `state` to the end of `hours`, which must start CONTEXT_DAYS before it.

    Without a state, no data may precede `hours`. `closures` are in time order; those before the
    state are ignored. The result has a copy of the state at `checkpoint_s`.
    """
    state = copy.deepcopy(state) if state else HerdState(hours.start_s)
    tracker = _Tracker(hours, state, [item for item in closures if item.time_s >= state.time_s])
    days = range((state.time_s - hours.start_s) // DAY_S, hours.listened_min.shape[1] // DAY_H)
    for chunk in batched(days, _DAYS_PER_CHUNK, strict=False):
        first_day = max(chunk[0] - drops.CONTEXT_DAYS, 0)
        columns = slice(first_day * DAY_H, (chunk[-1] + 1) * DAY_H)
        totals = drops.compute_trailing_totals(
            hours.active_min[..., columns], hours.listened_min[:, columns]
        )
        for day in chunk:
            if hours.start_s + day * DAY_S == checkpoint_s:
                tracker.result.checkpoint = tracker.copy_state(checkpoint_s)
            tracker.advance_day(totals, day * DAY_H, (day - first_day) * DAY_H)
    return tracker.finish()


@dataclass(frozen=True)
class _GroupDay:
    """One group on one day."""

    name: str
    members: IndexArray
    start_s: int
    totals: drops.TrailingTotals
    columns: slice
    """The day's hours in `totals`."""


class _Tracker:
    def __init__(self, hours: HerdHours, state: HerdState, closures: Sequence[Closure]) -> None:
        self.hours, self.state = hours, state
        self.indices = {animal: index for index, animal in enumerate(hours.animals)}
        shape = (len(drops.MEASURES), len(hours.animals))
        self.history_min = np.full((*shape, drops.HISTORY_DAYS), np.nan, "f4")
        for animal, data in state.history_min.items():
            if animal in self.indices:
                history_min = np.frombuffer(data, "<f4").reshape(_HISTORY_SHAPE)
                self.history_min[:, self.indices[animal]] = history_min
        self.closures: defaultdict[tuple[str | None, str], list[Closure]] = defaultdict(list)
        for closure in closures:
            self.closures[closure.animal, closure.group or _UNGROUPED].append(closure)
        day_min, fraction, baseline_min, sd = np.full((4, *shape), np.nan)
        counts = np.zeros(shape[1]), np.zeros(shape[1], np.intp)
        latest = LatestStatistics(day_min, fraction, baseline_min, sd, *counts)
        self.result = TrackingResult(latest)

    def copy_state(self, time_s: int) -> HerdState:
        has_history = np.isfinite(self.history_min).any(axis=(0, 2))
        history_min = {
            animal: self.history_min[:, index].astype("<f4").tobytes()
            for animal, index in self.indices.items()
            if has_history[index]
        }
        return HerdState(
            time_s,
            history_min,
            *copy.deepcopy((self.state.animals, self.state.groups, self.state.hourly_deviations)),
        )

    def advance_day(self, totals: drops.TrailingTotals, hour: int, column: int) -> None:
        """Process the day that starts at index `hour` of the input, and `column` of `totals`."""
        start_s = self.hours.start_s + hour * HOUR_S
        members: defaultdict[str, list[int]] = defaultdict(list)
        for animal, index in self.indices.items():
            members[self.hours.get_group(animal, start_s + DAY_S / 2) or _UNGROUPED].append(index)
        is_assessed = (self.hours.listened_min[:, hour : hour + DAY_H] > 0) & (
            np.arange(hour, hour + DAY_H) <= self.hours.latest_hours[:, None]
        )
        for name, indices in members.items():
            day = _GroupDay(name, np.array(indices), start_s, totals, slice(column, column + DAY_H))
            self._extend_history(day)
            comparison, closure_count = None, 0
            if is_assessed[day.members].any():
                comparison = self._compare_group(day)
                closure_count = self._update_subjects(day, comparison, is_assessed[day.members])
            closure_count += self._apply_group_closures(name, day.members, start_s + DAY_S)
            if (self.hours.latest_hours[day.members] // DAY_H == hour // DAY_H).any():
                is_current = comparison and not closure_count
                self._save_latest(day, comparison if is_current else None, hour)
        for name, state in self.state.groups.items():
            if name not in members and state.episode:
                self._apply_closure(
                    None, name, Closure(start_s, ClosureReason.LEFT, group=name or None)
                )
        self._apply_animal_closures(start_s + DAY_S)

    def finish(self) -> TrackingResult:
        """Apply the closures that follow the data, and add the open episodes to the result."""
        self._apply_animal_closures(math.inf)
        for name in list(self.state.groups):
            self._apply_group_closures(name, np.array([], np.intp), math.inf)
        for animal, state in self.state.animals.items():
            self._record_episode(animal, _UNGROUPED, state.episode)
        for name, state in self.state.groups.items():
            self._record_episode(None, name, state.episode)
        return self.result

    def _extend_history(self, day: _GroupDay) -> None:
        """Add the oldest pending day to each history that no episode has frozen."""
        column = day.columns.start - (HISTORY_DELAY_DAYS - 1) * DAY_H - 1
        if column < 0:
            return
        start_s = day.start_s - HISTORY_DELAY_DAYS * DAY_S
        total_min = day.totals.complete_min[:, day.members, column : column + 1]
        history_min = self.history_min[:, day.members]
        if (state := self.state.groups.get(day.name)) and state.is_excluded(start_s):
            # This freezes the group's level, while its members' relative levels can still change.
            baseline_min, _ = drops.compute_baseline(history_min[..., : drops.BASELINE_DAYS])
            ratio = drops.compute_group_median(total_min / baseline_min)
            total_min = total_min / np.nan_to_num(ratio, nan=1)
        is_normal = np.array(
            [state is None or not state.is_excluded(start_s) for state in self._list_states(day)]
        )
        extended_min = np.concatenate([total_min, history_min[..., :-1]], axis=-1)
        self.history_min[:, day.members[is_normal]] = extended_min[:, is_normal]
        deviations = drops.add_hourly_deviations(
            self._get_hourly_deviations(day), day.totals, day.members[is_normal], column + 1
        )
        self.state.hourly_deviations[day.name] = deviations.tolist()

    def _get_hourly_deviations(self, day: _GroupDay) -> FloatArray:
        deviations = self.state.hourly_deviations.get(day.name, 0)
        return np.full(drops.HOURLY_DEVIATION_SHAPE, deviations, "f4")

    def _list_states(self, day: _GroupDay) -> list[SubjectState | None]:
        return [self.state.animals.get(self.hours.animals[index]) for index in day.members.tolist()]

    def _get_earlier_days(self, day: _GroupDay) -> FloatArray:
        """Return the members' previous days, without those that start before a baseline reset."""
        earlier_min = day.totals.get_earlier_days(day.members, day.columns)
        starts_s = day.start_s + HOUR_S * np.arange(1, DAY_H + 1)
        starts_s = starts_s - DAY_S * np.arange(2, len(earlier_min) + 2)[:, None]
        for row, state in enumerate(self._list_states(day)):
            if state and state.reset_s > starts_s[-1, 0]:
                earlier_min[:, :, row] += np.where(starts_s < state.reset_s, np.nan, 0)[:, None]
        return earlier_min

    def _compare_group(self, day: _GroupDay) -> drops.GroupComparison:
        return drops.compare_group(
            day.totals.day_min[:, day.members, day.columns],
            day.totals.smoothed_min[:, day.members, day.columns],
            day.totals.fraction[:, day.members, day.columns],
            self._get_earlier_days(day),
            self.history_min[:, day.members],
            self._get_hourly_deviations(day),
            self._find_open_episodes(day),
        )

    def _find_open_episodes(self, day: _GroupDay) -> BoolArray:
        return np.array([bool(state and state.episode) for state in self._list_states(day)])

    def _update_subjects(
        self, day: _GroupDay, comparison: drops.GroupComparison, is_assessed: BoolArray
    ) -> int:
        """Update the subjects with a drop or an episode. Return the number of closures applied."""
        animals, group, closure_count = comparison.animals, comparison.group, 0
        is_assessed = is_assessed & np.isfinite(animals.day_min[0])
        is_relevant = _has_drop(animals) | self._find_open_episodes(day)
        for row in np.flatnonzero(is_relevant).tolist():
            index = day.members[row]
            animal = self.hours.animals[index]
            state = self.state.animals.setdefault(animal, SubjectState())
            for hour in _iter_hours(day, comparison, row, is_assessed[row]):
                closure_count += self._apply_closures(animal, hour.time_s)
                self._record_episode(
                    animal, _UNGROUPED, update_subject(state, hour, drops.MIN_DROP_FRACTION)
                )
                if state.episode and state.episode.start_s == hour.time_s:
                    self._freeze_short_history(index, state.episode)

        state = self.state.groups.setdefault(day.name, SubjectState())
        if state.episode or _has_drop(group)[0]:
            # Members send their data at different times. The first few do not represent the group.
            assessed_counts = is_assessed.sum(axis=0)
            is_represented = 2 * assessed_counts >= np.isfinite(animals.day_min[0]).sum(axis=0)
            for hour in _iter_hours(day, comparison, None, is_represented & (assessed_counts > 0)):
                closure_count += self._apply_group_closures(day.name, day.members, hour.time_s)
                ended = update_subject(state, hour, drops.MIN_GROUP_DROP_FRACTION)
                self._record_episode(None, day.name, ended)
        for index in day.members.tolist():
            closure_count += self._apply_closures(self.hours.animals[index], day.start_s + DAY_S)
        return closure_count

    def _freeze_short_history(self, index: int, episode: Episode) -> None:
        """Store a baseline that came from the previous days, which the episode would enter."""
        history_min = self.history_min[:, index]
        if np.isfinite(history_min[0, : drops.BASELINE_DAYS]).sum() < drops.MIN_BASELINE_DAYS:
            history_min[:, : drops.MIN_BASELINE_DAYS] = np.array(episode.baseline_min)[:, None]

    def _apply_animal_closures(self, before_s: float) -> None:
        for animal, _ in self.closures:
            if animal:
                self._apply_closures(animal, before_s)

    def _apply_closures(self, animal: str, before_s: float) -> int:
        if (animal, _UNGROUPED) not in self.closures:
            return 0
        closures = self._pop_closures(animal, _UNGROUPED, before_s)
        for closure in closures:
            self._apply_closure(animal, _UNGROUPED, closure)
            is_reset = closure.reason in (ClosureReason.CALVED, ClosureReason.NEW_NORMAL)
            if is_reset and animal in self.indices:
                self.history_min[:, self.indices[animal]] = np.nan
        return len(closures)

    def _apply_group_closures(self, name: str, members: IndexArray, before_s: float) -> int:
        """A new normal scales the members' baselines, so that a sick member stays below its own."""
        closures = self._pop_closures(None, name, before_s)
        for closure in closures:
            episode = self._apply_closure(None, name, closure)
            if not episode or closure.reason != ClosureReason.NEW_NORMAL:
                continue
            latest = max((drop.latest for drop in episode.drops.values()), key=lambda h: h.time_s)
            ratios = np.nan_to_num(latest.day_min, nan=1)
            self.history_min[:, members] *= ratios[:, None, None]
            for index in members.tolist():
                if (state := self.state.animals.get(self.hours.animals[index])) and state.episode:
                    state.episode.baseline_min = (ratios * state.episode.baseline_min).tolist()
                    state.episode.onset_group_log_change = [0.0] * len(ratios)
        return len(closures)

    def _pop_closures(self, animal: str | None, group: str, before_s: float) -> list[Closure]:
        pending = self.closures.get((animal, group), [])
        due = [closure for closure in pending if closure.time_s < before_s]
        del pending[: len(due)]
        return due

    def _apply_closure(self, animal: str | None, group: str, closure: Closure) -> Episode | None:
        states = self.state.animals if animal else self.state.groups
        episode = close_episode(states.setdefault(animal or group, SubjectState()), closure)
        self._record_episode(animal, group, episode)
        return episode

    def _record_episode(self, animal: str | None, group: str, episode: Episode | None) -> None:
        if episode:
            self.result.episodes.append(SubjectEpisode(animal, group or None, episode))

    def _save_latest(
        self, day: _GroupDay, comparison: drops.GroupComparison | None, hour: int
    ) -> None:
        comparison = comparison or self._compare_group(day)
        offsets = self.hours.latest_hours[day.members] - hour
        rows = np.flatnonzero((offsets >= 0) & (offsets < DAY_H))
        indices, offsets, latest = day.members[rows], offsets[rows], self.result.latest
        columns = day.columns.start + offsets
        latest.day_min[:, indices] = day.totals.day_min[:, indices, columns]
        latest.fraction[:, indices] = day.totals.fraction[:, indices, columns]
        latest.listened_h[indices] = day.totals.listened_h[indices, columns]
        latest.baseline_min[:, indices] = comparison.animals.baseline_min[:, rows, offsets]
        latest.sd[:, indices] = comparison.sd[:, rows, offsets]
        latest.baseline_days[indices] = comparison.baseline_days[rows, offsets]


def _has_drop(comparison: drops.Comparison) -> BoolArray:
    return np.asarray(((comparison.severity >= 1) | (comparison.decline_severity >= 1)).any((0, 2)))


def _iter_hours(
    day: _GroupDay, comparison: drops.GroupComparison, row: int | None, is_assessed: BoolArray
) -> Iterator[HourStatistics]:
    """Yield the assessed hours of the member at `row`, or of the group if that is None."""
    animals, group = comparison.animals, comparison.group
    if row is None:
        subject, listened_h = group, np.full(DAY_H, DAY_H)
        fraction, changes = group.baseline_min[:, 0], animals.day_min / animals.baseline_min
        counts = (changes < 1).sum(axis=1), np.isfinite(changes).sum(axis=1)
        is_assessed = is_assessed & np.isfinite(group.day_min[-1, 0])
    else:
        subject, listened_h = animals, day.totals.listened_h[day.members[row], day.columns]
        fraction = day.totals.fraction[:, day.members[row], day.columns]
        counts = (np.zeros(fraction.shape, int),) * 2
    arrays = [fraction, group.day_min[:, 0] - 1, *counts]
    arrays += [values[:, row or 0] for values in vars(subject).values()]
    times_s = day.start_s + HOUR_S * (1 + np.flatnonzero(is_assessed))
    columns = (values.T[is_assessed].tolist() for values in (listened_h, *arrays))
    return map(HourStatistics, times_s.tolist(), *columns, strict=True)
