import sqlite3
from contextlib import closing

import pytest

from cudlog.daemon.buffered_writer import BufferedWriter
from cudlog.movements import Heard, Span
from cudlog.store.writer import DeviceStore
from support.device import CLOCK, STREAM, query_database, simulate_minute

SPANS_QUERY = "SELECT start_ms / 1000, end_ms / 1000, state FROM spans"
COUNT_QUERY = "SELECT count(*) FROM movements"


@pytest.fixture
def store(tmp_path):
    with DeviceStore(tmp_path / "cow.db") as store:
        yield store


def test_full_buffer_records_unstored_spans(store):
    writer = BufferedWriter(store, CLOCK, [STREAM], max_pending_rows=10)
    for indices in ([0, 1, 2], [3]):
        for index in indices:
            writer.add_result(1, simulate_minute(index))
        writer.commit()
    assert query_database(store.path, SPANS_QUERY) == [
        (0, 60, "listening"),
        (60, 120, "unstored"),
        (120, 180, "unstored"),
        (180, 240, "listening"),
    ]
    assert query_database(store.path, COUNT_QUERY) == [(160,)]


def test_rows_are_kept_while_database_is_locked(store):
    writer = BufferedWriter(store, CLOCK, [STREAM])
    writer.add_result(1, simulate_minute(0))
    with closing(sqlite3.connect(store.path, isolation_level=None)) as other_program:
        other_program.execute("BEGIN IMMEDIATE")
        writer.commit()
    assert "locked" in str(writer.error)
    writer.commit()
    assert (writer.error, query_database(store.path, COUNT_QUERY)) == (None, [(80,)])


def test_deleted_database_continues_as_new_stream(store):
    writer = BufferedWriter(store, CLOCK, [STREAM])
    writer.add_result(1, Heard(spans=[Span(0, 10, "listening")]))
    writer.commit()
    store.path.unlink()
    writer.add_result(1, Heard(simulate_minute(1).movements, [Span(10, 120, "listening")]))
    writer.commit()
    assert query_database(store.path, SPANS_QUERY) == [(10, 120, "listening")]
    assert query_database(store.path, COUNT_QUERY) == [(80,)]
    assert query_database(store.path, "SELECT uid != ? FROM streams", STREAM.uid) == [(1,)]
