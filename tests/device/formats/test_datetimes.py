import math
from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cudlog.errors import FormatError
from cudlog.formats.datetimes import (
    format_time,
    parse_date,
    parse_date_or_time,
    parse_date_range,
    parse_range,
    parse_time,
    parse_zone,
)

BERLIN = parse_zone("Europe/Berlin")


@pytest.mark.parametrize(
    "text",
    [
        "2026-05-31T12:30:00Z",
        "2026-05-31T14:30+02:00",
        "20260531T143000+0200",
        "2026-05-31 12:30 UTC",
        "2026-05-31 15:30 UTC+3",
        " 2026-05-31 14:30 ",
        "2026/5/31 14:30",
        "31.05.2026 14.30",
        "31/05/26 14:30",
        "5/31/2026 2:30:00 PM",
        "31 May 2026 14:30",
    ],
)
def test_parse_time_accepts_spelling(text):
    assert parse_time(text, BERLIN) == datetime(2026, 5, 31, 12, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("05/06/2026 10:00", "day or the month"),
        ("2026-10-25 02:30", "twice or never"),
        ("2026-03-29 02:30", "twice or never"),
        ("2026-05-31 14:30 CST", "different time zones"),
        ("14:30", "Cannot read"),
        ("May 2026", "Cannot read"),
        ("46173", "Cannot read"),
        ("2026-02-30", "Cannot read"),
        ("0001-01-01", "Cannot read"),
        ("2026-05-31 14:30 +99:00", "Cannot read"),
        ("2026-05-31+02:00", "Cannot read"),
        ("", "Cannot read"),
    ],
)
def test_parse_time_rejects_ambiguous_or_invalid_text(text, cause):
    with pytest.raises(FormatError, match=cause):
        parse_time(text, BERLIN)


def test_parse_time_requires_offset_or_zone():
    with pytest.raises(FormatError, match="no time zone"):
        parse_time("2026-05-31T14:30")


def test_parse_zone_ignores_letter_case():
    assert parse_zone("america/new york") == parse_zone("America/New_York")


def test_parse_zone_accepts_fixed_offset():
    assert parse_zone("UTC-3:30").utcoffset(None) == -timedelta(hours=3.5)


@pytest.mark.parametrize("name", ["Mars/Olympus", "Europe", "", "../zone"])
def test_parse_zone_rejects_unknown_name(name):
    with pytest.raises(FormatError, match="Unknown time zone"):
        parse_zone(name)


@given(st.integers(0, 4 * 10**9))
def test_format_time_round_trips(unix_s):
    assert parse_time(format_time(unix_s, BERLIN)).timestamp() == unix_s


@given(st.text("0123456789-/.:+ TZaMy", max_size=25))
def test_parse_time_raises_only_format_error(text):
    try:
        parsed = parse_time(text, BERLIN)
    except FormatError:
        return
    assert 0 <= parsed.timestamp() + 86_400 < 10**10


def get_day_start_s(day):
    return parse_time(f"{day} 06:00", BERLIN).timestamp()


@pytest.mark.parametrize("time_of_day", [" 02:00", " 02.00", " 02h00", " 0200", "T02", " 2am"])
def test_parse_range_keeps_time_of_day(time_of_day):
    start_s = datetime(2026, 5, 1, tzinfo=UTC).timestamp()
    bounds_s = parse_range(f"2026-05-01{time_of_day}", None, BERLIN, get_day_start_s)
    assert bounds_s == (start_s, math.inf)


@pytest.mark.parametrize("text", ["2026-05-31", "20260531", "31.05.2026", "31 May 2026"])
def test_parse_range_includes_whole_farm_day(text):
    start_s = datetime(2026, 5, 31, 4, tzinfo=UTC).timestamp()
    assert parse_range(text, text, BERLIN, get_day_start_s) == (start_s, start_s + 86_400)


def test_parse_range_rejects_empty_range():
    with pytest.raises(FormatError, match="not after"):
        parse_range("2026-05-02", "2026-05-01", BERLIN, get_day_start_s)


@pytest.mark.parametrize("text", ["2026-05-31 00:00", "31 May 2026 12 am"])
def test_parse_date_or_time_keeps_explicit_midnight(text):
    assert parse_date_or_time(text, UTC) == datetime(2026, 5, 31, tzinfo=UTC)


def test_parse_date_accepts_spreadsheet_midnight():
    assert parse_date("2026-05-31 00:00:00") == date(2026, 5, 31)


def test_parse_date_rejects_time_of_day():
    with pytest.raises(FormatError, match="time of day"):
        parse_date("2026-05-31 02.00")


def test_parse_date_range_rejects_reversed_dates():
    with pytest.raises(FormatError, match="is before"):
        parse_date_range("2026-05-02", "2026-05-01")
