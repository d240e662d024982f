import pytest

from cudlog.units import HOUR_S
from cudlog_herd.calibration.weighings import Weighing
from cudlog_herd.calibration.workflow import measure_eating
from cudlog_herd.farm import read_farm
from cudlog_herd.store.assignments import Assignment, change_assignments
from support.herd import MAY_1, DeviceSimulator, read_summary_rows, sync_sources


@pytest.mark.parametrize(
    ("feed", "duration_h", "expected_min"), [("pasture", 24, 10), ("barn", 24, 25), ("barn", 3, 35)]
)
def test_measure_eating_applies_timetable_to_long_weighings(
    herd, tmp_path, feed, duration_h, expected_min
):
    device = DeviceSimulator(tmp_path / "a.db").log_activity(600, "grazing")
    device.log_activity(2 * HOUR_S).log_activity(1500, "grazing").log_activity(22 * HOUR_S)
    sync_sources(herd, device.path)
    farm = read_farm(herd, tz="UTC", feeding="00:00=pasture,01:00=barn")
    weighing = Weighing(feed, "0042", MAY_1, MAY_1 + duration_h * HOUR_S, kg=5, line=2)
    totals, coverage = measure_eating(herd, farm, weighing)
    assert (totals.eating_min, coverage) == pytest.approx((expected_min, 1), rel=0.02)


@pytest.mark.slow
def test_measure_eating_fills_gap_like_summary(herd, tmp_path):
    device = DeviceSimulator(tmp_path / "a.db")
    for _ in range(8):
        device.log_activity(HOUR_S, "grazing").log_activity(2 * HOUR_S)
    sync_sources(herd, device.path)
    change_assignments(herd, [Assignment("pi", 1, None, MAY_1 + HOUR_S, MAY_1 + 2 * HOUR_S, "off")])
    weighing = Weighing("pasture", "0042", MAY_1, MAY_1 + 24 * HOUR_S, kg=5, line=2)
    totals, _ = measure_eating(herd, read_farm(herd, tz="UTC"), weighing)
    [row] = read_summary_rows(herd)
    assert row["heard_eating_min"] < row["eating_min"] == pytest.approx(totals.eating_min, abs=0.01)
