import pytest

from cudlog.errors import StoreError
from cudlog_herd.sync.open_database import open_database
from support.herd import DeviceSimulator, read_movement_starts


def test_open_database_reads_device_database_unmodified(tmp_path):
    device = DeviceSimulator(tmp_path / "a.db").log_activity(60, "grazing")
    expected = device.path.read_bytes()
    with open_database(device.path) as herd:
        assert len(read_movement_starts(herd)) == device.movement_count
    assert device.path.read_bytes() == expected


def test_open_database_rejects_newer_herd_database(herd, herd_path):
    herd.execute("PRAGMA user_version = 99")
    with pytest.raises(StoreError, match="newer cudlog"), open_database(herd_path):
        pass


def test_open_database_rejects_directory(tmp_path):
    with pytest.raises(StoreError, match="not a cudlog"), open_database(tmp_path):
        pass
