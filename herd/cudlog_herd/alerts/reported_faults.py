"""Alerts from the status record that a device pushes."""

from collections.abc import Iterator
from datetime import tzinfo

from cudlog.daemon.faults import FAULT_MESSAGES, NO_CHEWING, NOISE_ONLY
from cudlog.diagnostics import status as states
from cudlog.diagnostics.status_record import UNREADABLE, StatusRecord
from cudlog.movements import SATURATED, SILENT
from cudlog.store.rows import STARTING
from cudlog.units import HOUR_S, MINUTE_S
from cudlog_herd.alerts.alert import Alert, AlertKind
from cudlog_herd.alerts.messages import format_age, format_local_time
from cudlog_herd.formats.device_report import DeviceReport
from cudlog_herd.store.device_reports import DatedReport

_MIN_FREE_MB = 100  # below the floor at which a device deletes its kept audio
_MAX_TEMPERATURE_C = 80  # a Raspberry Pi starts to throttle
_MAX_OVERRUNS_PER_HOUR = 10  # each loses about 2 s
_MAX_CLOCK_ERROR_S = 5 * MINUTE_S  # far above the drift of a real-time clock in a season
_RESTART_ADVICE = "Disconnect and reconnect its battery. If the fault returns, replace its SD card."
# state: (title, advice)
_DEVICE_FAULTS = {
    states.STOPPED: ("Not logging", _RESTART_ADVICE),
    states.STALLED: ("Not logging", _RESTART_ADVICE),
    states.DISK_FULL: ("SD card full", "Free some space on its SD card, or replace the card."),
    UNREADABLE: ("Not logging", _RESTART_ADVICE),
}
_MICROPHONE_FAULTS = {
    NOISE_ONLY: ("Microphone hears only noise", FAULT_MESSAGES[NOISE_ONLY]),
    SILENT: ("Microphone not hearing", FAULT_MESSAGES[SILENT]),
    SATURATED: ("Microphone overloaded", FAULT_MESSAGES[SATURATED]),
    states.WAITING: ("Microphone not found", "Check the plug and the cable of its audio adapter."),
}


def describe_report(
    latest: DatedReport, channel_number: int, zone: tzinfo, *, include_device: bool
) -> Iterator[Alert]:
    """Yield the alerts of one channel and, with `include_device`, those of the whole device."""
    status = latest.report.status
    faults = list(_find_channel_faults(status, channel_number))
    if include_device:
        faults += [*_find_device_faults(status), *_find_clock_faults(latest.report)]
    for kind, title, finding, advice in faults:
        yield Alert(kind, title, f"On {format_local_time(latest.time_s, zone)}, {finding}", advice)


type _Fault = tuple[AlertKind, str, str, str]
"""The kind, the title, the end of the sentence that gives the reason, and the advice."""


def _find_channel_faults(status: StatusRecord, channel_number: int) -> Iterator[_Fault]:
    channel = next((item for item in status.channels if item.channel == channel_number), None)
    if channel is None or status.state in (*_DEVICE_FAULTS, STARTING):
        return
    conditions = (
        status.state == states.WAITING and status.state,
        channel.state,
        channel.signal_fault,
    )
    if condition := next((item for item in conditions if item in _MICROPHONE_FAULTS), None):
        title, advice = _MICROPHONE_FAULTS[condition]
        yield AlertKind.DEAF, title, f"its state was {condition!r}.", advice
    elif channel.signal_fault == NO_CHEWING:
        age_s = channel.last_chewing_age_s
        finding = f"it had heard no chewing for {format_age(age_s) if age_s else 'hours'}."
        yield AlertKind.HALTER, "Check halter and cow", finding, FAULT_MESSAGES[NO_CHEWING]


def _find_device_faults(status: StatusRecord) -> Iterator[_Fault]:
    is_shutting_down = status.state == states.STOPPED and status.battery and status.battery.is_low
    if status.state in _DEVICE_FAULTS and not is_shutting_down:
        title, advice = _DEVICE_FAULTS[status.state]
        yield AlertKind.FAULT, title, f"its state was {status.state!r}.", advice
    elif status.free_mb < _MIN_FREE_MB:
        advice = _DEVICE_FAULTS[states.DISK_FULL][1]
        yield AlertKind.FAULT, "SD card nearly full", f"it had {status.free_mb} MB free.", advice
    if status.undervoltage:
        advice = "Change its battery or its power cable."
        yield AlertKind.FAULT, "Low voltage", "its supply voltage was low.", advice
    if (status.temperature_c or 0) >= _MAX_TEMPERATURE_C:
        finding = f"its processor was at {status.temperature_c:.0f} °C."
        yield AlertKind.FAULT, "Overheating", finding, "Shade its case, and check its battery."
    if status.overrun_count > _MAX_OVERRUNS_PER_HOUR * max(1, status.uptime_s / HOUR_S):
        finding = (
            f"it had lost audio {status.overrun_count} times in {format_age(status.uptime_s)}."
        )
        yield AlertKind.FAULT, "Losing audio", finding, "Check its audio adapter and its power."


def _find_clock_faults(report: DeviceReport) -> Iterator[_Fault]:
    title, advice = "Clock not trusted", "Check the server's clock, and then the device's."
    if report.clock_error:
        yield AlertKind.CLOCK, title, f"it reported: {report.clock_error}", advice
    elif report.server_utc and report.confirmed_utc:
        error_s = abs(report.server_utc - report.confirmed_utc)
        if error_s > _MAX_CLOCK_ERROR_S:
            finding = f"its clock differed from the server's by {format_age(error_s)}."
            yield AlertKind.CLOCK, title, finding, advice
