"""A corrupt database is quarantined. One that a user has extended keeps working."""

import json
import random

import pytest

from cudlog.config import Config
from cudlog.errors import StoreError
from cudlog.store.connection import CorruptDatabaseError
from cudlog.store.integrity import verify_database
from cudlog.store.reader import open_snapshot
from cudlog.store.rows import RowBatch
from cudlog.store.writer import DeviceStore
from support.cli import assert_cli_error, parse_csv_output, run_cli
from support.device import (
    CLOCK,
    START,
    STREAM,
    execute_script,
    get_expected_movements,
    log_samples,
    query_database,
    read_movements,
    simulate_grazing,
    simulate_minute,
)

TABLES = ("clocks", "streams", "movements", "spans")
NOISE = random.Random(0).randbytes(1024)
CORRUPTIONS = {
    "header": lambda data: NOISE + data[1024:],
    "schema": lambda data: data.replace(b"CREATE TABLE spans", b"CREATE \xffABLE spans"),
    "column": lambda data: data.replace(b"origin_utc REAL", b"origin_utb REAL"),
    "trust": lambda data: data.replace(b"user", b"uses"),
    "kinds": lambda data: data.replace(b'["bite"', b'{"bite"'),
    "last page": lambda data: data[:-1024] + NOISE,
    "truncated": lambda data: data[:5000],
}


@pytest.fixture
def path(tmp_path):
    """A database with 160 movements."""
    batch = RowBatch(STREAM)
    batch.add_result(simulate_minute(0))
    batch.add_result(simulate_minute(1))
    with DeviceStore(tmp_path / "cow.db") as store:
        store.commit(CLOCK, [batch])
    return store.path


@pytest.fixture
def extended_path(path):
    """Every table also has the column names of all other tables, and comments are reworded."""
    query = "SELECT name FROM pragma_table_info(?)"
    columns = {table: {name for (name,) in query_database(path, query, table)} for table in TABLES}
    names = set().union(*columns.values(), {"note"})
    statements = [
        f"ALTER TABLE {table} ADD COLUMN {name} TEXT NOT NULL DEFAULT 'x'"
        for table in TABLES
        for name in sorted(names - columns[table])
    ]
    statements += [
        "CREATE INDEX by_kind ON movements (kind)",
        "CREATE TABLE notes (text)",
        "PRAGMA writable_schema = ON",
        "UPDATE sqlite_master SET sql = replace(sql, '-- from 1', '-- one-based')",
    ]
    execute_script(path, ";".join(["PRAGMA synchronous = OFF", *statements]))
    return path


def test_daemon_appends_to_extended_database(extended_path):
    log_samples(Config(db=extended_path), simulate_grazing(10))
    assert read_movements(extended_path)[160:] == get_expected_movements(10)


def test_status_reads_extended_database(extended_path):
    log_samples(Config(db=extended_path, animal="7"), simulate_grazing(10), None)
    [channel] = json.loads(run_cli("status", "--db", extended_path, "--json").stdout)["channels"]
    assert (channel["channel"], channel["animal"], channel["state"]) == (1, "7", "listening")
    assert sum(channel["movements"].values()) == len(get_expected_movements(10))


def test_clock_dates_extended_database(extended_path):
    result = run_cli("clock", 1, "--start", START, "--db", extended_path, "--format", "csv")
    [row] = parse_csv_output(result)
    assert (row["end"], row["animals"]) == ("2026-05-31T06:02:00+00:00", "0042")


def test_push_sends_extended_database(extended_path, tmp_path):
    run_cli("push", tmp_path / "inbox", "--db", extended_path, check=True)
    run_cli("sync", tmp_path / "inbox", "--herd", tmp_path / "herd.db", check=True)
    rows = parse_csv_output(run_cli("export", "movements", tmp_path / "herd.db"))
    assert [row["animal"] for row in rows] == ["0042"] * 160


def test_dropped_view_is_not_corruption(path):
    execute_script(path, "DROP VIEW jaw_movements")
    log_samples(Config(db=path), simulate_grazing(10))
    assert query_database(path, "SELECT count(*) FROM clocks") == [(2,)]


def test_database_restored_from_dump_is_not_corruption(path):
    with open_snapshot(path) as reader:
        dump = "\n".join(reader.iterdump())
    path.unlink()
    execute_script(path, dump)
    log_samples(Config(db=path), simulate_grazing(10))
    assert len(parse_csv_output(run_cli("export", "movements", path))) > 160


def test_failing_trigger_does_not_cause_quarantine(path):
    execute_script(path, "CREATE TRIGGER t AFTER INSERT ON spans BEGIN DELETE FROM missing; END")
    with pytest.raises(StoreError, match="Undo any change"):
        log_samples(Config(db=path), simulate_grazing(10))
    assert not list(path.parent.glob("*damaged*"))


def test_sql_error_is_not_corruption(path):
    with pytest.raises(StoreError, match="no such table") as raised:
        query_database(path, "SELECT litres FROM milk")
    assert not isinstance(raised.value, CorruptDatabaseError)


def test_missing_required_column_is_corruption(path):
    execute_script(path, "ALTER TABLE spans RENAME COLUMN state TO stbte")
    with pytest.raises(CorruptDatabaseError, match=r"spans\.state"), open_snapshot(path) as reader:
        verify_database(reader)


@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_daemon_quarantines_corrupt_database(path, corruption, caplog):
    corrupt_data = CORRUPTIONS[corruption](path.read_bytes())
    path.write_bytes(corrupt_data)
    log_samples(Config(db=path), simulate_grazing(10))
    assert "set aside" in caplog.text
    assert corrupt_data in [file.read_bytes() for file in path.parent.glob("cow.db.damaged-*")]
    assert read_movements(path) == get_expected_movements(10)


@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_status_of_corrupt_database_has_no_traceback(path, corruption):
    path.write_bytes(CORRUPTIONS[corruption](path.read_bytes()))
    result = run_cli("status", "--db", path)
    if result.returncode != 3:  # `status` does not read every page
        assert_cli_error(result, "is damaged")


def test_status_warns_after_quarantine(path):
    with DeviceStore(path) as store:
        store.quarantine_file()
        store.commit(CLOCK)
    assert "damaged database was set aside" in run_cli("status", "--db", path).stdout
