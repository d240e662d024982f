"""A simulated grazing herd, for the demo and for testing alerts. Times are Unix seconds.

Each cow grazes after milking and ruminates mostly at night. Bout starts and durations are random,
so that daily totals vary by 8%.
"""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from cudlog.arrays import Float64Array, StructuredArray
from cudlog.formats.labels import Label
from cudlog.movements import LISTENING, SILENT
from cudlog.store import rows
from cudlog.store.connection import begin_transaction
from cudlog.units import DAY_MS, DAY_S, HOUR_S, MINUTE_S
from cudlog_herd.formats.blocks import (
    BLOCK_MOVEMENT_DTYPE,
    BLOCK_SPAN_DTYPE,
    Block,
    StreamDescriptor,
)
from cudlog_herd.intervals import is_in_intervals, merge_intervals
from cudlog_herd.report import SIMULATED_MODEL
from cudlog_herd.store.database import HerdConnection
from cudlog_herd.sync.merge import merge_parcel
from cudlog_herd.sync.parcels import Parcel
from cudlog_trainer.simulation.timeline import KINDS, Seed, simulate_activity

MEAN_START_HOURS_UTC = {
    "grazing": (6.4, 7.5, 8.6, 11.6, 12.7, 16.4, 17.4, 18.4, 19.5, 23.6),
    "rumination": (0.7, 1.6, 2.5, 3.4, 4.3, 9.8, 10.7, 13.8, 14.7, 20.7, 21.6, 22.5),
}
START_SD_S = 1200.0
MEAN_DAILY_MIN = {"grazing": 450.0, "rumination": 445.0}
BETWEEN_ANIMAL_CV = 0.1
# Coefficients of variation (between days, between bouts). Both settings give 8% per day in total.
VARIATIONS = {
    "days": {"grazing": (0.069, 0.07), "rumination": (0.077, 0.08)},
    "bouts": {"grazing": (0.03, 0.205), "rumination": (0.04, 0.245)},
}
MIN_INTERVAL_S = 180.0  # of a bout, and of the gap between two bouts
BOUT_VARIANT_COUNT = 8  # for each activity

LEVEL_DBFS = {"grazing": -28.0, "rumination": -37.0, "idle": -46.0}
MOVEMENT_ENERGY_DB = {"grazing": -30.0, "rumination": -39.0, "idle": -39.0}
HALTER_OFF_LEVEL_DBFS = -50.0
NEIGHBOUR_GAIN_DB = -22.0  # of another cow's chewing, relative to the wearer's

type Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class SimulatedCow:
    """The true behaviour of one animal, and the faults of its device."""

    animal: str
    bouts: list[Label]
    """In time order. The kinds are grazing and rumination."""
    start_s: int
    end_s: int
    """The time of the device's last push."""
    microphone_failure_s: float = np.inf
    """From this time, the audio is silent."""
    halter_off_s: float = np.inf
    """From this time, the halter is on the ground and records another cow."""

    def shorten_bouts(
        self, start_s: float, end_s: float = np.inf, **fractions: float
    ) -> SimulatedCow:
        """Return a copy with shorter bouts in an interval: `rumination=0.3` removes 30% of each."""
        bouts = []
        for start, end, kind in self.bouts:
            fraction = fractions.get(kind, 0) if start_s <= start < end_s else 0
            bouts.append(Label(start, end - fraction * (end - start), kind))
        return replace(self, bouts=bouts)


def simulate_cow_days(
    animal: str, start_s: int, end_s: int, seed: Seed = 0, variation: str = "days"
) -> SimulatedCow:
    """Simulate a healthy cow with a working device. `variation` is a key of VARIATIONS."""
    rng = np.random.default_rng(seed)
    midnights_s = DAY_S * np.arange(start_s // DAY_S - 1, end_s // DAY_S + 1)[:, None]
    candidates: list[tuple[float, float, str]] = []
    for kind, hours in MEAN_START_HOURS_UTC.items():
        starts_s = rng.normal(midnights_s + HOUR_S * np.array(hours), START_SD_S)
        mean_s = MINUTE_S * MEAN_DAILY_MIN[kind] / len(hours) * rng.normal(1, BETWEEN_ANIMAL_CV)
        day_cv, bout_cv = VARIATIONS[variation][kind]
        day_factors = rng.normal(1, day_cv, midnights_s.shape)
        durations_s = mean_s * day_factors * rng.normal(1, bout_cv, starts_s.shape)
        candidates += [(*bout, kind) for bout in zip(starts_s.flat, durations_s.flat, strict=True)]
    bouts, bout_end_s = [], 0.0
    for earliest_s, duration_s, kind in sorted(candidates):
        bout_start_s = max(earliest_s, bout_end_s + MIN_INTERVAL_S)
        bout_end_s = bout_start_s + max(duration_s, MIN_INTERVAL_S)
        if bout_end_s > start_s and bout_start_s < end_s:
            bouts.append(Label(max(bout_start_s, start_s), min(bout_end_s, end_s), kind))
    return SimulatedCow(animal, bouts, start_s, end_s)


def log_cow(herd: HerdConnection, cow: SimulatedCow, seed: Seed = 0) -> None:
    """Merge into `herd` the movements and spans that the cow's device would have pushed."""
    with begin_transaction(herd):
        for parcel in iter_parcels(cow, seed):
            merge_parcel(herd, parcel)


def iter_parcels(cow: SimulatedCow, seed: Seed = 0) -> Iterator[Parcel]:
    """Yield the parcel of each day that the cow's device would have pushed."""
    rng = np.random.default_rng(seed)
    stream = StreamDescriptor(
        uid=rows.generate_uid(),
        channel=1,
        animal=cow.animal,
        model=SIMULATED_MODEL,
        kinds=json.dumps(KINDS.tolist()),
        name="microphone",
        clock=rows.generate_uid(),
        device=f"halter-{cow.animal}",
        source=rows.MICROPHONE,
        origin_utc=cow.start_s,
        trust=rows.NETWORK,
        revision=1,
        start_ms=0,
        end_ms=1000 * (cow.end_s - cow.start_s),
    )
    movements, spans = _simulate_movements(cow, rng), _simulate_spans(cow, rng)
    for day in stream.days:
        day_movements = _select_day(movements, day, BLOCK_MOVEMENT_DTYPE)
        day_spans = _select_day(spans, day, BLOCK_SPAN_DTYPE)
        yield Parcel.from_block(stream, day, Block(day_movements, day_spans, [LISTENING, SILENT]))


def _map_activity(
    cow: SimulatedCow, times_s: NDArray[Any], value_by_activity: dict[str, float]
) -> NDArray[Any]:
    """Return the value for the cow's activity at each time."""
    values = np.full(len(times_s), value_by_activity["idle"])
    for kind in MEAN_START_HOURS_UTC:
        bouts = merge_intervals([bout[:2] for bout in cow.bouts if bout.kind == kind])
        values[is_in_intervals(bouts, times_s)] = value_by_activity[kind]
    return values


@cache
def _simulate_bout(activity: str, variant: int, hour_count: int) -> Float64Array:
    """Return rows of start, duration and kind index, for the movements of one long bout."""
    timeline = simulate_activity(activity, hour_count * HOUR_S, variant)
    return np.array([timeline.start_s, timeline.duration_s, np.searchsorted(KINDS, timeline.kind)])


def _simulate_movements(cow: SimulatedCow, rng: Generator) -> Columns:
    """Each bout is the start of one of BOUT_VARIANT_COUNT, which is faster than a new one."""
    parts = [np.empty((4, 0))]
    for start_s, end_s, activity in cow.bouts:
        length_s = min(end_s, cow.microphone_failure_s) - start_s
        variant, hour_count = int(rng.integers(BOUT_VARIANT_COUNT)), math.ceil(length_s / HOUR_S)
        starts_s, durations_s, kinds = _simulate_bout(activity, variant, max(hour_count, 1))
        count = np.searchsorted(starts_s + durations_s, length_s)
        energies_db = np.full(count, MOVEMENT_ENERGY_DB[activity])
        parts.append(
            np.array([start_s + starts_s[:count], durations_s[:count], kinds[:count], energies_db])
        )
    starts_s, durations_s, kinds, energies_db = np.concatenate(parts, axis=1)
    energies_db += NEIGHBOUR_GAIN_DB * (starts_s >= cow.halter_off_s)
    return {
        "start_ms": 1000 * (starts_s - cow.start_s),
        "duration_ms": 1000 * durations_s,
        "kind": kinds,
        "confidence_pct": np.full(len(starts_s), 90),
        "energy_cb": 10 * (energies_db + 3 * rng.standard_normal(len(starts_s), np.float32)),
    }


def _simulate_spans(cow: SimulatedCow, rng: Generator) -> Columns:
    start_s = np.arange(cow.start_s, cow.end_s, MINUTE_S)
    level_db = _map_activity(cow, start_s, LEVEL_DBFS)
    level_db[start_s >= cow.halter_off_s] = HALTER_OFF_LEVEL_DBFS
    is_silent = start_s >= cow.microphone_failure_s
    return {
        "start_ms": 1000 * (start_s - cow.start_s),
        "end_ms": 1000 * (np.minimum(start_s + MINUTE_S, cow.end_s) - cow.start_s),
        "state": is_silent,
        "level_cb": np.where(is_silent, np.nan, 10 * rng.normal(level_db, 2)),
    }


def _select_day(columns: Columns, day: int, dtype: np.dtype[np.void]) -> StructuredArray:
    """Return the rows of one day of the stream, with times relative to that day."""
    first, stop = np.searchsorted(columns["start_ms"], (day * DAY_MS, (day + 1) * DAY_MS))
    table = np.zeros(stop - first, dtype)
    for name, values in columns.items():
        table[name] = values[first:stop] - day * DAY_MS * (name in ("start_ms", "end_ms"))
    return table
