"""Checks an edit against the current timeline, and converts it to spans. Times are Unix seconds."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cudlog.arrays import Float64Array, StructuredArray
from cudlog.errors import ConfigError, DataError
from cudlog.formats.datetimes import format_time
from cudlog.units import DAY_S, MINUTE_S
from cudlog_herd.bouts import MAX_BRIDGED_GAP_S, RUMINATION
from cudlog_herd.bouts.behaviour import IDLE
from cudlog_herd.corrections import edits
from cudlog_herd.corrections.edits import BoutSpan, ConflictError
from cudlog_herd.farm import Farm
from cudlog_herd.intervals import Intervals, intersect_intervals, is_in_intervals, merge_intervals
from cudlog_herd.store.corrections import Layer, SpanChange, read_spans
from cudlog_herd.store.database import HerdConnection
from cudlog_herd.timeline.halter import convert_losses
from cudlog_herd.timeline.overlay import compute_midpoints
from cudlog_herd.timeline.reader import AnimalTimeline, read_movements, read_timeline
from cudlog_herd.timeline.source_merge import AnimalObservations

MAX_BOUT_S = DAY_S
MAX_SPAN_DAYS = 366
MOVEMENT_RANGE_S = (0.05, 3.0)  # of a jaw cycle's audible part, with a wide margin
MAX_TEXT_LENGTH = 200
_TIME_RANGE_S = (0, 2.5e11)  # to about the year 9900
_STEP_S = 0.001  # the resolution of stored times
_ENERGY_RADIUS_S = 60.0  # an added movement gets the median energy within this


class EditPlan(NamedTuple):
    description: str
    changes: list[SpanChange]
    timeline: AnimalTimeline
    """The timeline before the edit."""


def plan_edit(herd: HerdConnection, farm: Farm, animal: str, edit: edits.DataEdit) -> EditPlan:
    """Raises ConflictError if the target has changed, and ConfigError or DataError if invalid."""
    start_s, end_s = _find_bounds(edit)
    timeline = read_timeline(herd, farm.bout_model, animal, start_s, end_s + _STEP_S)
    planner = _Planner(herd, farm, timeline)
    match edit:
        case edits.ExcludeSpan():
            reason = clean_text("reason", edit.reason)
            change = SpanChange(Layer.EXCLUDED, start_s, end_s, reason)
            return EditPlan(f"Excluded time: {reason}", [change], timeline)
        case edits.MarkWorn():
            return planner.plan_worn(start_s, end_s)
        case edits.AddMovement():
            return planner.plan_new_movement(edit)
        case edits.ChangeMovement() | edits.DeleteMovement():
            return planner.plan_movement(edit)
        case _:
            return planner.plan_bout(edit)


def clean_text(name: str, text: str) -> str:
    """Return `text` on one line. Raises ConfigError if it is empty or too long."""
    cleaned = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    if not 0 < len(cleaned) <= MAX_TEXT_LENGTH:
        raise ConfigError(
            f"The {name} has {len(cleaned)} characters. Give 1 to {MAX_TEXT_LENGTH} characters."
        )
    return cleaned


def _find_bounds(edit: edits.DataEdit) -> tuple[float, float]:
    """Return the range that `edit` refers to. Raises ConfigError for an invalid range."""
    match edit:
        case edits.ExcludeSpan() | edits.MarkWorn():
            rows, limit_s = [(edit.start_s, edit.end_s)], MAX_SPAN_DAYS * DAY_S
        case edits.AddMovement() | edits.ChangeMovement() | edits.DeleteMovement():
            rows, limit_s = [(edit.start_s, edit.start_s + MOVEMENT_RANGE_S[1])], DAY_S
        case _:
            fields = (getattr(edit, name) for name in edit.__struct_fields__)
            rows = [(row.start_s, row.end_s) for row in fields if isinstance(row, BoutSpan)]
            limit_s = MAX_BOUT_S
    for start_s, end_s in rows:
        if not _TIME_RANGE_S[0] <= start_s <= end_s - _STEP_S / 2 < _TIME_RANGE_S[1]:
            raise ConfigError(
                f"start_s {start_s} and end_s {end_s} are not a time range. "
                "Give Unix seconds, with the start first."
            )
    start_s, end_s = float(np.min(rows)), float(np.max(rows))
    if end_s - start_s > limit_s:
        raise ConfigError(
            f"The edit spans {(end_s - start_s) / DAY_S:.1f} days. Give at most {limit_s // DAY_S}."
        )
    return start_s, end_s


def _draw_activity(start_s: float, end_s: float, activity: str) -> SpanChange:
    return SpanChange(Layer.ACTIVITY, start_s, end_s, activity)


def _has_overlap(intervals: Intervals, start_s: float, end_s: float) -> bool:
    return len(intersect_intervals(intervals, merge_intervals((start_s, end_s)))) > 0


@dataclass(frozen=True)
class _Planner:
    herd: HerdConnection
    farm: Farm
    timeline: AnimalTimeline

    def plan_bout(self, edit: edits.BoutEdit) -> EditPlan:
        bout = edit.bout
        noun = f"{'a' if bout.activity == RUMINATION else 'an'} {bout.activity} bout"
        if not isinstance(edit, edits.AddBout):
            self._check_bout_exists(bout)
        deletion = _draw_activity(bout.start_s, bout.end_s, IDLE)
        match edit:
            case edits.AddBout():
                description, changes = f"Added {noun}", [self._draw_bout(bout)]
            case edits.DeleteBout():
                description, changes = f"Deleted {noun}", [deletion]
            case edits.ChangeBout(replacement=replacement):
                description = f"Changed {noun} to {replacement.activity}"
                if replacement.activity == bout.activity:
                    description = f"Changed the times of {noun}"
                changes = [deletion, self._draw_bout(replacement)]
            case edits.SplitBout():
                description = f"Split {noun}"
                changes = [self._draw_bout(bout), self._draw_split(bout, edit.time_s)]
            case edits.JoinBouts():
                description = f"Joined two bouts as {bout.activity}"
                changes = [self._draw_join(bout, edit.other)]
        return EditPlan(description, changes, self.timeline)

    def plan_worn(self, start_s: float, end_s: float) -> EditPlan:
        timeline = self.timeline
        losses = merge_intervals(convert_losses(timeline.halter_losses), timeline.suspected_losses)
        if not _has_overlap(losses, start_s, end_s):
            raise self._create_conflict_error("suspected halter loss", start_s)
        change = SpanChange(Layer.WORN, start_s, end_s)
        return EditPlan("Marked the halter as worn", [change], timeline)

    def plan_movement(self, edit: edits.ChangeMovement | edits.DeleteMovement) -> EditPlan:
        observations = self._read_movements(edit.start_s)
        errors_s = np.abs(observations.movements["start_s"] - edit.start_s)
        if not (errors_s < _STEP_S).any():
            raise self._create_conflict_error("movement", edit.start_s)
        row = observations.movements[errors_s.argmin()]
        start_s, kind = float(row["start_s"]), observations.kinds[row["kind"]]
        change = SpanChange(Layer.MOVEMENT, start_s, start_s + max(row["duration_s"], _STEP_S))
        if isinstance(edit, edits.DeleteMovement):
            return EditPlan(f"Deleted a movement: {kind}", [change], self.timeline)
        self._check_kind(edit.kind, observations)
        # A confirmed movement stays if a later analysis misses it. One that a user added must
        # disappear when that addition is undone.
        spans = read_spans(self.herd, self.timeline.animal, start_s, change.end_s, [Layer.MOVEMENT])
        is_inserted = any(span.start_s == start_s and span.energy_db is not None for span in spans)
        energy_db = None if is_inserted else float(row["energy_db"])
        change = change._replace(value=edit.kind, energy_db=energy_db)
        return EditPlan(f"Changed a movement: {kind} to {edit.kind}", [change], self.timeline)

    def plan_new_movement(self, edit: edits.AddMovement) -> EditPlan:
        (min_s, max_s), start_s = MOVEMENT_RANGE_S, round(edit.start_s, 3)
        if not min_s <= edit.duration_s <= max_s:
            raise ConfigError(f"duration_s is {edit.duration_s}. Give {min_s} to {max_s}.")
        observations = self._read_movements(start_s)
        if not is_in_intervals(observations.listening, start_s):
            raise self._create_unobserved_error(start_s)
        self._check_kind(edit.kind, observations)
        midpoints_s = compute_midpoints(observations.movements)
        next_s = midpoints_s[midpoints_s >= start_s - _STEP_S].min(initial=np.inf)
        end_s = min(start_s + edit.duration_s, float(next_s) - _STEP_S)
        is_repeated = (np.abs(observations.movements["start_s"] - start_s) < min_s).any()
        if is_repeated or end_s - start_s < min_s - _STEP_S:
            raise ConflictError(
                f"There is already a movement at {self._format_time(start_s)}. Change its kind."
            )
        energy_db = _estimate_energy_db(observations.movements, observations.levels, edit)
        change = SpanChange(Layer.MOVEMENT, start_s, end_s, edit.kind, energy_db)
        return EditPlan(f"Added a movement: {edit.kind}", [change], self.timeline)

    def _draw_bout(self, bout: BoutSpan) -> SpanChange:
        if not _has_overlap(self.timeline.listening, bout.start_s, bout.end_s):
            raise self._create_unobserved_error(bout.start_s)
        return _draw_activity(bout.start_s, bout.end_s, bout.activity)

    def _draw_split(self, bout: BoutSpan, time_s: float) -> SpanChange:
        """Return 1 ms of idle time before `time_s`, in which no movement starts."""
        if bout.start_s < time_s < bout.end_s:
            movements, end_ms = self._read_movements(time_s).movements, round(time_s * 1000)
            starts_ms = set(np.round(movements["start_s"] * 1000).tolist())
            while end_ms - 1 in starts_ms:
                end_ms -= 1
            if round(bout.start_s * 1000) + 1 < end_ms < round(bout.end_s * 1000):
                return _draw_activity((end_ms - 1) / 1000, end_ms / 1000, IDLE)
        raise ConfigError(
            f"time_s {time_s} is not inside the bout, {bout.start_s} to {bout.end_s}. "
            "Select a time inside it."
        )

    def _draw_join(self, bout: BoutSpan, other: BoutSpan) -> SpanChange:
        self._check_bout_exists(other)
        if abs(other.start_s - bout.start_s) < _STEP_S:
            raise ConfigError("`bout` and `other` are the same bout. Select two bouts.")
        start_s, end_s = min(bout.start_s, other.start_s), max(bout.end_s, other.end_s)
        observed = intersect_intervals(self.timeline.listening, merge_intervals((start_s, end_s)))
        gap_s = (observed[1:, 0] - observed[:-1, 1]).max(initial=0)
        if gap_s > MAX_BRIDGED_GAP_S:
            raise DataError(
                f"{gap_s / MINUTE_S:.0f} min between the bouts were not observed, and a bout "
                f"spans at most {MAX_BRIDGED_GAP_S / MINUTE_S:.0f} min. Keep them separate."
            )
        return _draw_activity(start_s, end_s, bout.activity)

    def _check_bout_exists(self, bout: BoutSpan) -> None:
        rows = self.timeline.bouts
        is_same = rows["rumination"] == (bout.activity == RUMINATION)
        is_same &= np.abs(rows["start_s"] - bout.start_s) < _STEP_S
        if not (is_same & (np.abs(rows["end_s"] - bout.end_s) < _STEP_S)).any():
            raise self._create_conflict_error(f"such {bout.activity} bout", bout.start_s)

    def _check_kind(self, kind: str, observations: AnimalObservations) -> None:
        if kind not in observations.kinds:
            names = ", ".join(observations.kinds)
            raise ConfigError(f"The model has no kind {kind[:40]!r}. Give one of {names}.")

    def _read_movements(self, time_s: float) -> AnimalObservations:
        bounds_s = time_s - _ENERGY_RADIUS_S, time_s + _ENERGY_RADIUS_S
        return read_movements(self.herd, self.timeline, *bounds_s)

    def _create_conflict_error(self, target: str, time_s: float) -> ConflictError:
        return ConflictError(
            f"Animal {self.timeline.animal} has no {target} at {self._format_time(time_s)}. "
            "A sync or another edit may have changed it. Reload, and repeat the edit."
        )

    def _create_unobserved_error(self, time_s: float) -> DataError:
        return DataError(
            f"Animal {self.timeline.animal} was not observed at {self._format_time(time_s)}. "
            "Select observed time, or first mark the halter as worn or undo the exclusion."
        )

    def _format_time(self, time_s: float) -> str:
        zone = self.farm.zone
        return format_time(time_s, zone) if zone else format_time(time_s)


def _estimate_energy_db(
    movements: StructuredArray, levels: Float64Array, edit: edits.AddMovement
) -> float:
    """Return the median energy of `movements`, or else the energy at the audio level."""
    if len(movements):
        return float(np.median(movements["energy_db"]))
    return float(np.nanmedian(levels[:, 2]) + 10 * np.log10(edit.duration_s))
