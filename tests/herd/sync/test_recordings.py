import random
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from cudlog.errors import DataError
from cudlog.movements import SILENT, Heard, Span
from cudlog.units import DAY_S
from cudlog_herd.store.database import open_herd, open_temporary_herd
from cudlog_herd.store.inventory import list_animals
from cudlog_herd.sync.destinations import DirectoryDestination
from cudlog_herd.sync.push import push_database
from cudlog_herd.sync.recordings import change_recordings, list_recordings
from cudlog_herd.sync.sources import merge_sources
from support.environment import RELEASED_DATA
from support.herd import (
    MAY_1,
    read_movement_starts,
    read_summary_rows,
    simulate_recognition,
    store_recording,
    sync_sources,
)

RESULT = simulate_recognition(0, 120, "grazing")
TRIMMED = Heard(
    [replace(row, start_s=row.start_s - 50) for row in RESULT.movements if row.start_s > 50],
    [Span(0, 70, "listening", -40)],
)


@pytest.fixture
def device_path(tmp_path):
    """a.wav is of animal a, and b.wav of animal b."""
    for name in "ab":
        store_recording(tmp_path / "device.db", name, MAY_1, RESULT, name)
    return tmp_path / "device.db"


def push_to_inbox(path, name="inbox"):
    (inbox := path.with_name(name)).mkdir(exist_ok=True)
    push_database(path, DirectoryDestination(inbox))
    return inbox


def read_states(path):
    return sorted((entry.animal, entry.state) for entry in list_recordings(path))


@pytest.mark.parametrize("route", [lambda path: path, push_to_inbox], ids=["sync", "push"])
@pytest.mark.parametrize("location", ["device", "herd"])
def test_withdrawal_survives_sync_and_is_undone_completely(
    herd, herd_path, device_path, route, location
):
    path = device_path if location == "device" else herd_path
    backup_path = shutil.copy(device_path, device_path.with_name("backup.db"))
    sync_sources(herd, route(device_path))
    expected = read_summary_rows(herd)
    change_recordings(path, ["a.wav"], withdrawn=True)
    sync_sources(herd, route(device_path), backup_path)
    assert read_summary_rows(herd) == expected[1:]
    change_recordings(path, ["a.wav"], withdrawn=False)
    sync_sources(herd, route(device_path), backup_path)
    assert read_summary_rows(herd) == expected


def test_herd_restores_recording_that_device_withdrew(herd, herd_path, device_path):
    change_recordings(device_path, ["a"], withdrawn=True)
    sync_sources(herd, device_path)
    change_recordings(herd_path, ["a"], withdrawn=False)
    sync_sources(herd, device_path)
    assert list_animals(herd) == ["a", "b"]


def test_sync_names_withdrawn_recording_that_counts_again(herd, herd_path, device_path):
    sync_sources(herd, device_path)
    change_recordings(herd_path, ["a"], withdrawn=True)
    result = merge_sources(herd, [store_recording(device_path, "a", MAY_1, RESULT, "c")])
    assert result.warnings == ["Counted again: a.wav. See `cudlog recordings`."]


@pytest.mark.parametrize("name", ["device.db", "new.db"])
@pytest.mark.parametrize(("animal", "expected"), [("a", ["b"]), ("c", ["b", "c"])])
def test_withdrawn_audio_counts_again_only_if_corrected(
    herd, herd_path, device_path, name, animal, expected
):
    sync_sources(herd, device_path)
    change_recordings(herd_path, ["a"], withdrawn=True)
    path = store_recording(device_path.with_name(name), "a", MAY_1, RESULT, animal, "other@2")
    sync_sources(herd, path)
    assert list_animals(herd) == expected


@pytest.mark.parametrize(("fingerprint", "result"), [("a", RESULT), ("trimmed", TRIMMED)])
def test_analysis_in_new_database_replaces_earlier_one(
    herd, herd_path, device_path, fingerprint, result
):
    path = device_path.with_name("new.db")
    store_recording(path, fingerprint, MAY_1 + DAY_S, result, "c", name="a.wav")
    [warning] = merge_sources(herd, [path, device_path]).warnings
    assert "Replaced by a later analysis: a.wav" in warning
    assert list_animals(herd) == ["b", "c"]
    change_recordings(herd_path, ["a.wav"], withdrawn=False)
    assert list_animals(herd) == ["a", "b"]


def test_withdrawing_latest_analysis_leaves_earlier_one_replaced(herd, herd_path, tmp_path):
    for animal in "ab":
        sync_sources(herd, store_recording(tmp_path / f"{animal}.db", "x", MAY_1, RESULT, animal))
    change_recordings(herd_path, ["x.wav"], withdrawn=True)
    assert read_states(herd_path) == [("a", "replaced"), ("b", "withdrawn")]


def test_equal_silent_recordings_all_count(herd, tmp_path):
    result = simulate_recognition(0, 60, state=SILENT)
    for animal in "ab":
        sync_sources(herd, store_recording(tmp_path / f"{animal}.db", "x", MAY_1, result, animal))
    assert list_animals(herd) == ["a", "b"]


def test_analysis_replaces_recording_that_release_merged(tmp_path):
    path = tmp_path / "released.db"
    shutil.copy(RELEASED_DATA / "0.1.0/herd.db", path)
    shutil.copy(RELEASED_DATA / "0.1.0/device.db", device_path := tmp_path / "new.db")
    with closing(sqlite3.connect(device_path)) as connection, connection:
        connection.execute("UPDATE clocks SET uid = 'f' || uid, revision = revision + 1")
    with open_herd(path) as herd:
        sync_sources(herd, device_path)
    states = [entry.state for entry in list_recordings(path) if entry.name == "morning.wav"]
    assert sorted(states) == ["counted", "replaced"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_result_does_not_depend_on_order_of_parcels(tmp_path, seed):
    rng = random.Random(seed)
    for step in range(8):
        path = tmp_path / f"{rng.randrange(2)}.db"
        if path.exists() and rng.random() < 0.5:
            name = rng.choice(list_recordings(path)).id
            change_recordings(path, [name], withdrawn=rng.random() < 0.7)
        else:
            start_utc = MAY_1 + rng.randrange(2) * DAY_S
            store_recording(path, rng.choice("xy"), start_utc, RESULT, rng.choice("ab"))
        push_to_inbox(path, f"inbox{step}")
    parcels, results = sorted(tmp_path.rglob("*.parcel")), set()
    for _ in range(5):
        with open_temporary_herd() as herd:
            sync_sources(herd, *rng.sample(parcels, len(parcels)))
            results.add(tuple(tuple(read_movement_starts(herd, animal)) for animal in "ab"))
    assert len(results) == 1


@pytest.mark.parametrize("name", ["a.wav", "a", "card/a.wav", "D:\\card\\a.wav", "a*"])
def test_name_selects_recording(device_path, name):
    change_recordings(device_path, [name], withdrawn=True)
    assert read_states(device_path) == [("a", "withdrawn"), ("b", "counted")]


def test_unknown_name_changes_nothing(device_path):
    with pytest.raises(DataError, match="No recording is named 'c'"):
        change_recordings(device_path, ["a", "c"], withdrawn=True)
    assert read_states(device_path) == [("a", "counted"), ("b", "counted")]


def test_shared_name_needs_animal_or_id(device_path):
    store_recording(device_path, "c", MAY_1, RESULT, "c", name="a.wav")
    with pytest.raises(DataError, match="2 recordings are named"):
        change_recordings(device_path, ["a.wav"], withdrawn=True)
    [entry] = change_recordings(device_path, ["a.wav"], withdrawn=True, animal="c")
    assert (entry.animal, entry.id) == ("c", list_recordings(device_path, "c")[0].id)
