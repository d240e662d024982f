"""Comparison of estimated bouts with an observer's continuous labels or scan samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from cudlog.arrays import Float64Array
from cudlog.errors import DataError
from cudlog.formats.labels import Label
from cudlog.units import MINUTE_S
from cudlog_herd.bouts.behaviour import EATING, IDLE, RUMINATION, STATES
from cudlog_herd.intervals import (
    Intervals,
    compute_bin_durations,
    intersect_intervals,
    is_in_intervals,
    merge_intervals,
    subtract_intervals,
)
from cudlog_trainer.bouts.activity_labels import LabelMapper
from cudlog_trainer.bouts.agreement import BoutComparison, MinutePair, Period
from cudlog_trainer.bouts.estimates import EstimatedBouts
from cudlog_trainer.bouts.observations import UNSCORED, EmitNote, sample_states
from cudlog_trainer.bouts.observer_records import ObserverRecord

MAX_POINT_S = 1.0  # a click in an editor can select a short interval
SAMPLE_OFFSET_S = 0.5  # a clock time names a whole second, which is sampled at its midpoint
MAX_SCAN_GAP_RATIO = 2.5  # to the median scan interval; a longer gap separates two sessions
MIN_TRANSITION_COUNT = 8  # scans that change state this often in a row are improbable
# In a sheet with clock times, a longer gap between labels separates two sessions. The limit is
# shorter if the observer labels idle time too.
MAX_UNLABELLED_S, MAX_UNLABELLED_WITH_IDLE_S = 90 * MINUTE_S, 2 * MINUTE_S


@dataclass(frozen=True)
class ReferenceStates:
    """An observer's states, as consecutive intervals."""

    labels: list[Label]
    """Their kinds are STATES, or anything else for time that is not scored."""
    watched: Intervals
    scan_times_s: Float64Array | None = None
    """The instant of each scan. A scan's label lasts until the next scan."""

    def shift_times(self, offset_s: float) -> ReferenceStates:
        """Return a copy with `offset_s` added to every time."""
        labels = [Label(start + offset_s, end + offset_s, kind) for start, end, kind in self.labels]
        scans_s = None if self.scan_times_s is None else self.scan_times_s + offset_s
        return ReferenceStates(labels, self.watched + offset_s, scans_s)


def build_reference(
    record: ObserverRecord, mapper: LabelMapper, emit_note: EmitNote
) -> ReferenceStates:
    """Map a record's labels to states. Raises DataError if its sampling method is unclear."""
    labels = [label._replace(kind=mapper.map_label(label.kind)) for label in record.labels]
    points = [label for label in labels if label.end_s - label.start_s <= MAX_POINT_S]
    intervals = [label for label in labels if label.end_s - label.start_s > MAX_POINT_S]
    point_count, interval_count = (
        sum(label.kind in (RUMINATION, EATING) for label in part) for part in (points, intervals)
    )
    if not interval_count and (point_count or not intervals):
        return _build_scans(record, points)
    if point_count > interval_count:
        raise DataError(
            f"{record.path} has {point_count} points and {interval_count} intervals of rumination "
            "or eating. Put scan samples and continuous labels in separate files."
        )
    if points:
        emit_note(f"Omitted {len(points)} point labels among the intervals of {record.path}.")
    max_gap_s = np.inf
    if record.is_dated and not record.observation_date:
        has_idle = any(label.kind == IDLE for label in intervals)
        max_gap_s = MAX_UNLABELLED_WITH_IDLE_S if has_idle else MAX_UNLABELLED_S
    labelled = merge_intervals([label[:2] for label in intervals])
    gaps = labelled.ravel()[1:-1].reshape(-1, 2)
    watched = merge_intervals(labelled, gaps[np.diff(gaps)[:, 0] <= max_gap_s])
    return ReferenceStates(intervals, watched)


def compare_with_observer(
    animal: str,
    reference: ReferenceStates,
    estimated: EstimatedBouts,
    get_period: Callable[[float], Period],
) -> BoutComparison:
    """Compare the time that both observed. `get_period` returns the period that contains a time."""
    if reference.scan_times_s is None:
        scored = intersect_intervals(reference.watched, estimated.listening)
        minutes = np.arange(
            reference.watched[0, 0] // MINUTE_S, reference.watched[-1, 1] / MINUTE_S
        )
        samples_s = MINUTE_S * (minutes + 0.5) + SAMPLE_OFFSET_S
        samples_s, bouts = samples_s[is_in_intervals(scored, samples_s)], estimated.bouts
    else:
        samples_s = reference.scan_times_s + SAMPLE_OFFSET_S
        scans = np.unique([label[:2] for label in reference.labels], axis=0)
        is_observed = is_in_intervals(estimated.listening, samples_s)
        samples_s, scans = samples_s[is_observed], scans[is_observed]
        scored = merge_intervals(scans)
        # The estimate at each instant represents the same time as the scan does.
        kinds = (STATES[index] for index in sample_states(estimated.bouts, samples_s))
        bouts = list(map(Label, scans[:, 0], scans[:, 1], kinds, strict=True))

    series = (reference.labels, bouts)
    states = np.array([sample_states(labels, samples_s) for labels in series])
    confusion = np.zeros((len(STATES), len(STATES)), np.intp)
    np.add.at(confusion, tuple(states[:, states[0] != UNSCORED]), 1)

    edges_s = np.unique([time_s for labels in series for label in labels for time_s in label[:2]])
    segments = np.column_stack((edges_s[:-1], edges_s[1:]))
    states = np.array([sample_states(labels, segments.mean(axis=1)) for labels in series])
    scored = subtract_intervals(scored, merge_intervals(segments[states[0] == UNSCORED]))
    periods = _list_periods(scored, get_period)
    period_edges_s = np.ravel([(period.start_s, period.end_s) for period in periods])

    def sum_minutes(intervals: Intervals) -> list[float]:
        durations_s = compute_bin_durations(intersect_intervals(intervals, scored), period_edges_s)
        return list(map(float, durations_s[::2] / MINUTE_S))

    pairs = []
    for activity in (RUMINATION, EATING) if periods else ():
        parts = (merge_intervals(segments[row == STATES.index(activity)]) for row in states)
        for period, *values in zip(periods, *map(sum_minutes, (*parts, scored)), strict=True):
            pairs.append(
                MinutePair._make((animal, period.name, activity, *values, period.whole_min))
            )
    return BoutComparison(pairs, [(animal, confusion)] if pairs else [])


def _build_scans(record: ObserverRecord, points: Sequence[Label]) -> ReferenceStates:
    times_s = np.unique([point.start_s for point in points])
    gaps_s = np.diff(times_s)
    interval_s = float(np.quantile(gaps_s, 0.5, method="lower")) if len(gaps_s) else MINUTE_S
    changes_always = all(first.kind != second.kind for first, second in pairwise(points))
    is_irregular = 2 * np.isclose(gaps_s, interval_s, rtol=0.1).sum() < len(gaps_s)
    if len(times_s) >= MIN_TRANSITION_COUNT and changes_always and is_irregular:
        raise DataError(
            f"The times in {record.path} are irregular and each changes the state, so they are "
            "not scan samples. Give each label a start and an end."
        )
    # A sheet can change its scan interval, for example at night.
    padded_s = np.pad(gaps_s, 1, constant_values=interval_s)
    usual_s = np.maximum(np.minimum(padded_s[:-2], padded_s[2:]), interval_s)
    has_next = np.append(gaps_s <= MAX_SCAN_GAP_RATIO * usual_s, False)
    ends_s = np.where(has_next, np.roll(times_s, -1), times_s + interval_s)
    end_by_start = dict(zip(times_s.tolist(), ends_s.tolist(), strict=True))
    labels = [point._replace(end_s=end_by_start[point.start_s]) for point in points]
    return ReferenceStates(labels, merge_intervals([label[:2] for label in labels]), times_s)


def _list_periods(scored: Intervals, get_period: Callable[[float], Period]) -> list[Period]:
    periods: list[Period] = []
    for start_s, end_s in scored.tolist():
        while (time_s := max(start_s, periods[-1].end_s if periods else -np.inf)) < end_s:
            periods.append(get_period(time_s))
    return periods
