"""The headline, and the line below it. Neither may imply more than was assessed."""

from cudlog_herd.alerts.alert import AlertCategory, AlertKind
from cudlog_herd.alerts.messages import format_age, format_local_time
from cudlog_herd.report.view_model import ReportView


def format_headline(view: ReportView) -> str:
    """Return the most urgent facts: stale data, cows and groups, or else devices."""
    assessment = view.assessment
    clauses = []
    if assessment.is_stale and assessment.last_data_s:
        clauses.append(f"no data for {format_age(view.requested_s - assessment.last_data_s)}")
    if cow_count := view.count_tasks(AlertCategory.COW, AlertCategory.HALTER):
        clauses.append(f"{_format_count(cow_count, 'cow')} to look at")
    groups = [task.group for task in view.tasks if task.category == AlertCategory.GROUP]
    if groups and not assessment.is_stale:
        is_whole_herd = all(status.group in groups for status in view.animals)
        subject = "1 group is" if len(groups) == 1 else f"{len(groups)} groups are"
        clauses.append(f"{'the whole herd is' if is_whole_herd else subject} chewing less")
    if not clauses and (device_count := _count_faulty_devices(view)):
        clauses.append(f"{_format_count(device_count, 'device')} to check")
    if not clauses and (batteries := _format_battery_count(view)):
        clauses.append(batteries)
    if _get_alerts_start_s(view):
        return ", with ".join(["Logging has begun", *clauses])
    if clauses:
        return ", and ".join(clauses).capitalize()
    if not view.animals:
        return "No cows at this time" if view.has_any_data else "No cows yet"
    if not view.assessed_animals:
        return "No cow can be assessed"
    if len(view.assessed_animals) < len(view.animals):
        return f"No alerts in the {_format_count(len(view.assessed_animals), 'cow')} assessed"
    return "No cow needs attention"


def list_totals(view: ReportView) -> list[str]:
    """Return the facts below the headline."""
    totals = []
    if start_s := _get_alerts_start_s(view):
        totals.append(f"Alerts about chewing start on {format_local_time(start_s, view.zone)}")
    elif view.animals:
        cows = _format_count(len(view.animals), "cow")
        totals.append(f"{len(view.assessed_animals)} of {cows} assessed")
    if device_count := _count_faulty_devices(view):
        totals.append(_format_count(device_count, "device fault"))
    if batteries := _format_battery_count(view):
        totals.append(batteries)
    return totals


def _get_alerts_start_s(view: ReportView) -> float | None:
    """Return None unless data is arriving and no animal can have a baseline yet."""
    is_logging = view.animals and not view.assessment.is_stale
    return view.assessment.alerts_start_s if is_logging else None


def _count_faulty_devices(view: ReportView) -> int:
    alerts = view.list_alerts(AlertCategory.DEVICE)
    return len(
        {alert.device or alert.animal for alert in alerts if alert.kind != AlertKind.BATTERY}
    )


def _format_battery_count(view: ReportView) -> str:
    count = sum(alert.kind == AlertKind.BATTERY for task in view.tasks for alert in task.alerts)
    return f"{count} {'battery' if count == 1 else 'batteries'} to change today" if count else ""


def _format_count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
