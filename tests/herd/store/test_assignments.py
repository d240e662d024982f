import pytest

from cudlog.errors import ConfigError, DataError
from cudlog.units import DAY_S
from cudlog_herd.store.assignments import Assignment, change_assignments, list_assignments
from support.herd import MAY_1, DeviceSimulator, sync_sources

EXISTING = Assignment("pi", 1, "7", MAY_1, MAY_1 + DAY_S)
SECOND_DEVICE = Assignment("other", 1, "7", MAY_1)


@pytest.mark.parametrize(
    ("row", "message"),
    [(Assignment("pi", 1, "8", MAY_1), "overlaps row 1"), (SECOND_DEVICE, "--second-device")],
)
def test_change_assignments_rolls_back_on_overlap(herd, row, message):
    change_assignments(herd, [EXISTING])
    with pytest.raises(DataError, match=message):
        change_assignments(herd, [Assignment("valid", 1, "1", MAY_1), row])
    assert list_assignments(herd) == [EXISTING]


def test_change_assignments_allows_second_device_on_request(herd):
    change_assignments(herd, [EXISTING, SECOND_DEVICE], allow_second_device=True)
    assert list_assignments(herd) == [SECOND_DEVICE, EXISTING]


def test_change_assignments_infers_only_channel(herd, tmp_path):
    sync_sources(herd, DeviceSimulator(tmp_path / "a.db", channel=2).log_activity(60).path)
    change_assignments(herd, [Assignment("pi", None, "7", MAY_1)])
    assert list_assignments(herd)[0].channel == 2


def test_change_assignments_rejects_ambiguous_channel(herd, tmp_path):
    device = DeviceSimulator(tmp_path / "a.db").log_activity(60)
    sync_sources(herd, device.restart_stream(channel=2).log_activity(60).path)
    with pytest.raises(ConfigError, match="--channel"):
        change_assignments(herd, [Assignment("pi", None, "7", MAY_1)])
