from datetime import datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cudlog.audio.timestamps import parse_timestamp

TIMES_BY_NAME = {
    "20260531_143000": "14:30:00",
    "cow_2042_20260531_143000": "14:30:00",
    "2011_20260531_143000": "14:30:00",
    "S4A01234_20260531$143000_001": "14:30:00",
    "REC20260531143000": "14:30:00",
    "2026-05-31 14.30.00": "14:30:00",
    "cow 2026-05-31 14-30": "14:30:00",
    "2026-05-31_14h30m00s": "14:30:00",
    "20260531T1430": "14:30:00",
    "20260531_143000T_cow": "14:30:00",
    "20260531_143000-0042": "14:30:00",
    "20260531_143000-01": "14:30:00",
    "20260531_143000_P1": "14:30:00",
    "20260531_143000_AM12": "14:30:00",
    "20260531_143000_west": "14:30:00",
    "20260531_143000_Zone3": "14:30:00",
    "20260531_143000_+13-090": "14:30:00",
    "20260531_143000 [-10.3045 144.5564]": "14:30:00",
    "20260531_143000.25": "14:30:00.250000",
    "2026-05-31 at 2.30.00\u202fPM": "14:30:00",
    "2026-05-31 02-30-00 p.m.": "14:30:00",
    "2026-05-31 2.30.00 p. m.": "14:30:00",
    "2026-05-31 02.30.00 nachm.": "14:30:00",
    "20260531_143000_US-Eastern": "14:30:00-04:00",
    "20260531_143000_europe-dublin": "14:30:00+01:00",
    "20260531_023000PM": "14:30:00",
    "20260531_230pm": "14:30:00",
    "2026-05-31_12-30-00_AM": "00:30:00",
    "2026-05-31_12-30-00_PM": "12:30:00",
    "2026-05-31 2-30 PM EDT": "14:30:00-04:00",
    "2026-05-31T14-30-00Z": "14:30:00+00:00",
    "2026-05-31T14-30-00-250Z": "14:30:00.250000+00:00",
    "20260531T143000Z-1": "14:30:00+00:00",
    "20260531_1430Z": "14:30:00+00:00",
    "cow_20260531_143000_Z": "14:30:00+00:00",
    "20260531_143000_UTC_0042": "14:30:00+00:00",
    "20260531_143000_UTC-0042": "14:30:00+00:00",
    "20260531_143000_cow42_UTC": "14:30:00+00:00",
    "UTC_20260531_143000": "14:30:00+00:00",
    "20260531T143000-0330": "14:30:00-03:30",
    "20260531T143000-03": "14:30:00-03:00",
    "2026-05-31T14-30-00-03-00": "14:30:00-03:00",
    "20260531T143000,5+1130_00600": "14:30:00.500000+11:30",
    "20260531T143000+0000_Rec2_-18.2656+144.5564": "14:30:00+00:00",
    "20260531_143000+02": "14:30:00+02:00",
    "20260531_143000 +0200": "14:30:00+02:00",
    "20260531_143000+05_30": "14:30:00+05:30",
    "20260531_143000_-0300": "14:30:00-03:00",
    "20260531_143000(-0400)": "14:30:00-04:00",
    "20260531_143000\u22120300": "14:30:00-03:00",
    "20260531_143000_UTC+2": "14:30:00+02:00",
    "20260531_143000 (GMT-3)": "14:30:00-03:00",
    "20260531_143000_UTC+5.5": "14:30:00+05:30",
    "20260531_143000_UTCm03": "14:30:00-03:00",
    "20260531_143000_CEST": "14:30:00+02:00",
    "20260531_143000_America-New_York": "14:30:00-04:00",
}


@pytest.mark.parametrize(("name", "expected"), TIMES_BY_NAME.items())
def test_parse_timestamp_reads_every_field(name, expected):
    reading = parse_timestamp(name)
    assert reading.timestamp.isoformat() == f"2026-05-31T{expected}"
    assert not reading.ambiguous_zone


@pytest.mark.parametrize(
    "name",
    [
        *(
            "20260531_0042",
            "20260531_0142_AM",
            "260531_143000",
            "05062026_143000",
            "19700101_000000",
        ),
        *("20261331_143000", "20260531_143000_AM", "D1RS2ID2909P1", "2026-05-31_3-42"),
    ],
)
def test_parse_timestamp_rejects_incomplete_or_invalid_time(name):
    assert parse_timestamp(name) is None


@pytest.mark.parametrize(
    ("suffix", "expected_hours"),
    [("-0100", [-1]), ("_IST", [1, 5.5, 2]), ("_p0200", [2]), ("+2500", []), ("_UTC+19", [])],
)
def test_parse_timestamp_reports_ambiguous_zone(suffix, expected_hours):
    reading = parse_timestamp(f"20260531_143000{suffix}")
    assert reading.ambiguous_zone
    assert [offset / timedelta(hours=1) for offset in reading.possible_offsets] == expected_hours


@given(
    st.datetimes(datetime.fromisoformat("2001-01-01"), datetime.fromisoformat("2099-12-31")),
    st.sampled_from([-600, -210, 0, 60, 345, 765]),
    st.sampled_from(
        ["%Y%m%dT%H%M%S.%f%z", "%Y-%m-%d %I.%M.%S.%f %p %z", "%Y%m%d_%H%M%S,%f_UTC%:z"]
    ),
)
def test_parse_timestamp_inverts_formatting(timestamp, offset_min, pattern):
    expected = timestamp.replace(tzinfo=timezone(timedelta(minutes=offset_min)))
    assert parse_timestamp(f"cow_{expected:{pattern}}_left").timestamp == expected
