import io
from base64 import b64decode
from datetime import date, time
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from cudlog.units import DAY_S
from cudlog_herd.intervals import is_in_intervals, merge_intervals
from cudlog_herd.report import strips
from support.herd import parse_utc

IDLE, RUMINATION, EATING, BLANK = range(1, 5)
COLUMNS_PER_HOUR = strips.COLUMN_COUNT // 24
intervals = st.lists(st.tuples(*[st.integers(-100, DAY_S + 100)] * 2)).map(merge_intervals)


@given(intervals, intervals, intervals)
def test_column_has_last_layer_that_contains_its_time(observed, rumination, eating):
    times_s = strips.compute_recent_times(DAY_S)
    masks = [is_in_intervals(layer, times_s) for layer in (eating, rumination, observed)]
    [pixels] = strips.rasterise_strips((observed, rumination, eating), times_s, DAY_S)
    assert pixels.tolist() == np.select(masks, (EATING, RUMINATION, IDLE)).tolist()


@pytest.mark.parametrize(
    ("day", "noon_utc", "expected_blank_h"),
    [(date(2026, 3, 29), "11:00", 1), (date(2026, 10, 25), "12:00", 0)],
)
def test_strip_follows_local_clock_when_clocks_change(day, noon_utc, expected_blank_h):
    times_s = strips.compute_day_times((day,), time(), ZoneInfo("Europe/Dublin"))
    afternoon = merge_intervals((parse_utc(f"{day}T{noon_utc}"), np.inf))
    [pixels] = strips.rasterise_strips([afternoon], times_s, np.inf)
    assert np.argmax(pixels == IDLE) == 12 * COLUMNS_PER_HOUR
    assert np.sum(pixels == BLANK) == pytest.approx(expected_blank_h * COLUMNS_PER_HOUR, abs=1)


def test_png_has_activity_colours_and_transparent_padding():
    url = strips.encode_png_url(np.full((1, strips.COLUMN_COUNT), RUMINATION, np.uint8), 2)
    image = Image.open(io.BytesIO(b64decode(url.partition(",")[2]))).convert("RGBA")
    assert bytes(image.getpixel((0, 0))).hex() == strips.COLOURS["rumination"] + "ff"
    assert image.getpixel((0, 1))[3] == 0
