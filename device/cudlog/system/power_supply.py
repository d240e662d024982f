"""The battery gauge, from the kernel's power_supply class (ABI/testing/sysfs-class-power)."""

from pathlib import Path

import msgspec

from cudlog.system.hardware import SYSFS, read_kernel_file, read_kernel_integer

# Values of the attributes `status` and `capacity_level`, in lower case.
CHARGING, DISCHARGING, UNKNOWN_STATUS = "charging", "discharging", "unknown"
CRITICAL, LOW = "critical", "low"
_STATUSES = (DISCHARGING, CHARGING, "not charging", "full")  # in order of precedence
_LEVELS = (CRITICAL, LOW, "normal", "high", "full")
_BATTERY_TYPES = ("Battery", "UPS")
LOW_PERCENT = 20  # about four hours of a one-day pack


class Battery(msgspec.Struct, frozen=True):
    """The batteries that power the board. A gauge may lack `percent`, `level`, or both."""

    percent: int | None
    level: str | None
    status: str

    @property
    def is_low(self) -> bool:
        is_low = self.level in (CRITICAL, LOW)
        is_low |= self.percent is not None and self.percent <= LOW_PERCENT
        return is_low and self.status != CHARGING

    def __str__(self) -> str:
        charge = (self.level or "no reading") if self.percent is None else f"{self.percent}%"
        return charge if self.status == UNKNOWN_STATUS else f"{charge}, {self.status}"


def read_battery(sysfs: Path = SYSFS) -> Battery | None:
    """Return None without a gauge. Several packs give their mean charge and their highest level."""
    packs, has_external_power = [], False
    for directory in sorted(sysfs.glob("class/power_supply/*")):
        if read_kernel_file(directory / "scope") == "Device":  # a peripheral, such as a keyboard
            continue
        if read_kernel_file(directory / "type") not in _BATTERY_TYPES:
            has_external_power |= bool(read_kernel_integer(directory / "online"))
        elif read_kernel_integer(directory / "present") != 0:
            packs.append(directory)
    if not packs:
        return None
    percents = [percent for percent in map(_read_percent, packs) if percent is not None]
    levels, statuses = (
        {read_kernel_file(pack / attribute).lower() for pack in packs}
        for attribute in ("capacity_level", "status")
    )
    default_status = CHARGING if has_external_power else UNKNOWN_STATUS
    return Battery(
        round(sum(percents) / len(percents)) if percents else None,
        next((level for level in reversed(_LEVELS) if level in levels), None),
        next((status for status in _STATUSES if status in statuses), default_status),
    )


def _read_percent(directory: Path) -> float | None:
    if (percent := read_kernel_integer(directory / "capacity")) is not None:
        # An uncalibrated gauge reads a little over 100. 255 is what a failed I2C read returns.
        return min(percent, 100) if 0 <= percent < 255 else None
    for quantity in ("energy", "charge"):
        now, full = (read_kernel_integer(directory / f"{quantity}_{at}") for at in ("now", "full"))
        if now is not None and full and now >= 0 and full > 0:
            return min(100 * now / full, 100)
    return None
