import re
from datetime import date

import pytest

from cudlog.units import DAY_S, HOUR_S
from cudlog_herd.farm import read_farm, save_farm_settings
from cudlog_herd.summary.table import list_summary_columns, summarise_herd
from support.cli import run_cli
from support.environment import ROOT
from support.herd import DeviceSimulator, get_column, parse_utc, read_summary_rows, sync_sources
from support.timeline import log_device, simulate_bouts


@pytest.fixture
def device(tmp_path):
    return DeviceSimulator(tmp_path / "pi.db")


def test_repeated_local_hour_has_two_rows(herd, tmp_path):
    device = DeviceSimulator(tmp_path / "pi.db", origin_utc=parse_utc("2026-10-24T22:00"))
    sync_sources(herd, device.log_activity(600, "grazing").log_activity(25 * HOUR_S - 600).path)
    [day] = read_summary_rows(herd, "Europe/Berlin")
    assert day["period_min"] == day["listened_min"] == 1500
    starts = get_column(read_summary_rows(herd, "Europe/Berlin", hourly=True), "start")
    assert len(set(starts)) == len(starts) == 25


def test_kind_count_is_blank_for_model_without_that_kind(herd, device):
    device.log_activity(600, "grazing").log_activity(DAY_S - 600)
    device.restart_stream(kinds=("bite", "chew", "chew-bite", "sorting"))
    sync_sources(herd, device.log_activity(60).path)
    assert "n_sorting" in list_summary_columns(herd)
    assert get_column(read_summary_rows(herd), "n_sorting") == [None, 0]


def test_complete_row_has_every_column(herd, device):
    sync_sources(herd, device.log_activity(DAY_S).path)
    assert set(read_summary_rows(herd, feeding="barn")[0]) == set(list_summary_columns(herd))


def test_data_dictionary_lists_columns_in_order(herd):
    section = (ROOT / "docs/summary.md").read_text("utf-8").split("## Data dictionary")[1]
    documented = re.findall(r"(?m)^\| `(\w+)` \|", section.split("\n## ")[0])
    assert documented == list_summary_columns(herd, hourly=True)


def test_rows_follow_group_and_its_day_start(herd, herd_path, device):
    sync_sources(herd, device.log_activity(600, "grazing").path)
    save_farm_settings(herd, tz="UTC")
    for options in (("--animal", "0042"), ("--day-start", "06:00")):
        run_cli("roster", "--herd", herd_path, "--group", "dry", *options, check=True)
    [row] = read_summary_rows(herd)
    assert (row["group"], row["start"]) == ("dry", "2026-04-30T06:00:00+00:00")


def test_barn_intake_does_not_depend_on_range_read(herd):
    meals = ((24 * day + 6, 24 * day + 6 + hours, "grazing") for day, hours in enumerate((4, 4, 2)))
    log_device(herd, simulate_bouts(*meals), 3 * DAY_S)
    first, _, last = read_summary_rows(herd, feeding="barn")
    farm, day = read_farm(herd, tz="UTC", feeding="barn"), date(2026, 5, 3)
    assert list(summarise_herd(herd, farm, None, day, day)) == [last]
    assert last["intake_kg"] < 0.6 * first["intake_kg"]
