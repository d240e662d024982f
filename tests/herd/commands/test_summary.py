import json
import re

import pytest

from cudlog.units import DAY_S
from support.cli import assert_cli_error, parse_csv_output, run_cli
from support.herd import (
    MAY_1,
    DeviceSimulator,
    get_column,
    parse_utc,
    simulate_recognition,
    store_recording,
)


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    """Two animals 400 days apart, and an undated recording."""
    path = tmp_path_factory.mktemp("summary") / "pi.db"
    DeviceSimulator(path, animal="=1+1").log_activity(900, "grazing")
    DeviceSimulator(path, animal="0042", origin_utc=MAY_1 + 400 * DAY_S).log_activity(60)
    return store_recording(path, "undated", None, simulate_recognition(0, 120, "grazing"))


@pytest.fixture
def run_summary(database):
    return lambda *options: run_cli("summary", database, "--tz", "America/Chicago", *options)


@pytest.fixture
def design_path(tmp_path):
    path = tmp_path / "design.csv"
    path.write_text("animal,period,treatment,start,end\n0042,1,=hay,2027-06-04,2027-06-05\n")
    return path


def test_summary_csv_has_row_per_local_day(run_summary):
    rows = parse_csv_output(run_summary("--format", "csv"))
    assert get_column(rows, "animal") == ["0042", "'=1+1"]
    assert get_column(rows, "date") == ["2027-06-04", "2026-04-30"]
    assert get_column(rows, "rumination_min") == ["", ""]


def test_summary_warns_about_undated_data(run_summary):
    assert re.search(r"undated.*0042 2\.0 min", run_summary().stderr)


def test_summary_warns_about_blank_totals(run_summary):
    assert "blank in 2 of 2 rows, where less than 90% of the day" in run_summary().stderr


def test_summary_warns_about_empty_range(run_summary):
    assert "no dated data for those days" in run_summary("--to", "2020-01-01").stderr


def test_summary_warns_about_overlapping_sources(tmp_path):
    for device in ("pi", "spare"):
        DeviceSimulator(tmp_path / "pi.db", device).log_activity(600)
    result = run_cli("summary", tmp_path / "pi.db", "--tz", "UTC")
    assert "counted once: 0042 10.0 min" in result.stderr


def test_summary_does_not_modify_device_database(database, run_summary):
    content = database.read_bytes()
    assert run_summary().returncode == 0
    assert database.read_bytes() == content


def test_summary_of_herd_equals_summary_of_device(database, herd_path, run_summary):
    run_cli("sync", database, "--herd", herd_path, check=True)
    run_cli("farm", "--herd", herd_path, "--tz", "america/chicago", check=True)
    result = run_cli("summary", herd_path, "--format", "csv", check=True)
    assert result.stdout == run_summary("--format", "csv").stdout


def test_summary_json_selects_date_range(run_summary):
    result = run_summary("--format", "JSON", "--from", "2026-04-30", "--to", "2026-04-30")
    [row] = json.loads(result.stdout)
    assert (row["animal"], row["date"], row["eating_min"]) == ("=1+1", "2026-04-30", None)


def test_summary_table_by_hour_shows_start(run_summary):
    result = run_summary("--animal", "0042", "--by", "hour")
    assert re.search(r"0042 +2027-06-04T19:00:00-05:00", result.stdout)


def test_summary_ignores_repeated_animal(run_summary):
    result = run_summary("--animal", "0042", "--animal", "0042", "--format", "csv")
    assert len(parse_csv_output(result)) == 1


def test_summary_design_prints_cow_days(run_summary, design_path):
    rows = parse_csv_output(run_summary("--design", design_path, "--format", "csv"))
    assert get_column(rows, "treatment") == ["'=hay", "'=hay"]
    assert get_column(rows, "listened_min") == ["1.0", "0.0"]


def test_summary_design_by_period_prints_cow_periods(run_summary, design_path):
    result = run_summary("--design", design_path, "--by", "period")
    assert re.search(r"0042 +1 +=hay +2 +0\b", result.stdout)
    assert "Warning: No valid day for 0042" in result.stderr


def test_summary_design_by_hour_prints_cow_hours(run_summary, design_path):
    rows = parse_csv_output(run_summary("--design", design_path, "--by", "hour", "--format", "csv"))
    assert [(row["treatment"], row["hour"]) for row in rows if row["jaw_movements"]] == [
        ("'=hay", "19")
    ]


def test_summary_warns_about_halter_off(tmp_path):
    DeviceSimulator(tmp_path / "pi.db").log_activity(DAY_S)
    stderr = run_cli("summary", tmp_path / "pi.db", "--tz", "UTC").stderr
    assert "observed: halter off (1)" in stderr
    assert "unobserved: 0042 24.0 h" in stderr


def test_summary_warns_about_cow_that_stops_chewing(tmp_path):
    DeviceSimulator(tmp_path / "pi.db").log_activity(600, "grazing").log_activity(DAY_S - 600)
    assert "as zero: 0042 23.0 h" in run_cli("summary", tmp_path / "pi.db", "--tz", "UTC").stderr


def test_summary_hours_have_regular_utc_times_across_clock_change(tmp_path):
    device = DeviceSimulator(tmp_path / "pi.db", origin_utc=parse_utc("2026-10-24T23:00"))
    options = "--tz", "Europe/Dublin", "--by", "hour", "--format", "csv"
    rows = parse_csv_output(run_cli("summary", device.log_activity(DAY_S // 8).path, *options))
    assert [(row["start_time_utc"], row["hour"], row["clock_hour"]) for row in rows] == [
        ("2026-10-24 23:00:00+00:00", "0", "0.0"),
        ("2026-10-25 00:00:00+00:00", "1", "1.0"),
        ("2026-10-25 01:00:00+00:00", "2", "1.0"),
    ]


def test_summary_requires_time_zone(database):
    assert_cli_error(run_cli("summary", database), "--tz")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (("--animal", "42"), "'42'"),
        (("--from", "2026-05-02", "--to", "2026-05-01"), "--to 2026-05-01 is before --from"),
        (("--design", "design.csv", "--to", "2026-05-01"), "Omit --from and --to"),
        (("--by", "period"), "--design"),
    ],
)
def test_summary_rejects_invalid_options(run_summary, options, expected):
    assert_cli_error(run_summary(*options), expected)
