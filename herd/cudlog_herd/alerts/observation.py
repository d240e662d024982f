"""What the rules need from one animal's timeline. Times are Unix seconds."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cudlog.arrays import FloatArray
from cudlog.units import HOUR_S
from cudlog_herd.alerts.equipment import MicrophoneFault, find_microphone_fault
from cudlog_herd.intervals import Intervals, compute_bin_durations
from cudlog_herd.timeline.reader import AnimalTimeline

# A worn halter without chewing also raises a drop, but only for a cow that has a baseline. This
# is twice the time for a lost halter, because nothing else in the audio is abnormal.
MIN_CHEWING_STOP_S = 8 * HOUR_S
MIN_RESUMED_S = 600  # less audio than this after a halter loss does not show that it has ended


@dataclass(frozen=True)
class ChewingAbsence:
    """Hours without the cow's own chewing: its halter is off, or it has stopped chewing."""

    start_s: float
    end_s: float
    is_ongoing: bool
    has_faint_chewing: bool
    level_drop_db: float
    device: str | None = None


@dataclass(frozen=True)
class HourlyObservation:
    animal: str
    minutes: FloatArray
    """Shape (3, hours): rumination, eating and observed time."""
    latest_hour: int
    """The index of the last hour that may change an episode, or -1."""
    absences: list[ChewingAbsence]
    microphone_fault: MicrophoneFault | None
    last_device: str | None


def observe_timeline(
    timeline: AnimalTimeline, edges_s: NDArray[np.int64], last_data_s: float | None
) -> HourlyObservation:
    """`edges_s` are whole hours. Data after `last_data_s` is ignored."""
    series = (timeline.rumination, timeline.eating, timeline.listening)
    minutes = np.array([compute_bin_durations(rows, edges_s) / 60 for rows in series], "f4")
    if last_data_s is None:
        return HourlyObservation(timeline.animal, minutes, -1, [], None, None)
    end_s = last_data_s // HOUR_S * HOUR_S
    # A short run of quiet hours may become a halter loss, which must not open an episode.
    for start_s, stop_s in timeline.suspected_losses[::-1].tolist():
        if stop_s < end_s:
            break
        end_s = min(end_s, start_s)
    return HourlyObservation(
        timeline.animal,
        minutes,
        max(int(end_s - edges_s[0]) // HOUR_S - 1, -1),
        list(_find_absences(timeline, last_data_s)),
        find_microphone_fault(timeline, last_data_s),
        _find_device(timeline, last_data_s),
    )


def _find_absences(timeline: AnimalTimeline, last_data_s: float) -> Iterator[ChewingAbsence]:
    for loss in timeline.halter_losses:
        if loss.start_s < last_data_s:
            end_s = min(loss.end_s, last_data_s)
            is_ongoing = _sum_seconds(timeline.listening, end_s, last_data_s) < MIN_RESUMED_S
            details = loss.has_faint_chewing, loss.level_drop_db, _find_device(timeline, end_s)
            yield ChewingAbsence(loss.start_s, end_s, is_ongoing, *details)
    for start_s, stop_s in timeline.chewing_stops.tolist():
        end_s = min(stop_s, last_data_s)
        if end_s - start_s >= MIN_CHEWING_STOP_S and last_data_s - end_s < HOUR_S:
            yield ChewingAbsence(
                start_s, end_s, True, False, math.nan, _find_device(timeline, end_s)
            )


def _sum_seconds(intervals: Intervals, start_s: float, end_s: float) -> float:
    return float(compute_bin_durations(intervals, (start_s, end_s))[0])


def _find_device(timeline: AnimalTimeline, time_s: float) -> str | None:
    """Return the last device that gave audio before `time_s`."""
    sources = (source for source in reversed(timeline.sources) if source.start_s < time_s)
    return next((source.device for source in sources), None)
