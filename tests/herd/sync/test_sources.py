import os
import sqlite3
import sys
from contextlib import closing
from itertools import islice

import pytest

from cudlog.units import DAY_MIN, DAY_S
from cudlog_herd.store import transactions
from cudlog_herd.store.inventory import sum_undelivered_minutes
from cudlog_herd.sync.destinations import DirectoryDestination
from cudlog_herd.sync.push import push_database
from cudlog_herd.sync.sources import merge_sources
from support.herd import DeviceSimulator, read_movement_starts, sync_sources


def test_interrupted_sync_is_completed_by_next_one(herd, tmp_path, monkeypatch):
    def interrupt_merge(parcels):
        yield from islice(parcels, 2)
        raise KeyboardInterrupt

    monkeypatch.setattr(transactions, "_MIN_UNLOCKED_S", -1)  # one parcel in each transaction
    device = DeviceSimulator(tmp_path / "a.db")
    for _ in range(6):
        device.log_activity(60, "grazing").log_activity(DAY_S - 60)
    with pytest.raises(KeyboardInterrupt):
        merge_sources(herd, [device.path], interrupt_merge)
    assert sum_undelivered_minutes(herd) == {"pi": 4 * DAY_MIN}
    sync_sources(herd, device.path)
    assert sum_undelivered_minutes(herd) == {}
    assert len(read_movement_starts(herd)) == device.movement_count


def test_sync_searches_only_data_directory_of_card(herd, tmp_path):
    device = DeviceSimulator(tmp_path / "card/var/lib/cudlog/cudlog.db").log_activity(60, "grazing")
    (tmp_path / "card/other.db").write_text("another program's file")
    assert sync_sources(herd, tmp_path) == device.movement_count


def test_sync_ignores_system_files(herd, tmp_path):
    for name in ("Thumbs.db", ".hidden.db"):
        (tmp_path / name).write_text("not a database")
    assert merge_sources(herd, [tmp_path]).file_count == 0


@pytest.mark.parametrize(
    "corrupt",
    [
        pytest.param(lambda data: data[: len(data) // 2], id="truncated"),
        pytest.param(lambda data: data.replace(b"TABLE spans", b"\xffABLE spans"), id="schema"),
        pytest.param(lambda data: bytes(range(256)) * 20, id="header"),
    ],
)
def test_sync_skips_corrupt_database(herd, tmp_path, corrupt):
    valid = DeviceSimulator(tmp_path / "valid.db").log_activity(60, "grazing")
    path = DeviceSimulator(tmp_path / "corrupt.db").log_activity(600, "grazing").path
    path.write_bytes(corrupt(path.read_bytes()))
    result = merge_sources(herd, [tmp_path])
    assert [str(path) in error for error in result.errors] == [True]
    assert result.new_movement_count == valid.movement_count


def test_sync_skips_corrupt_parcel(herd, tmp_path):
    device = DeviceSimulator(tmp_path / ".a.db").log_activity(DAY_S).log_activity(60, "grazing")
    push_database(device.path, DirectoryDestination(tmp_path))
    path = min(tmp_path.rglob("*.parcel"))
    path.write_bytes(path.read_bytes()[:-1])
    result = merge_sources(herd, [tmp_path])
    assert [str(path) in error for error in result.errors] == [True]
    assert result.new_movement_count == device.movement_count


@pytest.fixture
def cards(tmp_path):
    (tmp_path / "cards").mkdir()
    return tmp_path / "cards"


def test_sync_follows_link_to_directory(herd, cards, tmp_path):
    device = DeviceSimulator(tmp_path / "elsewhere/a.db").log_activity(60, "grazing")
    (cards / "link").symlink_to(device.path.parent)
    assert sync_sources(herd, cards) == device.movement_count


def test_sync_counts_skipped_files_except_companions_of_database(herd, cards):
    DeviceSimulator(cards / "a.db").log_activity(60)
    (cards / "cards.zip").write_bytes(b"PK")
    assert merge_sources(herd, [cards]).warnings == [
        f"Skipped in {cards}: 1 of another type (cards.zip)."
    ]


def test_sync_reports_broken_link_as_error(herd, cards):
    (cards / "unmounted").symlink_to("absent")
    assert merge_sources(herd, [cards]).errors == [f"{cards / 'unmounted'}: broken link."]


def test_sync_finds_renamed_parcel_and_database_without_application_id(herd, cards, tmp_path):
    devices = [DeviceSimulator(tmp_path / name, name, name) for name in "ab"]
    push_database(devices[0].log_activity(60, "grazing").path, DirectoryDestination(cards))
    next(cards.rglob("*.parcel")).rename(cards / "attachment.bin")
    devices[1].log_activity(60, "grazing").path.rename(cards / "dump")
    with closing(sqlite3.connect(cards / "dump")) as connection:
        connection.execute("PRAGMA application_id = 0")
    assert sync_sources(herd, cards) == sum(device.movement_count for device in devices)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems reject such a name")
def test_sync_reads_database_whose_name_is_not_utf8(herd, cards, tmp_path):
    device = DeviceSimulator(tmp_path / "a.db").log_activity(60, "grazing")
    device.path.rename(cards / os.fsdecode(b"k\xf6.db"))
    assert sync_sources(herd, cards) == device.movement_count
