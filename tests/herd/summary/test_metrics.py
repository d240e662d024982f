"""The values of the summary's columns, on simulated activity with known totals."""

import re
from dataclasses import replace

import pytest

from cudlog.units import DAY_S, HOUR_S
from cudlog_herd.bouts import find_bouts
from cudlog_herd.farm import save_coefficients
from cudlog_herd.intake.estimation import IntakeCoefficients
from cudlog_herd.store.database import open_temporary_herd
from support.herd import (
    MAY_1,
    DeviceSimulator,
    get_column,
    read_summary_rows,
    simulate_movements,
    simulate_recognition,
    store_recording,
    sync_sources,
)


def approx_minutes(minutes):
    return pytest.approx(minutes, abs=1.5)


@pytest.fixture
def device(tmp_path):
    return DeviceSimulator(tmp_path / "pi.db")


@pytest.fixture(scope="module")
def day_herd(tmp_path_factory):
    """One complete day with an hour of grazing and an hour of rumination."""
    device = DeviceSimulator(tmp_path_factory.mktemp("day") / "pi.db")
    for activity in ("idle", "grazing", "idle", "rumination"):
        device.log_activity(HOUR_S, activity)
    with open_temporary_herd() as herd:
        sync_sources(herd, device.log_activity(20 * HOUR_S).path)
        yield herd, device.movement_count


@pytest.fixture(scope="module")
def day_row(day_herd):
    [row] = read_summary_rows(day_herd[0], feeding="pasture")
    return row


@pytest.fixture(scope="module")
def gap_herd(tmp_path_factory):
    """Three days with a coverage of 0.5, 0 and 0.9."""
    device = DeviceSimulator(tmp_path_factory.mktemp("gaps") / "pi.db")
    device.log_activity(HOUR_S, "rumination").log_activity(11 * HOUR_S)
    device.log_activity(36 * HOUR_S, state="silent").log_activity(1296 * 60)
    with open_temporary_herd() as herd:
        sync_sources(herd, device.path)
        yield herd


@pytest.fixture(scope="module")
def two_meal_herd(tmp_path_factory):
    """Meals at 01:00 and 07:00 in Irish summer time."""
    device = DeviceSimulator(tmp_path_factory.mktemp("meals") / "pi.db")
    device.log_activity(HOUR_S, "grazing").log_activity(5 * HOUR_S)
    device.log_activity(HOUR_S, "grazing").log_activity(16 * HOUR_S)
    with open_temporary_herd() as herd:
        sync_sources(herd, device.path)
        yield herd


def test_durations_match_simulation(day_row):
    assert (day_row["listened_min"], day_row["coverage"]) == (1440, 1)
    assert [day_row["rumination_min"], day_row["eating_min"]] == approx_minutes([60, 60])


def test_bout_counts_match_simulation(day_row):
    assert (day_row["rumination_bouts"], day_row["eating_bouts"], day_row["meals"]) == (1, 1, 1)


def test_kind_counts_sum_to_logged_movements(day_herd, day_row):
    kind_total = day_row["n_bite"] + day_row["n_chew"] + day_row["n_chew_bite"]
    assert day_row["jaw_movements"] == kind_total == day_herd[1]


def test_movement_counts_match_simulation(day_row):
    grazing, rumination = (simulate_movements(name, HOUR_S) for name in ("grazing", "rumination"))
    assert day_row["n_bite"] == sum(grazing.kind == "bite") + sum(rumination.kind == "bite")
    expected = {
        "rumination_chews": len(rumination.kind),
        "eating_chews": sum(grazing.kind != "bite"),
        "eating_bites": grazing.biting.sum(),
        "bites_per_min": grazing.biting.sum() / 60,
    }
    assert {name: day_row[name] for name in expected} == pytest.approx(expected, rel=0.02)


def test_boluses_match_bout_detection(day_row):
    rumination = simulate_movements("rumination", HOUR_S)
    boluses = find_bouts(rumination.start_s, rumination.duration_s)[0].boluses
    assert day_row["boluses"] == pytest.approx(len(boluses), abs=1)
    chew_count = day_row["chews_per_bolus"] * day_row["boluses"]
    assert chew_count == pytest.approx(len(rumination.kind), rel=0.05)


@pytest.mark.parametrize(
    ("column", "bite_g"), [("intake_low_kg", 0.38), ("intake_kg", 0.5), ("intake_high_kg", 0.62)]
)
def test_pasture_intake_is_proportional_to_bites(day_row, column, bite_g):
    assert day_row[column] == pytest.approx(day_row["eating_bites"] * bite_g / 1000, abs=0.006)


def test_row_names_its_sources(day_row):
    assert (day_row["models"], day_row["devices"]) == ("test@1", "pi")


def test_hours_sum_to_day(day_herd, day_row):
    hours = read_summary_rows(day_herd[0], hourly=True, feeding="pasture")
    for name in ("listened_min", "jaw_movements", "rumination_min", "boluses", "intake_kg"):
        assert sum(get_column(hours, name)) == pytest.approx(day_row[name], abs=0.03)


@pytest.mark.parametrize(("zone", "midnight_s"), [("UTC", DAY_S), ("Asia/Tokyo", 15 * HOUR_S)])
def test_bout_across_midnight_counts_on_first_day(herd, device, zone, midnight_s):
    device.log_activity(midnight_s - 600).log_activity(1800, "rumination").log_activity(HOUR_S)
    sync_sources(herd, device.path)
    rows = read_summary_rows(herd, zone)
    assert get_column(rows, "heard_rumination_min") == approx_minutes([10, 20])
    assert get_column(rows, "rumination_bouts") == [1, 0]


def test_bout_across_recordings_excludes_gaps(herd, tmp_path):
    all_movements = simulate_recognition(0, 1200, "rumination").movements
    for start_s in range(0, 1200, 60):
        movements = [
            replace(movement, start_s=movement.start_s - start_s)
            for movement in all_movements
            if start_s <= movement.start_s < start_s + 55
        ]
        result = replace(simulate_recognition(0, 55), movements=movements)
        store_recording(tmp_path / "pi.db", f"file{start_s}", MAY_1 + start_s, result)
    sync_sources(herd, tmp_path / "pi.db")
    [row] = read_summary_rows(herd)
    assert row["listened_min"] == pytest.approx(20 * 55 / 60, abs=0.01)
    assert row["listened_min"] - 2 < row["heard_rumination_min"] <= row["listened_min"]
    assert row["rumination_bouts"] == 1


def test_bout_continues_across_restart(herd, device):
    device.log_activity(900, "grazing").elapsed_s += 20
    sync_sources(herd, device.restart_stream().log_activity(900, "grazing").path)
    [row] = read_summary_rows(herd)
    assert (row["listened_min"], row["eating_bouts"]) == (30, 1)
    assert 29 < row["heard_eating_min"] <= 30


def test_totals_are_blank_below_minimum_coverage(gap_herd):
    row = read_summary_rows(gap_herd, feeding="barn")[0]
    assert (row["listened_min"], row["deaf_min"]) == (720, 720)
    assert row["heard_rumination_min"] == approx_minutes(60)
    assert row["rumination_min"] is row["eating_min"] is row.get("intake_kg") is None


def test_unobserved_day_is_blank(gap_herd):
    row = read_summary_rows(gap_herd)[1]
    assert (row["listened_min"], row["jaw_movements"], row["heard_eating_min"]) == (0, None, None)


def test_minimum_coverage_is_inclusive(gap_herd):
    assert read_summary_rows(gap_herd)[2]["rumination_min"] == 0


def test_totals_estimate_whole_day(gap_herd):
    rows = read_summary_rows(gap_herd, min_coverage=0)
    assert get_column(rows, "rumination_min") == [approx_minutes(120), None, 0]


def test_overlapping_sources_count_once(herd, device, tmp_path):
    device.log_activity(600, "grazing").log_activity(600, state="silent")
    device.log_activity(600, "grazing")
    spare = DeviceSimulator(tmp_path / "spare.db", "spare", origin_utc=MAY_1 + 0.2)
    for _ in range(3):
        spare.log_activity(600, "grazing")
    sync_sources(herd, device.path, spare.path)
    [row] = read_summary_rows(herd)
    assert (row["listened_min"], row["doubled_min"], row["deaf_min"]) == (30, approx_minutes(20), 0)
    assert row["jaw_movements"] == pytest.approx(spare.movement_count, abs=2)
    assert row["devices"] == "pi; spare"


@pytest.mark.parametrize("feeding", ["", "uncalibrated"])
def test_intake_is_blank_without_coefficients(two_meal_herd, feeding):
    [row] = read_summary_rows(two_meal_herd, "Europe/Dublin", feeding=feeding)
    assert row.get("intake_kg") is None


def test_intake_follows_timetable_in_local_time(two_meal_herd):
    [row] = read_summary_rows(two_meal_herd, "Europe/Dublin", feeding="00:30=barn,07:00=pasture")
    expected_kg = 0.13 * row["eating_min"] / 2 + 0.0005 * row["eating_bites"] / 2
    assert row["intake_kg"] == pytest.approx(expected_kg, rel=0.02)
    assert re.fullmatch(r"barn: .*; pasture: .*", row["intake_coefficients"])


def test_intake_uses_calibrated_coefficients(two_meal_herd):
    save_coefficients(two_meal_herd, IntakeCoefficients("silage", "fit", kg_per_chewing_energy=2))
    [row] = read_summary_rows(two_meal_herd, "Europe/Dublin", feeding="silage")
    assert row["intake_kg"] == pytest.approx(row["eating_chews"] * 0.002 * 24 / 23, abs=0.01)


@pytest.mark.parametrize(("criterion_min", "expected_count"), [("10", 2), ("20", 1)])
def test_meal_count_depends_on_criterion(herd, device, criterion_min, expected_count):
    device.log_activity(900, "grazing").log_activity(900).log_activity(900, "grazing")
    sync_sources(herd, device.path)
    assert read_summary_rows(herd, meal_criterion=criterion_min)[0]["meals"] == expected_count
