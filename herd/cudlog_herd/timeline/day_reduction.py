"""Reduction of one animal's UTC day to intervals and totals.

The result is independent of the time zone, day start, timetable and meal criterion.
"""

from zlib import crc32

import numpy as np

from cudlog.arrays import BoolArray, Float64Array, FloatArray, StructuredArray
from cudlog.movements import BITING_KINDS, CHEW, CHEW_BITE
from cudlog.units import DAY_H, DAY_MIN, DAY_S, HOUR_S, MINUTE_S
from cudlog_herd.bouts import EATING, RUMINATION, Bout
from cudlog_herd.formats.serialisation import serialise_tables
from cudlog_herd.intervals import (
    Intervals,
    compute_bin_durations,
    intersect_intervals,
    is_in_intervals,
    merge_intervals,
    subtract_intervals,
)
from cudlog_herd.timeline.array_statistics import compute_quantile, divide_or_fill
from cudlog_herd.timeline.behaviour import DayBehaviour
from cudlog_herd.timeline.cached_day import (
    BOLUS_DTYPE,
    BOUT_DTYPE,
    HOUR_DTYPE,
    KIND_COUNT_DTYPE,
    MINUTE_DTYPE,
    CachedDay,
    DayDetail,
    sum_quarters,
)
from cudlog_herd.timeline.source_merge import AnimalObservations, CoverageGap, SourceInterval

_CHEWING_KINDS = frozenset({CHEW, CHEW_BITE})


def reduce_day(behaviour: DayBehaviour, day: int) -> CachedDay | None:
    """Return the UTC `day`, or None if it has no data."""
    observations, bouts, observed = behaviour.observations, behaviour.bouts, behaviour.observed
    start_s, end_s = day * DAY_S, (day + 1) * DAY_S
    day_interval = merge_intervals((start_s, end_s))
    audio = intersect_intervals(observations.listening, day_interval)
    gaps = _clip_rows(observations.gaps, start_s, end_s)
    sources = _clip_rows(observations.sources, start_s, end_s)
    if not len(audio) and not gaps:
        return None
    movements = observations.movements
    boluses = np.array(
        [(bolus.start_s, bolus.end_s, bolus.chews) for bout in bouts for bolus in bout.boluses],
        BOLUS_DTYPE,
    )
    listening = intersect_intervals(observed, day_interval)
    detail = DayDetail(
        *_aggregate_minutes(behaviour, listening, start_s),
        boluses[is_in_intervals(day_interval, boluses["start_s"])],
    )
    segments = _split_bouts(bouts, observed, movements["start_s"], day_interval)
    return CachedDay(
        tuple(observations.kinds),
        gaps,
        sources,
        listening=listening.astype("<f8").tobytes(),
        fragments=subtract_intervals(audio, listening).astype("<f8").tobytes(),
        doubled=intersect_intervals(observations.doubled, day_interval).astype("<f8").tobytes(),
        neighbours=intersect_intervals(behaviour.neighbours, listening).astype("<f8").tobytes(),
        is_corrected=behaviour.is_corrected,
        bouts=segments.tobytes(),
        hours=_aggregate_hours(detail.minutes, listening, observations, start_s).tobytes(),
        quarters=sum_quarters(detail.tabulate_counts()).tobytes(),
        detail=memoryview(serialise_tables({}, **detail._asdict())),
    )


def _clip_rows[Row: (CoverageGap, SourceInterval)](
    rows: list[Row], start_s: float, end_s: float
) -> list[Row]:
    return [
        row._replace(start_s=max(row.start_s, start_s), end_s=min(row.end_s, end_s))
        for row in rows
        if row.start_s < end_s and row.end_s > start_s
    ]


def _split_bouts(
    bouts: list[Bout], observed: Intervals, movement_starts_s: Float64Array, day: Intervals
) -> StructuredArray:
    """Return the observed segments of `bouts` within `day`."""
    rows = []
    for bout in bouts:
        parts = intersect_intervals(observed, np.array([(bout.start_s, bout.end_s)]))
        for start_s, end_s in intersect_intervals(parts, day):
            first, stop = np.searchsorted(movement_starts_s, (start_s, end_s))
            is_resumed = start_s > parts[0, 0]
            rows.append((start_s, end_s, bout.kind == RUMINATION, is_resumed, stop - first))
    return np.array(rows, BOUT_DTYPE)


def _aggregate_minutes(
    behaviour: DayBehaviour, listening: Intervals, start_s: int
) -> tuple[StructuredArray, StructuredArray]:
    """Return the `minutes` and `kind_counts` of a DayDetail."""
    observations, bouts = behaviour.observations, behaviour.bouts
    starts_s = observations.movements["start_s"]
    window = slice(*np.searchsorted(starts_s, (start_s, start_s + DAY_S)))
    movements, starts_s = observations.movements[window], starts_s[window]
    minute_indices = ((starts_s - start_s) / MINUTE_S).astype(np.intp)

    def is_in_bout(kind: str) -> BoolArray:
        rows = [(bout.start_s, bout.end_s) for bout in bouts if bout.kind == kind]
        return is_in_intervals(intersect_intervals(merge_intervals(rows), listening), starts_s)

    def sum_by_minute(weights: BoolArray | FloatArray) -> FloatArray:
        return np.bincount(minute_indices, weights, DAY_MIN).astype(np.float64)

    is_eating, is_rumination = is_in_bout(EATING), is_in_bout(RUMINATION)
    is_chewing = is_eating & observations.is_kind(_CHEWING_KINDS)[window]
    is_active = is_eating | is_rumination
    minutes = np.empty(DAY_MIN, MINUTE_DTYPE)
    minutes["rumination_chews"] = sum_by_minute(is_rumination)
    minutes["eating_chews"] = sum_by_minute(is_chewing)
    minutes["eating_bites"] = sum_by_minute(is_eating & observations.is_kind(BITING_KINDS)[window])
    minutes["chewing_energy"] = sum_by_minute(is_chewing * 10 ** (movements["energy_db"] / 10))
    own_db = divide_or_fill(
        sum_by_minute(is_active * movements["energy_db"]), sum_by_minute(is_active), np.nan
    )
    faint_db = _average_neighbour_energy(behaviour, listening, start_s)
    minutes["movement_db"] = np.where(np.isnan(own_db), faint_db, own_db)
    minutes["level_db"] = _sample_levels(observations.levels, listening, start_s)
    count_indices = movements["kind"].astype(np.intp) * DAY_MIN + minute_indices
    counts = np.bincount(count_indices, minlength=len(observations.kinds) * DAY_MIN)
    return minutes, counts.astype("<u2").view(KIND_COUNT_DTYPE)


def _average_neighbour_energy(
    behaviour: DayBehaviour, listening: Intervals, start_s: int
) -> Float64Array:
    """Return the mean energy of the neighbours' movements in each minute, or NaN."""
    intervals, removed = intersect_intervals(behaviour.neighbours, listening), behaviour.removed
    removed = removed[is_in_intervals(intervals, removed["start_s"])]
    indices = ((removed["start_s"] - start_s) / MINUTE_S).astype(np.intp)
    totals_db, counts = (
        np.bincount(indices, weights, DAY_MIN).astype(np.float64)
        for weights in (removed["energy_db"], None)
    )
    return divide_or_fill(totals_db, counts, np.nan)


def _sample_levels(levels: Float64Array, listening: Intervals, start_s: int) -> Float64Array:
    """Return, for each observed minute, the level of the span nearest to its midpoint."""
    edges_s = start_s + MINUTE_S * np.arange(DAY_MIN + 1)
    is_observed = compute_bin_durations(listening, edges_s) > 0
    if not is_observed.any():
        return np.full(DAY_MIN, np.nan)
    # Halfway between one span's end and the next one's start, the nearest span changes.
    boundaries_s = (levels[:-1, 1] + levels[1:, 0]) / 2
    indices = np.searchsorted(boundaries_s, edges_s[:-1] + MINUTE_S / 2, side="right")
    return np.where(is_observed, levels[indices, 2], np.nan)


def _aggregate_hours(
    minutes: StructuredArray, listening: Intervals, observations: AnimalObservations, start_s: int
) -> StructuredArray:
    hours = np.zeros(DAY_H, HOUR_DTYPE)
    edges_s = start_s + HOUR_S * np.arange(DAY_H + 1)
    hours["listened_min"] = compute_bin_durations(listening, edges_s) / MINUTE_S
    level_db, movement_db = (minutes[name].astype("f4") for name in ("level_db", "movement_db"))
    # A span's level may include the chewing of the adjacent minute.
    is_resting = np.convolve(np.isfinite(movement_db), np.ones(3), "same") == 0
    for prefix, mask in (("", True), ("rest_", is_resting)):
        values = np.where(mask, level_db, np.nan).reshape(DAY_H, -1)
        low, median, high = (compute_quantile(values, fraction) for fraction in (0.25, 0.5, 0.75))
        hours[f"{prefix}level_db"], hours[f"{prefix}spread_db"] = median, high - low
    hours["chewing_db"] = np.fmax.reduce(movement_db.reshape(DAY_H, -1), axis=1)
    for name, counts in (
        ("rumination_db", minutes["rumination_chews"]),
        ("eating_db", minutes["eating_chews"] + minutes["eating_bites"]),
    ):
        hours[name] = compute_quantile(np.where(counts > 0, movement_db, np.nan).reshape(DAY_H, -1))
    spans = observations.levels
    firsts, stops = (
        spans[:, 1].searchsorted(edges_s[:-1], "right"),
        spans[:, 0].searchsorted(edges_s[1:]),
    )
    for hour, (first, stop) in enumerate(zip(firsts, stops, strict=True)):
        streams = [observations.streams[int(index)] for index in set(spans[first:stop, 3].tolist())]
        # An hour with two devices has mixed levels, so it must match neither.
        hours["device_checksum"][hour] = _compute_checksum({row.device for row in streams})
        hours["stream_checksum"][hour] = _compute_checksum({row.key for row in streams})
    return hours


def _compute_checksum(names: set[str]) -> int:
    return crc32("\n".join(sorted(names)).encode())
