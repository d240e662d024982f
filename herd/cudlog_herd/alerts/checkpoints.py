"""The cache of herd states, in the `episode_checkpoints` table. Times are Unix seconds.

An open episode can be of any age, so its start and baseline depend on the whole history. A
checkpoint replaces that history for as long as the earlier data and user input are unchanged.
"""

import sqlite3
from contextlib import suppress

import msgspec
import xxhash

from cudlog.store.connection import begin_transaction
from cudlog.units import DAY_S
from cudlog_herd.alerts.tracking import HerdState
from cudlog_herd.farm import Farm
from cudlog_herd.store.corrections import list_correction_ids
from cudlog_herd.store.database import HerdConnection
from cudlog_herd.store.episode_closures import list_closures
from cudlog_herd.store.episode_inputs import summarise_allocations
from cudlog_herd.timeline.daily_cache import CACHE_VERSION

CHECKPOINT_VERSION = 1
"""Increment this when a change to the rules alters a HerdState, in its layout or in its values."""
CHECKPOINT_INTERVAL_S = 7 * DAY_S
MIN_CHECKPOINT_AGE_S = 5 * DAY_S  # newer data may still be incomplete
_TIMELINE_CONTEXT_S = 2 * DAY_S  # a timeline depends on this much later data


def compute_checkpoint_time(at_s: float) -> int:
    """Return the time of the newest checkpoint for an assessment at `at_s`."""
    return int(at_s - MIN_CHECKPOINT_AGE_S) // CHECKPOINT_INTERVAL_S * CHECKPOINT_INTERVAL_S


def compute_fingerprint(herd: HerdConnection, farm: Farm, time_s: int) -> str:
    """Return a hash of everything that the state at `time_s` depends on."""
    allocations = summarise_allocations(herd, time_s + _TIMELINE_CONTEXT_S)
    last_day, roster = farm.get_date(time_s), farm.roster
    memberships = [
        (
            [change for change in roster.get_history(str(animal)) if change[0] <= last_day],
            min(roster.get_left_s(str(animal)), time_s),
        )
        for animal, *_ in allocations
    ]
    method = CHECKPOINT_VERSION, CACHE_VERSION, farm.bout_model.identity, farm.zone, farm.day_start
    corrections = list_correction_ids(herd, time_s + _TIMELINE_CONTEXT_S)
    inputs = method, allocations, memberships, list_closures(herd, time_s), corrections
    return xxhash.xxh3_128_hexdigest(repr(inputs).encode())


def read_checkpoint(herd: HerdConnection, farm: Farm, latest_s: float) -> HerdState | None:
    """Return the newest valid state at or before `latest_s`."""
    # Each candidate costs a scan of the allocations, so only the newest few are tried.
    for time_s, fingerprint, packed in herd.execute(
        "SELECT time_s, fingerprint, packed FROM episode_checkpoints WHERE time_s <= ?"
        " ORDER BY time_s DESC LIMIT 3",
        (latest_s,),
    ).fetchall():
        if fingerprint == compute_fingerprint(herd, farm, time_s):
            with suppress(msgspec.DecodeError):  # a damaged checkpoint is computed again
                return msgspec.msgpack.decode(packed, type=HerdState)
    return None


def write_checkpoint(herd: HerdConnection, state: HerdState, fingerprint: str) -> None:
    """Store `state`, unless the database is read-only or locked."""
    with suppress(sqlite3.OperationalError), begin_transaction(herd):
        herd.execute(
            "INSERT INTO episode_checkpoints (time_s, fingerprint, packed) VALUES (?, ?, ?)"
            " ON CONFLICT (time_s) DO UPDATE"
            " SET fingerprint = excluded.fingerprint, packed = excluded.packed",
            (state.time_s, fingerprint, msgspec.msgpack.encode(state)),
        )
