"""The state of the board, as Linux reports it: identity, clocks, power, disk and memory."""

import os
import re
import shutil
import time
from pathlib import Path

SYSFS = Path("/sys")
# Enough digits to distinguish the boards of a herd, and few enough to write on a halter.
SERIAL_DIGIT_COUNT = 8
MIN_FREE_BYTES = 100_000  # with less, SQLite may fail even to open a database

_MIN_VALID_UTC = 1_735_689_600  # 2025-01-01; a real-time clock without power resets to 1970 or 2000
_VALID_RANGE_MC = range(-60_000, 150_000)  # millidegrees; a sensor that is off reads far outside
_MAX_RTC_OFFSET_S = 60  # the board's own crystal drifts by a few seconds a day
# The kernel's maximum error reaches this value without a time service, and after `date --set`.
_UNSYNCHRONISED_ERROR_US = 16_000_000


def read_boot_id() -> str | None:
    return read_kernel_file(Path("/proc/sys/kernel/random/boot_id")) or None


def read_serial_number(sysfs: Path = SYSFS) -> str:
    """Return the last digits of the board's serial number, or else of a MAC address, or ""."""
    address_paths = sorted(link.parent / "address" for link in sysfs.glob("class/net/*/device"))
    for path in (sysfs / "firmware/devicetree/base/serial-number", *address_paths):
        serial = "".join(filter(str.isalnum, read_kernel_file(path)))
        if serial.strip("0"):
            return serial[-SERIAL_DIGIT_COUNT:]
    return ""


def read_undervoltage(sysfs: Path = SYSFS) -> bool | None:
    """Return whether a Raspberry Pi's supply voltage is low now; None without a detector."""
    # The Zero range has the driver but no detector, so its sensor never reports a low voltage.
    if "Raspberry Pi Zero" in read_kernel_file(sysfs / "firmware/devicetree/base/model"):
        return None
    for name_path in sysfs.glob("class/hwmon/*/name"):
        if read_kernel_file(name_path) == "rpi_volt":
            alarm = read_kernel_file(name_path.with_name("in0_lcrit_alarm"))
            return alarm == "1" if alarm else None
    return None


def read_temperature_c(sysfs: Path = SYSFS) -> float | None:
    """Return the temperature of the hottest thermal zone, which on a Pi is its processor."""
    readings_mc = map(read_kernel_integer, sysfs.glob("class/thermal/thermal_zone*/temp"))
    valid_mc = [value for value in readings_mc if value is not None and value in _VALID_RANGE_MC]
    return round(max(valid_mc) / 1000, 1) if valid_mc else None


def has_network_time() -> bool:
    """Return whether timesyncd, chrony or ntpd has synchronised the kernel's clock."""
    import ctypes  # imported on use: `status` does not need it

    timex = (ctypes.c_long * 64)()  # struct timex: modes (0 only reads), offset, freq, maxerror...
    return bool(ctypes.CDLL(None).adjtimex(timex) >= 0 and timex[3] < _UNSYNCHRONISED_ERROR_US)


def has_hardware_time(sysfs: Path = SYSFS, system_utc: float | None = None) -> bool:
    """Return whether a real-time clock has a valid time that agrees with the system's."""
    system_utc = system_utc or time.time()
    return any(
        int(text) > _MIN_VALID_UTC and abs(int(text) - system_utc) < _MAX_RTC_OFFSET_S
        for text in map(read_kernel_file, sysfs.glob("class/rtc/*/since_epoch"))
        if text.isdigit()
    )


def find_existing_parent(path: Path) -> Path:
    return next(parent for parent in path.resolve().parents if parent.exists())


def get_free_bytes(path: Path) -> int:
    """Return the free space on the disk of `path`, which need not exist."""
    return shutil.disk_usage(find_existing_parent(path)).free


def read_memory_bytes() -> int:
    """Return the resident and swapped memory of this process and its children; 0 off Linux."""
    # Not every kernel has /proc/PID/task/PID/children. The service sees only its own processes.
    pid_pattern = re.compile(rf"^(?:Pid|PPid):\s*{os.getpid()}$", re.MULTILINE)
    return sum(
        1024 * int(size_kib)
        for status in map(read_kernel_file, Path("/proc").glob("[0-9]*/status"))
        if pid_pattern.search(status)
        for size_kib in re.findall(r"^(?:VmRSS|VmSwap):\s*(\d+)", status, re.MULTILINE)
    )


def read_peak_memory_mb() -> float | None:
    """Return this process's peak resident MiB on Linux. `getrusage` would include its parent's."""
    match = re.search(r"VmHWM:\s*(\d+)", read_kernel_file(Path("/proc/self/status")))
    return round(int(match[1]) / 1024, 1) if match else None


def read_kernel_integer(path: Path) -> int | None:
    text = read_kernel_file(path)
    return int(text) if re.fullmatch("-?[0-9]{1,20}", text) else None


def read_kernel_file(path: Path) -> str:
    """Return the stripped text of an attribute, or "" if it cannot be read."""
    try:
        return path.read_text("ascii", "ignore").strip()
    except OSError:  # also raised by a real-time clock whose oscillator has stopped
        return ""
