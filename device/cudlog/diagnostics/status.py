"""The state of a device, derived from its committed rows. The microphone is never opened."""

import math
import sqlite3
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from cudlog.config import Config
from cudlog.daemon.faults import (
    COMMIT_FAILED,
    FAULT_MESSAGES,
    LOSS_STATES,
    NO_CHEWING,
    NOISE_ONLY,
    read_fault,
    read_warnings,
)
from cudlog.diagnostics import status_queries as queries
from cudlog.movements import LISTENING, SATURATED, SILENT
from cudlog.store.files import append_suffix, has_content, has_quarantined_database
from cudlog.store.identity import resolve_device_name
from cudlog.store.locking import get_marker_path, has_writer
from cudlog.store.reader import open_snapshot
from cudlog.store.rows import MICROPHONE, STARTING, UNCONFIRMED
from cudlog.system import hardware
from cudlog.system.power_supply import Battery, read_battery
from cudlog.system.uptime import get_uptime_s

# Device states, besides LISTENING, SILENT, SATURATED, STARTING, NOISE_ONLY and NO_CHEWING.
STOPPED = "stopped"
WAITING = "waiting for microphone"
LOSING_AUDIO = "losing audio"
STALLED = "stalled"
DISK_FULL = "disk full"

UNDERVOLTAGE_MESSAGE = "The supply voltage is low. Change the battery or the power cable."
LOW_BATTERY_MESSAGE = "The battery is low. Change it."
_STATE_MESSAGES = {
    LISTENING: "",
    STARTING: "Check again in 15 s.",
    DISK_FULL: "Free some space before restarting: movements are buffered in memory.",
    STALLED: "Nothing is being committed; journalctl -u cudlog shows why.",
    STOPPED: "Start it with sudo systemctl start cudlog, or cudlog run.",
}
_STALL_TIMEOUT_S = 45  # commits are 10 s apart, or 25 s while a frozen microphone is retried
_LOSS_WARNING_MIN = 1  # less lost audio than this in a day does not affect its totals
_MINUTE_MS = 60_000


@dataclass(frozen=True)
class ChannelStatus:
    """The fields are keys of `status --json`. Totals start at the device's local midnight."""

    channel: int
    animal: str | None
    state: str
    level_db: float | None
    listened_min: float
    movements: dict[str, int]
    gaps_min: dict[str, float]
    last_chewing_age_s: float | None
    """None if there was none in the last two logged days, or its time is unconfirmed."""
    signal_fault: str | None
    """NOISE_ONLY, NO_CHEWING or None."""

    @property
    def condition(self) -> str:
        """`state`, or `signal_fault` if that is the only fault."""
        return (self.state == LISTENING and self.signal_fault) or self.state


@dataclass(frozen=True)
class DeviceStatus:
    """The fields are the keys of `status --json`."""

    state: str
    device: str
    database: str
    free_mb: int
    undervoltage: bool | None
    last_audio_age_s: float | None
    clock: str | None
    model: str | None
    channels: list[ChannelStatus]
    warnings: list[str]
    battery: Battery | None
    temperature_c: float | None
    overrun_count: int
    """In the latest boot."""
    time_utc: float
    """The current time, by the clock of this boot if it has logged."""


def read_status(config: Config, uptime_s: float | None = None) -> DeviceStatus:
    """Return the status now, or at `uptime_s`. Raises StoreError for an unreadable database."""
    path = config.db.resolve()
    is_running, free_bytes = has_writer(path), hardware.get_free_bytes(path)
    clocks, spans, channels = [], [], []
    now_utc, commit_age_s, last_audio_age_s, overrun_count = time.time(), math.inf, None, 0
    daemon_warnings = read_warnings(path)
    if path.exists() or not is_running:
        with open_snapshot(config.db) as connection:
            if clocks := queries.read_live_clocks(connection):
                now_utc, commit_age_s = _get_commit_age(path, clocks[0], uptime_s or get_uptime_s())
                spans = queries.read_latest_spans(connection, clocks[0])
                channels = [
                    _read_channel(
                        connection,
                        clocks,
                        span,
                        now_utc,
                        commit_age_s,
                        daemon_warnings.signal_faults.get(span.channel),
                    )
                    for span in spans
                ]
                overrun_count = (
                    queries.count_overruns(connection, clocks[0], spans[0].channel) if spans else 0
                )
                audio_utc = queries.read_last_audio_utc(connection, clocks)
                last_audio_age_s = _compute_age_s(audio_utc, clocks[0], commit_age_s)
    state = _classify_state(path, channels, commit_age_s, free_bytes) if is_running else STOPPED
    free_mb, undervoltage = free_bytes // 10**6, hardware.read_undervoltage(config.sysfs)
    battery = read_battery(config.sysfs)
    warnings = {
        "Some times are unconfirmed, and daily totals leave them out. See cudlog clock.": any(
            clock.trust == UNCONFIRMED for clock in clocks
        ),
        f"Only {free_mb} MB is free. Free some space.": free_mb < config.min_free_mb,
        UNDERVOLTAGE_MESSAGE: undervoltage,
        LOW_BATTERY_MESSAGE: battery and battery.is_low,
        daemon_warnings.audio_error: daemon_warnings.audio_error,
        "A damaged database was set aside. Check the SD card.": has_quarantined_database(path),
    }
    return DeviceStatus(
        state=state,
        device=resolve_device_name(path),
        database=str(path),
        free_mb=free_mb,
        undervoltage=undervoltage,
        last_audio_age_s=last_audio_age_s,
        clock=clocks[0].trust if clocks else None,
        model=spans[-1].model if spans else None,
        channels=channels,
        warnings=[text for text, applies in warnings.items() if applies]
        + _format_loss_warnings(channels)
        + [
            f"Channel {channel.channel}: {FAULT_MESSAGES[channel.signal_fault]}"
            for channel in channels
            if channel.signal_fault in FAULT_MESSAGES
        ],
        battery=battery,
        temperature_c=hardware.read_temperature_c(config.sysfs),
        overrun_count=overrun_count,
        time_utc=round(now_utc, 3),
    )


def describe_state(status: DeviceStatus) -> str:
    """Return the state, followed by its cause and its fix."""
    path = Path(status.database)
    if status.state in _STATE_MESSAGES:
        detail = read_fault(path, COMMIT_FAILED) if status.state == STALLED else ""
        return f"{status.state}. {detail or _STATE_MESSAGES[status.state]}".strip()
    span_state = _find_span_fault(status.channels)
    heading = status.state if status.state == span_state else f"{status.state} ({span_state})"
    return f"{heading}. {read_fault(path, span_state) or FAULT_MESSAGES.get(span_state, '')}"


def _find_span_fault(channels: Sequence[ChannelStatus]) -> str:
    states = [item.state for item in channels] + [item.condition for item in channels]
    return next((state for state in states if state != LISTENING), LISTENING)


def _compute_age_s(
    time_utc: float | None, clock: queries.LiveClock, commit_age_s: float
) -> float | None:
    if time_utc is None:
        return None
    return round(max(0.0, commit_age_s + clock.end_utc - time_utc), 1)


def _classify_state(
    path: Path, channels: Sequence[ChannelStatus], commit_age_s: float, free_bytes: int
) -> str:
    """Return the state of a device whose daemon is running."""
    if free_bytes < hardware.MIN_FREE_BYTES:
        return DISK_FULL
    running_s = time.time() - get_marker_path(path).stat().st_mtime
    if 0 <= running_s < min(commit_age_s, _STALL_TIMEOUT_S):
        return STARTING
    if commit_age_s > _STALL_TIMEOUT_S:
        return STALLED
    span_state = _find_span_fault(channels)
    if span_state in (LISTENING, SILENT, SATURATED, STARTING, NOISE_ONLY, NO_CHEWING):
        return span_state
    return LOSING_AUDIO if span_state in LOSS_STATES else WAITING


def _get_commit_age(path: Path, clock: queries.LiveClock, uptime_s: float) -> tuple[float, float]:
    """Return the current Unix time according to `clock`, and the age of its last commit."""
    if clock.fingerprint and clock.fingerprint == hardware.read_boot_id():
        # Within a boot, uptime gives correct ages even when the wall clock is wrong.
        now_utc = clock.origin_utc + uptime_s
        return now_utc, now_utc - clock.end_utc
    # A pipe can have any start time, so use the modification time of the files.
    now_utc = time.time()
    files = filter(has_content, (path, append_suffix(path, "-wal")))
    age_s = now_utc - max(file.stat().st_mtime for file in files)
    return now_utc, max(age_s, now_utc - clock.end_utc) if clock.source == MICROPHONE else age_s


def _read_channel(
    connection: sqlite3.Connection,
    clocks: Sequence[queries.LiveClock],
    span: queries.LatestSpan,
    now_utc: float,
    commit_age_s: float,
    signal_fault: str | None,
) -> ChannelStatus:
    chewing_utc = queries.read_last_chewing_utc(connection, clocks, span.channel)
    last_chewing_age_s = _compute_age_s(chewing_utc, clocks[0], commit_age_s)
    local_time = datetime.fromtimestamp(now_utc)  # noqa: DTZ006
    midnight_utc = local_time.replace(hour=0, minute=0, second=0, microsecond=0).timestamp()
    clocks = [clock for clock in clocks if clock.end_utc > midnight_utc]
    durations_ms, stopped_ms = queries.sum_span_durations(
        connection, clocks, span.channel, midnight_utc
    )
    durations_ms[STOPPED] = stopped_ms
    minutes = {state: round(total_ms / _MINUTE_MS, 1) for state, total_ms in durations_ms.items()}
    return ChannelStatus(
        channel=span.channel,
        animal=span.animal,
        state=span.state,
        level_db=None if span.level_cb is None else span.level_cb / 10,
        listened_min=minutes.pop(LISTENING, 0.0),
        movements=dict(queries.count_movements(connection, clocks, span.channel, midnight_utc)),
        gaps_min={state: total for state, total in minutes.items() if total},
        last_chewing_age_s=last_chewing_age_s,
        signal_fault=signal_fault,
    )


def _format_loss_warnings(channels: Sequence[ChannelStatus]) -> list[str]:
    """Report intermittent loss, which the last span may not show. It affects all channels."""
    return [
        f"{minutes} min of audio was lost today ({state}). {FAULT_MESSAGES[state]}"
        for channel in channels[:1]
        for state, minutes in channel.gaps_min.items()
        if state in LOSS_STATES and minutes >= _LOSS_WARNING_MIN
    ]
