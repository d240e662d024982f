"""The small record of a device's state that each push carries."""

import time
from dataclasses import asdict

import msgspec

from cudlog.config import Config
from cudlog.diagnostics.status import read_status
from cudlog.errors import StoreError
from cudlog.store.identity import resolve_device_name
from cudlog.system import hardware
from cudlog.system.power_supply import Battery, read_battery
from cudlog.system.uptime import get_uptime_s

UNREADABLE = "unreadable database"


class ChannelRecord(msgspec.Struct, frozen=True, kw_only=True):
    """The fields are those of ChannelStatus."""

    channel: int
    animal: str | None
    state: str
    level_db: float | None
    last_chewing_age_s: float | None
    signal_fault: str | None


class StatusRecord(msgspec.Struct, frozen=True, kw_only=True):
    """Most fields are those of DeviceStatus. Ages are right even if `time_utc` is unconfirmed."""

    device: str
    software: str
    model: str | None = None
    state: str
    time_utc: float
    clock: str | None = None
    boot_id: str | None
    uptime_s: float
    battery: Battery | None
    undervoltage: bool | None
    temperature_c: float | None
    free_mb: int
    overrun_count: int = 0
    last_audio_age_s: float | None = None
    channels: list[ChannelRecord] = []
    warnings: list[str] = []


def build_status_record(config: Config) -> StatusRecord:
    """Return the state now. A missing or corrupt database gives the state UNREADABLE."""
    from importlib.metadata import version  # imported on use: it loads slowly

    uptime_s = get_uptime_s()
    try:
        fields = asdict(read_status(config, uptime_s))
    except (StoreError, OSError) as error:
        fields = {
            "device": resolve_device_name(config.db),
            "state": UNREADABLE,
            "time_utc": time.time(),
            "battery": read_battery(config.sysfs),
            "undervoltage": hardware.read_undervoltage(config.sysfs),
            "temperature_c": hardware.read_temperature_c(config.sysfs),
            "free_mb": hardware.get_free_bytes(config.db) // 10**6,
            "warnings": [str(error)],
        }
    fields |= {
        "software": version("cudlog"),
        "boot_id": hardware.read_boot_id(),
        "uptime_s": round(uptime_s, 1),
    }
    return msgspec.convert(fields, StatusRecord)
