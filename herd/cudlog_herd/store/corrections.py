"""Corrections: a user's edits, and the spans of data that they change. Times are Unix seconds."""

import math
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from cudlog.errors import ConfigError
from cudlog_herd.store.allocations import format_device_label, invalidate_days, update_allocations
from cudlog_herd.store.anchors import (
    ANCHOR_COLUMNS,
    ANCHOR_END_S,
    ANCHOR_START_S,
    OVERLAPS_RANGE,
    Anchor,
    join_from_allocations,
    join_to_allocations,
)
from cudlog_herd.store.database import HerdConnection

_SPANS = f"{join_from_allocations('correction_spans')} JOIN corrections k ON k.id = p.correction"
_ALLOCATED_SPANS = join_to_allocations("correction_spans")
_START_S, _END_S = f"max(a.start_s, {ANCHOR_START_S})", f"min(a.end_s, {ANCHOR_END_S})"
_IN_RANGE = f"{OVERLAPS_RANGE} AND {_END_S} > :start AND {_START_S} < :end"
_MAX_ROW_ID = 2**63 - 1


class Layer(StrEnum):
    """What a span changes. The values are stored."""

    ACTIVITY = "activity"
    MOVEMENT = "movement"
    WORN = "worn"
    EXCLUDED = "excluded"


class SpanChange(NamedTuple):
    layer: Layer
    start_s: float
    end_s: float
    value: str | None = None
    """An activity, a reason for exclusion, or a movement's kind. No kind deletes the movement."""
    energy_db: float | None = None
    """If this is set and the span has no movement, one is inserted."""
    device_label: str = ""
    """The device whose data it changes. It is set when a span is read."""


@dataclass(frozen=True)
class Correction:
    """The animal and the times are the current ones of the corrected data."""

    id: int
    action: str
    description: str
    animal: str | None
    """None for the closure of a group's episode."""
    start_s: float
    end_s: float
    author: str
    created_s: float
    undone_by: str | None
    undone_s: float | None
    closure_id: int | None
    has_data: bool
    """False if the data is withdrawn, replaced or undated, or the episode was reopened."""


def insert_correction(
    herd: HerdConnection,
    action: str,
    description: str,
    animal: str | None,
    bounds_s: tuple[float, float],
    author: str,
    now_s: float,
    spans: Iterable[tuple[Anchor, SpanChange]] = (),
    closure_id: int | None = None,
) -> int:
    """Store a correction inside the caller's transaction, and return its ID."""
    [(correction_id,)] = herd.execute(
        "INSERT INTO corrections (action, description, animal, start_s, end_s, closure, author,"
        " created_s) VALUES (?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
        (action, description, animal, *bounds_s, closure_id, author, now_s),
    )
    herd.executemany(
        f"INSERT INTO correction_spans (correction, {ANCHOR_COLUMNS}, layer, value, energy_db)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [
            (correction_id, *anchor, span.layer.value, span.value, span.energy_db)
            for anchor, span in spans
        ],
    )
    _invalidate_results(herd, correction_id)
    return int(correction_id)


def set_undone(
    herd: HerdConnection, correction_id: int, author: str | None, time_s: float | None
) -> None:
    """Undo a correction inside the caller's transaction. With None for both, apply it again."""
    query = "UPDATE corrections SET undone_by = ?, undone_s = ? WHERE id = ?"
    herd.execute(query, (author, time_s, correction_id))
    _invalidate_results(herd, correction_id)


def read_correction(herd: HerdConnection, correction_id: int) -> Correction:
    """Raises ConfigError if no correction has `correction_id`."""
    if 0 < correction_id <= _MAX_ROW_ID:
        for correction in _read_corrections(herd, "k.id = :id", {"id": correction_id}):
            return correction
    raise ConfigError(f"There is no correction {correction_id}. Reload the list of corrections.")


def list_corrections(
    herd: HerdConnection,
    animal: str | None = None,
    start_s: float = -math.inf,
    end_s: float = math.inf,
) -> list[Correction]:
    """Return the corrections that overlap a range, oldest first, including the undone ones."""
    return [
        row
        for row in _read_corrections(herd, "TRUE", {})
        if animal in (None, row.animal) and row.start_s < end_s and row.end_s >= start_s
    ]


def read_spans(
    herd: HerdConnection, animal: str, start_s: float, end_s: float, layers: Collection[Layer]
) -> list[SpanChange]:
    """Return the spans in force that overlap a range, oldest first, without excluded time."""
    if not _has_spans(herd):
        return []
    names = ", ".join(f"'{layer}'" for layer in layers)
    rows = herd.execute(
        f"SELECT p.layer, {_START_S}, CASE p.layer WHEN '{Layer.MOVEMENT}' THEN {ANCHOR_END_S}"
        f" ELSE {_END_S} END, p.value, p.energy_db, c.device, s.channel"
        f" FROM {_SPANS} CROSS JOIN clocks c ON c.uid = s.clock"
        f" WHERE a.animal = :animal AND {_IN_RANGE} AND a.excluded IS NULL"
        f" AND p.layer IN ({names}) AND k.undone_s IS NULL"
        # A movement belongs to the allocation that contains its start.
        f" AND (p.layer != '{Layer.MOVEMENT}' OR {ANCHOR_START_S} >= a.start_s) ORDER BY p.id",
        {"animal": animal, "start": start_s, "end": end_s},
    )
    return [
        SpanChange(Layer(layer), first_s, last_s, value, energy_db, format_device_label(*device))
        for layer, first_s, last_s, value, energy_db, *device in rows
    ]


def count_corrections(
    herd: HerdConnection, ranges: Iterable[tuple[str, float, float]]
) -> Counter[str]:
    """Count, by action, the corrections in force in any of the (animal, start_s, end_s) ranges."""
    query = (
        f"SELECT k.id, k.action FROM {_SPANS}"
        f" WHERE a.animal = :animal AND {_IN_RANGE} AND k.undone_s IS NULL"
    )
    actions: dict[int, str] = {}
    for animal, start_s, end_s in ranges if _has_spans(herd) else ():
        actions.update(herd.execute(query, {"animal": animal, "start": start_s, "end": end_s}))
    return Counter(actions.values())


def list_correction_ids(herd: HerdConnection, before_s: float) -> list[int]:
    """Return the corrections in force that change any data before `before_s`."""
    if not _has_spans(herd):
        return []
    query = (
        f"SELECT DISTINCT k.id FROM {_SPANS}"
        f" WHERE {_START_S} < ? AND k.undone_s IS NULL ORDER BY k.id"
    )
    return [correction_id for (correction_id,) in herd.execute(query, (before_s,))]


def _has_spans(herd: HerdConnection) -> bool:
    return herd.execute("SELECT 1 FROM correction_spans").fetchone() is not None


def _read_corrections(
    herd: HerdConnection, condition: str, values: dict[str, int]
) -> list[Correction]:
    """A correction whose data now belongs to two animals has a row for each."""
    rows = herd.execute(
        "SELECT k.id, k.action, k.description, coalesce(n.animal, k.animal),"
        " coalesce(n.start_s, k.start_s), coalesce(n.end_s, k.end_s), k.author, k.created_s,"
        " k.undone_by, k.undone_s, k.closure,"
        " n.animal IS NOT NULL OR EXISTS (SELECT 1 FROM closures c WHERE c.id = k.closure)"
        " FROM corrections k LEFT JOIN ("
        f" SELECT k.id, a.animal, min({_START_S}) AS start_s, max({_END_S}) AS end_s"
        f" FROM corrections k CROSS JOIN {_ALLOCATED_SPANS}"
        f" WHERE p.correction = k.id AND {condition} GROUP BY k.id, a.animal"
        f") n ON n.id = k.id WHERE {condition} ORDER BY k.id, n.start_s",
        values,
    )
    return [Correction(*row[:-1], has_data=bool(row[-1])) for row in rows]  # type: ignore[misc]


def _invalidate_results(herd: HerdConnection, correction_id: int) -> None:
    rows = herd.execute(
        f"SELECT p.layer, b.id, a.animal, {_START_S}, {_END_S} FROM {_ALLOCATED_SPANS}"
        " WHERE p.correction = ?",
        (correction_id,),
    ).fetchall()
    update_allocations(herd, {block_id for layer, block_id, *_ in rows if layer == Layer.EXCLUDED})
    for layer, _, animal, start_s, end_s in rows:
        if layer in (Layer.ACTIVITY, Layer.MOVEMENT):
            invalidate_days(herd, animal, start_s, end_s)
