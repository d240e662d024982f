import pytest

from cudlog.store.clock_correction import Boot
from cudlog.store.rows import ClockRow
from cudlog.system.power_supply import Battery
from cudlog.units import HOUR_S
from cudlog_herd.alerts.batteries import forecast_battery
from cudlog_herd.store.device_reports import DatedReport
from support.fleet import create_report
from support.herd import MAY_1


def predict_empty_h(runs_h, percent=None):
    """Each run is a start and a duration. The gauge is read at the end of the last one."""
    boots = [
        Boot(
            1,
            ClockRow("", "pi", "microphone", None, MAY_1 + HOUR_S * start_h, "network"),
            0,
            HOUR_S * duration_h,
            "",
        )
        for start_h, duration_h in runs_h
    ]
    now_s = MAY_1 + HOUR_S * sum(runs_h[-1])
    battery = percent and Battery(percent, None, "discharging")
    latest = DatedReport(now_s, create_report(now_s, battery=battery, uptime_s=boots[-1].end_s))
    forecast = forecast_battery(boots, latest, now_s)
    return forecast and forecast.empty_s and (forecast.empty_s - MAY_1) / HOUR_S


@pytest.mark.parametrize(
    ("runs_h", "expected_h"),
    [
        pytest.param([(0, 10)], None, id="first pack"),
        pytest.param([(0, 40), (48, 10)], 88, id="one emptied pack"),
        pytest.param([(0, 40), (48, 36), (96, 10)], 132, id="shortest emptied pack"),
        pytest.param([(0, 40), (48, 24), (72, 24), (96, 10)], 136, id="early changes"),
        pytest.param([(0, 48), (48, 24), (72, 10)], 120, id="only early changes"),
        pytest.param([(0, 48), (48, 10)], None, id="one restart"),
        pytest.param([(0, 1), (5, 6), (24, 40), (72, 10)], 112, id="bench tests"),
        pytest.param([(0, 500), (510, 10)], None, id="mains power"),
        pytest.param([(0, 10), (24, 100)], None, id="outlasts every pack"),
    ],
)
def test_earlier_packs_predict_empty_time(runs_h, expected_h):
    assert predict_empty_h(runs_h) == expected_h


@pytest.mark.parametrize(
    ("runs_h", "percent", "expected_h"),
    [([(0, 10)], 75, 40), ([(0, 1)], 99, None), ([(0, 40), (48, 1)], 50, 69)],
)
def test_gauge_predicts_empty_time(runs_h, percent, expected_h):
    assert predict_empty_h(runs_h, percent) == expected_h
