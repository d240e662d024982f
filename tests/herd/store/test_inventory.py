import pytest

from cudlog.units import DAY_S, HOUR_S
from cudlog_herd.store import inventory
from cudlog_herd.store.assignments import Assignment, change_assignments
from support.herd import MAY_1, DeviceSimulator, sync_sources


@pytest.fixture(autouse=True)
def sync_partly_assigned_device(herd, tmp_path):
    change_assignments(herd, [Assignment("pi", 1, "7", MAY_1 + HOUR_S, MAY_1 + 5 * DAY_S)])
    sync_sources(
        herd, DeviceSimulator(tmp_path / "a.db", animal=None).log_activity(2 * HOUR_S).path
    )


def test_list_animals_omits_unassigned_time(herd):
    assert inventory.list_animals(herd) == ["7"]


def test_sum_unassigned_minutes_groups_by_device(herd):
    assert inventory.sum_unassigned_minutes(herd) == {"pi": 60}


def test_list_movement_kinds_gives_model_kinds(herd):
    assert inventory.list_movement_kinds(herd) == ["bite", "chew", "chew-bite"]


@pytest.mark.parametrize(("elapsed_days", "expected"), [(1, []), (2, ["pi"]), (6, [])])
def test_list_missing_devices_lists_only_devices_in_use(herd, elapsed_days, expected):
    devices = inventory.list_missing_devices(herd, MAY_1 + elapsed_days * DAY_S, DAY_S)
    assert [device.label for device in devices] == expected
