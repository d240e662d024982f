"""Cows with known behaviour, logged into a herd database through devices with faults."""

import json
from functools import cache

import numpy as np

from cudlog.formats.labels import Label
from cudlog.movements import LISTENING
from cudlog.store import rows
from cudlog.units import DAY_MS, DAY_S, HOUR_S, MINUTE_S
from cudlog_herd.bouts import load_bout_model
from cudlog_herd.formats.blocks import (
    BLOCK_MOVEMENT_DTYPE,
    BLOCK_SPAN_DTYPE,
    Block,
    StreamDescriptor,
)
from cudlog_herd.intervals import is_in_intervals, merge_intervals, subtract_intervals
from cudlog_herd.sync.merge import merge_parcel
from cudlog_herd.sync.parcels import Parcel
from cudlog_herd.timeline.reader import read_timeline
from cudlog_trainer.simulation.timeline import KINDS, simulate_schedule
from support.herd import MAY_1

CHEWING_DB, RESTING_DB, OFF_DB = -32, -46, -56
MODEL = load_bout_model()


def convert_hours(*pairs):
    """Return intervals in seconds from (start, end) pairs in hours."""
    return HOUR_S * merge_intervals(pairs)


def create_duty_cycle(on_s, period_s, duration_s):
    """Return the gaps of a recorder that runs for `on_s` in every `period_s`."""
    return np.arange(0, duration_s, period_s)[:, None] + np.array([on_s, period_s], float)


@cache
def simulate_bouts(*bouts):
    """Return the movements of (start hour, end hour, activity) bouts."""
    return simulate_schedule([Label(HOUR_S * a, HOUR_S * b, activity) for a, b, activity in bouts])


def simulate_cycles(day_count):
    """Every 3 hours has 1 of grazing and 1 of rumination, each followed by half an hour of rest."""
    cycle = (0.25, 1.25, "grazing"), (1.75, 2.75, "rumination")
    starts_h = range(0, 24 * day_count, 3)
    return simulate_bouts(*((h + a, h + b, activity) for h in starts_h for a, b, activity in cycle))


def log_device(
    herd,
    cow,
    duration_s,
    *,
    gaps=(),
    silent_cow=(),
    off_db=OFF_DB,
    off_sd_db=2,
    neighbour_db=None,
    gain_db=0,
    device="pi",
    animal="0042",
    origin_s=MAY_1,
):
    """Log the MovementTimeline `cow`. Times are seconds after `origin_s`.

    Nothing is logged in `gaps`. In `silent_cow`, the level is `off_db`, and the movements are
    removed, or attenuated by `neighbour_db`.
    """
    rng, off = np.random.default_rng(0), merge_intervals(silent_cow)
    observed = subtract_intervals(merge_intervals((0, duration_s)), merge_intervals(gaps))
    is_off = is_in_intervals(off, cow.start_s)
    is_logged = is_in_intervals(observed, cow.start_s) & ~(is_off & (neighbour_db is None))
    is_logged &= is_in_intervals(observed, cow.start_s + cow.duration_s)
    movements = np.zeros(len(is_logged), BLOCK_MOVEMENT_DTYPE)
    movements["start_ms"], movements["duration_ms"] = 1000 * cow.start_s, 1000 * cow.duration_s
    movements["kind"] = np.searchsorted(KINDS, cow.kind)
    movements["energy_cb"] = 10 * (CHEWING_DB + gain_db + is_off * (neighbour_db or 0))

    edges_s = np.union1d(np.arange(0, duration_s, MINUTE_S), observed)
    midpoints_s = (edges_s[:-1] + edges_s[1:]) / 2
    spans = np.zeros(len(midpoints_s), BLOCK_SPAN_DTYPE)
    spans["start_ms"], spans["end_ms"] = 1000 * edges_s[:-1], 1000 * edges_s[1:]
    is_chewing = np.histogram(cow.start_s, edges_s)[0] > 0
    worn_db = rng.normal(np.where(is_chewing, CHEWING_DB, RESTING_DB), 2)
    unworn_db = rng.normal(off_db, off_sd_db, len(spans))
    level_db = np.where(is_in_intervals(off, midpoints_s), unworn_db, worn_db)
    spans["level_cb"] = 10 * (level_db + gain_db)

    stream = StreamDescriptor(
        *(rows.generate_uid(), 1, animal, "test@1", json.dumps(KINDS.tolist()), "mic"),
        *(rows.generate_uid(), device, rows.MICROPHONE, origin_s, rows.NETWORK, 1),
        start_ms=int(1000 * observed[0, 0]),
        end_ms=int(1000 * observed[-1, 1]),
    )
    movements, spans = movements[is_logged], spans[is_in_intervals(observed, midpoints_s)]
    for day in stream.days:
        tables = [table[table["start_ms"] // DAY_MS == day] for table in (movements, spans)]
        for table, name in zip(
            (*tables, tables[1]), ("start_ms", "start_ms", "end_ms"), strict=True
        ):
            table[name] -= day * DAY_MS
        merge_parcel(herd, Parcel.from_block(stream, day, Block(*tables, [LISTENING])))


def read_days_timeline(herd, first_day, stop_day, animal="0042"):
    """Return the timeline of days that are counted from MAY_1."""
    return read_timeline(herd, MODEL, animal, MAY_1 + first_day * DAY_S, MAY_1 + stop_day * DAY_S)
