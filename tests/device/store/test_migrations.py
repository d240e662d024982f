import shutil
import sqlite3
from contextlib import closing

import pytest

from cudlog.store.connection import begin_transaction
from cudlog.store.migrations import apply_migrations, read_format_version
from cudlog.store.schema import MIGRATIONS
from support.environment import RELEASED_DATA

FIRST = ["CREATE TABLE numbers (value)"]
SECOND = [lambda connection: connection.execute("INSERT INTO numbers (value) VALUES (2)")]


@pytest.fixture
def connection():
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        yield connection


def test_each_migration_runs_once(connection):
    for migrations in ([FIRST], [FIRST, SECOND], [FIRST, SECOND]):
        apply_migrations(connection, migrations)
    assert connection.execute("SELECT value FROM numbers").fetchall() == [(2,)]
    assert read_format_version(connection) == 2


def test_failed_migration_rolls_back_all_steps(connection):
    with pytest.raises(sqlite3.OperationalError):
        apply_migrations(connection, [FIRST, ["DROP TABLE missing"]])
    assert connection.execute("SELECT name FROM sqlite_master").fetchall() == []
    assert read_format_version(connection) == 0


def test_migration_joins_open_transaction(connection):
    with begin_transaction(connection):
        apply_migrations(connection, [FIRST])
        connection.rollback()
    assert read_format_version(connection) == 0


def test_first_format_has_sql_text_of_release(connection, tmp_path):
    """Release 0.1.0 quarantines any other text, which would matter after a downgrade."""
    apply_migrations(connection, MIGRATIONS[:1])
    query = "SELECT sql FROM sqlite_master WHERE tbl_name != '_sqlite_migrations' ORDER BY name"
    path = shutil.copy(RELEASED_DATA / "0.1.0" / "device.db", tmp_path)
    with closing(sqlite3.connect(path)) as released:
        assert connection.execute(query).fetchall() == released.execute(query).fetchall()
