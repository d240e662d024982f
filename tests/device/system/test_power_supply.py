import pytest

from cudlog.system.power_supply import Battery, read_battery
from support.device import write_power_supply


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"capacity": 63, "capacity_level": "Normal"}, Battery(63, "normal", "discharging")),
        ({"type": "UPS", "capacity": 104, "status": "Full"}, Battery(100, None, "full")),
        ({"energy_now": 5_000, "energy_full": 20_000}, Battery(25, None, "discharging")),
        ({"charge_now": 3_000, "charge_full": 4_000}, Battery(75, None, "discharging")),
        ({"charge_now": 3_000, "charge_full": 0}, Battery(None, None, "discharging")),
        ({"capacity_level": "Low", "status": "Unknown"}, Battery(None, "low", "unknown")),
        ({"capacity": -1}, Battery(None, None, "discharging")),
        ({"capacity": 255}, Battery(None, None, "discharging")),
        ({"capacity": "n/a"}, Battery(None, None, "discharging")),
        ({"capacity": 0, "present": 0}, None),
        ({"capacity": 3, "scope": "Device"}, None),
        ({"type": "Mains", "online": 1}, None),
    ],
)
def test_read_battery(tmp_path, attributes, expected):
    write_power_supply(tmp_path, **attributes)
    assert read_battery(tmp_path) == expected


def test_two_packs_are_combined(tmp_path):
    write_power_supply(tmp_path, "BAT0", capacity=0, capacity_level="Critical", status="Unknown")
    write_power_supply(tmp_path, "BAT1", capacity=80, capacity_level="Normal")
    assert read_battery(tmp_path) == Battery(40, "normal", "discharging")


def test_external_power_decides_unknown_status(tmp_path):
    write_power_supply(tmp_path, capacity=4, status="Unknown")
    write_power_supply(tmp_path, "usb", type="USB", online=2)
    assert not read_battery(tmp_path).is_low
