"""Movement counts from cached days, summed between any whole minutes."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cudlog.arrays import Float32Array, Float64Array, StructuredArray
from cudlog.units import DAY_MIN, DAY_S, MINUTE_S
from cudlog_herd.intervals import Intervals, compute_bin_durations, is_in_intervals
from cudlog_herd.timeline.cached_day import (
    BOLUS_DTYPE,
    COUNT_COLUMNS,
    QUARTER_S,
    CachedDay,
    sum_quarters,
)

_DAY_QUARTERS = DAY_S // QUARTER_S


class MovementCounts:
    """The counts of the UTC `days`, without the `removed` intervals, which are whole minutes.

    Only the tables that a call needs are decoded.
    """

    def __init__(self, cached: Mapping[int, CachedDay], days: range, removed: Intervals) -> None:
        self._cached, self._days, self._removed = cached, days, removed
        self.kinds = sorted({kind for day in cached.values() for kind in day.kinds})

    def sum_bins(self, edges_s: NDArray[np.int64]) -> Float64Array:
        """Return a row for each of COUNT_COLUMNS and then each kind, and a column for each bin.

        `edges_s` are whole minutes within the days, in strictly ascending order.
        """
        if edges_s[0] < self._days.start * DAY_S or edges_s[-1] > self._days.stop * DAY_S:
            raise ValueError(f"edges_s {edges_s[[0, -1]]} are outside the UTC days {self._days}")
        if (edges_s % QUARTER_S).any():
            days = range(edges_s[0] // DAY_S, -(-edges_s[-1] // DAY_S))
            table = np.concatenate([self._tabulate_minutes(day) for day in days], axis=1)
            indices = (edges_s - days.start * DAY_S) // MINUTE_S
        else:
            table, indices = self._quarters, (edges_s - self._days.start * DAY_S) // QUARTER_S
        return np.add.reduceat(table[:, : indices[-1]], indices[:-1], axis=1, dtype=np.float64)

    @cached_property
    def boluses(self) -> StructuredArray:
        tables = [day.decode_detail().boluses for day in self._cached.values()]
        boluses = np.concatenate([np.empty(0, BOLUS_DTYPE), *tables])
        return np.asarray(boluses[~is_in_intervals(self._removed, boluses["start_s"])])

    @cached_property
    def _quarters(self) -> Float32Array:
        shape = len(COUNT_COLUMNS) + len(self.kinds), len(self._days), _DAY_QUARTERS
        table = np.zeros(shape, np.float32)
        for day, cached in self._cached.items():
            quarters = np.frombuffer(cached.quarters, "<f4").reshape(-1, _DAY_QUARTERS)
            table[self._get_rows(cached), day - self._days.start] = quarters
        edges_s = DAY_S * np.arange(self._days.start, self._days.stop + 1)
        for index in np.flatnonzero(compute_bin_durations(self._removed, edges_s)).tolist():
            table[:, index] = sum_quarters(self._tabulate_minutes(self._days[index]))
        return table.reshape(len(table), -1)

    def _tabulate_minutes(self, day: int) -> Float32Array:
        table = np.zeros((len(COUNT_COLUMNS) + len(self.kinds), DAY_MIN), np.float32)
        if cached := self._cached.get(day):
            table[self._get_rows(cached)] = cached.decode_detail().tabulate_counts()
            minutes_s = day * DAY_S + MINUTE_S * np.arange(DAY_MIN)
            table[:, is_in_intervals(self._removed, minutes_s)] = 0
        return table

    def _get_rows(self, cached: CachedDay) -> slice | list[int]:
        """Return the rows of the count table that `cached` has."""
        if len(cached.kinds) == len(self.kinds):
            return slice(None)
        offset = len(COUNT_COLUMNS)
        return [*range(offset), *(offset + self.kinds.index(kind) for kind in cached.kinds)]
