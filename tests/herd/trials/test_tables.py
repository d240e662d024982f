from dataclasses import replace
from datetime import date, time

import pytest

from cudlog.errors import DataError
from cudlog.units import HOUR_S
from cudlog_herd.farm import read_farm
from cudlog_herd.store.database import open_temporary_herd
from cudlog_herd.store.roster import Roster, RosterRow
from cudlog_herd.trials.design import CowPeriod
from cudlog_herd.trials.diurnal import compute_diurnal_profile
from cudlog_herd.trials.tables import tabulate_trial
from support.herd import DeviceSimulator, get_column, parse_utc, sync_sources

HAY = CowPeriod("0042", "1", "hay", date(2026, 5, 1), date(2026, 5, 3), 1, {"block": "A"})
GRASS = CowPeriod("0042", "2", "grass", date(2026, 5, 4), date(2026, 5, 7), 1, {"block": "B"})


@pytest.fixture(scope="module")
def tabulate(tmp_path_factory):
    """Rumination is 10 min on day 1, 20 on day 2 and so on. Day 5 is half lost, day 7 absent."""
    device = DeviceSimulator(tmp_path_factory.mktemp("trial") / "pi.db")
    for day in range(1, 7):
        if day == 4:
            device.restart_stream(model="test@2")
        device.log_activity(HOUR_S).log_activity(600 * day, "rumination")
        device.log_activity(11 * HOUR_S - 600 * day)
        device.log_activity(12 * HOUR_S, state="silent" if day == 5 else "listening")
    with open_temporary_herd() as herd:
        sync_sources(herd, device.path)
        farm = read_farm(herd, tz="UTC", feeding="pasture")

        def tabulate(*design, on_period=None, roster_rows=()):
            roster_farm = replace(farm, roster=Roster(roster_rows))
            return tabulate_trial(herd, roster_farm, list(design), 0.9, on_period)

        yield tabulate


def test_every_design_day_has_row(tabulate):
    rows = tabulate(HAY, GRASS).day_rows
    assert get_column(rows, "day") == [1, 2, 3, 1, 2, 3, 4]
    assert (rows[-1]["listened_min"], rows[-1].get("rumination_min")) == (0, None)


def test_only_covered_measurement_days_are_valid(tabulate):
    rows = tabulate(HAY, GRASS).day_rows
    assert get_column(rows, "phase")[2:5] == ["measurement", "adaptation", "measurement"]
    assert get_column(rows, "valid") == [0, 1, 1, 0, 0, 1, 0]


def test_period_is_mean_of_valid_days(tabulate):
    rows = tabulate(HAY, GRASS).period_rows
    assert get_column(rows, "measurement_days") == [2, 3]
    assert get_column(rows, "valid_days") == [2, 1]
    assert get_column(rows, "rumination_min") == pytest.approx([25, 60], abs=0.5)
    assert get_column(rows, "models") == ["test@1", "test@2"]


def test_standard_deviation_needs_two_valid_days(tabulate):
    rows = tabulate(HAY, GRASS).period_rows
    assert get_column(rows, "rumination_sd_min") == [pytest.approx(7.07, abs=0.3), None]


def test_factors_are_copied_to_both_tables(tabulate):
    trial = tabulate(GRASS)
    assert trial.day_columns[3] == trial.period_columns[3] == "block"
    assert trial.day_rows[0]["block"] == trial.period_rows[0]["block"] == "B"


@pytest.mark.parametrize(
    "expected",
    [
        "test@1 (2026-05-01 to 2026-05-03), test@2 (2026-05-04 to 2026-05-06)",
        "'grass' and 'Grass' count as two",
        "No valid day for 77 in period 1",
        "0042 on 2026-05-05 (no usable audio), 0042 on 2026-05-07 (no data)",
        "cannot compare diets",
    ],
)
def test_trial_warns_about_confounder(tabulate, expected):
    trial = tabulate(HAY, GRASS, replace(HAY, animal="77", treatment="Grass"))
    assert expected in "\n".join(trial.warnings)


def test_single_model_gives_no_model_warning(tabulate):
    assert "model changed" not in "\n".join(tabulate(HAY).warnings)


def test_id_without_leading_zeros_is_rejected(tabulate):
    with pytest.raises(DataError, match=r"'42'.*'0042'.*leading zeros"):
        tabulate(replace(HAY, animal="42"))


def test_factor_with_result_name_is_rejected(tabulate):
    with pytest.raises(DataError, match="'meals'"):
        tabulate(replace(HAY, factors={"meals": "2"}))


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, "pasture"),
        ({"treatment": "Barn"}, "barn"),
        ({"treatment": "Barn", "factors": {"feed": "pasture"}}, "pasture"),
        ({"factors": {"feed": "50% hay"}}, ""),
    ],
)
def test_period_uses_coefficients_of_its_diet(tabulate, changes, expected):
    [row] = tabulate(replace(HAY, **changes)).period_rows
    assert (row["intake_coefficients"] or "").partition(":")[0] == expected


def test_hour_rows_have_their_day_of_design(tabulate):
    rows = list(tabulate(HAY).hour_rows)
    assert get_column(rows, "valid") == [0] * 24 + [1] * 48
    assert (rows[25]["treatment"], rows[25]["day"], rows[25]["hour"]) == ("hay", 2, 1)
    assert rows[25]["rumination_min"] == pytest.approx(20, abs=0.5)


def test_diurnal_profile_counts_valid_days_from_feeding(tabulate):
    periods = []
    tabulate(HAY, on_period=lambda period, _: periods.append(period))
    _, rumination = compute_diurnal_profile(periods[0], [False, True, True], time(22, 40))
    assert list(rumination) == pytest.approx([0, 0, 25] + [0] * 21, abs=0.5)


def test_period_mean_is_per_24_h_when_clocks_change(tmp_path):
    device = DeviceSimulator(tmp_path / "pi.db", origin_utc=parse_utc("2026-10-24T23:00"))
    for _ in range(25):
        device.log_activity(600, "rumination").log_activity(3000)
    day = date(2026, 10, 25)
    with open_temporary_herd() as herd:
        sync_sources(herd, device.path)
        farm = read_farm(herd, tz="Europe/Dublin")
        trial = tabulate_trial(herd, farm, [CowPeriod("0042", "1", "A", day, day, 0, {})], 0.9)
    assert trial.day_rows[0]["rumination_min"] == pytest.approx(250, rel=0.02)
    assert trial.period_rows[0]["rumination_min"] == pytest.approx(240, rel=0.02)


def test_period_has_group_of_most_measurement_days(tabulate):
    rows = [RosterRow("0042", "fresh"), RosterRow("0042", "high", date(2026, 5, 6))]
    assert tabulate(GRASS, roster_rows=rows).period_rows[0]["group"] == "high"
