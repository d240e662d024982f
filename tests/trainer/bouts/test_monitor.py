from zoneinfo import ZoneInfo

import pytest

from cudlog.errors import ConfigError
from cudlog.formats.labels import Label
from cudlog_herd.intervals import merge_intervals
from cudlog_trainer.bouts.agreement import Period
from cudlog_trainer.bouts.estimates import EstimatedBouts
from cudlog_trainer.bouts.monitor import (
    MonitorReading,
    MonitorTiming,
    compare_with_monitor,
    read_monitor_table,
)
from cudlog_trainer.bouts.periods import PeriodCalendar

ZONE = ZoneInfo("Europe/Dublin")


@pytest.mark.parametrize(
    ("times", "period_min", "stamped_at_end", "expected_h"),
    [
        (["2026-10-24", "2026-10-25", "2026-03-29"], None, False, [23, 24, 25]),
        (["2026-10-24 06:00", "2026-10-25 06:00"], 1440, False, [25, 24]),
        (["2026-10-25 06:00"], 1440, True, [25]),
        (["2026-10-25 00:00", "2026-10-25 02:00"], 120, False, [3, 2]),
        ([f"2026-10-25 0{hour}:00" for hour in (0, 1, 1, 2)], None, False, [1, 1, 1, 1]),
    ],
)
def test_rows_follow_clock_change(tmp_path, times, period_min, stamped_at_end, expected_h):
    path = tmp_path / "a.csv"
    path.write_text("animal,start,rumination_min\n" + "".join(f"1,{time},5\n" for time in times))
    timing = MonitorTiming(ZONE, PeriodCalendar(ZONE).get_day_start_s, period_min, stamped_at_end)
    readings = read_monitor_table(path, {}, timing, pytest.fail)
    assert [(reading.end_s - reading.start_s) / 3600 for reading in readings] == expected_h


def test_partly_observed_row_is_estimated_whole():
    reading = MonitorReading("1", 0, 3600, 2, {"rumination": 60})
    estimated = EstimatedBouts([Label(0, 3600, "rumination")], merge_intervals((0, 3456)))
    comparison, _ = compare_with_monitor([reading], estimated, lambda _: Period("a", 0, 3600), 0.95)
    assert comparison.pairs[0].estimated_min == pytest.approx(60)


def read_hours(path, heading, hours):
    rows = "".join(f"1,2026-05-01 {hour}:00,5,7\n" for hour in hours)
    path.write_text(f"animal,start,rumination,{heading}\n{rows}")
    timing = MonitorTiming(ZONE, PeriodCalendar(ZONE).get_day_start_s)
    return read_monitor_table(path, {}, timing, pytest.fail)


def test_two_hour_rows_need_period(tmp_path):
    with pytest.raises(ConfigError, match="--period 120"):
        read_hours(tmp_path / "a.csv", "eating", range(0, 8, 2))


def test_heading_with_unit_is_read(tmp_path):
    [reading] = read_hours(tmp_path / "a.csv", "Eating time (min)", [6])
    assert reading.minutes_by_activity == {"rumination": 5, "eating": 7}
