from dataclasses import replace

import pytest

from cudlog.store.identity import resolve_device_name, save_device_name
from cudlog.store.rows import generate_uid
from cudlog.store.writer import DeviceStore
from cudlog.system.hardware import read_serial_number
from support.device import CLOCK

SERIAL, OTHER_SERIAL = "a3c91f07", "b3c91f07"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cow.db"


def store_clocks(path, *devices, source="microphone"):
    """Store clocks without a name file, as release 0.1.0 did."""
    with DeviceStore(path) as store:
        for device in devices:
            store.commit(replace(CLOCK, uid=generate_uid(), device=device, source=source))


@pytest.mark.parametrize(("serial", "expected"), [(SERIAL, f"cow-{SERIAL}"), ("", "cow")])
def test_new_name_is_host_with_serial(path, serial, expected):
    assert resolve_device_name(path, serial, "cow.local") == expected


@pytest.mark.parametrize(("serial", "name"), [(SERIAL, f"old-{SERIAL}"), ("", "old")])
def test_name_in_database_survives_host_change(path, serial, name):
    store_clocks(path, f"older-{SERIAL}", name, f"old-{OTHER_SERIAL}")
    assert resolve_device_name(path, serial, "new") == name


@pytest.mark.parametrize(
    ("serial", "expected"), [(OTHER_SERIAL, f"cow-{OTHER_SERIAL}"), ("", "cow")]
)
def test_cloned_card_gets_new_name(path, serial, expected):
    store_clocks(path, f"cow-{SERIAL}")
    save_device_name(path, f"cow-{SERIAL}")
    assert resolve_device_name(path, serial, "cow") == expected


@pytest.mark.parametrize("serial", [SERIAL, ""])
def test_name_of_recorder_is_not_adopted(path, serial):
    store_clocks(path, "zoom", source="recording")
    assert resolve_device_name(path, serial, "cow").startswith("cow")


def test_name_survives_quarantine(path):
    name = f"old-{read_serial_number()}"
    store_clocks(path, name)
    with DeviceStore(path) as store:
        assert store.device_name == name
        store.quarantine_file()
    assert resolve_device_name(path, host="new") == name


@pytest.mark.parametrize("content", [b"", bytes(20), b"\xff\xfe"])
def test_corrupt_name_file_is_ignored(path, content):
    store_clocks(path, "old")
    path.with_name("cow.db.cudlog-device").write_bytes(content)
    assert resolve_device_name(path, "", "new") == "old"
