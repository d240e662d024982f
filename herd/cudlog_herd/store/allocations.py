"""Allocation of each block's time to animals, stored in the `shares` table.

docs/animals.md gives the rules. Every change to a block, a clock, an assignment or a departure must
be followed by `update_allocations`, which also invalidates the cached days that the change affects.
"""

import json
import math
import sqlite3
from collections.abc import Collection, Iterable
from itertools import pairwise
from typing import NamedTuple

from cudlog.store.rows import RECORDING
from cudlog.units import DAY_MS, DAY_S, HOUR_S
from cudlog_herd.store.anchors import MATCHES_BLOCK
from cudlog_herd.store.channels import list_other_channel_animals
from cudlog_herd.store.recording_labels import IS_KEPT_AUDIO, classify_assignments
from cudlog_herd.store.schema import CURRENT_STREAMS
from cudlog_herd.store.transactions import write_in_batches

UNASSIGNED_PREFIX = "unassigned:"
"""Followed by a device label, this is the animal ID of time that has no animal."""
DAY_MARGIN_S = HOUR_S
"""A cached day depends on data this far outside it. It must cover the bout detector's context."""
RECORDING_MARGIN_DAYS = 1
"""It also depends on the recordings this far outside it, whose rumination is a reference."""

_COLUMNS = "animal, start_s, end_s, block, zero_ms, excluded, assigned"


class _Allocation(NamedTuple):
    animal: str
    start_s: float
    end_s: float
    block_id: int
    day_start_ms: int
    exclusion_reason: str | None
    is_assigned: bool


class _Part(NamedTuple):
    start_s: float
    end_s: float
    animal: str | None
    is_assigned: bool = False


def format_device_label(device: str, channel: int) -> str:
    return device if channel == 1 else f"{device} channel {channel}"


def update_allocations(
    herd: sqlite3.Connection, block_ids: Iterable[int], *, changed_from_ms: int | None = None
) -> None:
    """Recompute the allocations of the blocks, and mark the affected cached days as stale.

    If the blocks' contents changed, `changed_from_ms` is the earliest change, relative to the day.
    """
    for block_id in block_ids:
        rows = herd.execute(f"SELECT {_COLUMNS} FROM shares WHERE block = ?", (block_id,))
        previous, current = set(map(_Allocation._make, rows)), _compute_allocations(herd, block_id)
        if previous != current:
            herd.execute("DELETE FROM shares WHERE block = ?", (block_id,))
            query = f"INSERT INTO shares ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?)"
            herd.executemany(query, current)
        affected = previous ^ current if changed_from_ms is None else previous | current
        offset_ms = -math.inf if changed_from_ms is None else changed_from_ms
        # The movements of one channel determine which of the others' are crosstalk.
        other_animals = list_other_channel_animals(herd, block_id) if affected else set()
        for allocation in affected:
            start_s = max(allocation.start_s, (allocation.day_start_ms + offset_ms) / 1000)
            if start_s <= allocation.end_s:
                for animal in {allocation.animal, *other_animals}:
                    invalidate_days(herd, animal, start_s, allocation.end_s)
                _invalidate_days_near_recording(herd, allocation)


def mark_allocations_stale(herd: sqlite3.Connection, block_ids: Iterable[int]) -> None:
    """Queue blocks for `refresh_allocations`, in the transaction that changes their inputs."""
    query = "INSERT OR IGNORE INTO stale_blocks (block) VALUES (?)"
    herd.executemany(query, [(block_id,) for block_id in block_ids])


def mark_animals_stale(herd: sqlite3.Connection, animals: Collection[str]) -> None:
    """Queue the blocks of every stream that logged one of `animals`, or was assigned to one."""
    herd.execute(
        "INSERT OR IGNORE INTO stale_blocks (block)"
        " WITH animals AS (SELECT value FROM json_each(?))"
        " SELECT b.id FROM streams s CROSS JOIN clocks c ON c.uid = s.clock"
        " CROSS JOIN blocks b ON b.stream = s.key WHERE s.animal IN animals"
        " OR c.device IN (SELECT a.device FROM assignments a WHERE a.animal IN animals)",
        (json.dumps(list(animals)),),
    )


def refresh_allocations(herd: sqlite3.Connection) -> None:
    """Recompute the queued blocks in short transactions. It can resume after an interruption."""

    def refresh_block(block_id: int) -> None:
        if herd.execute("DELETE FROM stale_blocks WHERE block = ?", (block_id,)).rowcount:
            update_allocations(herd, [block_id])

    classify_assignments(herd)
    block_ids = [block_id for (block_id,) in herd.execute("SELECT block FROM stale_blocks")]
    write_in_batches(herd, block_ids, refresh_block)


def resolve_animal(
    herd: sqlite3.Connection, device: str, channel: int, logged_animal: str | None, time_s: float
) -> str | None:
    """Return the animal that a live device's data belongs to at the Unix time `time_s`."""
    return _split_by_animal(herd, device, channel, logged_animal, time_s, time_s + 1)[0].animal


def _invalidate_days_near_recording(herd: sqlite3.Connection, allocation: _Allocation) -> None:
    first_day, last_day = allocation.start_s // DAY_S, allocation.end_s // DAY_S
    herd.execute(
        "UPDATE days SET method = NULL, packed = randomblob(8) WHERE animal = ?"
        " AND day BETWEEN ? AND ? AND (SELECT c.source FROM blocks b"
        " JOIN streams s ON s.key = b.stream JOIN clocks c ON c.uid = s.clock WHERE b.id = ?) = ?",
        (
            allocation.animal,
            first_day - RECORDING_MARGIN_DAYS,
            last_day + RECORDING_MARGIN_DAYS,
            allocation.block_id,
            RECORDING,
        ),
    )


def _compute_allocations(herd: sqlite3.Connection, block_id: int) -> set[_Allocation]:
    row = herd.execute(
        "SELECT s.origin_utc, b.day, b.start_ms, b.end_ms, s.animal, s.device, s.channel,"
        f" s.source = '{RECORDING}' AND NOT {IS_KEPT_AUDIO}"
        f" FROM blocks b JOIN ({CURRENT_STREAMS}) s ON s.key = b.stream WHERE b.id = ? AND s.dated",
        (block_id,),
    ).fetchone()
    if row is None:
        return set()
    origin_utc, day, start_ms, end_ms, logged_animal, device, channel, is_recording = row
    day_start_ms = round(origin_utc * 1000) + day * DAY_MS
    bounds_s = (day_start_ms + start_ms) / 1000, (day_start_ms + end_ms) / 1000
    is_labelled = bool(is_recording) and bool(logged_animal)
    parts = _split_by_animal(
        herd, device, channel, logged_animal, *bounds_s, is_labelled=is_labelled
    )
    allocations, corrected = set(), _read_excluding_corrections(herd, block_id, day_start_ms)
    for part in parts:
        animal = part.animal or UNASSIGNED_PREFIX + format_device_label(device, channel)
        exclusions = herd.execute(
            "SELECT start_s, end_s, excluded FROM assignments WHERE excluded IS NOT NULL"
            " AND (animal = ? OR device = ? AND channel = ?) AND end_s > ? AND start_s < ?"
            " ORDER BY id",
            (animal, device, channel, part.start_s, part.end_s),
        ).fetchall()
        exclusions += corrected
        for start_s, end_s, reason in _split_interval(part.start_s, part.end_s, exclusions):
            allocations.add(
                _Allocation(
                    animal, start_s, end_s, block_id, day_start_ms, reason, part.is_assigned
                )
            )
    return allocations


def _read_excluding_corrections(
    herd: sqlite3.Connection, block_id: int, day_start_ms: int
) -> list[tuple[float, float, str]]:
    """Return the exclusions that are anchored to the block's data, with their reasons."""
    return herd.execute(
        "SELECT (:zero + p.start_ms) / 1000.0, (:zero + p.end_ms) / 1000.0, p.value"
        " FROM blocks b CROSS JOIN streams s ON s.key = b.stream"
        f" CROSS JOIN correction_spans p ON {MATCHES_BLOCK} AND p.layer = 'excluded'"
        " CROSS JOIN corrections k ON k.id = p.correction"
        " WHERE b.id = :block AND k.undone_s IS NULL ORDER BY p.id",
        {"block": block_id, "zero": day_start_ms},
    ).fetchall()


def _split_by_animal(
    herd: sqlite3.Connection,
    device: str,
    channel: int,
    logged_animal: str | None,
    start_s: float,
    end_s: float,
    *,
    is_labelled: bool = False,
) -> list[_Part]:
    """`is_labelled` means that the data is a recording, for which a user gave `logged_animal`."""
    values = {"device": device, "channel": channel, "start": start_s, "end": end_s}
    labels = herd.execute(
        "SELECT start_s, end_s, animal FROM assignments WHERE device = :device"
        " AND channel = :channel AND excluded IS NULL AND end_s > :start AND start_s < :end"
        " AND (overrides_recordings OR NOT :is_labelled)",
        values | {"is_labelled": is_labelled},
    ).fetchall()
    # An empty label cancels the logged ID: for good once this device has been assigned to that
    # animal, and for as long as another device is.
    labels += herd.execute(
        "SELECT start_s, CASE WHEN device = :device AND channel = :channel THEN :end"
        " ELSE end_s END AS until_s, '' FROM assignments"
        " WHERE animal = :animal AND excluded IS NULL AND until_s > :start AND start_s < :end",
        values | {"animal": None if is_labelled else logged_animal},
    )
    parts = (
        _Part(start, end, logged_animal if label is None else label or None, bool(label))
        for start, end, label in _split_interval(start_s, end_s, labels)
    )
    return [piece for part in parts for piece in _split_at_departure(herd, part)]


def _split_at_departure(herd: sqlite3.Connection, part: _Part) -> list[_Part]:
    query = "SELECT min(left_s) FROM roster WHERE animal = ?"
    [(left_s,)] = herd.execute(query, (part.animal,))
    if left_s is None or left_s >= part.end_s:
        return [part]
    after = _Part(max(part.start_s, left_s), part.end_s, None)
    return [part._replace(end_s=left_s), after] if part.start_s < left_s else [after]


def _split_interval(
    start_s: float, end_s: float, labels: list[tuple[float, float, str]]
) -> list[tuple[float, float, str | None]]:
    """Split at the edges of `labels`. Each part gets the text of the first label that covers it."""
    edges = {start_s, end_s, *(edge for label in labels for edge in label[:2])}
    return [
        (
            start,
            end,
            next((text for onset, offset, text in labels if onset <= start < offset), None),
        )
        for start, end in pairwise(sorted(edge for edge in edges if start_s <= edge <= end_s))
    ]


def invalidate_days(herd: sqlite3.Connection, animal: str, start_s: float, end_s: float) -> None:
    """Mark the cached days that depend on a time range as stale."""
    days = range(int((start_s - DAY_MARGIN_S) // DAY_S), int((end_s + DAY_MARGIN_S) // DAY_S) + 1)
    # The random token lets the cache detect an invalidation while it was computing that day.
    herd.executemany(
        "INSERT INTO days (animal, day, packed) VALUES (?, ?, randomblob(8))"
        " ON CONFLICT (animal, day) DO UPDATE SET method = NULL, packed = excluded.packed",
        [(animal, day) for day in days],
    )
