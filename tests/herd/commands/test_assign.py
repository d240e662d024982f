import pytest

from cudlog.store.identity import create_device_name
from cudlog.units import HOUR_S
from support.cli import assert_cli_error, parse_csv_output, run_cli
from support.herd import (
    MAY_1,
    DeviceSimulator,
    get_column,
    read_summary_rows,
    simulate_recognition,
    store_recording,
    sync_sources,
)

NEW_ROW = ("--device", "pi", "--animal", "007", "--from", "2026-05-01T00:30Z")
BERLIN = ("--tz", "Europe/Berlin")


@pytest.fixture
def run_assign(herd_path):
    return lambda *options: run_cli("assign", "--herd", herd_path, "--format", "csv", *options)


@pytest.fixture
def read_minutes(herd, tmp_path):
    """Sync two hours logged as animal 0042. The function returns each animal's observed minutes."""
    sync_sources(herd, DeviceSimulator(tmp_path / "a.db").log_activity(2 * HOUR_S).path)
    return lambda: {row["animal"]: row["listened_min"] for row in read_summary_rows(herd)}


@pytest.fixture
def csv_path(tmp_path):
    path = tmp_path / "halters.csv"
    path.write_text(
        "Trial 3\n\nDevice;Cow;Start;End;Excluded\n"
        "pi;0001;01.05.2026 02:00;01.05.2026 03:00;\n"
        "pi;=1+1;01.05.2026 03:00;;\n"
        ";0001;01.05.2026 02:00;01.05.2026 02:15;fitting\n"
    )
    return path


def test_assign_lists_new_row(run_assign):
    assert run_assign(*NEW_ROW).stdout.splitlines() == [
        "row,device,channel,animal,from,to,excluded",
        "1,pi,1,007,2026-05-01T00:30:00+00:00,,",
    ]


def test_assign_warns_of_device_without_data(run_assign):
    assert "No data has been synced from pi." in run_assign(*NEW_ROW).stderr


def test_assign_overrides_logged_animal(run_assign, read_minutes):
    assert run_assign(*NEW_ROW).stderr == ""
    assert read_minutes() == {"0042": 30, "007": 90}


def test_assign_change_edits_row(run_assign, read_minutes):
    run_assign(*NEW_ROW)
    run_assign("--change", 1, "--animal", "8", "--to", "2026-05-01 03:00", *BERLIN)
    assert read_minutes() == {"0042": 90, "8": 30}


def test_assign_remove_deletes_row(run_assign, read_minutes):
    run_assign(*NEW_ROW)
    assert parse_csv_output(run_assign("--remove", 1)) == []
    assert read_minutes() == {"0042": 120}


def test_assign_exclude_omits_time(run_assign, read_minutes):
    result = run_assign("--animal", "0042", "--exclude", "on a hook", "--from", "2026-05-01T01:00Z")
    assert get_column(parse_csv_output(result), "excluded") == ["on a hook"]
    assert read_minutes() == {"0042": 60}


def test_assign_change_rejects_overlap(run_assign):
    run_assign(*NEW_ROW, "--to", "2026-05-02T00:00Z")
    run_assign("--device", "pi", "--animal", "8", "--from", "2026-05-02T00:00Z")
    assert_cli_error(run_assign("--change", 1, "--to", ""), "overlaps row 2", "--change 2 --to")


def test_assign_csv_adds_rows(run_assign, read_minutes, csv_path):
    run_assign("--csv", csv_path, *BERLIN)
    assert read_minutes() == {"0001": 45, "=1+1": 60}


def test_assign_csv_needs_time_zone(run_assign, csv_path):
    assert_cli_error(run_assign("--csv", csv_path), "line 4", "time zone")


def test_assign_csv_is_idempotent(run_assign, csv_path):
    first = parse_csv_output(run_assign("--csv", csv_path, *BERLIN))
    assert parse_csv_output(run_assign("--csv", csv_path, *BERLIN)) == first


def test_assign_listing_escapes_formulas(run_assign, csv_path):
    assert "'=1+1" in get_column(parse_csv_output(run_assign("--csv", csv_path, *BERLIN)), "animal")


def test_assign_replace_accepts_edited_listing(run_assign, read_minutes, csv_path):
    csv_path.write_text(run_assign("--csv", csv_path, *BERLIN).stdout.replace("0001", "0002"))
    assert_cli_error(run_assign("--csv", csv_path), "overlaps")
    run_assign("--csv", csv_path, "--replace")
    assert read_minutes() == {"0002": 45, "=1+1": 60}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--device pi --animal 7", "--from"),
        ("--device pi --from 2026-05-01T00:00Z", "animal is empty"),
        ("--device pi --animal 7 --from 2026-05-01", "time zone"),
        ("--device pi --animal 7 --from 2026-05-02 --to 2026-05-01 --tz UTC", "not after"),
        ("--device pi --animal 7 --from 2026-05-01 --tz Mars/Base", "Unknown time zone"),
        ("--change 3 --animal 7", "no row 3"),
        ("--replace", "needs --csv"),
    ],
)
def test_assign_invalid_options_create_no_database(run_assign, herd_path, options, message):
    assert_cli_error(run_assign(*options.split()), message)
    assert not herd_path.exists()


def test_assign_rejects_id_without_leading_zeros(run_assign, read_minutes):
    result = run_assign("--device", "pi", "--animal", "42", "--from", "2026-05-01T00:30Z")
    assert_cli_error(result, "'42'", "leading zeros", "'0042'")


def test_assign_replace_rejects_zeros_lost_in_spreadsheet(run_assign, csv_path):
    csv_path.write_text(run_assign(*NEW_ROW).stdout.replace("007", "7"))
    assert_cli_error(run_assign("--csv", csv_path, "--replace"), "leading zeros")


def test_assign_names_recordings_that_keep_own_animal(run_assign, herd, tmp_path):
    result = simulate_recognition(0, HOUR_S)
    sync_sources(herd, store_recording(tmp_path / "a.db", "a", MAY_1, result, "57"))
    stderr = run_assign("--device", create_device_name(), *NEW_ROW[2:]).stderr
    assert "keep it: 1 of animal 57" in stderr
    assert get_column(read_summary_rows(herd), "animal") == ["57"]
