"""The table of `cudlog fleet`: each device's last status record, and the reasons to visit it."""

from collections import defaultdict
from dataclasses import replace
from datetime import UTC, tzinfo

from natsort import natsorted

from cudlog.formats.datetimes import format_time
from cudlog.units import HOUR_S, MINUTE_S
from cudlog_herd.alerts.alert import Alert, AlertCategory
from cudlog_herd.alerts.assessment import assess_herd
from cudlog_herd.alerts.equipment import DeviceState
from cudlog_herd.farm import Farm
from cudlog_herd.store.database import HerdConnection
from cudlog_herd.store.device_reports import DatedReport

# fmt: off
FLEET_COLUMNS = (
    "device", "animal", "in_use", "needs_visit", "visit", "reason", "advice", "state", "last_push",
    "last_data", "battery_pct", "battery_left_h", "software", "model", "uptime_h", "free_mb",
    "temperature_c", "level_db", "overruns", "last_chewing_min", "clock", "deployment",
    "deployment_serial", "notes",
)
BRIEF_COLUMNS = (
    "device", "animal", "state", "last_push", "battery_pct", "battery_left_h", "model",
    "deployment", "visit",
)
# fmt: on


def list_fleet_rows(
    herd: HerdConnection, farm: Farm, at_s: float, now_s: float
) -> list[dict[str, object]]:
    """Return a row of FLEET_COLUMNS for each device channel. Those that need a visit are first."""
    zone = farm.zone or UTC
    assessment = assess_herd(herd, replace(farm, zone=zone), at_s, now_s)
    alerts = defaultdict(list)
    for alert in assessment.alerts:
        if alert.category in (AlertCategory.HALTER, AlertCategory.DEVICE):
            alerts[alert.device].append(alert)
    devices = natsorted(assessment.devices, lambda device: (not alerts[device.label], device.label))
    return [_format_row(device, alerts[device.label], zone, at_s) for device in devices]


def _format_row(
    device: DeviceState, alerts: list[Alert], zone: tzinfo, at_s: float
) -> dict[str, object]:
    empty_s = device.battery.empty_s if device.battery else None
    return dict.fromkeys(FLEET_COLUMNS) | {
        "device": device.label,
        "animal": device.animal,
        "in_use": device.in_use,
        "needs_visit": bool(alerts),
        "visit": "; ".join(alert.title for alert in alerts) or None,
        "reason": " ".join(alert.reason for alert in alerts) or None,
        "advice": " ".join(dict.fromkeys(alert.advice for alert in alerts)) or None,
        "last_data": device.last_data_s and format_time(device.last_data_s, zone),
        "battery_left_h": empty_s and round(max(empty_s - at_s, 0) / HOUR_S),
        **(_format_report(device.report, device.channel, zone) if device.report else {}),
    }


def _format_report(latest: DatedReport, channel_number: int, zone: tzinfo) -> dict[str, object]:
    status, deployment = latest.report.status, latest.report.deployment
    channel = next((item for item in status.channels if item.channel == channel_number), None)
    chewing_age_s = channel.last_chewing_age_s if channel else None
    notes = list(status.warnings)
    if deployment and deployment.message:
        notes.append(str(deployment))
    return {
        "state": status.state,
        "last_push": format_time(latest.time_s, zone),
        "battery_pct": status.battery and status.battery.percent,
        "software": status.software,
        "model": status.model,
        "uptime_h": round(status.uptime_s / HOUR_S, 1),
        "free_mb": status.free_mb,
        "temperature_c": status.temperature_c,
        "level_db": channel and channel.level_db,
        "overruns": status.overrun_count,
        "last_chewing_min": chewing_age_s and round(chewing_age_s / MINUTE_S),
        "clock": status.clock,
        "deployment": deployment and str(deployment.outcome),
        "deployment_serial": deployment and deployment.serial,
        "notes": " ".join(notes) or None,
    }
