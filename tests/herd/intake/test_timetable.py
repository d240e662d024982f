from datetime import UTC
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cudlog.errors import ConfigError
from cudlog_herd.intake.timetable import FeedingTimetable, parse_timetable
from support.herd import parse_utc

TIMETABLE = parse_timetable("16:30 = Pasture; 6:00=barn")


def get_feeds(times_s, zone):
    return [TIMETABLE.feeds[i] for i in TIMETABLE.get_feed_indices(np.array(times_s, int), zone)]


def test_timetable_last_entry_continues_past_midnight():
    assert get_feeds([0, 21_599, 21_600, 59_400], UTC) == ["pasture", "pasture", "barn", "pasture"]


def test_timetable_follows_daylight_saving_time():
    times_s = [parse_utc("2026-03-28T05:00"), parse_utc("2026-03-29T05:00")]
    assert get_feeds(times_s, ZoneInfo("Europe/Dublin")) == ["pasture", "barn"]


@given(st.dictionaries(st.integers(0, 1439), st.sampled_from(["barn", "red clover"]), min_size=1))
def test_timetable_round_trips_as_text(feeds_by_minute):
    entries = sorted((60 * minute, feed) for minute, feed in feeds_by_minute.items())
    timetable = FeedingTimetable(tuple(entries))
    assert parse_timetable(str(timetable)) == timetable


@pytest.mark.parametrize("text", ["", "=1+1", "25:00=barn", "6:00=barn,06:00=hay", "barn,pasture"])
def test_parse_timetable_rejects_invalid_text(text):
    with pytest.raises(ConfigError):
        parse_timetable(text)
