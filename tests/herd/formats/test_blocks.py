import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from cudlog.store.writer import DeviceStore
from cudlog_herd.formats.blocks import decode_ratios_db
from cudlog_herd.sync.device_reader import DeviceReader
from cudlog_herd.sync.parcels import read_parcel
from support.environment import RELEASED_DATA
from support.herd import DeviceSimulator, simulate_recognition


@pytest.fixture
def released_database(tmp_path):
    return shutil.copyfile(RELEASED_DATA / "0.1.0/device.db", tmp_path / "released.db")


def read_parcels(path):
    with closing(DeviceReader(path)) as reader:
        versions = reader.list_blocks().items()
        return [reader.read_parcel(stream.uid, version.day) for version, stream in versions]


def read_movements(path):
    return np.concatenate([parcel.block.movements for parcel in read_parcels(path)])


def test_spectral_ratio_reaches_parcel_in_half_decibels(tmp_path):
    device, result = DeviceSimulator(tmp_path / "a.db"), simulate_recognition(0, 10, "grazing")
    result.movements[:] = [
        replace(movement, spectral_ratio_db=ratio_db)
        for movement, ratio_db in zip(result.movements, (21.3, None, -4, 0, 99, -99), strict=False)
    ]
    device.batch.add_result(result)
    with DeviceStore(device.path) as store:
        store.commit(device.clock, [device.batch])
    (tmp_path / "a.parcel").write_bytes(read_parcels(device.path)[0].to_bytes())
    ratios_db = decode_ratios_db(read_parcel(tmp_path / "a.parcel").block.movements)
    np.testing.assert_array_equal(ratios_db, [21.5, np.nan, -4, 0, 63.5, -63.5])


def test_released_parcel_has_no_spectral_ratios():
    block = read_parcel(next((RELEASED_DATA / "0.1.0/inbox").rglob("*.parcel"))).block
    assert set(np.isnan(decode_ratios_db(block.movements))) == {True}


def test_seven_column_row_in_released_database_is_read(released_database):
    count = len(read_movements(released_database))
    with closing(sqlite3.connect(released_database)) as connection, connection:
        connection.execute(
            "INSERT INTO movements SELECT clock, start_ms + 1, stream, 600, 0, 90, -300"
            " FROM movements LIMIT 1"
        )
    assert len(read_movements(released_database)) == count + 1


def test_migration_keeps_every_movement(released_database):
    expected = read_movements(released_database)
    DeviceStore(released_database).close()
    np.testing.assert_array_equal(read_movements(released_database), expected)
