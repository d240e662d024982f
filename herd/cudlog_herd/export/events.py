"""Movements, bouts, meals and boluses as tables, read from each animal's timeline.

They are the events that summaries count. An event is selected if its start is in the time range.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cudlog.arrays import StructuredArray
from cudlog.units import DAY_S
from cudlog_herd.bouts import EATING, RUMINATION
from cudlog_herd.export.selection import ExportSelection
from cudlog_herd.timeline.reader import (
    AnimalTimeline,
    read_movements,
)

type ColumnBatch = dict[str, NDArray[Any]]
"""Equally long arrays by column name. NaN is a blank."""
type _BatchReader = Callable[[ExportSelection, AnimalTimeline, float, float], Iterator[ColumnBatch]]

_COMMON_COLUMNS = ("animal", "start", "start_utc", "duration_s", "kind")


@dataclass(frozen=True)
class EventTable:
    name: str
    columns: tuple[str, ...]
    _read_interval: _BatchReader

    def iter_batches(self, selection: ExportSelection, animal: str) -> Iterator[ColumnBatch]:
        """Yield the events of `animal` in time order. `start` is a datetime64 in UTC."""
        for timeline, start_s, end_s in selection.iter_timelines(animal):
            for batch in self._read_interval(selection, timeline, start_s, end_s):
                starts_s = batch["start_utc"]
                yield batch | {
                    "animal": np.full(len(starts_s), animal),
                    "start": np.rint(1000 * starts_s).astype(np.int64).astype("datetime64[ms]"),
                    "start_utc": starts_s.round(3),
                    "duration_s": batch["duration_s"].round(3),
                }

    def iter_herd_batches(self, selection: ExportSelection) -> Iterator[ColumnBatch]:
        """Yield the events of each selected animal in turn."""
        for animal in selection.animals:
            yield from self.iter_batches(selection, animal)


def _read_movements(
    selection: ExportSelection, timeline: AnimalTimeline, start_s: float, end_s: float
) -> Iterator[ColumnBatch]:
    for chunk_s in np.arange(start_s, end_s, DAY_S).tolist():  # one day at a time is in memory
        day = read_movements(selection.herd, timeline, chunk_s, min(chunk_s + DAY_S, end_s))
        yield {
            "start_utc": day.movements["start_s"],
            "kind": np.array(day.kinds, str)[day.movements["kind"]],
            **{name: day.movements[name] for name in ("duration_s", "confidence", "energy_db")},
        }


def _read_bouts(
    _: ExportSelection, timeline: AnimalTimeline, start_s: float, end_s: float
) -> Iterator[ColumnBatch]:
    bouts = _select_rows(timeline.bouts, start_s, end_s)
    first, stop = timeline.boluses["start_s"].searchsorted((bouts["start_s"], bouts["end_s"]))
    cumulative_chews = np.append(0, np.cumsum(timeline.boluses["chews"], dtype=np.int64))
    chews, bolus_counts = cumulative_chews[stop] - cumulative_chews[first], stop - first
    yield _create_batch(bouts, EATING) | {
        "kind": np.where(bouts["rumination"], RUMINATION, EATING),
        "movements": bouts["movements"],
        "boluses": bolus_counts,
        "chews_per_bolus": (chews / np.where(bolus_counts, bolus_counts, np.nan)).round(1),
        "resumed": bouts["resumed"].astype(int),
    }


def _read_meals(
    selection: ExportSelection, timeline: AnimalTimeline, start_s: float, end_s: float
) -> Iterator[ColumnBatch]:
    meals = _select_rows(timeline.find_meal_table(selection.farm.meal_criterion_s), start_s, end_s)
    yield _create_batch(meals, "meal") | {"eating_s": meals["eating_s"].round(3)}


def _read_boluses(
    _: ExportSelection, timeline: AnimalTimeline, start_s: float, end_s: float
) -> Iterator[ColumnBatch]:
    boluses = _select_rows(timeline.boluses, start_s, end_s)
    yield _create_batch(boluses, "bolus") | {"chews": boluses["chews"]}


def _select_rows(rows: StructuredArray, start_s: float, end_s: float) -> StructuredArray:
    return rows[slice(*rows["start_s"].searchsorted((start_s, end_s)))]


def _create_batch(rows: StructuredArray, kind: str) -> ColumnBatch:
    return {
        "start_utc": rows["start_s"],
        "duration_s": rows["end_s"] - rows["start_s"],
        "kind": np.full(len(rows), kind),
    }


MOVEMENTS = EventTable("movements", (*_COMMON_COLUMNS, "confidence", "energy_db"), _read_movements)
BOUTS = EventTable(
    "bouts", (*_COMMON_COLUMNS, "movements", "boluses", "chews_per_bolus", "resumed"), _read_bouts
)
MEALS = EventTable("meals", (*_COMMON_COLUMNS, "eating_s"), _read_meals)
BOLUSES = EventTable("boluses", (*_COMMON_COLUMNS, "chews"), _read_boluses)
