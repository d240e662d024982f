"""The bouts to be scored, from a label track or a database."""

from dataclasses import dataclass
from pathlib import Path

from cudlog.formats.labels import Label, read_track
from cudlog.units import DAY_S
from cudlog_herd.bouts import BoutModel, find_bouts
from cudlog_herd.bouts.behaviour import EATING, RUMINATION, STATES
from cudlog_herd.bouts.label_files import build_bout_labels, select_movements
from cudlog_herd.intervals import (
    Intervals,
    intersect_intervals,
    merge_intervals,
    subtract_intervals,
)
from cudlog_herd.store.database import HerdConnection
from cudlog_herd.timeline.reader import read_timeline

READ_WINDOW_S = 28 * DAY_S  # a long history is read in windows, to limit memory


@dataclass(frozen=True)
class EstimatedBouts:
    """One animal's bouts, and the intervals in which it was observed."""

    bouts: list[Label]
    listening: Intervals

    def shift_times(self, offset_s: float) -> EstimatedBouts:
        """Return a copy with `offset_s` added to every time."""
        bouts = [Label(start + offset_s, end + offset_s, kind) for start, end, kind in self.bouts]
        return EstimatedBouts(bouts, self.listening + offset_s)


def read_track_bouts(path: Path, model: BoutModel, times_only: bool) -> EstimatedBouts:
    """Read a track of bouts, or of movements. It covers the time from 0 to its last label."""
    labels = read_track(path)
    listening = merge_intervals((0, max((label.end_s for label in labels), default=0)))
    if all(label.kind in STATES for label in labels):
        return EstimatedBouts(labels, listening)
    start_s, duration_s, biting = select_movements(labels, path)
    bouts = find_bouts(start_s, duration_s, None if times_only else biting, model)
    return EstimatedBouts(build_bout_labels(bouts), listening)


def read_database_bouts(
    herd: HerdConnection, model: BoutModel, animal: str, intervals: Intervals
) -> EstimatedBouts:
    """Read one animal's bouts in `intervals`, which are Unix times."""
    bouts, listening = [], []
    while len(intervals):
        window = merge_intervals((intervals[0, 0], intervals[0, 0] + READ_WINDOW_S))
        selected = intersect_intervals(intervals, window)
        timeline = read_timeline(herd, model, animal, selected[0, 0], selected[-1, 1])
        for kind, rows in ((RUMINATION, timeline.rumination), (EATING, timeline.eating)):
            bouts += [Label(start, end, kind) for start, end in intersect_intervals(rows, selected)]
        listening.append(intersect_intervals(timeline.listening, selected))
        intervals = subtract_intervals(intervals, window)
    return EstimatedBouts(bouts, merge_intervals(*listening))
