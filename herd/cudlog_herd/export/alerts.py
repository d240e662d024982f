"""Selection of alerts for export, and their table rows."""

import math
from datetime import tzinfo

from cudlog.formats.datetimes import format_time
from cudlog_herd.alerts.alert import Alert
from cudlog_herd.alerts.assessment import Assessment, assess_herd
from cudlog_herd.export.selection import ExportSelection
from cudlog_herd.summary.table import Row

# fmt: off
ALERT_COLUMNS = (
    "category", "kind", "animal", "device", "start", "end", "change_pct", "title", "reason",
    "group", "last_known", "closed_as",
)
# fmt: on


def select_alerts(selection: ExportSelection, now_s: float) -> tuple[list[Alert], Assessment]:
    """Return the alerts active at the end of the selection, and the assessment behind them.

    If the selection has a start, alerts that ended after it follow, the latest first.
    """
    since_s = selection.start_s if math.isfinite(selection.start_s) else math.inf
    at_s = min(selection.end_s, now_s)
    assessment = assess_herd(selection.herd, selection.farm, at_s, now_s, since_s)
    ended = assessment.ended_alerts
    alerts = assessment.alerts + sorted(ended, key=lambda alert: -(alert.start_s or 0))
    if selection.has_animal_filter:
        alerts = [alert for alert in alerts if alert.animal in selection.animals]
    return alerts, assessment


def format_alert_row(alert: Alert, zone: tzinfo) -> Row:
    """Return a row of ALERT_COLUMNS."""
    start, end = (time_s and format_time(time_s, zone) for time_s in (alert.start_s, alert.end_s))
    change_pct = alert.change and round(100 * alert.change, 1)
    subject = (alert.category, alert.kind, alert.animal, alert.device)
    last_known = (
        format_time(alert.measured_s, zone) if alert.is_last_known and alert.measured_s else None
    )
    state = (alert.group, last_known, alert.closure and alert.closure.reason)
    values = (*subject, start, end, change_pct, alert.title, alert.reason, *state)
    return dict(zip(ALERT_COLUMNS, values, strict=True))
