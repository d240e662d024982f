import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from cudlog.errors import StoreError
from cudlog.units import DAY_S, HOUR_S
from cudlog_herd.bouts import load_bout_model
from cudlog_herd.store.database import open_herd, open_temporary_herd
from cudlog_herd.timeline.daily_cache import CACHE_VERSION, read_days, refresh_stale_days
from support.environment import RELEASED_DATA
from support.herd import MAY_1, DeviceSimulator, read_summary_rows, sync_sources

DAY = int(MAY_1 // DAY_S)
DAYS = range(DAY, DAY + 1)
MODEL = load_bout_model()


@pytest.fixture
def device(herd, tmp_path):
    device = DeviceSimulator(tmp_path / "a.db").log_activity(600, "grazing")
    sync_sources(herd, device.path)
    return device


def test_released_cache_gives_current_results(tmp_path):
    """If this fails after a deliberate change to the results, increment CACHE_VERSION."""
    with open_herd(shutil.copy(RELEASED_DATA / "0.1.0/herd.db", tmp_path / "herd.db")) as herd:
        rows = read_summary_rows(herd, hourly=True)
        herd.execute("UPDATE days SET method = NULL")
        assert rows
        assert rows == read_summary_rows(herd, hourly=True)


def test_read_days_reuses_cached_day(herd, device):
    expected = read_days(herd, MODEL, "0042", DAYS)
    herd.execute("UPDATE blocks SET packed = x'00'")
    assert read_days(herd, MODEL, "0042", DAYS) == expected


def test_read_days_recomputes_corrupt_day(herd, device):
    expected = read_days(herd, MODEL, "0042", DAYS)
    herd.execute("UPDATE days SET packed = substr(packed, 1, 100)")
    assert read_days(herd, MODEL, "0042", DAYS) == expected


def test_read_days_does_not_need_write_lock(herd, herd_path, device):
    with open_herd(herd_path) as writer:
        writer.execute("BEGIN IMMEDIATE")
        assert list(read_days(herd, MODEL, "0042", DAYS)) == [DAY]


def test_refresh_keeps_day_that_changed_meanwhile_stale(herd, device):
    def sync_after_computation(keys):
        yield from keys
        sync_sources(herd, device.log_activity(600, "grazing").path)

    herd.execute("DELETE FROM days WHERE day != ?", (DAY,))
    refresh_stale_days(herd, MODEL, sync_after_computation)
    assert read_summary_rows(herd)[0]["listened_min"] == 20


def test_read_days_recomputes_for_other_model(herd, device):
    read_days(herd, MODEL, "0042", DAYS)
    other = replace(MODEL, name="other")
    read_days(herd, other, "0042", DAYS)
    assert herd.execute("SELECT method FROM days WHERE day = ?", (DAY,)).fetchall() == [
        (f"{CACHE_VERSION} {other.identity}",)
    ]


def test_read_days_computes_stale_day_of_read_only_database(herd, herd_path, device):
    with closing(sqlite3.connect(f"{herd_path.as_uri()}?mode=ro", uri=True)) as read_only:
        assert read_days(read_only, MODEL, "0042", DAYS) == read_days(herd, MODEL, "0042", DAYS)


def test_corrupt_block_raises_store_error(herd, device):
    herd.execute("UPDATE blocks SET packed = substr(packed, 1, 100)")
    with pytest.raises(StoreError, match="damaged"):
        read_days(herd, MODEL, "0042", DAYS)


def test_incremental_syncs_match_single_sync(herd, tmp_path):
    device = DeviceSimulator(tmp_path / "a.db", origin_utc=MAY_1 + 5 * HOUR_S)
    device.log_activity(19 * HOUR_S - 900)  # the bout will cross midnight UTC
    for _ in range(5):
        sync_sources(herd, device.log_activity(400, "rumination").path)
        rows = read_summary_rows(herd, hourly=True)
    with open_temporary_herd() as reference:
        sync_sources(reference, device.path)
        assert rows == read_summary_rows(reference, hourly=True)
