import shlex
from datetime import date

import pytest

from cudlog.units import DAY_S, HOUR_S
from cudlog_herd.farm import read_farm, save_farm_settings
from support.cli import assert_cli_error, parse_csv_output, run_cli
from support.herd import MAY_1, DeviceSimulator, get_column, read_summary_rows, sync_sources

TABLE = (
    "Herd list\n\nCow;Pen;Date;Exit date;Feed;Day start\n"
    "0042;fresh;01.05.2026;;;\n"
    "0042;=high;20.05.2026;14.09.2026 15:30;;\n"
    ";fresh;;;06:00=Barn,10:30=pasture;6:00\n"
)


@pytest.fixture
def run_roster(herd, herd_path):
    save_farm_settings(herd, tz="UTC")
    common = ("roster", "--herd", herd_path, "--format", "csv")
    return lambda options="", *paths: run_cli(*common, *shlex.split(options), *paths)


@pytest.fixture
def csv_path(tmp_path):
    (path := tmp_path / "roster.csv").write_text(TABLE)
    return path


@pytest.fixture
def read_minutes(herd, tmp_path):
    """Sync two hours of animal 0042 around the end of 1 May."""
    device = DeviceSimulator(tmp_path / "a.db", origin_utc=MAY_1 + DAY_S - HOUR_S)
    sync_sources(herd, device.log_activity(2 * HOUR_S).path)
    return lambda: [(row["animal"], row["listened_min"]) for row in read_summary_rows(herd)]


def test_roster_csv_splits_rows_by_subject(run_roster, csv_path):
    assert run_roster("--csv", csv_path).stdout.splitlines() == [
        "row,animal,group,from,to,left,feeding,day_start",
        '4,,fresh,,,,"06:00=barn,10:30=pasture",06:00',
        "1,0042,fresh,2026-05-01,,,,",
        "2,0042,'=high,2026-05-20,,,,",
        "3,0042,,,,2026-09-14T15:30:00+00:00,,",
    ]


@pytest.mark.parametrize("options", ["--csv", "--replace --csv"])
def test_roster_listing_round_trips(run_roster, csv_path, options):
    csv_path.write_text(listing := run_roster("--csv", csv_path).stdout)
    assert run_roster(options, csv_path).stdout == listing != ""


def test_roster_replace_deletes_other_rows(run_roster, csv_path):
    run_roster("--animal 7 --group dry")
    assert "dry" not in run_roster("--replace --csv", csv_path).stdout


def test_roster_csv_names_unread_columns(run_roster, csv_path):
    csv_path.write_text("animal,group,departed\n7,dry,2026-05-01\n")
    assert "not read: departed" in run_roster("--csv", csv_path).stderr


def test_roster_csv_error_stores_no_row(run_roster, csv_path):
    csv_path.write_text(TABLE + "7;dry;01.05.2026;;;25:00\n")
    assert_cli_error(run_roster("--csv", csv_path), "line 7", "25:00")
    assert parse_csv_output(run_roster()) == []


def test_roster_change_edits_row(run_roster):
    run_roster("--animal 7 --group dry --from 2026-05-01")
    rows = run_roster("--change 1 --group fresh --from ''").stdout.splitlines()
    assert rows[1:] == ["1,7,fresh,,,,,"]


def test_roster_left_ends_data(run_roster, read_minutes):
    run_roster("--animal 0042 --left 2026-05-02")
    assert read_minutes() == [("0042", 60), ("unassigned:pi", 60)]


def test_roster_left_ends_assigned_data(run_roster, read_minutes, herd_path):
    options = ("--device", "pi", "--animal", "7", "--from", "2026-05-01")
    run_cli("assign", "--herd", herd_path, *options, check=True)
    run_roster("--animal 7 --left '2026-05-01 23:30'")
    assert read_minutes() == [("7", 30), ("unassigned:pi", 30), ("unassigned:pi", 60)]


def test_roster_remove_restores_data(run_roster, read_minutes):
    run_roster("--animal 0042 --left 2026-05-02")
    run_roster("--remove 1")
    assert read_minutes() == [("0042", 60), ("0042", 60)]


def test_roster_left_date_uses_group_day_start(run_roster, herd):
    run_roster("--animal 7 --group dry --day-start 06:00 --left 2026-05-01")
    assert read_farm(herd).roster.get_left_s("7") == MAY_1 + 6 * HOUR_S


def test_assign_rejects_animal_that_left(run_roster, herd_path):
    run_roster("--animal 7 --left 2026-05-01")
    options = ("--device", "pi", "--animal", "7", "--from", "2026-05-02")
    assert_cli_error(run_cli("assign", "--herd", herd_path, *options), "left at 2026-05-01")


def test_roster_group_reaches_summary(run_roster, read_minutes, herd):
    run_roster("--animal 0042 --group fresh --from 2026-05-02")
    assert get_column(read_summary_rows(herd), "group") == [None, "fresh"]


def test_roster_day_start_reaches_summary(run_roster, read_minutes):
    run_roster("--animal 0042 --group fresh --day-start 06:00")
    assert read_minutes() == [("0042", 120)]


def test_roster_sets_farm_feeding_from_date(run_roster, herd):
    run_roster("--feeding pasture --from 2026-05-02")
    timetables = [read_farm(herd).get_timetable(date(2026, 5, day)) for day in (1, 2)]
    assert list(map(str, timetables)) == ["None", "pasture"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--animal 8 --group dry", "no data of animal 8"),
        ("--group dry --feeding barn", "No animal is in group dry"),
        ("--group dry --feeding hay", "blank on hay"),
    ],
)
def test_roster_warns_of_probable_mistake(run_roster, options, message):
    assert message in run_roster(options).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--animal 42 --group dry", "leading zeros"),
        ("--animal 8 --group Dry", "one spelling"),
        ("--animal 0042 --group fresh --from 2026-05-01", "--change 2"),
        ("--animal 0042 --group fresh", "needs its own 'from'"),
        ("--animal 0042 --left 2026-06-02", "--change 3"),
        ("--animal 0042 --group fresh --from 2026-06-02", "left 2026-06-01"),
        ("--group dry --feeding pasture --from 2026-05-01", "--change 1"),
        ("--animal 8 --group dry --from '2026-05-01 14:00'", "time of day"),
        ("--animal 8 --group dry --from 2026-05-02 --to 2026-05-01", "before"),
        ("--animal 8 --feeding barn", "needs a group"),
        ("--left 2026-05-01", "no animal"),
        ("--animal 8", "Nothing is set"),
        ("--remove 9", "no row 9"),
    ],
)
def test_roster_rejects_invalid_options(run_roster, options, message):
    first = "--animal 0042 --group dry --feeding barn --from 2026-05-01 --left 2026-06-01"
    listing = run_roster(first).stdout
    assert_cli_error(run_roster(options), message)
    assert run_roster().stdout == listing


def test_roster_csv_skips_and_names_animal_without_values(run_roster, csv_path):
    csv_path.write_text("cow,left\n7,\n8,2026-05-01\n")
    result = run_roster("--csv", csv_path)
    assert result.stdout.splitlines()[1:] == ["1,8,,,,2026-05-01,,"]
    assert "line 2" in result.stderr
