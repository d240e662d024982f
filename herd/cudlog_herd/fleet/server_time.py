"""Confirmation of the current boot's time from the server that a device pushes to."""

from collections.abc import Sequence
from pathlib import Path

from cudlog.errors import DataError
from cudlog.formats.datetimes import format_time
from cudlog.store.clock_correction import (
    MAX_OVERLAP_S,
    Boot,
    find_current_boot,
    read_boots,
    store_clocks,
)
from cudlog.store.rows import MICROPHONE, NETWORK, UNCONFIRMED
from cudlog.system.uptime import get_uptime_s
from cudlog.units import DAY_S
from cudlog_herd.sync.destinations import SftpDestination

_MAX_EXCHANGE_S = 30  # the error of a measurement is at most half of its duration
MAX_UNUSED_DAYS = 400  # a device may be stored from one season to the next


def measure_origin_utc(destination: SftpDestination, directory: str) -> float | None:
    """Return the server's Unix time at this machine's uptime 0, or None if it is not measurable."""
    start_s = get_uptime_s()
    server_utc = destination.read_server_utc(directory)
    end_s = get_uptime_s()
    if server_utc is None or end_s - start_s > _MAX_EXCHANGE_S:
        return None
    return round(server_utc - (start_s + end_s) / 2, 3)


def confirm_current_boot(
    path: Path, origin_utc: float, server: str, installed_utc: float | None = None
) -> bool:
    """Give the current boot `origin_utc` if it is unconfirmed, and return whether it was.

    Raises DataError if the time is implausible. `installed_utc` is when cudlog was installed.
    """
    boots = read_boots(path)
    boot = find_current_boot(boots)
    if boot is None or boot.clock.trust != UNCONFIRMED:
        return False
    installed_utc = installed_utc or Path(__file__).stat().st_mtime
    if conflict := _find_conflict(origin_utc, boot, boots, installed_utc):
        server_time = format_time(origin_utc + get_uptime_s())
        raise DataError(f"The time of {server}, {server_time}, was refused: it is {conflict}.")
    store_clocks(path, [boot.clock.replace_origin(origin_utc, NETWORK)], f"server {server}")
    return True


def _find_conflict(
    origin_utc: float, current: Boot, boots: Sequence[Boot], installed_utc: float
) -> str | None:
    # A day allows for a clock that was set to local time.
    if origin_utc + get_uptime_s() < installed_utc - DAY_S:
        return "before cudlog was installed"
    latest_utc, elapsed_s = max(installed_utc, current.clock.origin_utc or 0), 0.0
    for boot in reversed(boots):
        if boot.number < current.number and boot.clock.source == MICROPHONE:
            elapsed_s += boot.end_s
            if boot.confirmed_origin_utc is not None:
                if origin_utc < boot.confirmed_origin_utc + elapsed_s - MAX_OVERLAP_S:
                    return f"too early for the confirmed time of boot {boot.number}"
                latest_utc = max(latest_utc, boot.confirmed_origin_utc + elapsed_s)
                break
    if origin_utc > latest_utc + MAX_UNUSED_DAYS * DAY_S:
        return f"over {MAX_UNUSED_DAYS} days after the last time that the device knows"
    return None
