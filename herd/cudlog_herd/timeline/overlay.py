"""The overlay of a user's corrections on an animal's movements and bouts. Times are Unix seconds.

Spans apply in the order in which they were made. An activity span states what the animal did, and
does not refer to the model's bouts, so it still applies after new data or a new bout model.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cudlog.arrays import Float64Array, StructuredArray
from cudlog.units import DAY_S, MINUTE_S
from cudlog_herd.bouts import (
    EATING,
    MAX_BRIDGED_GAP_S,
    RUMINATION,
    Bolus,
    Bout,
    BoutModel,
    select_bolus_intervals,
)
from cudlog_herd.bouts.behaviour import IDLE, STATES
from cudlog_herd.bouts.boluses import find_boluses
from cudlog_herd.bouts.detection import MIN_BOUT_MOVEMENTS
from cudlog_herd.bouts.observed_time import MAX_NEGLIGIBLE_GAP_S, close_negligible_gaps
from cudlog_herd.intervals import (
    Intervals,
    compute_bin_durations,
    intersect_intervals,
    is_in_intervals,
    merge_intervals,
    subtract_intervals,
)
from cudlog_herd.store.allocations import DAY_MARGIN_S
from cudlog_herd.store.corrections import Layer, SpanChange, read_spans
from cudlog_herd.store.database import HerdConnection
from cudlog_herd.timeline.behaviour import DayBehaviour, read_behaviour
from cudlog_herd.timeline.source_merge import AnimalObservations, SourceInterval

USER_CONFIDENCE = 1.0


class _BoutPart(NamedTuple):
    start_s: float
    end_s: float
    kind: str
    is_drawn: bool = False
    """True if a user gave the activity."""
    original: Bout | None = None
    """The model's bout, if this is all of it."""


def read_corrected_behaviour(
    herd: HerdConnection, model: BoutModel, animal: str, day: int
) -> DayBehaviour:
    """Return the result of `read_behaviour`, with the user's corrections.

    They apply last, so they override the model, and change nothing outside their own spans.
    """
    behaviour = read_behaviour(herd, model, animal, day)
    bounds_s = day * DAY_S - DAY_MARGIN_S, (day + 1) * DAY_S + DAY_MARGIN_S
    if not (spans := read_spans(herd, animal, *bounds_s, (Layer.ACTIVITY, Layer.MOVEMENT))):
        return behaviour
    activities = _flatten_activities(spans, behaviour.observations.sources)
    behaviour = _restore_movements(behaviour, _select_drawn_bouts(activities))
    if edits := _select_movement_edits(behaviour.observations, spans):
        observations = _correct_movements(behaviour.observations, edits)
        behaviour = replace(behaviour, observations=observations, is_corrected=True)
    edited_s = np.sort([edit.start_s for edit in edits])
    return replace(behaviour, bouts=_correct_bouts(behaviour, activities, edited_s))


def read_worn_intervals(
    herd: HerdConnection, animal: str, start_s: float, end_s: float
) -> Intervals:
    """Return the whole minutes in which a user marked the halter as worn, or drew a bout."""
    spans = read_spans(herd, animal, start_s, end_s, (Layer.ACTIVITY, Layer.WORN))
    worn = [(span.start_s, span.end_s) for span in spans if span.layer == Layer.WORN]
    drawn = _select_drawn_bouts(_flatten_activities(spans, ()))
    starts, ends = merge_intervals(worn, drawn).T / MINUTE_S
    return merge_intervals(MINUTE_S * np.column_stack((np.floor(starts), np.ceil(ends))))


def select_device_time(
    start_s: float, end_s: float, device_label: str, sources: Iterable[SourceInterval]
) -> Intervals:
    """Return the part of a range in which the timeline uses no device but `device_label`."""
    others = [(row.start_s, row.end_s) for row in sources if row.device != device_label]
    return subtract_intervals(merge_intervals((start_s, end_s)), merge_intervals(others))


def compute_midpoints(movements: StructuredArray) -> Float64Array:
    return np.asarray(movements["start_s"] + movements["duration_s"] / 2)


def _select_drawn_bouts(activities: Mapping[str, Intervals]) -> Intervals:
    return merge_intervals(activities[EATING], activities[RUMINATION])


def _restore_movements(behaviour: DayBehaviour, drawn: Intervals) -> DayBehaviour:
    """Where a user drew a bout and the model has none, the chewing is the animal's own."""
    detected = merge_intervals([(bout.start_s, bout.end_s) for bout in behaviour.bouts])
    claimed, removed = subtract_intervals(drawn, detected), behaviour.removed
    if not (is_restored := is_in_intervals(claimed, removed["start_s"])).any():
        return behaviour
    movements = np.concatenate((behaviour.observations.movements, removed[is_restored]))
    movements = movements.take(np.argsort(movements["start_s"], kind="stable"))
    return replace(
        behaviour,
        observations=replace(behaviour.observations, movements=movements),
        removed=removed[~is_restored],
        neighbours=subtract_intervals(behaviour.neighbours, claimed),
    )


def _correct_movements(
    observations: AnimalObservations, edits: Sequence[SpanChange]
) -> AnimalObservations:
    """Apply each edit to the nearest movement whose midpoint is inside its span."""
    kinds = sorted({*observations.kinds, *(edit.value for edit in edits if edit.value)})
    # Each edit has a spare row, which becomes present if the edit inserts its movement.
    count = len(observations.movements)
    movements = np.concatenate(
        (observations.movements, np.zeros(len(edits), observations.movements.dtype))
    )
    movements["kind"][:count] = np.searchsorted(kinds, observations.kinds)[
        observations.movements["kind"]
    ]
    movements["start_s"][count:] = [edit.start_s for edit in edits]
    movements["duration_s"][count:] = [round(edit.end_s - edit.start_s, 3) for edit in edits]
    movements["ratio_db"][count:] = np.nan
    levels = observations.levels
    span_indices = np.searchsorted(levels[1:, 0], movements["start_s"][count:], side="right")
    movements["stream"][count:] = levels[span_indices, 3] if len(levels) else 0
    midpoints_s = compute_midpoints(movements)
    order = np.argsort(midpoints_s, kind="stable")
    sorted_s, is_present = midpoints_s[order], np.arange(len(movements)) < count
    for index, edit in enumerate(edits, count):
        inside = order[slice(*sorted_s.searchsorted((edit.start_s, edit.end_s)))]
        if len(inside := inside[is_present[inside]]):
            index = int(inside[np.abs(midpoints_s[inside] - midpoints_s[index]).argmin()])
        elif edit.energy_db is not None and is_in_intervals(observations.listening, edit.start_s):
            movements["energy_db"][index] = edit.energy_db
        else:
            continue
        is_present[index] = edit.value is not None
        if edit.value is not None:
            movements["kind"][index] = kinds.index(edit.value)
            movements["confidence"][index] = USER_CONFIDENCE
    kept = np.flatnonzero(is_present)
    kept = kept[np.argsort(movements["start_s"][kept], kind="stable")]
    return replace(observations, movements=movements.take(kept), kinds=kinds)


def _correct_bouts(
    behaviour: DayBehaviour, activities: Mapping[str, Intervals], edited_s: Float64Array
) -> list[Bout]:
    """`edited_s` has the sorted starts of the edited movements."""
    covered, observed = merge_intervals(*activities.values()), behaviour.observed
    parts = [part for bout in behaviour.bouts for part in _cut_bout(bout, covered, observed)]
    parts += [
        _BoutPart(start_s, end_s, activity, is_drawn=True)
        for activity in (EATING, RUMINATION)
        for start_s, end_s in intersect_intervals(activities[activity], observed).tolist()
    ]
    groups: list[list[_BoutPart]] = []
    for part in sorted(parts, key=lambda part: part.start_s):
        if groups and _is_continuation(groups[-1][-1], part, observed, activities[IDLE]):
            groups[-1].append(part)
        else:
            groups.append([part])
    results = (_join_parts(group, behaviour, edited_s) for group in groups)
    return [bout for bout in results if bout]


def _select_movement_edits(
    observations: AnimalObservations, spans: Iterable[SpanChange]
) -> list[SpanChange]:
    """Omit the edits of a device's data where the timeline uses another device."""
    return [
        span
        for span in spans
        if span.layer == Layer.MOVEMENT
        and not any(
            row.device != span.device_label and row.start_s <= span.start_s < row.end_s
            for row in observations.sources
        )
    ]


def _flatten_activities(
    spans: Iterable[SpanChange], sources: Sequence[SourceInterval]
) -> dict[str, Intervals]:
    """Return the time of each activity. A later span replaces an earlier one."""
    activities = dict.fromkeys(STATES, merge_intervals())
    for span in spans:
        if span.layer == Layer.ACTIVITY:
            time = select_device_time(span.start_s, span.end_s, span.device_label, sources)
            for activity, rows in activities.items():
                combine = merge_intervals if activity == span.value else subtract_intervals
                activities[activity] = combine(rows, time)
    return activities


def _cut_bout(bout: Bout, covered: Intervals, observed: Intervals) -> Iterator[_BoutPart]:
    """Yield the parts of `bout` outside `covered` that have observed time."""
    # Spans are whole milliseconds, and the end of a bout has a rounding error.
    bounds_s = np.round(1000 * np.array([(bout.start_s, bout.end_s)])) / 1000
    remainder = subtract_intervals(bounds_s, covered)
    if np.array_equal(remainder, bounds_s):
        yield _BoutPart(bout.start_s, bout.end_s, bout.kind, original=bout)
        return
    for row in remainder:
        if len(rows := intersect_intervals(row[None], observed)):
            yield _BoutPart(float(rows[0, 0]), float(rows[-1, 1]), bout.kind)


def _is_continuation(
    previous: _BoutPart, part: _BoutPart, observed: Intervals, idle: Intervals
) -> bool:
    """A drawn part continues an adjacent one of its activity, also across a gap in observation."""
    gap_s = previous.end_s, part.start_s
    return bool(
        previous.kind == part.kind
        and (previous.is_drawn or part.is_drawn)
        and part.start_s - previous.end_s <= MAX_BRIDGED_GAP_S
        and compute_bin_durations(observed, gap_s)[0] <= MAX_NEGLIGIBLE_GAP_S
        and compute_bin_durations(idle, gap_s)[0] < 0.0005  # a split is 1 ms of idle time
    )


def _join_parts(
    parts: list[_BoutPart], behaviour: DayBehaviour, edited_s: Float64Array
) -> Bout | None:
    """Return None for a remainder of the model's bout that is too short to be a bout."""
    start_s, end_s, kind = parts[0].start_s, parts[-1].end_s, parts[0].kind
    original = parts[0].original if len(parts) == 1 else None
    if original and not np.diff(edited_s.searchsorted((start_s, end_s))):
        return original
    movements, observed = behaviour.observations.movements, behaviour.observed
    chews = movements[slice(*movements["start_s"].searchsorted((start_s, end_s)))]
    chews = chews[is_in_intervals(observed, chews["start_s"])]
    if len(chews) < MIN_BOUT_MOVEMENTS and not original and not any(p.is_drawn for p in parts):
        return None
    boluses: tuple[Bolus, ...] = ()
    if kind == RUMINATION and len(chews):
        ends_s = np.minimum(chews["start_s"] + chews["duration_s"], end_s)
        fragments, reported = close_negligible_gaps(observed), select_bolus_intervals(observed)
        boluses = find_boluses(chews["start_s"], ends_s, fragments, reported)
    return Bout(kind, start_s, end_s, len(chews), boluses)
