"""The episodes of one subject, which is an animal or a group. Times are Unix seconds.

An episode opens at a drop, and freezes the baseline from before it. It ends only with evidence of
recovery, or with a closure. An hour without data changes nothing.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from cudlog.units import DAY_S, HOUR_S
from cudlog_herd.alerts import drops
from cudlog_herd.store.episode_closures import Closure, ClosureReason

# Each assessed hour adds to the evidence of recovery: 1 at or above the baseline, 0 at this
# fraction of the subject's minimum drop, and a negative value below that.
RECOVERY_LEVEL = 0.8
RECOVERY_EVIDENCE_H = 12.0
# A decline this close to its threshold has already lowered the usual baseline.
LAGGED_BASELINE_SEVERITY = 0.7
# A drop in the total is attributed to the larger drop, and to another one of this severity.
CONTRIBUTING_SEVERITY = 0.75
# After a closure, no episode opens for this time. Each covers the rest of the UTC day, for which
# the statistics were computed before the closure.
SUPPRESSION_S = {
    ClosureReason.TREATED: 2 * DAY_S,  # time for a response, and for 24 hours that show it
    ClosureReason.IN_HEAT: 36 * HOUR_S,  # a heat of up to 12 more hours leaves the 24-hour window
    ClosureReason.CALVED: DAY_S,
    ClosureReason.NEW_NORMAL: DAY_S,
    ClosureReason.LEFT: DAY_S,
}
_TOTAL_INDEX = len(drops.ACTIVITIES)


class HourStatistics(NamedTuple):
    """One subject's Comparison at one hour. Each sequence has a value for each of MEASURES."""

    time_s: int
    listened_h: float
    fraction: Sequence[float]
    group_change: Sequence[float]
    """The median relative change of the group."""
    below_baseline_count: Sequence[int]
    animal_count: Sequence[int]
    day_min: Sequence[float]
    baseline_min: Sequence[float]
    lagged_baseline_min: Sequence[float]
    group_log_change: Sequence[float]
    severity: Sequence[float]
    decline_severity: Sequence[float]


class Drop(Struct):
    """One activity of an episode."""

    first: HourStatistics
    latest: HourStatistics
    lowest_change: float = 0.0
    evidence_h: float = 0.0
    end_s: float | None = None


class Episode(Struct):
    start_s: int
    baseline_min: list[float]
    """The frozen baseline of each of MEASURES."""
    onset_group_log_change: list[float]
    """The group's lowest effect in the first 24 hours. A later one cannot explain this drop."""
    drops: dict[int, Drop]
    """By index in ACTIVITIES."""
    closure: Closure | None = None

    @property
    def open_drops(self) -> dict[int, Drop]:
        return {index: drop for index, drop in self.drops.items() if drop.end_s is None}


class SubjectState(Struct):
    """Everything about a subject's episodes that later hours depend on."""

    episode: Episode | None = None
    """The open episode."""
    excluded_until_s: float = -math.inf
    """The end of the last episode, or of the suppression after its closure."""
    reset_s: float = -math.inf
    """Data before this time must not enter the baseline."""

    def is_excluded(self, time_s: float) -> bool:
        """Whether the time from `time_s` on may contain part of an episode."""
        return self.episode is not None or time_s < self.excluded_until_s


def update_subject(state: SubjectState, hour: HourStatistics, min_drop: float) -> Episode | None:
    """Apply one assessed hour to `state`. Return the episode if it ended in this hour.

    `min_drop` is the smallest drop, as a fraction, that opens an episode for this kind of subject.
    """
    if hour.time_s <= state.excluded_until_s:
        return None
    is_decline_testable = not state.is_excluded(hour.time_s - drops.DECLINE_DAYS * DAY_S)
    indices = _find_dropped_activities(hour.severity, hour.day_min, hour.baseline_min, min_drop)
    baseline_min = hour.baseline_min
    if is_decline_testable:
        lagged_min = hour.lagged_baseline_min
        indices += _find_dropped_activities(
            hour.decline_severity, hour.day_min, lagged_min, min_drop
        )
        if any(severity >= LAGGED_BASELINE_SEVERITY for severity in hour.decline_severity):
            baseline_min = [max(pair) for pair in zip(baseline_min, lagged_min, strict=True)]
    if state.episode is None and indices:
        state.episode = Episode(hour.time_s, list(baseline_min), list(hour.group_log_change), {})
    if (episode := state.episode) is None:
        return None

    for index, value in enumerate(episode.baseline_min):
        if math.isnan(value):  # the measure had no baseline at the start
            episode.baseline_min[index] = hour.baseline_min[index]
    hour = hour._replace(baseline_min=tuple(episode.baseline_min))
    for index in indices:
        drop = episode.drops.setdefault(index, Drop(hour, hour))
        drop.evidence_h, drop.end_s = 0.0, None
    _update_evidence(episode, hour, min_drop)
    if episode.open_drops:
        return None
    state.episode, state.excluded_until_s = None, hour.time_s
    return episode


def close_episode(state: SubjectState, closure: Closure) -> Episode | None:
    """Apply `closure` to `state`, and return the episode that it ended, if one was open."""
    episode, state.episode = state.episode, None
    state.excluded_until_s = closure.time_s + SUPPRESSION_S[closure.reason]
    if closure.reason == ClosureReason.CALVED:
        state.reset_s = state.excluded_until_s
    elif closure.reason == ClosureReason.NEW_NORMAL:
        state.reset_s = episode.start_s if episode else closure.time_s
    if episode:
        episode.closure = closure
        for drop in episode.open_drops.values():
            drop.end_s = closure.time_s
    return episode


def _find_dropped_activities(
    severity: Sequence[float],
    day_min: Sequence[float],
    baseline_min: Sequence[float],
    min_drop: float,
) -> list[int]:
    """Return the activities that are down by `min_drop`, and significant alone or in the total."""
    threshold = 1.0
    if severity[_TOTAL_INDEX] >= 1:
        largest = max((value for value in severity[:_TOTAL_INDEX] if value > 0), default=1)
        threshold = min(largest, CONTRIBUTING_SEVERITY)
    return [
        index
        for index in range(_TOTAL_INDEX)
        if severity[index] >= threshold and day_min[index] <= (1 - min_drop) * baseline_min[index]
    ]


def _update_evidence(episode: Episode, hour: HourStatistics, min_drop: float) -> None:
    """End each drop whose activity, and total chewing time, have been near the baseline."""
    onset = episode.onset_group_log_change
    if hour.time_s < episode.start_s + DAY_S:
        onset[:] = map(min, onset, hour.group_log_change, strict=True)

    def compute_evidence_h(index: int) -> float:
        group_ratio = math.exp(min(max(onset[index], hour.group_log_change[index]), 0))
        ratio = hour.day_min[index] / (episode.baseline_min[index] * group_ratio)
        return min(1 + (ratio - 1) / (RECOVERY_LEVEL * min_drop), 1)

    for index, drop in episode.open_drops.items():
        drop.latest = hour
        change = hour.day_min[index] / episode.baseline_min[index] - 1
        drop.lowest_change = min(drop.lowest_change, change)
        if hour.listened_h >= drops.MIN_ASSESSED_LISTENED_H:
            evidence_h = min(compute_evidence_h(index), compute_evidence_h(_TOTAL_INDEX))
            drop.evidence_h = max(0, drop.evidence_h + evidence_h)
            if drop.evidence_h >= RECOVERY_EVIDENCE_H:
                drop.end_s = hour.time_s
