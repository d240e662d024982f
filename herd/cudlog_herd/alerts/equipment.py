"""Rules for device faults. Times are Unix seconds."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from cudlog.units import DAY_S, HOUR_S
from cudlog_herd.alerts.batteries import BatteryForecast, forecast_battery
from cudlog_herd.store.allocations import resolve_animal
from cudlog_herd.store.boots import read_herd_boots
from cudlog_herd.store.database import HerdConnection
from cudlog_herd.store.device_reports import DatedReport, read_latest_reports
from cudlog_herd.store.episode_inputs import DeviceLog, read_device_logs
from cudlog_herd.store.inventory import DeviceChannel, list_devices
from cudlog_herd.timeline.reader import AnimalTimeline
from cudlog_herd.timeline.source_merge import EXCLUDED_PREFIX

# A cow may be in network range only at milking, and two milkings can be 14 hours apart.
STALE_AFTER_S = 16 * HOUR_S
# Shorter durations occur at a restart, or before the network has confirmed the clock.
MIN_DAILY_LOSS_S = 2 * HOUR_S
MIN_ONGOING_LOSS_S = HOUR_S // 2
MIN_UNDATED_S = HOUR_S // 2
MAX_CLOCK_LEAD_S = HOUR_S  # tolerance between a device's clock and the workstation's


@dataclass(frozen=True, slots=True)
class DeviceState:
    """One channel of a live device, at the assessed time."""

    label: str
    animal: str | None
    in_use: bool
    """False before its first data, after its animal's assignment or stay, and in an exclusion."""
    last_data_s: float | None
    """The end of its dated data before the assessed time."""
    final_data_s: float | None
    """The end of all its dated data."""
    undated_s: float
    name: str = ""
    channel: int = 1
    report: DatedReport | None = None
    """The last status record of its device."""
    battery: BatteryForecast | None = None

    def get_current_report(self, at_s: float) -> DatedReport | None:
        """Return `report`, unless it is stale or much older than the device's data."""
        min_time_s = max(at_s - STALE_AFTER_S, (self.last_data_s or 0) - MAX_CLOCK_LEAD_S)
        return self.report if self.report and self.report.time_s >= min_time_s else None


@dataclass(frozen=True)
class UndatedLog:
    duration_s: float
    last_data_s: float | None


@dataclass(frozen=True)
class FutureData:
    lead_s: float


@dataclass(frozen=True)
class MissingData:
    """`last_data_s` is None if the device has never sent data."""

    last_data_s: float | None
    duration_s: float = 0.0


@dataclass(frozen=True)
class MicrophoneFault:
    """The device ran without usable audio for `lost_s` of its last 24 hours."""

    start_s: float
    is_ongoing: bool
    lost_s: int
    state: str
    """The span state that accounts for most of `lost_s`."""


def read_device_states(herd: HerdConnection, at_s: float, now_s: float) -> list[DeviceState]:
    logs, states = read_device_logs(herd, at_s), []
    devices, boots = list_devices(herd, at_s), read_herd_boots(herd)
    reports = read_latest_reports(herd, at_s if _is_past(at_s, now_s) else now_s + MAX_CLOCK_LEAD_S)
    # A device whose database is unreadable has sent only status records.
    devices += [
        DeviceChannel(name, 1, None, True, None, 0.0)
        for name in sorted(reports.keys() - {device.name for device in devices})
    ]
    for device in devices:
        log = logs.get((device.name, device.channel), DeviceLog())
        logged_animal = log.logged_animal if log.last_data_s else device.animal
        animal = resolve_animal(herd, device.name, device.channel, logged_animal, at_s)
        is_later = _is_past(at_s, now_s) and device.last_data_s and not log.last_data_s
        in_use = device.in_use and bool(animal or not device.animal) and not is_later
        times_s = log.last_data_s, device.last_data_s, device.undated_s
        report = reports.get(device.name)
        battery = forecast_battery(boots.get(device.name, ()), report, at_s)
        state = DeviceState(device.label, animal, in_use, *times_s, device.name, device.channel)
        states.append(replace(state, report=report, battery=battery))
    return states


def find_device_faults(
    device: DeviceState, at_s: float, now_s: float
) -> Iterator[UndatedLog | FutureData | MissingData]:
    """Yield the faults at `at_s`."""
    if not device.in_use:
        return
    last_data_s, final_data_s = device.last_data_s, device.final_data_s
    # Undated data has no time. At a past time, it matters only to a device that sent none since.
    is_past = _is_past(at_s, now_s)
    undated_s = 0 if is_past and final_data_s and final_data_s >= at_s else device.undated_s
    if undated_s >= MIN_UNDATED_S:
        yield UndatedLog(undated_s, last_data_s)
    elif not is_past and final_data_s and final_data_s > now_s + MAX_CLOCK_LEAD_S:
        yield FutureData(final_data_s - now_s)
    if not final_data_s and not undated_s:
        yield MissingData(None)
    # Undated data may belong to the time after `last_data_s`.
    elif last_data_s and at_s - last_data_s - undated_s > STALE_AFTER_S:
        yield MissingData(last_data_s, at_s - last_data_s)


def _is_past(at_s: float, now_s: float) -> bool:
    return now_s - at_s > MAX_CLOCK_LEAD_S


def find_microphone_fault(timeline: AnimalTimeline, last_data_s: float) -> MicrophoneFault | None:
    """Examine the 24 hours before `last_data_s`."""
    gaps = [
        gap._replace(end_s=min(gap.end_s, last_data_s))
        for gap in timeline.gaps
        if gap.start_s < last_data_s and not gap.reason.startswith(EXCLUDED_PREFIX)
    ]
    recent_gaps = [gap for gap in gaps if gap.end_s > last_data_s - DAY_S]
    if not recent_gaps:
        return None
    lost_s: Counter[str] = Counter()
    for gap in recent_gaps:
        lost_s[gap.reason] += round(gap.end_s - max(gap.start_s, last_data_s - DAY_S))
    listening = timeline.listening[timeline.listening[:, 0] < last_data_s]
    last_audio_s = float(listening[-1, 1]) if len(listening) else gaps[0].start_s
    is_ongoing = (
        recent_gaps[-1].end_s == last_data_s and last_data_s - last_audio_s >= MIN_ONGOING_LOSS_S
    )
    if not is_ongoing and lost_s.total() < MIN_DAILY_LOSS_S:
        return None
    [(state, _)] = lost_s.most_common(1)
    start_s = last_audio_s if is_ongoing else recent_gaps[0].start_s
    return MicrophoneFault(start_s, is_ongoing, lost_s.total(), state)
