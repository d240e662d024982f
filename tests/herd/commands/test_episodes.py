"""Episodes in a herd database, through `episodes`, `report` and `export alerts`."""

import json
import shutil
from contextlib import closing
from dataclasses import replace
from sqlite3 import connect

import pytest

from cudlog.formats.labels import Label
from cudlog.units import DAY_S, HOUR_S, MINUTE_S
from cudlog_herd.farm import save_farm_settings
from cudlog_herd.store.database import open_herd
from cudlog_trainer.simulation.herd import SimulatedCow, log_cow
from support.cli import assert_cli_error, parse_csv_output, run_cli
from support.herd import MAY_1, get_column

pytestmark = pytest.mark.slow

START_S = int(MAY_1)
END = "2026-05-08T00:00"


def simulate_cow(animal, day_count):
    """Return a cow with the shortest bouts that give a baseline, which is quick to process."""
    bouts = [
        Label(start_s + offset_s, start_s + offset_s + 12 * MINUTE_S, kind)
        for start_s in range(START_S, START_S + day_count * DAY_S, 4 * HOUR_S)
        for offset_s, kind in ((0, "rumination"), (2 * HOUR_S, "grazing"))
    ]
    return SimulatedCow(animal, bouts, START_S, START_S + day_count * DAY_S)


def create_herd(path, *cows):
    with open_herd(path, create=True) as herd:
        save_farm_settings(herd, tz="UTC")
        for cow in cows:
            log_cow(herd, cow)
    run_cli("episodes", "--herd", path, check=True)  # fills the daily cache
    return path


@pytest.fixture(scope="module")
def original_herd(tmp_path_factory):
    """0042 ruminates 50% less from 5 May. The halter of 0043 is off from noon on 7 May."""
    return create_herd(
        tmp_path_factory.mktemp("episodes") / "herd.db",
        simulate_cow("0042", 7).shorten_bouts(START_S + 4 * DAY_S, rumination=0.5),
        replace(simulate_cow("0043", 7), halter_off_s=START_S + 6.5 * DAY_S),
    )


@pytest.fixture
def herd_path(original_herd, tmp_path):
    return shutil.copyfile(original_herd, tmp_path / "herd.db")


def run_episodes(path, *options, at=END):
    return run_cli("episodes", "--herd", path, "--format", "csv", "--at", at, *options)


def export_alerts(path, end=END):
    rows = parse_csv_output(run_cli("export", "alerts", path, "--format", "csv", "--to", end))
    return [(row["animal"], row["kind"]) for row in rows]


def export_health_ids(path, end):
    events = json.loads(run_cli("export", "alerts", path, "--to", end).stdout)["member"]
    return [event["id"] for event in events if event["category"] == "Health"]


def test_open_episode_is_listed(herd_path):
    [row] = parse_csv_output(run_episodes(herd_path))
    assert (row["animal"], row["state"], row["start"][:10]) == ("0042", "open", "2026-05-05")
    assert float(row["rumination_pct"]) == pytest.approx(-50, abs=4)


def test_closure_ends_alert_from_its_time(herd_path):
    options = ("--close", "0042", "--reason", "in-heat", "--note", "served")
    [row] = parse_csv_output(run_episodes(herd_path, *options, at="2026-05-07T09:00"))
    assert (row["state"], row["closed_as"], row["note"]) == ("closed", "in heat", "served")
    assert float(row["rumination_pct"]) == pytest.approx(-50, abs=4)
    assert export_alerts(herd_path) == [("0043", "halter")]
    assert export_alerts(herd_path, "2026-05-07T08:00") == [("0042", "rumination")]


def test_reopened_episode_has_same_event_id(herd_path):
    expected_ids = export_health_ids(herd_path, END)
    run_cli("episodes", "--herd", herd_path, "--close", "0042", "--reason", "calved", check=True)
    assert "Rumination" not in run_cli("report", herd_path, cwd=herd_path.parent).stdout
    run_cli("episodes", "--herd", herd_path, "--reopen", "0042", check=True)
    assert export_health_ids(herd_path, "2030-01-01") == expected_ids


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--close 0042", "--reason"),
        ("--reason treated", "--close"),
        ("--close 42 --reason treated", "0042"),
        ("--close 0042 --close 0043 --reason treated", "'0043' has no open episode"),
        ("--close-group Dry --reason treated", "'Dry' is not in the roster"),
        ("--close-group herd --reason calved", "does not apply to a group"),
        ("--close 0042 --reason treated --at 2099-01-01", "future"),
        ("--reopen 0042", "no closure"),
    ],
)
def test_invalid_request_stores_nothing(herd_path, options, expected):
    assert_cli_error(run_episodes(herd_path, *options.split()), expected)
    assert get_column(parse_csv_output(run_episodes(herd_path)), "state") == ["open"]


def test_animal_that_left_has_no_alerts_and_is_not_counted(herd_path):
    run_cli(
        "roster", "--herd", herd_path, "--animal", "0042", "--left", "2026-05-07T20:00", check=True
    )
    assert "0042" not in dict(export_alerts(herd_path, "2026-05-10"))
    assert "Cows: 1." in run_episodes(herd_path).stderr


def test_ended_assignment_ends_halter_alert(herd_path):
    assert ("0043", "halter") in export_alerts(herd_path)
    times = ("--from", "2026-05-01", "--to", "2026-05-07T22:00")
    run_cli(
        "assign",
        "--herd",
        herd_path,
        "--device",
        "halter-0043",
        "--animal",
        "0043",
        *times,
        check=True,
    )
    assert export_alerts(herd_path) == [("0042", "rumination")]


@pytest.fixture(scope="module")
def chronic_herd(tmp_path_factory):
    """0042 ruminates 45% less from 6 May to the end of the data, on 20 June."""
    cow = simulate_cow("0042", 50).shorten_bouts(START_S + 5 * DAY_S, rumination=0.45)
    return create_herd(tmp_path_factory.mktemp("episodes") / "herd.db", cow)


def test_old_episode_keeps_event_id_through_checkpoint(chronic_herd):
    with closing(connect(chronic_herd)) as herd:
        assert herd.execute("SELECT count(*) FROM episode_checkpoints").fetchone() == (1,)
    [expected_id] = export_health_ids(chronic_herd, "2026-05-07")
    assert export_health_ids(chronic_herd, "2026-06-19") == [expected_id]


def test_exclusion_before_checkpoint_changes_episode(chronic_herd, tmp_path):
    path = shutil.copy(chronic_herd, tmp_path)
    times = ("--from", "2026-05-06", "--to", "2026-05-09")
    run_cli("assign", "--herd", path, "--animal", "0042", "--exclude", "test", *times, check=True)
    [row] = parse_csv_output(run_episodes(path, at="2026-06-20"))
    assert row["start"][:10] == "2026-05-09"


def test_closure_before_checkpoint_changes_episode(chronic_herd, tmp_path):
    path = shutil.copy(chronic_herd, tmp_path)
    run_episodes(path, "--close", "0042", "--reason", "new normal", at="2026-05-12")
    assert export_health_ids(path, "2026-06-19") == []
