"""The activity of each movement: from bouts, corrected by energy, and back to bouts.

The bout detector judges timing over minutes, so it merges activities that alternate faster, and it
can misplace a boundary by half a minute. Energy changes within one movement. Rumination is
*steady*: pure chews of nearly equal energy, for longer than any run of chews in grazing.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from cudlog.arrays import BoolArray, Float32Array, Float64Array, IndexArray
from cudlog.movements import BITING_KINDS
from cudlog_herd.bouts import EATING, RUMINATION, Bolus, Bout, select_bolus_intervals
from cudlog_herd.bouts.behaviour import IDLE, STATES
from cudlog_herd.bouts.boluses import find_boluses
from cudlog_herd.bouts.detection import MIN_BOUT_MOVEMENTS
from cudlog_herd.bouts.features import JAW_PERIOD_RANGE_S
from cudlog_herd.bouts.observed_time import close_negligible_gaps
from cudlog_herd.intervals import Intervals, is_in_intervals
from cudlog_herd.timeline.array_statistics import (
    average_windows,
    divide_or_fill,
    find_runs,
    join_windows,
    trim_run,
)
from cudlog_herd.timeline.source_merge import AnimalObservations

IDLE_INDEX, RUMINATION_INDEX, EATING_INDEX = map(STATES.index, (IDLE, RUMINATION, EATING))

STEADY_MOVEMENTS = 40  # in 55 minutes of expert-labelled grazing, the longest run of chews is 23
# The standard deviation of pure chews is about 2.5 dB, and that of grazing 3 to 7 dB. The limit
# falls to 0 at this fraction of bites, since a recogniser mistakes only a few chews for bites.
MAX_STEADY_SD_DB, MAX_STEADY_BITING_FRACTION = 5.0, 0.6
MAX_PURE_BITING_FRACTION = 0.1  # a recogniser usually calls fewer rumination chews bites
STEADY_TOLERANCE_DB = 5.0  # two standard deviations: anything louder is not one of the same chews
MAX_SHORT_MOVEMENTS = 200  # the bout detector itself classifies a longer run

# Eating that timing missed is this much louder than the steady chews, and has bites and a rhythm.
MIN_EATING_EXCESS_DB, MIN_EATING_BITING_FRACTION, MIN_REGULAR_FRACTION = 2.0, 0.15, 0.6
# Its spectral ratio is a few dB above theirs, unless the background raises that of faint chews.
EATING_RATIO_RANGE_DB, MAX_EATING_RATIO_SD_DB = (-4.0, 12.0), 7.0
# Such runs must fill this much of a rumination bout. A single one inside it is probably noise.
MIN_EATING_SHARE = 0.15
MIN_RUMINATION_DROP_DB = 6.0  # below the quietest quarter of the adjacent eating
MAX_JOINED_GAP_S = 15.0  # within one run of chewing; longer than a pause between boluses


@dataclass(frozen=True)
class MovementTrack:
    """Contiguous columns of the movements, which are faster than fields of a structured array."""

    start_s: Float64Array
    energy_db: Float64Array
    is_biting: BoolArray
    streams: IndexArray
    is_steady: BoolArray
    ratio_db: Float32Array

    @classmethod
    def from_observations(cls, observations: AnimalObservations) -> Self:
        movements, is_biting = observations.movements, observations.is_kind(BITING_KINDS)
        start_s, energy_db = movements["start_s"].copy(), movements["energy_db"].copy()
        columns = start_s, energy_db, is_biting, movements["stream"].astype(np.intp)
        return cls(*columns, _detect_steady_chews(*columns), movements["ratio_db"].copy())

    def list_adjacent(self, first: int, stop: int) -> list[int]:
        """Return the movements just before and after this range, unless a pause intervenes."""
        pairs = (first - 1, first), (stop, stop - 1)
        return [
            outer
            for outer, inner in pairs
            if 0 <= outer < len(self.start_s)
            and abs(self.start_s[outer] - self.start_s[inner]) <= MAX_JOINED_GAP_S
        ]

    def has_rhythm(self, first: int, stop: int) -> bool:
        """Whether the movements in this range follow each other at a jaw's period."""
        intervals_s = np.diff(self.start_s[first:stop])
        is_regular = (intervals_s > JAW_PERIOD_RANGE_S[0]) & (intervals_s < JAW_PERIOD_RANGE_S[1])
        return bool(is_regular.mean() >= MIN_REGULAR_FRACTION)


def label_activities(start_s: Float64Array, bouts: list[Bout]) -> IndexArray:
    """Return each movement's index in STATES."""
    activities = np.full(len(start_s), IDLE_INDEX)
    for bout in bouts:
        activities[slice(*start_s.searchsorted((bout.start_s, bout.end_s)))] = STATES.index(
            bout.kind
        )
    return activities


def find_missed_eating(
    track: MovementTrack, activities: IndexArray, short_recordings: Intervals
) -> BoolArray:
    """Return a mask of the eating in rumination bouts, and outside bouts in `short_recordings`."""
    is_eating = np.zeros(len(activities), bool)
    for start, end in find_runs(activities == RUMINATION_INDEX):
        is_steady = track.is_steady[start:end]
        if is_steady.all() or not is_steady.any():
            continue
        chews = start + np.flatnonzero(is_steady)
        runs = [(start + first, start + stop) for first, stop in find_runs(~is_steady)]
        runs = [run for run in runs if _is_eating(track, *run)]
        loud = [run for run in runs if _resembles_grazing(track, slice(*run), chews)]
        if sum(stop - first for first, stop in loud) < MIN_EATING_SHARE * (end - start):
            loud = []
        for first, stop in runs:
            adjacent = activities[track.list_adjacent(first, stop)]
            is_eating[first:stop] = (first, stop) in loud or EATING_INDEX in adjacent
    if len(short_recordings):
        is_unclassified = (activities == IDLE_INDEX) & ~track.is_steady
        for first, stop in find_runs(
            is_unclassified & is_in_intervals(short_recordings, track.start_s)
        ):
            is_eating[first:stop] = _is_eating(track, first, stop)
    return is_eating


def find_missed_rumination(track: MovementTrack, activities: IndexArray) -> BoolArray:
    """Return a mask of the short runs of rumination in eating bouts.

    Such a run continues a rumination bout, or is much quieter than the eating around it.
    """
    is_rumination, is_eating = np.zeros(len(activities), bool), activities == EATING_INDEX
    for first, stop in find_runs(track.is_steady & is_eating):
        for outer in track.list_adjacent(first, stop):
            if track.is_steady[outer] and activities[outer] == RUMINATION_INDEX:
                rows = np.arange(first, stop)[:: 1 if outer < first else -1][:MAX_SHORT_MOVEMENTS]
                totals = np.cumsum(MAX_PURE_BITING_FRACTION - track.is_biting[rows])
                is_rumination[rows[: np.append(0, totals).argmax()]] = True
        if MIN_BOUT_MOVEMENTS <= stop - first <= MAX_SHORT_MOVEMENTS:
            sides = np.arange(
                max(first - STEADY_MOVEMENTS, 0), min(stop + STEADY_MOVEMENTS, len(activities))
            )
            sides_db = np.sort(track.energy_db[sides[is_eating[sides] & ~track.is_steady[sides]]])
            if len(sides_db) >= MIN_BOUT_MOVEMENTS:
                max_db = sides_db[len(sides_db) // 4] - MIN_RUMINATION_DROP_DB
                is_rumination[first:stop] |= track.energy_db[first:stop].mean() <= max_db
    return is_rumination


def rebuild_bouts(
    observations: AnimalObservations, activities: IndexArray, bouts: list[Bout], observed: Intervals
) -> list[Bout]:
    """Return the bouts of the corrected `activities`. Those of `bouts` that still hold are kept."""
    start_s = observations.movements["start_s"].copy()
    end_s = start_s + observations.movements["duration_s"]
    ranges = [start_s.searchsorted((bout.start_s, bout.end_s)).tolist() for bout in bouts]
    unchanged = {(bout.kind, *indices): bout for bout, indices in zip(bouts, ranges, strict=True)}
    is_break = np.diff(start_s, prepend=-np.inf) > MAX_JOINED_GAP_S
    for first, stop in ranges:
        is_break[first + 1 : stop] = False
    is_break[1:] |= np.diff(activities) != 0
    fragments, reported = close_negligible_gaps(observed), select_bolus_intervals(observed)
    rebuilt: list[Bout] = []
    for first, stop in pairwise([*np.flatnonzero(is_break).tolist(), len(start_s)]):
        if (kind := STATES[activities[first]]) == IDLE:
            continue
        from_s = float(max(start_s[first], rebuilt[-1].end_s if rebuilt else -np.inf))
        to_s = float(min(end_s[stop - 1], start_s[stop] if stop < len(start_s) else np.inf))
        if (bout := unchanged.get((kind, first, stop))) and bout.start_s >= from_s:
            rebuilt.append(bout)
        elif stop - first >= MIN_BOUT_MOVEMENTS and to_s > from_s:
            boluses: tuple[Bolus, ...] = ()
            rows = first + np.flatnonzero(is_in_intervals(observed, start_s[first:stop]))
            if kind == RUMINATION and len(rows):
                times_s = np.clip([start_s[rows], end_s[rows]], from_s, to_s)
                boluses = find_boluses(times_s[0], times_s[1], fragments, reported)
            rebuilt.append(Bout(kind, from_s, to_s, len(rows), boluses))
    return rebuilt


def _detect_steady_chews(
    start_s: Float64Array, energy_db: Float64Array, is_biting: BoolArray, streams: IndexArray
) -> BoolArray:
    length, is_steady = STEADY_MOVEMENTS, np.zeros(len(start_s), bool)
    if len(start_s) < length:
        return is_steady
    means_db, biting = average_windows(energy_db, length), average_windows(is_biting, length)
    variances = average_windows(energy_db**2, length) - means_db**2
    allowances = 1 - biting / MAX_STEADY_BITING_FRACTION
    is_selected = variances < MAX_STEADY_SD_DB**2 * allowances * np.abs(allowances)
    pauses = np.flatnonzero(np.diff(start_s, prepend=-np.inf, append=np.inf) > MAX_JOINED_GAP_S)
    run_stops = np.repeat(pauses[1:], np.diff(pauses))
    is_selected &= run_stops[: 1 - length] == run_stops[length - 1 :]
    # Even grazing with few recognised bites differs from the stream's pure chews by its level.
    streams, is_pure = streams[: len(biting)], is_selected & (biting < MAX_PURE_BITING_FRACTION)
    totals_db, counts = (np.bincount(streams, is_pure * values) for values in (means_db, 1))
    limits_db = divide_or_fill(totals_db, counts, np.inf) + STEADY_TOLERANCE_DB
    is_selected &= is_pure | (means_db < limits_db[streams])
    for first, stop in join_windows(is_selected, length):
        # Each end is compared with its own window, because the level may drift in a long run.
        windows_db = energy_db[first : first + length], energy_db[stop - length : stop]
        ends_db = [np.sort(window_db)[length // 2] for window_db in windows_db]
        # A few false bites can end the windows early, so the search for the ends goes further.
        start = max(first - length // 2, pauses[pauses.searchsorted(first, "right") - 1])
        end = min(stop + length // 2, run_stops[stop - 1])
        count = end - start
        excess_db = energy_db[start:end] - np.repeat(ends_db, (count // 2, count - count // 2))
        is_chew = excess_db * (1 + is_biting[start:end]) < STEADY_TOLERANCE_DB
        is_chew &= excess_db > -2 * STEADY_TOLERANCE_DB
        is_steady[start:end][slice(*trim_run(is_chew, length))] = True
    return is_steady


def _is_eating(track: MovementTrack, first: int, stop: int) -> bool:
    return bool(
        stop - first >= MIN_BOUT_MOVEMENTS
        and track.is_biting[first:stop].mean() >= MIN_EATING_BITING_FRACTION
        and track.has_rhythm(first, stop)
    )


def _resembles_grazing(track: MovementTrack, run: slice, chews: IndexArray) -> bool:
    """Whether `run` differs from `chews` as grazing does, and not as chewing under noise does."""
    offsets_db = track.ratio_db[run] - track.ratio_db[chews].mean()
    return bool(
        track.energy_db[run].mean() - track.energy_db[chews].mean() >= MIN_EATING_EXCESS_DB
        and EATING_RATIO_RANGE_DB[0] <= offsets_db.mean() <= EATING_RATIO_RANGE_DB[1]
        and offsets_db.std() <= MAX_EATING_RATIO_SD_DB
    )
