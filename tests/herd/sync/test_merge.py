import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cudlog.units import DAY_S, HOUR_S
from cudlog_herd.bouts import load_bout_model
from cudlog_herd.store import inventory
from cudlog_herd.store.database import open_temporary_herd
from cudlog_herd.sync.destinations import DirectoryDestination
from cudlog_herd.sync.push import push_database
from cudlog_herd.timeline.daily_cache import refresh_stale_days
from cudlog_herd.timeline.source_merge import read_observations
from support.herd import (
    MAY_1,
    DeviceSimulator,
    get_column,
    read_movement_starts,
    read_summary_rows,
    simulate_recognition,
    store_recording,
    sync_sources,
)


def test_merge_preserves_every_movement_field(herd, tmp_path):
    device = DeviceSimulator(tmp_path / "a.db").log_activity(DAY_S - 300)
    sync_sources(herd, device.log_activity(600, "grazing").path)
    with closing(sqlite3.connect(device.path)) as connection:
        query = "SELECT start_utc, duration_s, kind, confidence FROM jaw_movements ORDER BY 1"
        start_s, duration_s, kind, confidence = zip(*connection.execute(query), strict=True)
    observations = read_observations(herd, "0042", MAY_1, MAY_1 + 2 * DAY_S)
    movements = observations.movements
    assert movements["start_s"] == pytest.approx(start_s, abs=1e-5, rel=0)
    assert tuple(movements["duration_s"]) == duration_s
    assert tuple(observations.kinds[index] for index in movements["kind"]) == kind
    assert tuple(movements["confidence"]) == confidence
    assert set(movements["energy_db"]) == {-30}
    assert observations.listening.tolist() == [[MAY_1, MAY_1 + DAY_S + 300]]


def test_repeated_merge_adds_no_movements(herd, tmp_path):
    device = DeviceSimulator(tmp_path / "a.db").log_activity(60, "grazing")
    assert [sync_sources(herd, device.path) for _ in range(2)] == [device.movement_count, 0]


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Every backup and parcel of a device that logs, is dated twice, and is restored."""
    directory, paths = tmp_path_factory.mktemp("history"), []
    device = DeviceSimulator(directory / "live.db", origin_utc=1000, trust="unconfirmed")

    def save_snapshot(simulator):
        inbox = tmp_path_factory.mktemp("inbox")
        push_database(simulator.path, DirectoryDestination(inbox))
        paths.append(shutil.copy(simulator.path, directory / f"{len(paths)}.db"))
        paths.extend(sorted(inbox.rglob("*.parcel")))

    save_snapshot(device.log_activity(DAY_S - 900).log_activity(600, "rumination"))
    save_snapshot(device.log_activity(600, "rumination").set_clock_origin(MAY_1 - HOUR_S))
    save_snapshot(device.log_activity(300, "grazing"))
    save_snapshot(device.set_clock_origin(MAY_1))
    shutil.copy(paths[0], device.path)
    restored = DeviceSimulator(device.path, origin_utc=MAY_1 + 3 * DAY_S)
    save_snapshot(restored.log_activity(300, "grazing"))
    with open_temporary_herd() as herd:
        assert sync_sources(herd, *paths) == device.movement_count + restored.movement_count
        rows = read_summary_rows(herd)
        assert get_column(rows, "date") == ["2026-05-01", "2026-05-02", "2026-05-04"]
        return paths, rows, read_movement_starts(herd)


@pytest.mark.slow
@settings(max_examples=20)
@given(st.data())
def test_merge_is_independent_of_order(history, data):
    paths, expected_rows, expected_starts_s = history
    repeated_paths = data.draw(st.lists(st.sampled_from(paths), max_size=3))
    with open_temporary_herd() as herd:
        for path in data.draw(st.permutations(paths + repeated_paths)):
            sync_sources(herd, path)
            if data.draw(st.booleans()):
                refresh_stale_days(herd, load_bout_model())
        assert np.array_equal(read_movement_starts(herd), expected_starts_s)
        assert read_summary_rows(herd) == expected_rows


def test_merge_counts_common_data_of_cloned_cards_once(herd, tmp_path):
    original = DeviceSimulator(tmp_path / "original.db").log_activity(300, "grazing")
    for name in "ab":
        path = shutil.copy(original.path, tmp_path / f"{name}.db")
        clone = DeviceSimulator(path, f"pi-{name}", name, MAY_1 + HOUR_S)
        clone.log_activity(600, "grazing")
    sync_sources(herd, tmp_path)
    rows = read_summary_rows(herd)
    assert get_column(rows, "jaw_movements") == [
        original.movement_count,
        *[clone.movement_count] * 2,
    ]
    assert get_column(rows, "doubled_min") == [0, 0, 0]


def test_merge_leaves_unconfirmed_time_undated(herd, tmp_path):
    device = DeviceSimulator(tmp_path / "a.db", trust="unconfirmed").log_activity(600, "grazing")
    sync_sources(herd, device.path)
    assert (read_summary_rows(herd), inventory.sum_undated_minutes(herd)) == ([], {"0042": 10})


def test_merge_moves_data_with_each_clock_correction(herd, tmp_path):
    device = DeviceSimulator(tmp_path / "a.db", trust="unconfirmed").log_activity(600, "grazing")
    sync_sources(herd, device.path)
    for day in (3, 9):
        assert sync_sources(herd, device.set_clock_origin(MAY_1 + (day - 1) * DAY_S).path) == 0
        assert get_column(read_summary_rows(herd), "date") == [f"2026-05-0{day}"]
    assert inventory.sum_undated_minutes(herd) == {}


@pytest.mark.parametrize("order", [1, -1])
def test_merge_keeps_latest_analysis_of_recording(herd, tmp_path, order):
    first, second = (
        simulate_recognition(0, 300, "grazing"),
        simulate_recognition(0, 200, "rumination"),
    )
    new_path = store_recording(tmp_path / "new.db", "x", MAY_1, first, "wrong")
    old_path = shutil.copy(new_path, tmp_path / "old.db")
    store_recording(new_path, "x", MAY_1 + DAY_S, second, "right", "better@2", "recorder-2")
    for path in [old_path, new_path][::order]:
        sync_sources(herd, path)
        rows = read_summary_rows(herd)
    [row] = rows
    assert (row["animal"], row["date"], row["models"]) == ("right", "2026-05-02", "better@2")
    assert (row["jaw_movements"], row["devices"]) == (len(second.movements), "recorder-2")


def test_merge_preserves_user_values_in_growing_block(herd, tmp_path):
    device = DeviceSimulator(tmp_path / "a.db").log_activity(60)
    sync_sources(herd, device.path)
    herd.executescript("ALTER TABLE blocks ADD COLUMN note; UPDATE blocks SET note = 'checked'")
    sync_sources(herd, device.log_activity(60).path)
    assert herd.execute("SELECT extent_ms, note FROM blocks").fetchall() == [(120_000, "checked")]


@pytest.mark.slow
def test_herd_database_uses_under_nine_bytes_per_movement(herd, herd_path, tmp_path):
    device = DeviceSimulator(tmp_path / "a.db").log_activity(8 * HOUR_S, "grazing")
    device.log_activity(7 * HOUR_S, "rumination")
    with closing(sqlite3.connect(device.path)) as connection, connection:
        connection.execute(
            "UPDATE movements SET confidence_pct = start_ms % 101, energy_cb = -(start_ms % 599)"
        )
    empty_size = herd_path.stat().st_size
    sync_sources(herd, device.path)
    refresh_stale_days(herd, load_bout_model())
    assert herd_path.stat().st_size - empty_size < 9 * device.movement_count
