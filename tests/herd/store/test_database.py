import shutil
from pathlib import Path

import pytest

from cudlog.errors import StoreError
from cudlog.store.connection import begin_transaction
from cudlog_herd.store.database import open_herd
from support.cli import run_cli
from support.environment import RELEASED_DATA
from support.herd import DeviceSimulator, read_summary_rows

WRITE_VERSION_OFFSET = 18  # in SQLite's header; a value above 2 makes the file read-only


def test_open_herd_rejects_missing_file(herd_path):
    with pytest.raises(StoreError, match="no herd database"), open_herd(herd_path):
        pass


def test_open_herd_leaves_newer_format_unmodified(herd, herd_path):
    herd.execute("PRAGMA user_version = 99")
    expected = herd_path.read_bytes()
    with pytest.raises(StoreError, match="newer cudlog"), open_herd(herd_path, create=True):
        pass
    assert herd_path.read_bytes() == expected


def test_open_herd_leaves_device_database_unmodified(tmp_path):
    path = DeviceSimulator(tmp_path / "a.db").log_activity(60).path
    expected = path.read_bytes()
    with pytest.raises(StoreError, match="not a cudlog herd"), open_herd(path, create=True):
        pass
    assert path.read_bytes() == expected


def test_open_herd_reads_read_only_released_database(tmp_path):
    content = bytearray((RELEASED_DATA / "0.1.0/herd.db").read_bytes())
    content[WRITE_VERSION_OFFSET] = 3  # unlike file permissions, this also applies to root
    path = tmp_path / "read-only.db"
    path.write_bytes(content)
    with open_herd(path) as herd:
        assert read_summary_rows(herd)
    assert path.read_bytes() == content


def run_workflow(directory, add_columns):
    """Sync, assign and summarise twice, calling `add_columns` first. Return all output."""
    directory.mkdir()
    path = Path(shutil.copy(RELEASED_DATA / "0.1.0/herd.db", directory))
    device = DeviceSimulator(directory / "a.db", animal="new").log_activity(60, "grazing")
    with open_herd(path) as herd, begin_transaction(herd):
        add_columns(herd)
    outputs = []
    for day in (1, 2):
        row = ("--device", "pi", "--animal", day, "--from", f"2026-05-0{day}")
        for arguments in (
            ("sync", device.log_activity(60, "grazing").path, "--herd", path),
            ("assign", "--herd", path, *row, "--to", f"2026-05-0{day} 23:00"),
            ("farm", "--herd", path, "--meal-criterion", day),
            ("summary", path, "--format", "csv"),
        ):
            outputs.append(run_cli(*arguments, check=True).stdout)
    return outputs


def add_clashing_columns(herd):
    """Give every table the column names of all the others, to expose unqualified names."""
    pairs = set(
        herd.execute(
            "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c"
            " WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%'"
        )
    )
    for table in {table for table, _ in pairs}:
        for column in {column for _, column in pairs if (table, column) not in pairs}:
            herd.execute(f"ALTER TABLE {table} ADD COLUMN {column} DEFAULT 'note'")


@pytest.mark.slow
def test_user_added_columns_do_not_change_results(tmp_path):
    expected = run_workflow(tmp_path / "original", lambda herd: None)
    assert run_workflow(tmp_path / "extended", add_clashing_columns) == expected
