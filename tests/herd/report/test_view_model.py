import math
from dataclasses import replace

import pytest

from cudlog.units import DAY_S, HOUR_S
from cudlog_herd.farm import read_farm
from cudlog_herd.report.view_model import build_report_view
from cudlog_trainer.simulation.herd import log_cow, simulate_cow_days
from support.herd import MAY_1, DeviceSimulator, read_summary_rows, sync_sources


def test_animals_are_in_natural_order(herd, tmp_path):
    device = DeviceSimulator(tmp_path / "pi.db")
    for animal in ("b", "10", "A", "0011", "9", "C"):
        device.restart_stream(animal=animal).log_activity(60)
    sync_sources(herd, device.path)
    view = build_report_view(herd, read_farm(herd, tz="UTC"), MAY_1 + HOUR_S)
    assert [status.animal for status in view.animals] == ["9", "10", "0011", "A", "b", "C"]


@pytest.mark.slow
def test_totals_equal_summary_on_halter_loss(herd):
    end_s = int(MAY_1) + 2 * DAY_S
    cow = simulate_cow_days("7", int(MAY_1), end_s, seed=3)
    log_cow(herd, replace(cow, halter_off_s=end_s - 8 * HOUR_S))
    view = build_report_view(herd, read_farm(herd, tz="UTC"), end_s)
    complete_min, halter_off_min = view.days_by_animal["7"].metrics["rumination_min"][-3:-1]
    expected_rows = read_summary_rows(herd)
    assert complete_min == pytest.approx(expected_rows[0]["rumination_min"], abs=0.005)
    assert math.isnan(halter_off_min)
    assert expected_rows[1]["rumination_min"] is None


def test_past_report_omits_later_data_of_its_day(herd, tmp_path):
    device = DeviceSimulator(tmp_path / "pi.db").log_activity(600, "rumination")
    sync_sources(herd, device.log_activity(HOUR_S).log_activity(600, "rumination").path)
    view = build_report_view(herd, read_farm(herd, tz="UTC"), MAY_1 + DAY_S, MAY_1 + HOUR_S)
    today = {name: values[-1] for name, values in view.days_by_animal["0042"].metrics.items()}
    assert today["heard_rumination_min"] == pytest.approx(10, abs=0.5)
    assert math.isnan(today["chews_per_bolus"])
