import subprocess
import sys

import pytest

from cudlog.system import hardware
from support.device import START_UTC

SERIAL_FILE = "firmware/devicetree/base/serial-number"


def write_files(sysfs, contents):
    for name, text in contents.items():
        (sysfs / name).parent.mkdir(parents=True, exist_ok=True)
        (sysfs / name).write_text(text)
    return sysfs


@pytest.mark.parametrize(
    ("contents", "expected"),
    [
        ({SERIAL_FILE: "10000000a3c91f07\0"}, "a3c91f07"),
        ({SERIAL_FILE: "0000000000000000\0"}, ""),
        (
            {"class/net/eth0/address": "00:11:22:33:44:55\n", "class/net/eth0/device": ""},
            "22334455",
        ),
        ({"class/net/virtual0/address": "00:11:22:33:44:55\n"}, ""),
    ],
)
def test_serial_number_comes_from_board_or_adapter(tmp_path, contents, expected):
    assert hardware.read_serial_number(write_files(tmp_path, contents)) == expected


@pytest.mark.parametrize(
    ("rtc_utc", "system_utc", "expected"),
    [
        (START_UTC, START_UTC + 1, True),
        (START_UTC, START_UTC + 3600, False),  # the system did not take its time
        (946_684_830, 946_684_830, False),  # reset to 2000 by a flat battery
        ("", START_UTC, False),
    ],
)
def test_hardware_time_requires_valid_rtc(tmp_path, rtc_utc, system_utc, expected):
    write_files(tmp_path, {"class/rtc/rtc0/since_epoch": f"{rtc_utc}\n"})
    assert hardware.has_hardware_time(tmp_path, system_utc) is expected


@pytest.mark.parametrize(
    ("model", "alarm", "expected"),
    [
        ("Raspberry Pi 4 Model B Rev 1.4", "0", False),
        ("Raspberry Pi 4 Model B Rev 1.4", "1", True),
        ("Raspberry Pi 4 Model B Rev 1.4", "", None),
        ("Raspberry Pi Zero 2 W Rev 1.0", "0", None),
    ],
)
def test_undervoltage_requires_detector(tmp_path, model, alarm, expected):
    contents = {
        "firmware/devicetree/base/model": f"{model}\0",
        "class/hwmon/hwmon1/name": "rpi_volt\n",
        "class/hwmon/hwmon1/in0_lcrit_alarm": f"{alarm}\n",
    }
    assert hardware.read_undervoltage(write_files(tmp_path, contents)) is expected


def test_undervoltage_is_unknown_without_sensor(tmp_path):
    assert hardware.read_undervoltage(tmp_path) is None


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_memory_includes_child_process():
    initial_bytes = hardware.read_memory_bytes()
    command = [sys.executable, "-S", "-c", "data = b'x' * 50_000_000; print(flush=True); input()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        increase_bytes = hardware.read_memory_bytes() - initial_bytes
        child.kill()
    assert 50e6 < increase_bytes < 100e6
