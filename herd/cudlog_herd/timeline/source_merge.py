"""One animal's movements and coverage, merged from all of its sources.

Where sources overlap, an assigned device is used for as long as it was listening, and otherwise
the stream that started first. Every instant therefore has one source, whatever the order in which
the sources were synced.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from cudlog.arrays import BoolArray, Float64Array, IndexArray, StructuredArray
from cudlog.movements import LISTENING
from cudlog.units import DAY_S, HOUR_S
from cudlog_herd.formats.blocks import (
    BLOCK_MOVEMENT_DTYPE,
    BLOCK_SPAN_DTYPE,
    Block,
    decode_ratios_db,
)
from cudlog_herd.intervals import Intervals, merge_intervals
from cudlog_herd.store.allocations import format_device_label
from cudlog_herd.store.database import HerdConnection, translate_corrupt_blob

EXCLUDED_PREFIX = "excluded: "
"""Starts the reason of a gap that a user excluded. Any other reason is a span state."""

MOVEMENT_DTYPE = np.dtype(
    [
        ("start_s", "f8"),
        ("duration_s", "f8"),
        ("confidence", "f8"),
        ("energy_db", "f8"),
        ("ratio_db", "f4"),  # the spectral ratio; NaN if it was not measured
        ("kind", "u2"),
        ("stream", "u2"),
    ]
)
# No allocation is longer than this, which bounds the index scan.
_MAX_ALLOCATION_S = 2 * DAY_S

# A day's margins overlap the adjacent days, so consecutive days read each block three times.
_deserialise_block = lru_cache(maxsize=4)(Block.from_bytes)


class CoverageGap(NamedTuple):
    """Time that a device logged, but that is not observed time."""

    start_s: float
    end_s: float
    reason: str


class SourceInterval(NamedTuple):
    """The first and last observed time of consecutive audio from one device and model."""

    start_s: float
    end_s: float
    device: str
    model: str
    kinds: list[str]


class StreamSource(NamedTuple):
    """One recording, or one run of the daemon. The gain is constant within it."""

    key: str
    device: str
    model: str
    kinds: tuple[str, ...]


@dataclass(frozen=True)
class AnimalObservations:
    """Times are Unix seconds."""

    movements: StructuredArray
    """Rows of MOVEMENT_DTYPE in time order. `kind` indexes `kinds`, and `stream` `streams`."""
    kinds: list[str]
    streams: list[StreamSource]
    listening: Intervals
    gaps: list[CoverageGap]
    sources: list[SourceInterval]
    levels: Float64Array
    """Shape (spans, 4): the start, end, level in dBFS and stream index of the spans used."""
    doubled: Intervals
    """Time in which more than one source was listening."""

    def is_kind(self, kinds: frozenset[str]) -> BoolArray:
        """Return a mask of the movements whose kind is in `kinds`."""
        kind_mask = np.array([kind in kinds for kind in self.kinds], bool)
        mask: BoolArray = kind_mask[self.movements["kind"]]
        return mask

    def replace_movements(self, other: Self, start_s: float, end_s: float) -> Self:
        """Return a copy that has the movements of `other` in [start_s, end_s)."""
        first, stop = self.movements["start_s"].searchsorted((start_s, end_s))
        rows = other.movements[
            slice(*other.movements["start_s"].searchsorted((start_s, end_s)))
        ].copy()
        kinds, streams = list(self.kinds), list(self.streams)
        for name, own, others in (("kind", kinds, other.kinds), ("stream", streams, other.streams)):
            rows[name] = _extend_index(own, others)[rows[name]]
        tables = [self.movements[:first], rows, self.movements[stop:]]
        movements = _join_tables(tables, MOVEMENT_DTYPE)
        return replace(self, movements=movements, kinds=kinds, streams=streams)


@dataclass(frozen=True, slots=True)
class _BlockSlice:
    """An allocation of a block, clipped to the requested time."""

    start_s: float
    end_s: float
    day_start_ms: int
    block: Block
    exclusion_reason: str | None
    stream: StreamSource


@dataclass(frozen=True)
class _Cells:
    """The time axis, cut at the edges of all slices and spans. Arrays have one value per cell."""

    edges_s: Float64Array
    ranks: IndexArray
    """The index of the slice that is used, or the number of slices if there is none."""
    is_listening: BoolArray
    is_doubled: BoolArray
    states: IndexArray
    """The state of the used slice, as an index into its block's states, or -1."""
    level_db: Float64Array

    def select_bounds(self, mask: BoolArray) -> Float64Array:
        return np.column_stack((self.edges_s[:-1][mask], self.edges_s[1:][mask]))


def read_observations(
    herd: HerdConnection, animal: str, start_s: float, end_s: float
) -> AnimalObservations:
    """Return the data of `animal` in [start_s, end_s), with assignments and exclusions applied.

    The movements are as the recogniser stored them. `reader.read_movements` corrects them.
    """
    slices = _read_slices(herd, animal, start_s, end_s)
    cells = _resolve_overlaps(slices)
    kinds = sorted({kind for block_slice in slices for kind in block_slice.stream.kinds})
    streams: list[StreamSource] = []
    slice_streams = _extend_index(streams, (item.stream for item in slices))
    used_streams = slice_streams[cells.ranks[cells.is_listening]]
    listening = cells.select_bounds(cells.is_listening)
    return AnimalObservations(
        _select_movements(slices, cells, kinds, slice_streams),
        kinds,
        streams,
        merge_intervals(listening),
        _list_gaps(slices, cells),
        _list_sources(slices, cells),
        np.column_stack((listening, cells.level_db[cells.is_listening], used_streams)),
        merge_intervals(cells.select_bounds(cells.is_doubled)),
    )


def _read_slices(
    herd: HerdConnection, animal: str, start_s: float, end_s: float
) -> list[_BlockSlice]:
    """Return the slices in order of precedence."""
    rows = herd.execute(
        "SELECT max(a.start_s, :start), min(a.end_s, :end), a.zero_ms, b.packed, a.excluded,"
        " s.key, c.device, s.channel, s.model, s.kinds"
        " FROM shares a JOIN blocks b ON b.id = a.block JOIN streams s ON s.key = b.stream"
        " JOIN clocks c ON c.uid = s.clock WHERE a.animal = :animal"
        " AND a.end_s > :start AND a.start_s > :min_start AND a.start_s < :end"
        " ORDER BY a.excluded IS NOT NULL, a.assigned DESC, c.origin_utc + s.start_ms / 1000.0,"
        " s.key, a.start_s",
        {
            "animal": animal,
            "start": start_s,
            "end": end_s,
            "min_start": start_s - _MAX_ALLOCATION_S,
        },
    ).fetchall()

    @cache
    def parse_source(key: str, device: str, channel: int, model: str, kinds: str) -> StreamSource:
        label = format_device_label(device, channel)
        return StreamSource(key, label, model, tuple(json.loads(kinds)))

    with translate_corrupt_blob():
        return [
            _BlockSlice(start, end, zero_ms, _deserialise_block(data), reason, parse_source(*rest))
            for start, end, zero_ms, data, reason, *rest in rows
            if start < end
        ]


def _extend_index(items: list[Any], others: Iterable[Any]) -> IndexArray:
    """Append those of `others` that `items` lacks, and return the index of each in `items`."""
    indices = {item: index for index, item in enumerate(items)}
    result = np.array([indices.setdefault(item, len(indices)) for item in others], np.intp)
    items[:] = indices
    return result


def _join_tables(tables: list[StructuredArray], dtype: np.dtype[np.void]) -> StructuredArray:
    """Equal to `np.concatenate`, which is slow for many structured arrays."""
    return np.frombuffer(bytearray().join([table.tobytes() for table in tables]), dtype)


def _resolve_overlaps(slices: list[_BlockSlice]) -> _Cells:
    """Give each cell to the first slice that was listening, or else the first that contains it."""
    tables = [block_slice.block.spans for block_slice in slices]
    spans, ranks = _join_tables(tables, BLOCK_SPAN_DTYPE), _repeat_ranks(tables)
    bounds_s = np.reshape([(item.start_s, item.end_s) for item in slices], (-1, 2))
    day_starts_ms = np.array([item.day_start_ms for item in slices], np.float64)[ranks, None]
    times_s = (np.column_stack((spans["start_ms"], spans["end_ms"])) + day_starts_ms) / 1000
    times_s = np.clip(times_s, bounds_s[ranks, :1], bounds_s[ranks, 1:])
    listening_states = [
        item.block.states.index(LISTENING)
        if LISTENING in item.block.states and not item.exclusion_reason
        else -1
        for item in slices
    ]
    is_listening = spans["state"] == np.array(listening_states, np.intp)[ranks]

    edges_s = np.union1d(times_s, bounds_s)
    cell_count, no_rank = max(len(edges_s) - 1, 0), len(slices)
    span_indices, span_cells = _expand_to_cells(times_s, edges_s)
    slice_indices, slice_cells = _expand_to_cells(bounds_s, edges_s)
    span_ranks, has_audio = ranks[span_indices], is_listening[span_indices]
    first_listening, first_present = np.full((2, cell_count), no_rank)
    np.minimum.at(first_listening, span_cells[has_audio], span_ranks[has_audio])
    np.minimum.at(first_present, slice_cells, slice_indices)
    cell_ranks = np.where(first_listening < no_rank, first_listening, first_present)

    is_used = span_ranks == cell_ranks[span_cells]
    is_doubled = np.zeros(cell_count, bool)
    is_doubled[span_cells[has_audio & ~is_used]] = True
    states, level_db = np.full(cell_count, -1), np.full(cell_count, np.nan)
    states[span_cells[is_used]] = spans["state"][span_indices[is_used]]
    is_used &= has_audio
    level_db[span_cells[is_used]] = spans["level_cb"][span_indices[is_used]] / 10
    return _Cells(edges_s, cell_ranks, first_listening < no_rank, is_doubled, states, level_db)


def _repeat_ranks(tables: list[StructuredArray]) -> IndexArray:
    """Return, for each row of the joined `tables`, the index of its table."""
    return np.repeat(np.arange(len(tables)), np.array(list(map(len, tables)), np.intp))


def _expand_to_cells(bounds_s: Float64Array, edges_s: Float64Array) -> tuple[IndexArray, ...]:
    """Return a row index and a cell index for each cell that a row of `bounds_s` covers."""
    first, stop = np.searchsorted(edges_s, bounds_s).T
    lengths = np.maximum(stop - first, 0)
    rows = np.repeat(np.arange(len(bounds_s)), lengths)
    return rows, np.arange(len(rows)) + (first + lengths - np.cumsum(lengths))[rows]


def _list_gaps(slices: list[_BlockSlice], cells: _Cells) -> list[CoverageGap]:
    mask = ~cells.is_listening & (cells.ranks < len(slices))
    columns = cells.select_bounds(mask), cells.ranks[mask], cells.states[mask]
    gaps = []
    for bounds_s, rank, state in zip(*(column.tolist() for column in columns), strict=True):
        if reason := slices[rank].exclusion_reason:
            gaps.append(CoverageGap(bounds_s[0], bounds_s[1], EXCLUDED_PREFIX + reason))
        elif state >= 0:
            gaps.append(CoverageGap(bounds_s[0], bounds_s[1], slices[rank].block.states[state]))
    return merge_adjacent_gaps(gaps)


def merge_adjacent_gaps(gaps: Iterable[CoverageGap]) -> list[CoverageGap]:
    """Join consecutive gaps that touch and have the same reason."""
    merged: list[CoverageGap] = []
    for gap in gaps:
        if merged and (merged[-1].end_s, merged[-1].reason) == (gap.start_s, gap.reason):
            gap = gap._replace(start_s=merged.pop().start_s)
        merged.append(gap)
    return merged


def _list_sources(slices: list[_BlockSlice], cells: _Cells) -> list[SourceInterval]:
    """A source ends where another begins, or at a long gap."""
    ranks, bounds_s = cells.ranks[cells.is_listening], cells.select_bounds(cells.is_listening)
    if not len(ranks):
        return []
    ids = _extend_index([], (item.stream[1:] for item in slices))[ranks]
    is_break = (np.diff(ids) != 0) | (bounds_s[1:, 0] - bounds_s[:-1, 1] >= HOUR_S)
    sources = []
    for first, stop in pairwise([0, *(np.flatnonzero(is_break) + 1), len(ranks)]):
        _, device, model, kinds = slices[ranks[first]].stream
        start_s, end_s = float(bounds_s[first, 0]), float(bounds_s[stop - 1, 1])
        sources.append(SourceInterval(start_s, end_s, device, model, list(kinds)))
    return sources


def _select_movements(
    slices: list[_BlockSlice], cells: _Cells, kinds: list[str], slice_streams: IndexArray
) -> StructuredArray:
    """Return the movements of the slice that each cell uses, even in a silent span.

    A valid movement can start in the last moments of such a span.
    """
    slices = [item for item in slices if not item.exclusion_reason]  # the ranks are unchanged
    tables = [_clip_movements(item) for item in slices]
    stored, ranks = _join_tables(tables, BLOCK_MOVEMENT_DTYPE), _repeat_ranks(tables)
    day_starts_ms = np.array([item.day_start_ms for item in slices], np.float64)
    starts_s = (stored["start_ms"] + day_starts_ms[ranks]) / 1000
    cell_indices = np.searchsorted(cells.edges_s, starts_s, side="right")
    used = np.flatnonzero(np.pad(cells.ranks, 1, constant_values=-1)[cell_indices] == ranks)
    if np.any(np.diff(starts_s[used]) < 0):
        used = used[np.argsort(starts_s[used], kind="stable")]
    stored, ranks = stored.take(used), ranks[used]
    kind_indices = [kinds.index(kind) for item in slices for kind in item.stream.kinds]
    kind_offsets = np.cumsum([0, *(len(item.stream.kinds) for item in slices)])
    movements = np.empty(len(used), MOVEMENT_DTYPE)
    movements["start_s"] = starts_s[used]
    movements["duration_s"] = stored["duration_ms"] / 1000
    movements["kind"] = np.array(kind_indices)[kind_offsets[ranks] + stored["kind"]]
    movements["confidence"] = stored["confidence_pct"] / 100
    movements["energy_db"] = stored["energy_cb"] / 10
    movements["ratio_db"] = decode_ratios_db(stored)
    movements["stream"] = slice_streams[ranks]
    return movements


def _clip_movements(block_slice: _BlockSlice) -> StructuredArray:
    """Return the block's movements that start in the slice, or within 1 ms of it."""
    start_ms = 1000 * block_slice.start_s - block_slice.day_start_ms - 1
    end_ms = 1000 * block_slice.end_s - block_slice.day_start_ms + 1
    movements = block_slice.block.movements
    return movements[slice(*movements["start_ms"].searchsorted((start_ms, end_ms)))]
