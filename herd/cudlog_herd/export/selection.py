"""The animals and the time range of an export."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from cudlog.units import DAY_S, MINUTE_S
from cudlog_herd.farm import Farm
from cudlog_herd.intervals import compute_bin_durations, intersect_intervals, merge_intervals
from cudlog_herd.store.database import HerdConnection
from cudlog_herd.store.inventory import check_animals, list_animals
from cudlog_herd.summary.metrics import MIN_COVERAGE
from cudlog_herd.summary.table import Row, summarise_herd
from cudlog_herd.timeline.reader import AnimalTimeline, find_data_intervals, read_timeline


@dataclass(frozen=True)
class ExportSelection:
    """Times are Unix seconds, and infinite for an open range."""

    herd: HerdConnection
    farm: Farm
    animals: list[str]
    has_animal_filter: bool
    range_text: tuple[str | None, str | None]
    start_s: float
    end_s: float
    halter_off_minutes: dict[str, float] = field(default_factory=dict)
    """In the range, for each animal that has any. `iter_timelines` measures it."""

    def get_range(self, animal: str) -> tuple[float, float]:
        """Return the range for `animal`, whose group may have its own day start."""
        return self.farm.select_animal(animal).parse_range(*self.range_text)

    def iter_timelines(self, animal: str) -> Iterator[tuple[AnimalTimeline, float, float]]:
        """Yield a timeline, a start and an end for each part of the range that has data."""
        time_range = merge_intervals(self.get_range(animal))
        intervals = intersect_intervals(find_data_intervals(self.herd, animal), time_range)
        halter_off_s = 0.0
        for start_s, end_s in intervals.tolist():
            # The extra day completes the last bout or meal.
            timeline = read_timeline(
                self.herd, self.farm.bout_model, animal, start_s, end_s + DAY_S
            )
            bounds_s = np.array([start_s, end_s])
            halter_off_s += compute_bin_durations(timeline.halter_off, bounds_s).item()
            if halter_off_s:
                self.halter_off_minutes[animal] = halter_off_s / MINUTE_S
            yield timeline, start_s, end_s

    def iter_summary_rows(self, hourly: bool, min_coverage: float = MIN_COVERAGE) -> Iterator[Row]:
        """Return the summary rows of every farm day that overlaps the range."""
        self.farm.require_zone()
        summaries = []
        for farm, animals in groupby(self.animals, self.farm.select_animal):
            start_s, end_s = farm.parse_range(*self.range_text)
            first_day = None if math.isinf(start_s) else farm.get_date(start_s)
            last_day = None if math.isinf(end_s) else farm.get_date(end_s - 1)
            summaries.append(
                summarise_herd(
                    self.herd,
                    self.farm,
                    list(animals),
                    first_day,
                    last_day,
                    hourly=hourly,
                    min_coverage=min_coverage,
                )
            )
        return (row for rows in summaries for row in rows)


def create_selection(
    herd: HerdConnection, farm: Farm, animals: Sequence[str], start: str | None, end: str | None
) -> ExportSelection:
    """Select `animals` (default: all) from `start` to `end`. A date means that complete farm day.

    Raises a CudlogError for an unknown animal, or for an invalid or empty range.
    """
    start_s, end_s = farm.parse_range(start, end)
    check_animals(herd, animals)
    selected = list(dict.fromkeys(animals)) or list_animals(herd, include_unassigned=True)
    return ExportSelection(herd, farm, selected, bool(animals), (start, end), start_s, end_s)
