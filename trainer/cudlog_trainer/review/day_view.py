"""What the timeline screen shows of one animal's day. Times are Unix seconds."""

import time
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from itertools import groupby

import msgspec
import numpy as np

from cudlog.arrays import StructuredArray
from cudlog.units import DAY_S
from cudlog_herd.audio_catalogue.segments import find_audio_intervals, list_audio_segments
from cudlog_herd.bouts import EATING, RUMINATION
from cudlog_herd.farm import Farm
from cudlog_herd.intervals import (
    Intervals,
    compute_bin_durations,
    merge_intervals,
    subtract_intervals,
)
from cudlog_herd.store.corrections import Correction, list_corrections
from cudlog_herd.store.database import HerdConnection
from cudlog_herd.store.inventory import check_animals
from cudlog_herd.timeline.cached_day import QUARTER_S
from cudlog_herd.timeline.reader import AnimalTimeline, read_movements, read_timeline
from cudlog_herd.timeline.source_merge import CoverageGap
from cudlog_trainer.review.context import format_local_time

NO_DATA = "no data"
_MAX_JOINED_GAP_S = 0.05  # between two files that play as one
_MIN_GAP_S = 0.01  # less is the rounding of stored times


def build_day_view(
    herd: HerdConnection, farm: Farm, animal: str, day: date | None, time_s: float | None
) -> dict[str, object]:
    """Show `day`, or the day of `time_s`, or else the last day with audio or with data.

    Raises DataError if `animal` has no data on any day.
    """
    check_animals(herd, [animal])
    farm = farm.select_animal(animal)
    rows = herd.execute("SELECT start_s, end_s FROM shares WHERE animal = ?", (animal,))
    data_days = _list_days(farm, merge_intervals(rows.fetchall()))
    audio_days = _list_days(farm, find_audio_intervals(herd, animal))
    day = day or (max(audio_days or data_days) if time_s is None else farm.get_date(time_s))
    start_s, end_s = farm.get_day_start_s(day), farm.get_day_start_s(day + timedelta(1))
    timeline = read_timeline(herd, farm.bout_model, animal, start_s, end_s)
    observations = read_movements(herd, timeline, start_s, end_s)
    segments = list_audio_segments(herd, animal, start_s, end_s)
    audio = merge_intervals([(item.start_s, item.end_s + _MAX_JOINED_GAP_S) for item in segments])

    unobserved = _list_unobserved(timeline, start_s, min(end_s, int(time.time())))

    def select_rows(table: StructuredArray) -> list[dict[str, object]]:
        table = table[(table["end_s"] > start_s) & (table["start_s"] < end_s)]
        return [dict(zip(table.dtype.names or (), row, strict=True)) for row in table.tolist()]

    totals = {
        RUMINATION: timeline.rumination,
        EATING: timeline.eating,
        "observed": timeline.listening,
        "unobserved": merge_intervals([gap[:2] for gap in unobserved]),
    }
    return {
        "animal": animal,
        "date": day,
        "dates": [(item, item in audio_days) for item in sorted({day, *data_days})],
        "start_s": start_s,
        "end_s": end_s,
        "offsets": list_utc_offsets(farm, start_s, end_s),
        "totals_s": {
            name: float(compute_bin_durations(intervals, (start_s, end_s))[0])
            for name, intervals in totals.items()
        },
        "bouts": [
            row | {"activity": RUMINATION if row["rumination"] else EATING}
            for row in select_rows(timeline.bouts)
        ],
        "boluses": select_rows(timeline.boluses),
        "unobserved": [gap._asdict() for gap in unobserved],
        "suspected_losses": _convert_spans(timeline.suspected_losses, start_s, end_s),
        "audio": _convert_spans(audio - (0, _MAX_JOINED_GAP_S), start_s, end_s),
        "sources": [item._asdict() for item in observations.sources],
        "kinds": observations.kinds,
        "movements": _convert_movements(observations.movements, start_s),
        "corrections": convert_corrections(list_corrections(herd, animal, start_s, end_s), farm),
    }


def list_utc_offsets(farm: Farm, start_s: float, end_s: float) -> list[tuple[int, float]]:
    """Return each time at which the zone's offset changes, from a day before to a day after."""

    def get_offset_s(time_s: int) -> float:
        offset = datetime.fromtimestamp(time_s, farm.zone).utcoffset()
        return offset.total_seconds() if offset else 0

    times_s = range(int(start_s - DAY_S) // QUARTER_S * QUARTER_S, int(end_s + DAY_S), QUARTER_S)
    return [(next(group), offset_s) for offset_s, group in groupby(times_s, get_offset_s)]


def convert_corrections(corrections: Iterable[Correction], farm: Farm) -> list[dict[str, object]]:
    """Return the newest first, with local times."""
    return [
        msgspec.to_builtins(item)
        | {
            "start": format_local_time(item.start_s, farm),
            "created": format_local_time(item.created_s, farm),
            "is_undone": item.undone_s is not None,
        }
        for item in reversed(list(corrections))
    ]


def _list_days(farm: Farm, intervals: Intervals) -> set[date]:
    days = set[date]()
    for start_s, end_s in intervals.tolist():
        first, last = farm.get_date(start_s), farm.get_date(end_s - 0.001)
        days.update(first + timedelta(index) for index in range((last - first).days + 1))
    return days


def _list_unobserved(timeline: AnimalTimeline, start_s: int, end_s: int) -> list[CoverageGap]:
    gaps = [
        gap for gap in timeline.list_unobserved() if gap.end_s > start_s and gap.start_s < end_s
    ]
    logged = merge_intervals(timeline.listening, [gap[:2] for gap in gaps])
    missing = subtract_intervals(merge_intervals([start_s, end_s]), logged).tolist()
    gaps += [
        CoverageGap(first, last, NO_DATA) for first, last in missing if last - first > _MIN_GAP_S
    ]
    return sorted(gaps)


def _convert_spans(intervals: Intervals, start_s: int, end_s: int) -> list[dict[str, float]]:
    return [
        {"start_s": first_s, "end_s": last_s}
        for first_s, last_s in intervals.tolist()
        if last_s > start_s and first_s < end_s
    ]


def _convert_movements(movements: StructuredArray, start_s: int) -> dict[str, list[int]]:
    """Return columns of integers, which are a quarter of the size of rows."""
    columns = {
        "start_ms": 1000 * (movements["start_s"] - start_s),
        "duration_ms": 1000 * movements["duration_s"],
        "kind": movements["kind"],
        "confidence_pct": 100 * movements["confidence"],
        "energy_cb": 10 * np.nan_to_num(movements["energy_db"], nan=-200, neginf=-200),
    }
    return {name: np.rint(values).astype(int).tolist() for name, values in columns.items()}
