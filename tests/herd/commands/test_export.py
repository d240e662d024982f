"""Movements and bouts as tables and label tracks. tests/herd/export covers ICAR output."""

import json

import pytest

from cudlog.formats.labels import read_track
from cudlog.units import HOUR_S
from support.cli import assert_cli_error, parse_csv_output, run_cli
from support.herd import MAY_1, DeviceSimulator, get_column, simulate_movements

TRACK_NAME = "movements-%3Da%2Fb.txt"


@pytest.fixture(scope="module")
def device(tmp_path_factory):
    """Ten minutes of rumination across midnight, then five minutes of grazing."""
    path = tmp_path_factory.mktemp("export") / "pi.db"
    device = DeviceSimulator(path, animal="=a/b", origin_utc=MAY_1 - 300)
    return device.log_activity(600, "rumination").log_activity(HOUR_S).log_activity(300, "grazing")


@pytest.fixture
def export_movements(device):
    return lambda *options: run_cli("export", "movements", device.path, *options)


def test_export_movements_writes_each_once(device, export_movements):
    rows = parse_csv_output(export_movements())
    assert len(rows) == len(set(get_column(rows, "start"))) == device.movement_count
    expected_start_s = MAY_1 - 300 + simulate_movements("rumination", 600).start_s[0]
    assert float(rows[0]["start_utc"]) == pytest.approx(expected_start_s, abs=0.001)
    assert (rows[0]["animal"], rows[0]["start"][:19]) == ("'=a/b", "2026-04-30T23:55:00")


def test_export_dates_partition_movements(export_movements):
    before = parse_csv_output(export_movements("--tz", "UTC", "--to", "2026-04-30"))
    after = parse_csv_output(export_movements("--tz", "UTC", "--from", "2026-05-01"))
    assert before
    assert before + after == parse_csv_output(export_movements())


def test_export_accepts_compact_iso_time(export_movements):
    assert parse_csv_output(export_movements("--to", "20260430T2300Z")) == []


def test_export_bout_across_midnight_is_one_row(device):
    result = run_cli("export", "bouts", device.path, "--format", "json", check=True)
    rumination, eating = json.loads(result.stdout)
    assert (rumination["kind"], eating["kind"]) == ("rumination", "eating")
    assert rumination["duration_s"] == pytest.approx(600, abs=10)
    assert rumination["movements"] == pytest.approx(
        len(simulate_movements("rumination", 600).kind), rel=0.02
    )
    assert rumination["chews_per_bolus"] == pytest.approx(55, abs=10)
    assert (eating["boluses"], eating["chews_per_bolus"]) == (0, None)


def test_label_track_counts_from_first_data(export_movements, tmp_path):
    [row] = parse_csv_output(export_movements("--labels", tmp_path))
    assert (row["track"], row["zero"]) == (str(tmp_path / TRACK_NAME), "2026-04-30T23:55:00+00:00")
    expected_s = simulate_movements("rumination", 600).start_s
    starts_s = [label.start_s for label in read_track(tmp_path / TRACK_NAME)]
    assert starts_s[: len(expected_s)] == pytest.approx(expected_s, abs=0.002)


def test_label_track_counts_from_range_start(export_movements, tmp_path):
    export_movements("--labels", tmp_path, "--from", "2026-05-01T01:05Z")
    assert read_track(tmp_path / TRACK_NAME)[0].start_s < 1


def test_identical_label_track_needs_no_replace(export_movements, tmp_path):
    assert [export_movements("--labels", tmp_path).returncode for _ in range(2)] == [0, 0]


def test_edited_label_track_is_not_overwritten(export_movements, tmp_path):
    (tmp_path / TRACK_NAME).write_text("edited")
    assert_cli_error(export_movements("--labels", tmp_path), "--replace")
    assert (tmp_path / TRACK_NAME).read_text() == "edited"


def test_replaced_label_track_is_kept_as_backup(export_movements, tmp_path):
    (tmp_path / TRACK_NAME).write_text("edited")
    export_movements("--labels", tmp_path, "--replace")
    assert (tmp_path / f"{TRACK_NAME}.bak").read_text() == "edited"


def test_label_directory_is_checked_before_reading_database(device):
    result = run_cli("export", "bouts", "missing.db", "--labels", device.path)
    assert_cli_error(result, "not a directory")


def test_label_tracks_reject_ids_that_differ_only_in_case(tmp_path):
    device = DeviceSimulator(tmp_path / "pi.db", animal="a").log_activity(60)
    device.restart_stream(animal="A").log_activity(60)
    result = run_cli("export", "bouts", device.path, "--labels", tmp_path / "tracks")
    assert_cli_error(result, "'A' and 'a'")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (("summaries",), "--tz"),
        (("alerts",), "--tz"),
        (("bouts", "--animal", "7"), "'7'"),
        (("bouts", "--from", "2026-05-02T00:00Z", "--to", "2026-05-01T00:00Z"), "Swap"),
    ],
)
def test_export_fails_before_any_output(device, arguments, expected):
    result = run_cli("export", *arguments, device.path)
    assert_cli_error(result, expected)
    assert not result.stdout


@pytest.mark.parametrize("end", ["2026-04-30 23.58", "2026-04-30 23h58", "2026-04-30 2358"])
def test_export_reads_time_without_colon(export_movements, end):
    expected = parse_csv_output(export_movements("--tz", "UTC", "--to", "2026-04-30 23:58"))
    assert parse_csv_output(export_movements("--tz", "UTC", "--to", end)) == expected


def test_export_meals_covers_grazing(device):
    [meal] = parse_csv_output(run_cli("export", "meals", device.path))
    assert float(meal["eating_s"]) == pytest.approx(300, abs=10)


def test_export_boluses_agrees_with_bout(device):
    rumination, _ = parse_csv_output(run_cli("export", "bouts", device.path))
    chews = [
        int(row["chews"]) for row in parse_csv_output(run_cli("export", "boluses", device.path))
    ]
    assert len(chews) == int(rumination["boluses"])
    assert round(sum(chews) / len(chews), 1) == float(rumination["chews_per_bolus"])


def test_export_names_time_with_halter_off(tmp_path):
    device = DeviceSimulator(tmp_path / "pi.db").log_activity(5 * HOUR_S)
    assert "off: 0042 5.0 h" in run_cli("export", "bouts", device.path, check=True).stderr
