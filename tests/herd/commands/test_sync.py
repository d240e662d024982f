import sqlite3
import time
from contextlib import closing

import pytest

from cudlog.units import DAY_S, HOUR_S
from support.cli import assert_cli_error, run_cli
from support.herd import DeviceSimulator, read_movement_starts


@pytest.fixture
def run_sync(herd_path):
    return lambda *sources: run_cli("sync", *sources, "--herd", herd_path)


@pytest.fixture
def device(tmp_path):
    return DeviceSimulator(tmp_path / "a.db").log_activity(60, "grazing")


def test_sync_prints_counts(run_sync, device):
    expected = f"New jaw movements: {device.movement_count}. Files found: 1."
    assert run_sync(device.path).stdout.splitlines()[0] == expected


def test_sync_caches_new_days(run_sync, herd, device):
    run_sync(device.path)
    assert herd.execute("SELECT count(*), count(packed) FROM days").fetchone() == (1, 1)


def test_sync_names_skipped_sources_after_merging_others(run_sync, herd, device, tmp_path):
    (tmp_path / "junk.db").write_text("not a database")
    result = run_sync(tmp_path, tmp_path / "absent")
    assert_cli_error(result, "absent")
    assert "junk.db" in result.stderr
    assert len(read_movement_starts(herd)) == device.movement_count


def test_sync_lists_missing_devices(run_sync, herd_path, tmp_path):
    for name, age_s in (("pi-old", 3 * DAY_S), ("pi-recent", HOUR_S)):
        path = tmp_path / f"{name}.db"
        DeviceSimulator(path, name, origin_utc=time.time() - age_s).log_activity(60)
    row = ("--device", "pi-never", "--animal", 7, "--from", "2020-01-01T00:00Z")
    run_cli("assign", "--herd", herd_path, *row, check=True)
    lines = run_sync(tmp_path).stdout.splitlines()
    assert [line.split()[2] for line in lines if "Missing" in line] == ["pi-never", "pi-old"]


def test_sync_lists_unassigned_time(run_sync, tmp_path):
    device = DeviceSimulator(tmp_path / "a.db", animal=None).log_activity(2 * HOUR_S)
    assert "Unassigned time: pi 2.0 h" in run_sync(device.path).stdout


def test_sync_of_newer_device_database_creates_no_herd_database(run_sync, herd_path, device):
    with closing(sqlite3.connect(device.path)) as connection:
        connection.execute("PRAGMA user_version = 99")
    assert_cli_error(run_sync(device.path), "newer cudlog")
    assert not herd_path.exists()
