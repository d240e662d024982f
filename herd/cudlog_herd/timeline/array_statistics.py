"""Quantiles, sums and runs over arrays in which NaN is unknown."""

import numpy as np

from cudlog.arrays import BoolArray, Float64Array, FloatArray

_MISMATCH_WEIGHT = 2  # a run ends where fewer than two in three values match


def compute_quantile(
    values: FloatArray, fraction: float = 0.5, axis: int = -1, *, interpolate: bool = True
) -> FloatArray:
    """Equal to `np.nanquantile`, without its Python loop and its warning for all-NaN slices.

    With `interpolate=False`, the result is the higher of the two nearest values.
    """
    ordered = np.sort(values, axis)
    position = fraction * np.maximum(np.isfinite(ordered).sum(axis, keepdims=True) - 1, 0)
    result = np.take_along_axis(ordered, np.ceil(position).astype(int), axis)
    if interpolate:
        lower = np.take_along_axis(ordered, position.astype(int), axis)
        result = lower + (result - lower) * (position % 1)
    return np.asarray(result.squeeze(axis), values.dtype)


def sum_trailing(values: FloatArray, window: int) -> FloatArray:
    """Return, along the last axis, the total of the `window` values that end with each."""
    totals = np.cumsum(values, axis=-1, dtype=np.float64)
    totals[..., window:] -= totals[..., :-window].copy()
    return totals.astype(values.dtype, copy=False)


def divide_or_fill(numerators: FloatArray, denominators: FloatArray, fill: float) -> Float64Array:
    """Return the quotients, with `fill` where the denominator is not positive."""
    result = np.full(np.broadcast(numerators, denominators).shape, fill, np.float64)
    np.divide(numerators, denominators, out=result, where=denominators > 0)
    return result


def find_runs(mask: BoolArray) -> list[tuple[int, int]]:
    """Return the start and stop index of each run of true values."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def average_windows(values: FloatArray | BoolArray, length: int) -> Float64Array:
    """Return the mean of each `length` consecutive values, by the index of the first."""
    totals = np.zeros(len(values) + 1)
    np.cumsum(values, out=totals[1:])
    return (totals[length:] - totals[:-length]) / length


def join_windows(is_selected: BoolArray, length: int) -> list[tuple[int, int]]:
    """Return the start and stop index of each run of values that the selected windows cover."""
    runs: list[tuple[int, int]] = []
    for first, stop in find_runs(is_selected):
        is_overlapping = runs and first < runs[-1][1]
        runs.append((runs.pop()[0] if is_overlapping else first, stop - 1 + length))
    return runs


def trim_run(is_match: BoolArray, length: int) -> tuple[int, int]:
    """Return the range of `is_match` without its mostly false ends, each shorter than `length`."""
    totals = np.append(0, np.cumsum(np.where(is_match, 1, -_MISMATCH_WEIGHT)))
    return int(totals[:length].argmin()), len(is_match) - int(totals[::-1][:length].argmax())


def find_dense_runs(is_match: BoolArray, length: int, fraction: float) -> list[tuple[int, int]]:
    """Return the runs in which at least `fraction` of `length` consecutive values are true."""
    runs = []
    for start, stop in join_windows(average_windows(is_match, length) >= fraction, length):
        first, last = trim_run(is_match[start:stop], length)
        runs.append((start + first, start + last))
    return runs
