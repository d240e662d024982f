"""One animal's own movements and bouts on a UTC day, from what its microphones heard.

Summaries and exports both read this result, so they agree. The stored data is not changed.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cudlog.arrays import BoolArray, StructuredArray
from cudlog.units import DAY_S
from cudlog_herd.bouts import Bout, BoutModel, find_bouts, select_classifiable_intervals
from cudlog_herd.bouts.observed_time import MIN_SPARSE_FRAGMENT_S, close_negligible_gaps
from cudlog_herd.intervals import (
    Intervals,
    compute_bin_durations,
    merge_intervals,
    subtract_intervals,
)
from cudlog_herd.store.allocations import DAY_MARGIN_S
from cudlog_herd.store.database import HerdConnection
from cudlog_herd.timeline.activities import (
    EATING_INDEX,
    IDLE_INDEX,
    MAX_JOINED_GAP_S,
    RUMINATION_INDEX,
    MovementTrack,
    find_missed_eating,
    find_missed_rumination,
    label_activities,
    rebuild_bouts,
)
from cudlog_herd.timeline.chew_reference import read_nearby_reference
from cudlog_herd.timeline.crosstalk import detect_crosstalk
from cudlog_herd.timeline.kinds import ReferenceReader, correct_kinds, select_correctable
from cudlog_herd.timeline.neighbours import detect_neighbours
from cudlog_herd.timeline.source_merge import AnimalObservations, read_observations

# More recordings that are too short to classify form a duty cycle, whose totals would be biased
# if only those with a bout were observed time.
MAX_SINGLE_RECORDINGS = 10


@dataclass(frozen=True)
class DayBehaviour:
    """It extends DAY_MARGIN_S beyond the day on each side, as context."""

    observations: AnimalObservations
    """Without other animals' movements, and with corrected kinds."""
    observed: Intervals
    """The time in which the activity is known."""
    bouts: list[Bout]
    removed: StructuredArray
    """Other animals' movements, as rows of MOVEMENT_DTYPE."""
    neighbours: Intervals
    """The time in which they were heard."""
    is_corrected: bool


def read_behaviour(herd: HerdConnection, model: BoutModel, animal: str, day: int) -> DayBehaviour:
    """`day` counts UTC days from 1970. Raises StoreError if a block is corrupt."""
    start_s, end_s = day * DAY_S - DAY_MARGIN_S, (day + 1) * DAY_S + DAY_MARGIN_S
    observations = read_observations(herd, animal, start_s, end_s)
    is_crosstalk = detect_crosstalk(herd, animal, observations)
    read_reference = partial(read_nearby_reference, herd, animal, day)
    return _infer_behaviour(observations, model, is_crosstalk, read_reference)


def _infer_behaviour(
    heard: AnimalObservations,
    model: BoutModel,
    is_crosstalk: BoolArray,
    read_reference: ReferenceReader,
) -> DayBehaviour:
    """Find bouts, remove other animals' movements, and correct the kinds of the rest."""
    observations = _select_movements(heard, ~is_crosstalk)
    track = MovementTrack.from_observations(observations)
    observed = select_classifiable_intervals(heard.listening)
    fragments = subtract_intervals(heard.listening, observed)
    if len(fragments) > MAX_SINGLE_RECORDINGS:
        fragments = fragments[:0]
    audio = merge_intervals(observed, fragments)
    durations_s = observations.movements["duration_s"]
    bouts = find_bouts(track.start_s, durations_s, track.is_biting, model, audio)

    detected = label_activities(track.start_s, bouts)
    activities, is_correctable = detected.copy(), select_correctable(observations)
    if is_correctable.any():
        recordings = close_negligible_gaps(audio)
        short_recordings = recordings[np.diff(recordings)[:, 0] < MIN_SPARSE_FRAGMENT_S]
        is_eating = find_missed_eating(track, activities, short_recordings)
        activities[is_eating & is_correctable] = EATING_INDEX
        activities[find_missed_rumination(track, activities) & is_correctable] = RUMINATION_INDEX
    is_neighbour = detect_neighbours(observations, track, activities)
    activities[is_neighbour] = IDLE_INDEX
    if (activities != detected).any():
        bouts = rebuild_bouts(observations, activities, bouts, audio)

    is_correctable &= ~is_neighbour
    corrected = correct_kinds(observations, track, activities, is_correctable, read_reference)
    is_removed = is_crosstalk.copy()
    is_removed[~is_crosstalk] = is_neighbour
    removed = heard.movements[np.flatnonzero(is_removed)]
    return DayBehaviour(
        _select_movements(corrected, ~is_neighbour),
        merge_intervals(observed, _select_active_fragments(fragments, bouts)),
        bouts,
        removed,
        _join_movements(removed),
        bool(len(removed)) or corrected is not observations,
    )


def _select_movements(observations: AnimalObservations, mask: BoolArray) -> AnimalObservations:
    if mask.all():
        return observations
    return replace(observations, movements=observations.movements.take(np.flatnonzero(mask)))


def _select_active_fragments(fragments: Intervals, bouts: list[Bout]) -> Intervals:
    """Return the `fragments` that are mostly within bouts."""
    active = merge_intervals([(bout.start_s, bout.end_s) for bout in bouts])
    active_s = compute_bin_durations(active, fragments.ravel())[::2] if len(fragments) else 0
    return fragments[active_s > np.diff(fragments)[:, 0] / 2]


def _join_movements(movements: StructuredArray) -> Intervals:
    """Return the time that `movements` cover, with the short pauses between them."""
    starts_s = movements["start_s"]
    ends_s = starts_s + movements["duration_s"]
    is_joined = np.diff(starts_s) <= MAX_JOINED_GAP_S
    ends_s[:-1][is_joined] = starts_s[1:][is_joined]
    return merge_intervals(np.column_stack((starts_s, ends_s)))
