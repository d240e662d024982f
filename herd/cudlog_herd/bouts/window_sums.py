"""Sliding-window sums along the last axis of an array. Values beyond either end count as 0."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cudlog.arrays import FloatArray


class PrefixSums:
    """Cumulative sums that serve any window with offsets up to `max_radius`."""

    def __init__(self, values: NDArray[Any], max_radius: int) -> None:
        self._max_radius, self._length = max_radius, values.shape[-1]
        padding = [(0, 0)] * (values.ndim - 1) + [(max_radius + 1, max_radius)]
        self._sums = np.pad(values.astype(np.float64, copy=False), padding)
        self._sums.cumsum(axis=-1, out=self._sums)

    def sum_window(self, first_offset: int, last_offset: int) -> FloatArray:
        """Return, for each index i, the sum from i + `first_offset` through i + `last_offset`."""
        lower, upper = (
            self._sums[..., self._max_radius + offset :][..., : self._length]
            for offset in (first_offset, last_offset + 1)
        )
        sums: FloatArray = np.subtract(upper, lower, out=np.empty(lower.shape, np.float32))
        return sums


def compute_window_sum(values: NDArray[Any], radius: int) -> FloatArray:
    """Return, for each index i, the sum from i - `radius` through i + `radius`."""
    return PrefixSums(values, radius).sum_window(-radius, radius)
