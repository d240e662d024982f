from datetime import date

import numpy as np
import pytest

from cudlog_herd.farm import read_farm
from cudlog_herd.summary.periods import create_day_periods, create_hour_periods
from support.herd import parse_utc


@pytest.mark.parametrize(
    ("zone", "day_start", "day", "expected_start_utc", "expected_min"),
    [
        ("Europe/Berlin", "00:00", "2026-03-29", "2026-03-28T23:00", 1380),
        ("Europe/Berlin", "00:00", "2026-10-25", "2026-10-24T22:00", 1500),
        ("Europe/Berlin", "06:00", "2026-03-28", "2026-03-28T05:00", 1380),
        ("America/Santiago", "00:00", "2026-09-06", "2026-09-06T04:00", 1380),  # has no 00:00
        ("Asia/Kathmandu", "00:00", "2026-05-01", "2026-04-30T18:15", 1440),
    ],
)
def test_periods_follow_local_clock(herd, zone, day_start, day, expected_start_utc, expected_min):
    farm, day = read_farm(herd, tz=zone, day_start=day_start), date.fromisoformat(day)
    start_s = parse_utc(expected_start_utc)
    end_s = start_s + 60 * expected_min
    assert create_day_periods(farm, day, day).edges_s.tolist() == [start_s, end_s]
    hours = create_hour_periods(farm, day, day)
    assert hours.edges_s.tolist() == np.arange(start_s, end_s + 1, 3600).tolist()
    assert hours.dates == [day] * (expected_min // 60)
