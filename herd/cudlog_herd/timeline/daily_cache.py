"""The cache of reduced days, in the `days` table.

New data and changed assignments mark a day as stale. A day that is corrupt, or was computed with
another bout model or CACHE_VERSION, is recomputed when it is read. No lock is held while a day is
computed.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

from cudlog_herd.bouts import BoutModel
from cudlog_herd.store.database import HerdConnection
from cudlog_herd.store.transactions import write_if_unlocked, write_in_batches
from cudlog_herd.timeline.cached_day import CachedDay
from cudlog_herd.timeline.day_reduction import reduce_day
from cudlog_herd.timeline.overlay import read_corrected_behaviour

CACHE_VERSION = 5
"""Increment this when the result of `compute_day` changes, in its layout or in its values."""

type ProgressWrapper = Callable[[Iterable[Any]], Iterable[Any]]
"""Yields the items of an iterable while it reports progress, as `tqdm` does."""


class _CacheUpdate(NamedTuple):
    animal: str
    day: int
    previous_data: bytes | None
    """The row's value before the computation. Invalidation replaces it with random bytes."""
    result: CachedDay | None


def compute_day(herd: HerdConnection, model: BoutModel, animal: str, day: int) -> CachedDay | None:
    """Return the result of `reduce_day`, bypassing the cache. `day` counts UTC days from 1970."""
    return reduce_day(read_corrected_behaviour(herd, model, animal, day), day)


def refresh_stale_days(
    herd: HerdConnection, model: BoutModel, wrap_progress: ProgressWrapper = iter
) -> None:
    """Recompute every day that new data or a changed assignment has invalidated."""
    query = "SELECT animal, day, packed FROM days WHERE method IS NULL ORDER BY animal, day"
    updates = (
        _CacheUpdate(animal, day, data, compute_day(herd, model, animal, day))
        for animal, day, data in wrap_progress(herd.execute(query).fetchall())
    )
    write_in_batches(herd, updates, partial(_write_day, herd, _format_method(model)))


def read_days(
    herd: HerdConnection, model: BoutModel, animal: str, days: range
) -> dict[int, CachedDay]:
    """Return the `days` that have data, in order, recomputing any that are not current.

    The recomputed days are cached only if the database can be written without waiting.
    """
    method = _format_method(model)
    rows = herd.execute(
        "SELECT day, method IS ?, packed FROM days"
        " WHERE animal = ? AND day >= ? AND day < ? ORDER BY day",
        (method, animal, days.start, days.stop),
    ).fetchall()
    results, updates = {}, []
    for day, is_current, data in rows:
        if (result := CachedDay.from_bytes(data) if is_current and data else None) is None:
            result = compute_day(herd, model, animal, day)
            updates.append(_CacheUpdate(animal, day, data, result))
        if result:
            results[day] = result
    if updates:
        write_if_unlocked(herd, updates, partial(_write_day, herd, method))
    return results


def _write_day(herd: HerdConnection, method: str, update: _CacheUpdate) -> None:
    """Store a day, unless another connection invalidated it during its computation."""
    condition = "animal = ? AND day = ? AND packed IS ?"
    key = update.animal, update.day, update.previous_data
    if update.result:
        values = method, update.result.to_bytes()
        herd.execute(f"UPDATE days SET method = ?, packed = ? WHERE {condition}", (*values, *key))
    else:
        herd.execute(f"DELETE FROM days WHERE {condition}", key)


def _format_method(model: BoutModel) -> str:
    return f"{CACHE_VERSION} {model.identity}"
