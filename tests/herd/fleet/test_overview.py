import pytest

from cudlog.system.power_supply import Battery
from cudlog.units import DAY_S, HOUR_S
from cudlog_herd.farm import read_farm
from cudlog_herd.fleet.overview import list_fleet_rows
from cudlog_herd.report.headline import list_totals
from cudlog_herd.report.view_model import build_report_view
from support.cli import parse_csv_output, run_cli
from support.fleet import ScratchDevice, create_report, simulate_boot, write_report
from support.herd import MAY_1, sync_sources

pytestmark = pytest.mark.slow
NOW_S = MAY_1 + HOUR_S


@pytest.fixture
def read_row(herd, tmp_path):
    sync_sources(herd, simulate_boot(tmp_path / "a.db", HOUR_S, MAY_1).path)

    def sync_reports(*reports, now_s=NOW_S):
        for report in reports:
            sync_sources(herd, write_report(tmp_path / "inbox", report))
        return list_fleet_rows(herd, read_farm(herd), now_s, now_s)[0]

    return sync_reports


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, None),
        ({"state": "starting", "channel_fields": {"state": "silent"}}, None),
        ({"channel_fields": {"signal_fault": "noise only"}}, "Microphone hears only noise"),
        ({"channel_fields": {"signal_fault": "no chewing"}}, "Check halter and cow"),
        ({"channel_fields": {"state": "saturated"}}, "Microphone overloaded"),
        ({"state": "waiting for microphone"}, "Microphone not found"),
        ({"state": "stopped"}, "Not logging"),
        ({"state": "stopped", "battery": Battery(3, None, "discharging")}, "Change battery"),
        ({"battery": Battery(3, None, "charging")}, None),
        ({"free_mb": 50}, "SD card nearly full"),
        ({"undervoltage": True, "temperature_c": 85}, "Low voltage; Overheating"),
        ({"overrun_count": 11}, "Losing audio"),
        ({"report_fields": {"server_utc": NOW_S - 600}}, "Clock not trusted"),
        ({"report_fields": {"clock_error": "Refused."}}, "Clock not trusted"),
    ],
)
def test_status_record_gives_reason_for_visit(read_row, fields, expected):
    assert read_row(create_report(NOW_S, **fields))["visit"] == expected


def test_device_without_status_record_is_listed(read_row):
    row = read_row()
    assert (row["device"], row["state"], row["needs_visit"]) == ("pi", None, False)


def test_device_without_data_is_listed(read_row):
    row = read_row(create_report(NOW_S, device="new", state="unreadable database", channels=[]))
    assert (row["device"], row["visit"]) == ("new", "Device silent; Not logging")


def test_older_record_does_not_replace_newer(read_row):
    older = create_report(NOW_S - 900, uptime_s=2700, state="stopped")
    assert read_row(create_report(NOW_S), older)["state"] == "listening"


def test_stale_record_gives_only_silence(read_row):
    row = read_row(create_report(NOW_S, free_mb=50), now_s=NOW_S + DAY_S)
    assert row["visit"] == "Device silent"


def test_report_lists_battery_apart_from_faults(read_row, herd):
    read_row(create_report(NOW_S, battery=Battery(10, None, "discharging")))
    view = build_report_view(herd, read_farm(herd, tz="UTC"), NOW_S, None)
    assert [(task.animal, task.alerts[0].title) for task in view.tasks] == [
        ("0042", "Change battery")
    ]
    assert list_totals(view)[1:] == ["1 battery to change today"]


def test_push_carries_status_record_to_fleet_command(tmp_path, herd_path):
    device = ScratchDevice(tmp_path).start()
    device.push()
    assert run_cli("sync", device.inbox, "--herd", herd_path, check=True).stderr == ""
    [row] = parse_csv_output(run_cli("fleet", "--herd", herd_path, "--format", "csv"))
    assert (row["device"], row["state"], row["model"]) == ("cow01", "stopped", "test@1")
