import sqlite3
from contextlib import closing

import pytest

from cudlog.store.connection import CorruptDatabaseError
from cudlog.store.writer import DeviceStore
from cudlog_herd.sync.device_reader import DeviceReader
from support.herd import DeviceSimulator, simulate_recognition, sync_sources


@pytest.fixture
def device(tmp_path):
    return DeviceSimulator(tmp_path / "a.db").log_activity(60, "grazing")


def read_parcels(path):
    with closing(DeviceReader(path)) as reader:
        return [
            reader.read_parcel(stream.uid, version.day).to_bytes()
            for version, stream in reader.list_blocks().items()
        ]


def execute_script(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def test_device_reader_ignores_user_added_columns(device):
    expected = read_parcels(device.path)
    for table, columns in {
        "clocks": "channel animal model kinds name clock",
        "streams": "device source origin_utc trust revision start_ms",
        "spans": "id uid",
        "movements": "id",
    }.items():
        for column in columns.split():
            execute_script(device.path, f"ALTER TABLE {table} ADD COLUMN {column} DEFAULT 'note'")
    assert read_parcels(device.path) == expected


@pytest.mark.parametrize(
    "update",
    [
        "streams SET channel = 'x'",
        "clocks SET origin_utc = 1e30",
        "spans SET end_ms = 1e15",
        "movements SET kind = 9",
    ],
)
def test_device_reader_rejects_impossible_values(device, update):
    execute_script(device.path, f"UPDATE {update}")
    with pytest.raises(CorruptDatabaseError):
        read_parcels(device.path)


def test_device_reader_includes_write_ahead_log(herd, device):
    result = simulate_recognition(60, 120, "grazing")
    with DeviceStore(device.path) as store:
        device.batch.add_result(result)
        store.commit(device.clock, [device.batch])
        assert sync_sources(herd, device.path) == device.movement_count + len(result.movements)
        device.batch.add_result(simulate_recognition(180, 60))
        store.commit(device.clock, [device.batch])  # raises if the reader left a lock
