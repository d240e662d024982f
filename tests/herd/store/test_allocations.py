import random
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import pytest

from cudlog.errors import DataError
from cudlog.units import DAY_S, HOUR_S
from cudlog_herd.bouts import CONTEXT_RADIUS_S
from cudlog_herd.store.allocations import (
    DAY_MARGIN_S,
    mark_animals_stale,
    resolve_animal,
    update_allocations,
)
from cudlog_herd.store.assignments import Assignment, change_assignments, list_assignments
from cudlog_herd.store.database import open_herd
from support.environment import RELEASED_DATA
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

EXCLUSIONS = [
    Assignment(None, None, "0042", MAY_1 + HOUR_S, MAY_1 + 2 * HOUR_S, "on a hook"),
    Assignment("pi", None, None, MAY_1 + HOUR_S, MAY_1 + 2 * HOUR_S, "on a hook"),
]


@pytest.fixture
def device(herd, tmp_path):
    """Two synced hours of animal 0042, with movements in each."""
    device = DeviceSimulator(tmp_path / "a.db").log_activity(HOUR_S - 300)
    device.log_activity(600, "grazing").log_activity(HOUR_S - 300)
    sync_sources(herd, device.path)
    return device


def read_minutes(herd):
    return {row["animal"]: row["listened_min"] for row in read_summary_rows(herd)}


def test_day_margin_covers_bout_context():
    assert DAY_MARGIN_S >= CONTEXT_RADIUS_S


def test_assignment_conserves_movements(herd, device):
    change_assignments(herd, [Assignment("pi", 1, "7", MAY_1 + HOUR_S)])
    counts = get_column(read_summary_rows(herd), "jaw_movements")
    assert (len(counts), sum(counts)) == (2, device.movement_count)


def test_assignment_applies_to_later_sync(herd, tmp_path):
    change_assignments(herd, [Assignment("pi", None, "7", MAY_1 + HOUR_S)])
    sync_sources(
        herd, DeviceSimulator(tmp_path / "a.db", animal=None).log_activity(3 * HOUR_S).path
    )
    assert read_minutes(herd) == {"7": 120, "unassigned:pi": 60}


def test_assignment_applies_to_one_channel(herd, tmp_path):
    device = DeviceSimulator(tmp_path / "a.db", animal=None, channel=2).log_activity(600)
    sync_sources(herd, device.restart_stream(channel=3).log_activity(300).path)
    change_assignments(herd, [Assignment("pi", 2, "7", MAY_1)])
    assert read_minutes(herd) == {"7": 10, "unassigned:pi channel 3": 5}


def test_clock_correction_moves_data_into_assignment(herd, device):
    change_assignments(herd, [Assignment("pi", 1, "7", MAY_1 + DAY_S)])
    assert read_minutes(herd) == {"0042": 120}
    sync_sources(herd, device.set_clock_origin(MAY_1 + DAY_S).path)
    assert read_minutes(herd) == {"7": 120}


@pytest.mark.parametrize("exclusion", EXCLUSIONS)
def test_excluded_time_is_missing(herd, device, exclusion):
    change_assignments(herd, [exclusion])
    hour = read_summary_rows(herd, hourly=True)[1]
    assert (hour["listened_min"], hour["excluded_min"], hour["deaf_min"]) == (0, 60, 0)
    assert hour["heard_eating_min"] is hour["jaw_movements"] is None
    assert read_movement_starts(herd).max() < MAY_1 + HOUR_S


@pytest.mark.parametrize("row", [*EXCLUSIONS, Assignment("pi", 1, "7", MAY_1 + HOUR_S)])
def test_removing_row_restores_summary(herd, device, row):
    expected = read_summary_rows(herd)
    change_assignments(herd, [row])
    assert read_summary_rows(herd) != expected
    change_assignments(herd, remove=list_assignments(herd))
    assert read_summary_rows(herd) == expected


def test_animal_exclusion_applies_to_newly_assigned_device(herd, device):
    change_assignments(herd, [Assignment(None, None, "7", MAY_1, MAY_1 + HOUR_S, "sick")])
    change_assignments(herd, [Assignment("pi", 1, "7", MAY_1)])
    assert read_minutes(herd) == {"7": 60}


def test_ended_assignment_ends_logged_animal(herd, device):
    change_assignments(herd, [Assignment("pi", 1, "0042", MAY_1 + 600, MAY_1 + HOUR_S)])
    assert read_minutes(herd) == {"0042": 60, "unassigned:pi": 60}


def test_assigned_device_replaces_logging_device_even_without_data(herd, device, tmp_path):
    spare = DeviceSimulator(tmp_path / "b.db", "spare", None, MAY_1 + HOUR_S).log_activity(600)
    sync_sources(herd, spare.path)
    change_assignments(herd, [Assignment("spare", 1, "0042", MAY_1 + HOUR_S)])
    assert read_minutes(herd) == {"0042": 70, "unassigned:pi": 60}


def test_recording_of_another_computer_keeps_own_animal(herd, tmp_path):
    for index, animal in enumerate((None, "0057")):
        result, start_s = simulate_recognition(0, 600), MAY_1 + index * HOUR_S
        store_recording(tmp_path / "a.db", str(index), start_s, result, animal, device="laptop")
    sync_sources(herd, tmp_path / "a.db")
    change_assignments(herd, [Assignment("laptop", 1, "0042", MAY_1)])
    assert read_minutes(herd) == {"0042": 10, "0057": 10}


@pytest.mark.parametrize(
    ("device_name", "offset_s", "expected"),
    [
        ("pi", -1, "7"),
        ("pi", 0, "7"),
        ("pi", HOUR_S, None),
        ("other", 0, None),
        ("other", HOUR_S, "7"),
    ],
)
def test_resolve_animal_follows_assignment(herd, device_name, offset_s, expected):
    change_assignments(herd, [Assignment("pi", 1, "7", MAY_1, MAY_1 + HOUR_S)])
    assert resolve_animal(herd, device_name, 1, "7", MAY_1 + offset_s) == expected


def test_assignment_of_recorder_corrects_animal(herd, tmp_path):
    result = simulate_recognition(0, 600)
    sync_sources(herd, store_recording(tmp_path / "a.db", "a", MAY_1, result, device="recorder"))
    change_assignments(herd, [Assignment("recorder", 1, "7", MAY_1)])
    assert read_minutes(herd) == {"7": 10}


def test_released_database_is_reallocated(tmp_path):
    path = Path(shutil.copy(RELEASED_DATA / "0.1.0" / "herd.db", tmp_path))
    with closing(sqlite3.connect(path)) as released, released:
        # In 0.1.0, this ended assignment left the device's later data with the logged animal.
        released.execute(
            "INSERT INTO assignments (device, channel, animal, start_s, end_s)"
            " VALUES ('pi-08-00000001', 1, '0057', 0, ?)",
            (MAY_1,),
        )
    with open_herd(path) as herd:
        assert set(read_minutes(herd)) == {"0042", "0099", "unassigned:pi-08-00000001"}


def test_open_herd_resumes_interrupted_allocation(herd, herd_path, device):
    herd.execute("DELETE FROM shares")
    mark_animals_stale(herd, ["0042"])
    with open_herd(herd_path) as reopened:
        assert read_minutes(reopened) == {"0042": 120}


def test_random_changes_equal_allocation_from_scratch(herd, tmp_path):
    def read_allocations():
        query = "SELECT block, start_s, end_s, animal, excluded, assigned FROM shares ORDER BY 1, 2"
        return herd.execute(query).fetchall()

    rng, names = random.Random(0), ("a", "b", "c")
    for name in names:
        simulator = DeviceSimulator(tmp_path / f"{name}.db", name, name)
        sync_sources(herd, simulator.log_activity(HOUR_S).path)
    herd.execute("PRAGMA synchronous = OFF")
    for _ in range(60):
        start_s, end_s = sorted(MAY_1 + offset_s for offset_s in rng.sample(range(HOUR_S), 2))
        reason = rng.choice((None, None, "off"))
        row = Assignment(
            None if reason else rng.choice(names), 1, rng.choice(names), start_s, end_s, reason
        )
        removed = [row for row in list_assignments(herd) if rng.random() < 0.3]
        with suppress(DataError):
            change_assignments(herd, [row], removed)
        incremental = read_allocations()
        update_allocations(herd, {block_id for block_id, *_ in incremental})
        assert incremental == read_allocations()
        assert sum(end - start for _, start, end, *_ in incremental) == len(names) * HOUR_S
