import sqlite3
from contextlib import closing

import pytest

from cudlog_herd.store import transactions
from cudlog_herd.store.transactions import write_if_unlocked, write_in_batches


@pytest.fixture
def other(herd, herd_path):
    with closing(sqlite3.connect(herd_path, timeout=0, isolation_level=None)) as connection:
        yield connection


def insert_setting(connection, name):
    connection.execute("INSERT INTO settings (name, value) VALUES (?, '')", (name,))


def count_settings(connection):
    return connection.execute("SELECT count(*) FROM settings").fetchone()[0]


def test_items_are_produced_without_lock(herd, other, monkeypatch):
    def produce_items():
        for name in "abc":
            insert_setting(other, name.upper())  # raises if the database is locked
            yield name

    monkeypatch.setattr(transactions, "_MIN_UNLOCKED_S", -1)  # one item in each batch
    write_in_batches(herd, produce_items(), lambda name: insert_setting(herd, name))
    assert count_settings(other) == 6


def test_reader_is_not_blocked_by_large_open_transaction(herd, other):
    def write_item(name):
        insert_setting(herd, name)
        counts.append(count_settings(other))

    counts = []
    write_in_batches(herd, ["x" * 5_000_000], write_item)  # exceeds SQLite's page cache
    assert counts == [0]


@pytest.mark.parametrize(("statement", "expected"), [("BEGIN IMMEDIATE", 0), ("SELECT 1", 1)])
def test_optional_write_is_skipped_while_locked(herd, other, statement, expected):
    other.execute(statement)
    write_if_unlocked(herd, ["a"], lambda name: insert_setting(herd, name))
    assert count_settings(herd) == expected
