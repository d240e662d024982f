"""An animal's timeline: when it was observed, and what it did. Times are Unix seconds."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cudlog.arrays import StructuredArray
from cudlog.units import DAY_S, HOUR_S
from cudlog_herd.bouts import BoutModel
from cudlog_herd.intervals import (
    Intervals,
    intersect_intervals,
    is_in_intervals,
    merge_intervals,
    subtract_intervals,
)
from cudlog_herd.store.database import HerdConnection
from cudlog_herd.timeline import halter
from cudlog_herd.timeline.cached_day import BOUT_DTYPE
from cudlog_herd.timeline.counts import MovementCounts
from cudlog_herd.timeline.daily_cache import read_days
from cudlog_herd.timeline.neighbour_history import find_neighbour_bouts
from cudlog_herd.timeline.overlay import read_corrected_behaviour, read_worn_intervals
from cudlog_herd.timeline.rhythm import RHYTHM_DAYS
from cudlog_herd.timeline.source_merge import (
    AnimalObservations,
    CoverageGap,
    SourceInterval,
    merge_adjacent_gaps,
    read_observations,
)

MAX_MEAL_CRITERION_S = 4 * HOUR_S  # published criteria range from 5 to about 60 minutes
FRAGMENTED = "recordings too short or sparse"
MEAL_DTYPE = np.dtype([("start_s", "f8"), ("end_s", "f8"), ("eating_s", "f8")])


@dataclass(frozen=True)
class AnimalTimeline:
    """Complete UTC days. Time that is not in `listening` or `list_unobserved` has no data."""

    animal: str
    start_s: int
    listening: Intervals
    """The observed time, in which the animal's activity is known."""
    gaps: list[CoverageGap]
    """Microphone faults and exclusions."""
    halter_off: Intervals
    """The part of `halter_losses` that has audio."""
    fragments: Intervals
    """Audio that is too short or too sparse to classify. Its movements are counted."""
    doubled: Intervals
    """Time in which more than one source was listening."""
    neighbours: Intervals
    """Observed time in which another animal's chewing was removed."""
    sources: list[SourceInterval]
    bouts: StructuredArray
    """Rows of BOUT_DTYPE in time order, all inside `listening`."""
    counts: MovementCounts
    halter_losses: list[halter.HalterLoss]
    suspected_losses: Intervals
    chewing_stops: Intervals
    """These three are the fields of HalterStates."""
    uncounted: Intervals
    """Whole minutes whose cached movements are not the animal's: see also `neighbours`."""
    bout_model: BoutModel
    corrected_days: frozenset[int]
    """The UTC days in which movements were removed, or their kinds changed."""

    @cached_property
    def rumination(self) -> Intervals:
        return _convert_to_intervals(self.bouts).compress(self.bouts["rumination"], axis=0)

    @cached_property
    def eating(self) -> Intervals:
        return _convert_to_intervals(self.bouts).compress(~self.bouts["rumination"], axis=0)

    @property
    def boluses(self) -> StructuredArray:
        """Rows of BOLUS_DTYPE in time order. A bolus that a gap cuts is omitted."""
        return self.counts.boluses

    def list_unobserved(self) -> list[CoverageGap]:
        """Return all time that a device logged and that is not observed, with its reason."""
        reasons = ((self.halter_off, halter.HALTER_OFF), (self.fragments, FRAGMENTED))
        others = [
            CoverageGap(start_s, end_s, reason)
            for rows, reason in reasons
            for start_s, end_s in rows.tolist()
        ]
        return sorted(self.gaps + others)

    def find_meal_table(self, criterion_s: float) -> StructuredArray:
        """Return rows of MEAL_DTYPE: eating bouts joined across breaks under `criterion_s`.

        A gap in observation that a bout spans is not a break. `eating_s` is observed time.
        """
        starts_s, ends_s = self.eating.T
        is_first = ~self.bouts["resumed"][~self.bouts["rumination"]]
        is_first[1:] &= starts_s[1:] - ends_s[:-1] >= criterion_s
        is_first[:1] = True
        firsts = np.flatnonzero(is_first)
        meals = np.empty(len(firsts), MEAL_DTYPE)
        meals["start_s"], meals["end_s"] = starts_s[firsts], np.maximum.reduceat(ends_s, firsts)
        meals["eating_s"] = np.add.reduceat(ends_s - starts_s, firsts)
        return meals


def read_timeline(
    herd: HerdConnection, model: BoutModel, animal: str, start_s: float, end_s: float
) -> AnimalTimeline:
    """Return a timeline that contains [start_s, end_s). Raises StoreError if a block is corrupt.

    It also has the days that the daily rhythm needs before that range, and one day after it.
    Values within the range are the same whichever range is read.
    """
    first_day, stop_day = int(start_s // DAY_S), -int(-end_s // DAY_S) + halter.MARGIN_DAYS
    history_day = first_day - RHYTHM_DAYS
    reference_day = history_day - halter.MARGIN_DAYS - halter.REFERENCE_DAYS
    cached = read_days(herd, model, animal, range(reference_day, stop_day))
    earliest_day = min([first_day, *cached])
    worn = read_worn_intervals(herd, animal, earliest_day * DAY_S, stop_day * DAY_S)
    states = halter.detect_halter_states(cached, range(earliest_day, stop_day), worn)
    hours = halter.join_hours(cached, range(earliest_day, stop_day))
    days = range(max(earliest_day, history_day), stop_day)
    cached = {day: record for day, record in cached.items() if day in days}
    records = cached.values()
    losses = [loss for loss in states.losses if loss.end_s > days.start * DAY_S]
    removed = halter.convert_losses(losses)
    listening = _join_intervals(record.listening for record in records)
    fragments = _join_intervals(record.fragments for record in records)
    doubled = _join_intervals(record.doubled for record in records)
    bouts = _merge_adjacent_bouts(np.frombuffer(b"".join(r.bouts for r in records), BOUT_DTYPE))
    halter_off = removed
    if losses:
        halter_off = intersect_intervals(removed, merge_intervals(listening, fragments))
        listening, fragments, doubled = (
            subtract_intervals(intervals, removed) for intervals in (listening, fragments, doubled)
        )
        bouts = _remove_bouts(bouts, removed)
    faint = find_neighbour_bouts(hours, earliest_day, bouts)
    if len(faint):
        faint = subtract_intervals(faint, worn)
        bouts = _remove_bouts(bouts, faint)
    uncounted = merge_intervals(removed, faint)
    neighbours = merge_intervals(faint, _join_intervals(record.neighbours for record in records))
    return AnimalTimeline(
        animal,
        days.start * DAY_S,
        listening,
        merge_adjacent_gaps(gap for record in records for gap in record.gaps),
        halter_off,
        fragments,
        doubled,
        intersect_intervals(neighbours, listening),
        [source for record in records for source in record.sources],
        bouts,
        MovementCounts(cached, days, uncounted),
        losses,
        states.suspected_losses,
        states.chewing_stops,
        uncounted,
        model,
        frozenset(day for day, record in cached.items() if record.is_corrected),
    )


def read_movements(
    herd: HerdConnection, timeline: AnimalTimeline, start_s: float, end_s: float
) -> AnimalObservations:
    """Return the movements that `timeline` counts in a range, with the kinds that it counts."""
    observations = read_observations(herd, timeline.animal, start_s, end_s)
    for day in sorted(timeline.corrected_days):
        if start_s < (day + 1) * DAY_S and end_s > day * DAY_S:
            behaviour = read_corrected_behaviour(herd, timeline.bout_model, timeline.animal, day)
            bounds_s = max(start_s, day * DAY_S), min(end_s, (day + 1) * DAY_S)
            observations = observations.replace_movements(behaviour.observations, *bounds_s)
    if not len(timeline.uncounted):
        return observations
    removed, movements = halter.convert_losses(timeline.halter_losses), observations.movements
    return replace(
        observations,
        movements=movements[~is_in_intervals(timeline.uncounted, movements["start_s"])],
        listening=subtract_intervals(observations.listening, removed),
    )


def find_data_intervals(herd: HerdConnection, animal: str) -> Intervals:
    """Return intervals that contain all data of `animal`, padded so that no local day is in two."""
    days = np.array(herd.execute("SELECT day FROM days WHERE animal = ?", (animal,)).fetchall())
    return merge_intervals(DAY_S * (days.reshape(-1, 1) + np.array([-1, 2])))


def _convert_to_intervals(rows: StructuredArray) -> Intervals:
    return np.column_stack((rows["start_s"], rows["end_s"]))


def _join_intervals(buffers: Iterable[bytes]) -> Intervals:
    return merge_intervals(np.frombuffer(b"".join(buffers), "<f8"))


def _merge_adjacent_bouts(segments: StructuredArray) -> StructuredArray:
    """Rejoin the bouts that were split at midnight UTC."""
    if not len(segments):
        return segments
    previous, following = segments[:-1], segments[1:]
    is_continuation = following["start_s"] == previous["end_s"]
    is_continuation &= following["rumination"] == previous["rumination"]
    first_indices = np.flatnonzero(np.append(True, ~is_continuation))
    bouts: StructuredArray = segments.take(first_indices)
    bouts["end_s"] = np.maximum.reduceat(segments["end_s"], first_indices)
    bouts["movements"] = np.add.reduceat(segments["movements"], first_indices)
    return bouts


def _remove_bouts(bouts: StructuredArray, removed: Intervals) -> StructuredArray:
    """Return the parts of `bouts` outside `removed`. A cut bout loses movements in proportion."""
    parts = subtract_intervals(_convert_to_intervals(bouts), removed)
    indices = np.searchsorted(bouts["start_s"], parts[:, 0], side="right") - 1
    kept: StructuredArray = bouts.take(indices)
    fractions = np.diff(parts)[:, 0] / (kept["end_s"] - kept["start_s"])
    kept["movements"] = np.ceil(kept["movements"] * fractions)
    kept["start_s"], kept["end_s"] = parts.T
    # A bout does not continue across a loss.
    kept["resumed"][np.diff(np.searchsorted(removed[:, 0], parts[:, 0]), prepend=0) > 0] = False
    return kept
