import sqlite3
from pathlib import Path

import pytest

from cudlog.errors import StoreError
from cudlog.movements import Heard, Span
from cudlog.store.connection import CorruptDatabaseError
from cudlog.store.locking import has_writer
from cudlog.store.reader import open_readonly, open_snapshot
from cudlog.store.rows import RowBatch
from cudlog.store.writer import DeviceStore
from support.device import CLOCK, STREAM, execute_script, query_database, simulate_minute

with_each_opener = pytest.mark.parametrize("open_database", [DeviceStore, open_readonly])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "kráva #1?%41.db"  # these characters are special in a URI


def commit_minutes(store, indices=(0,)):
    batch = RowBatch(STREAM)
    for index in indices:
        batch.add_result(simulate_minute(index))
    store.commit(CLOCK, [batch])


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_view_returns_movements_in_seconds(path):
    with DeviceStore(path) as store:
        commit_minutes(store)
    rows = query_database(path, "SELECT * FROM jaw_movements")
    assert rows[1] == ("0042", 1000.75, 0.6, "chew", 0.87)


@pytest.mark.parametrize(("pragma", "expected"), [("journal_mode", "wal"), ("user_version", 2)])
def test_new_database_has_documented_header(path, pragma, expected):
    DeviceStore(path).close()
    assert query_database(path, f"PRAGMA {pragma}") == [(expected,)]


def test_special_characters_in_file_name_are_kept(path):
    DeviceStore(path).close()
    assert set(read_files(path.parent)) == {path.name, f"{path.name}.cudlog"}


def test_movement_takes_at_most_40_bytes(path):
    with DeviceStore(path) as store:
        commit_minutes(store, range(40_000, 40_200))  # four weeks into a boot: long integers
    assert path.stat().st_size / (200 * 80) <= 40


def test_commits_merge_spans_into_minutes(path):
    batch = RowBatch(STREAM)
    with DeviceStore(path) as store:
        for start_s in range(0, 150, 10):
            batch.add_result(Heard(spans=[Span(start_s, start_s + 10, "listening", -30)]))
            store.commit(CLOCK, [batch])
    assert query_database(path, "SELECT end_ms FROM spans") == [(60_000,), (120_000,), (150_000,)]


def test_repeated_commit_adds_no_rows(path):
    with DeviceStore(path) as store:
        commit_minutes(store)
        commit_minutes(store)
    assert query_database(path, "SELECT count(*) FROM movements") == [(80,)]


def test_extended_span_keeps_value_of_added_column(path):
    batch = RowBatch(STREAM)
    with DeviceStore(path) as store:
        batch.add_result(Heard(spans=[Span(0, 10, "listening")]))
        store.commit(CLOCK, [batch])
        execute_script(path, "ALTER TABLE spans ADD note; UPDATE spans SET note = 'rain'")
        batch.add_result(Heard(spans=[Span(10, 20, "listening")]))
        store.commit(CLOCK, [batch])
    assert query_database(path, "SELECT end_ms, note FROM spans") == [(20_000, "rain")]


@pytest.mark.parametrize("version", [0, -5])
def test_lost_format_version_is_restored(path, version):
    DeviceStore(path).close()
    execute_script(path, f"PRAGMA user_version = {version}")
    DeviceStore(path).close()
    assert query_database(path, "PRAGMA user_version") == [(2,)]


def test_second_writer_is_rejected(path):
    with DeviceStore(path), pytest.raises(StoreError, match="already writing"):
        DeviceStore(path)


def test_close_releases_writer_lock(path):
    with DeviceStore(path):
        assert has_writer(path)
    assert not has_writer(path)


def test_snapshot_is_isolated_from_concurrent_commit(path):
    with DeviceStore(path) as store, open_snapshot(path) as connection:
        assert connection.execute("SELECT count(*) FROM movements").fetchone() == (0,)
        commit_minutes(store)
        assert connection.execute("SELECT count(*) FROM movements").fetchone() == (0,)
    assert query_database(path, "SELECT count(*) FROM movements") == [(80,)]


def test_snapshot_rejects_writes(path):
    DeviceStore(path).close()
    with open_snapshot(path) as connection, pytest.raises(sqlite3.Error, match="readonly"):
        connection.execute("DELETE FROM spans")


@with_each_opener
@pytest.mark.parametrize("mode", ["delete", "wal"])
def test_foreign_database_is_rejected_unmodified(path, open_database, mode):
    execute_script(path, f"PRAGMA journal_mode = {mode}; CREATE TABLE milk (litres)")
    expected = read_files(path.parent)
    with pytest.raises(StoreError, match="not a cudlog device database"):
        open_database(path)
    assert read_files(path.parent) == expected


@with_each_opener
def test_newer_format_is_rejected_unmodified(path, open_database):
    DeviceStore(path).close()
    execute_script(path, "PRAGMA user_version = 99")
    expected = read_files(path.parent)
    with pytest.raises(StoreError, match="format 99, from a newer cudlog"):
        open_database(path)
    assert read_files(path.parent) == expected


def test_text_file_is_rejected_unmodified(path):
    path.write_text("cow,litres\n" * 50)
    expected = read_files(path.parent)
    with pytest.raises(CorruptDatabaseError, match="not a database"):
        DeviceStore(path, lazy=True)
    assert read_files(path.parent) == expected


@pytest.mark.parametrize(
    ("invalid_path", "message"),
    [(Path(__file__).parent, "is a directory"), (Path(__file__, "cow.db"), "not a directory")],
)
def test_invalid_path_is_rejected(invalid_path, message):
    with pytest.raises(StoreError, match=message):
        DeviceStore(invalid_path)
