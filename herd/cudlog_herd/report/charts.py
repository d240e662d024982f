"""SVG geometry of the trend charts, in a viewBox of 320 by 150. charts.html draws them."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from cudlog.arrays import FloatArray

_FIRST_X, _LAST_X, _TOP_Y, _BOTTOM_Y = 40, 310, 28, 128
_TICK_STEPS = (1, 2, 5, 10, 20, 50, 100, 200, 500)
_MAX_TICK_COUNT = 5


class ChartAxis(NamedTuple):
    """The y axis starts at zero, so that the size of a drop is not exaggerated."""

    maximum: int
    step: int

    def scale_y(self, value: float) -> int:
        return round(_BOTTOM_Y - (_BOTTOM_Y - _TOP_Y) * max(value, 0) / self.maximum)


class ChartGeometry(NamedTuple):
    """Paths use relative coordinates, which are shorter. A path is empty if it has no data."""

    axis: ChartAxis
    line_path: str
    ranges_path: str
    band_path: str
    """The usual range, as two rectangles that meet at the baseline."""
    latest_y: int | None


def compute_chart(
    values: FloatArray | None,
    ranges: tuple[FloatArray, FloatArray] | None = None,
    *,
    baseline: float = math.nan,
    band_radius: float = math.nan,
    latest: float = math.nan,
) -> ChartGeometry | None:
    """Plot a value or a (low, high) range per day, then `latest`. Returns None if all are NaN."""
    series = [row for row in (values, *(ranges or ())) if row is not None]
    maximum = np.fmax.reduce(np.concatenate((*series, (latest, baseline + band_radius))))
    if math.isnan(maximum):
        return None
    step = next((n for n in _TICK_STEPS if maximum <= _MAX_TICK_COUNT * n), _TICK_STEPS[-1])
    axis = ChartAxis(step * max(math.ceil(maximum / step), 1), step)
    xs = _compute_xs(len(series[0]))

    def scale_ys(row: FloatArray) -> list[int]:
        """A missing value gives 0."""
        ys = np.fmax(_BOTTOM_Y + 0.5 - (_BOTTOM_Y - _TOP_Y) / axis.maximum * row, 0)
        return list(ys.astype(int).tolist())

    band_path = ""
    if band_radius > 0:
        top, middle, bottom = (axis.scale_y(baseline + sign * band_radius) for sign in (1, 0, -1))
        band_path = f"M34 {middle}V{top}H318V{bottom}H34V{middle}H318"
    return ChartGeometry(
        axis,
        "" if values is None else _format_line(xs, scale_ys(values)),
        _format_ranges(xs, *map(scale_ys, ranges)) if ranges else "",
        band_path,
        None if math.isnan(latest) else axis.scale_y(latest),
    )


@cache
def _compute_xs(day_count: int) -> Sequence[int]:
    return tuple(np.linspace(_FIRST_X, _LAST_X, day_count + 1).round().astype(int).tolist()[:-1])


def _format_line(xs: Sequence[int], ys: Sequence[int]) -> str:
    """A missing day interrupts the line."""
    parts, last_x, last_y, command = [], 0, 0, "m"
    for x, y in zip(xs, ys, strict=True):
        if y:
            parts.append(f"{command}{x - last_x} {y - last_y}")
            last_x, last_y = x, y
        # Further pairs after a moveto are lines. "h0" keeps the marker of an isolated point.
        command = " " if y else "h0m" if parts else "m"
    return "".join(parts).replace(" -", "-") + "h0" * bool(parts)


def _format_ranges(xs: Sequence[int], low_ys: Sequence[int], high_ys: Sequence[int]) -> str:
    parts, last_x, last_y = [], 0, 0
    for x, low_y, high_y in zip(xs, low_ys, high_ys, strict=True):
        if low_y:
            parts.append(f"m{x - last_x} {high_y - last_y}v{low_y - high_y}")
            last_x, last_y = x, low_y
    return "".join(parts).replace(" -", "-")
