"""Activity strips: one palette PNG for each animal, with one row of pixels for each strip.

SVG paths would be three times as large, and would grow with the number of bouts and gaps.
"""

import struct
import zlib
from base64 import b64encode
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta, tzinfo
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from cudlog.arrays import Float64Array
from cudlog.units import DAY_H, DAY_S
from cudlog_herd.intervals import Intervals

COLUMN_COUNT = 360  # 4 minutes each, which is less than a pixel on a phone
# The activities differ in lightness as well as hue, for any colour vision and for greyscale.
COLOURS = {"idle": "e4e7e6", "rumination": "1b5a8c", "eating": "e89b1c", "blank": "ffffff"}
# Palette index 0 is transparent, so unobserved time shows the hatching behind the image.
_PALETTE = bytes.fromhex("000000" + "".join(COLOURS.values()))
_BLANK_INDEX = len(COLOURS)
_COLUMN_CENTRES = (np.arange(COLUMN_COUNT) + 0.5) / COLUMN_COUNT

type Pixels = NDArray[np.uint8]


def compute_recent_times(end_s: float) -> Float64Array:
    """Return the Unix time of each column of the strip that ends at `end_s`."""
    return np.asarray(end_s - DAY_S * (1 - _COLUMN_CENTRES))


@lru_cache(32)
def compute_day_times(dates: tuple[date, ...], day_start: time, zone: tzinfo) -> Float64Array:
    """Return the Unix time of each column of each day, as one sorted array.

    Columns follow the local clock, so one axis is correct for all days. When the clocks change,
    the repeated hour is compressed, and the columns of the skipped hour have equal times.
    """
    rows = []
    for day in dates:
        start = datetime.combine(day, day_start, zone)
        hours_s = [(start + timedelta(hours=hour)).timestamp() for hour in range(DAY_H + 1)]
        rows.append(np.interp(DAY_H * _COLUMN_CENTRES, range(DAY_H + 1), hours_s))
    return np.maximum.accumulate(np.concatenate(rows))


def rasterise_strips(layers: Sequence[Intervals], times_s: Float64Array, at_s: float) -> Pixels:
    """Return palette indices of shape (strips, COLUMN_COUNT). Time after `at_s` is blank.

    `layers` are the observed time, rumination and eating.
    """
    pixels = np.zeros(len(times_s), np.uint8)
    for index, intervals in enumerate(layers, 1):
        edges = np.concatenate(([0], times_s.searchsorted(intervals.ravel()), [len(times_s)]))
        values = np.zeros(len(edges) - 1, np.uint8)
        values[1::2] = index
        np.maximum(pixels, values.repeat(edges[1:] - edges[:-1]), out=pixels)
    pixels[1:][times_s[1:] == times_s[:-1]] = _BLANK_INDEX
    pixels[times_s.searchsorted(at_s) :] = _BLANK_INDEX
    return pixels.reshape(-1, COLUMN_COUNT)


def encode_png_url(pixels: Pixels, row_count: int) -> str:
    """Return a data URL. The image is padded to `row_count` rows."""
    scanlines = np.zeros((row_count, 1 + COLUMN_COUNT), np.uint8)  # byte 0 selects no filter
    scanlines[: len(pixels), 1:] = pixels
    compressor = zlib.compressobj(strategy=zlib.Z_RLE)
    chunks = (
        b"IHDR" + struct.pack(">2I5B", COLUMN_COUNT, row_count, 8, 3, 0, 0, 0),
        b"PLTE" + _PALETTE,
        b"tRNS\0",
        b"IDAT" + compressor.compress(scanlines.data) + compressor.flush(),
        b"IEND",
    )
    png = b"\x89PNG\r\n\x1a\n" + b"".join(
        (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) for chunk in chunks
    )
    return f"data:image/png;base64,{b64encode(png).decode()}"
