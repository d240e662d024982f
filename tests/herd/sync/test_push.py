import re
import shutil
import sqlite3
from contextlib import closing

import pytest

from cudlog.units import DAY_S
from cudlog_herd.sync.destinations import DirectoryDestination
from cudlog_herd.sync.push import push_database
from support.environment import RELEASED_DATA
from support.herd import MAY_1, DeviceSimulator, get_column, read_summary_rows, sync_sources


@pytest.fixture
def inbox(tmp_path):
    (tmp_path / "inbox").mkdir()
    return DirectoryDestination(tmp_path / "inbox")


@pytest.fixture
def device(inbox, tmp_path):
    """A device whose three blocks have been pushed."""
    device = DeviceSimulator(tmp_path / "a.db").log_activity(300, "grazing")
    assert push_database(device.log_activity(2 * DAY_S + 600).path, inbox).parcel_count == 3
    return device


def list_files(inbox):
    return sorted(path for path in inbox.path.rglob("*") if path.is_file())


def test_repeated_push_sends_nothing(device, inbox):
    assert push_database(device.path, inbox).parcel_count == 0


def test_push_replaces_only_extended_block(herd, device, inbox):
    assert push_database(device.log_activity(300, "grazing").path, inbox).parcel_count == 1
    assert len(list_files(inbox)) == 3
    assert sync_sources(herd, inbox.path) == device.movement_count


def test_push_sends_clock_correction_in_one_parcel(herd, device, inbox):
    sync_sources(herd, inbox.path)
    assert push_database(device.set_clock_origin(MAY_1 + 10 * DAY_S).path, inbox).parcel_count == 1
    assert len(list_files(inbox)) == 3
    sync_sources(herd, inbox.path)
    assert get_column(read_summary_rows(herd), "date") == ["2026-05-11", "2026-05-12", "2026-05-13"]


def test_push_replaces_partial_file(herd, inbox, tmp_path):
    device = DeviceSimulator(tmp_path / "a.db").log_activity(300, "grazing")
    push_database(device.path, inbox)
    [path] = list_files(inbox)
    path.rename(f"{path}.part").write_bytes(b"cudlog par")
    assert sync_sources(herd, inbox.path) == 0
    push_database(device.log_activity(60).path, inbox)
    assert len(list_files(inbox)) == 1
    assert sync_sources(herd, inbox.path) == device.movement_count


def test_push_of_restored_backup_keeps_later_data(herd, device, inbox, tmp_path):
    backup_path = shutil.copy(device.path, tmp_path / "backup.db")
    push_database(device.log_activity(300, "grazing").path, inbox)
    assert push_database(backup_path, inbox).parcel_count == 0
    assert sync_sources(herd, inbox.path) == device.movement_count


def test_push_continues_after_corrupt_block(inbox, tmp_path):
    device = DeviceSimulator(tmp_path / "a.db").log_activity(60, "grazing").log_activity(DAY_S)
    with closing(sqlite3.connect(device.path)) as connection, connection:
        connection.execute("UPDATE movements SET kind = 9")
    result = push_database(device.path, inbox)
    assert (result.parcel_count, len(result.errors)) == (1, 1)


@pytest.mark.parametrize("name", ["../../up", "a/b:c*?", "CON", "kö ", "."])
def test_push_gives_portable_path_for_any_device_name(herd, inbox, tmp_path, name):
    push_database(DeviceSimulator(tmp_path / "a.db", name, name).log_activity(60).path, inbox)
    [path] = list_files(inbox)
    assert re.fullmatch(r"cudlog-[\w-]+/\w+\.parcel", path.relative_to(inbox.path).as_posix(), re.A)
    sync_sources(herd, inbox.path)
    assert get_column(read_summary_rows(herd), "devices") == [name]


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda data: b"", id="empty"),
        pytest.param(lambda data: data[:-1], id="truncated"),
        pytest.param(lambda data: data[:-9] + bytes(9), id="zeroed"),
    ],
)
@pytest.mark.parametrize("index", range(3))
def test_push_replaces_damaged_parcel(device, inbox, damage, index):
    path = list_files(inbox)[index]
    path.write_bytes(damage(expected := path.read_bytes()))
    result = push_database(device.path, inbox)
    assert (result.parcel_count, result.damaged_count, path.read_bytes()) == (1, 1, expected)


def test_push_finds_truncated_parcel_outside_its_sample(device, inbox, monkeypatch):
    monkeypatch.setattr(DirectoryDestination, "verified_bytes", 1)
    for path in list_files(inbox):
        path.write_bytes(path.read_bytes()[:-100])
        assert push_database(device.path, inbox).damaged_count == 1


def test_push_accepts_parcels_of_release(tmp_path):
    release = shutil.copytree(RELEASED_DATA / "0.1.0", tmp_path / "release")
    destination = DirectoryDestination(release / "inbox")
    assert push_database(release / "device.db", destination).parcel_count == 0
