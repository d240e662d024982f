"""The record of a device's state that each push writes beside its parcels, as JSON."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import msgspec

from cudlog.diagnostics.status_record import StatusRecord
from cudlog.errors import FormatError
from cudlog.store.clock_correction import Boot
from cudlog.store.rows import UNCONFIRMED
from cudlog.units import DAY_S, HOUR_S

MAX_REPORTED_BOOTS = 100  # three months of daily battery changes, in at most 15 kB
_MAX_FILE_BYTES = 200_000
_MAX_NUMBER = 1e11  # above any Unix time that can be formatted as a date before the year 5000
_MAX_UPTIME_S = 10_000 * DAY_S
_MIN_TIME_S = _MAX_UPTIME_S + DAY_S  # Windows cannot format a boot's start before 1970

type _Integer = Annotated[int, msgspec.Meta(ge=0, le=2**62)]


class DeploymentOutcome(StrEnum):
    APPLIED = "applied"
    PENDING = "pending"
    ROLLED_BACK = "rolled back"
    REFUSED = "refused"


class DeploymentResult(msgspec.Struct, frozen=True):
    serial: _Integer
    outcome: DeploymentOutcome
    message: str = ""

    def __str__(self) -> str:
        return f"Deployment {self.serial}: {self.outcome}. {self.message}".strip()


class BootRecord(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a parcel does not say about its clock."""

    clock: str
    number: _Integer
    dated_by: str | None = None
    origin_utc: float | None = None
    """The origin that `dated_by` gave."""


def create_boot_record(boot: Boot) -> BootRecord:
    origin_utc = boot.clock.origin_utc if boot.dated_by else None
    return BootRecord(boot.clock.uid, boot.number, boot.dated_by, origin_utc)


class DeviceReport(msgspec.Struct, frozen=True, omit_defaults=True):
    status: StatusRecord
    server_utc: float | None = None
    """The server's time at `status.time_utc`, if it was measured."""
    clock_error: str | None = None
    """The reason why the server's time was refused."""
    deployment: DeploymentResult | None = None
    boots: list[BootRecord] = []

    def __post_init__(self) -> None:
        status = self.status
        numbers = [status.time_utc, self.server_utc, status.free_mb, status.overrun_count]
        numbers += [status.last_audio_age_s, status.temperature_c]
        for channel in status.channels:
            numbers += [channel.channel, channel.level_db, channel.last_chewing_age_s]
        if not all(abs(number or 0) < _MAX_NUMBER for number in numbers):
            raise ValueError(f"a number exceeds {_MAX_NUMBER:g}")
        percent = (status.battery and status.battery.percent) or 0
        if not (0 <= status.uptime_s < _MAX_UPTIME_S and 0 <= percent <= 100):
            raise ValueError(f"invalid uptime_s={status.uptime_s} or percent={percent}")

    @property
    def confirmed_utc(self) -> float | None:
        return None if self.status.clock in (None, UNCONFIRMED) else self.status.time_utc

    def estimate_time_s(self, modified_s: float, now_s: float) -> float:
        """Return when it was written: the first available time that is not in the future."""
        server_utc = None if self.clock_error else self.server_utc
        times_s = filter(None, (server_utc, self.confirmed_utc, modified_s))
        return next((time_s for time_s in times_s if _MIN_TIME_S < time_s < now_s + HOUR_S), now_s)


def read_device_report(path: Path) -> DeviceReport:
    """Raises FormatError if the file is corrupt, too large, or has a value out of range."""
    with path.open("rb") as file:
        content = file.read(_MAX_FILE_BYTES)
    try:
        return msgspec.json.decode(content, type=DeviceReport)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise FormatError(
            f"{path} is damaged ({str(error)[:100]}). Its device's next push replaces it."
        ) from error
