"""The to-do list: one task for each cow, group or device that has an active alert."""

from collections.abc import Sequence
from dataclasses import dataclass

from natsort import natsorted

from cudlog_herd.alerts.alert import Alert, AlertCategory, AlertKind
from cudlog_herd.alerts.assessment import Assessment


@dataclass(frozen=True)
class Task:
    alerts: list[Alert]
    """By priority. The first one gives the task its title."""
    group: str | None

    @property
    def animal(self) -> str | None:
        return self.alerts[0].animal

    @property
    def category(self) -> AlertCategory:
        return self.alerts[0].category

    @property
    def start_s(self) -> float | None:
        """The earliest start of the alerts of the task's category. A battery's is not a fault's."""
        alerts = (
            alert
            for alert in self.alerts
            if alert.category == self.category and alert.kind != AlertKind.BATTERY
        )
        return min((alert.start_s for alert in alerts if alert.start_s), default=None)


def list_tasks(assessment: Assessment) -> list[Task]:
    """Return the tasks by priority.

    If all data is stale, the cause is probably common to the devices, so their silence and their
    batteries are omitted. The page has one notice for it.
    """
    group_by_animal = {status.animal: status.group for status in assessment.animals}
    tasks: dict[tuple[str | None, ...], Task] = {}
    for alert in assessment.alerts:
        if assessment.is_stale and alert.kind in (AlertKind.SILENT, AlertKind.BATTERY):
            continue
        group = group_by_animal.get(alert.animal) if alert.animal else alert.group
        subject = (alert.animal, None if alert.animal else alert.device, group)
        tasks.setdefault(subject, Task([], group)).alerts.append(alert)
    return list(tasks.values())


def group_tasks(tasks: Sequence[Task]) -> dict[str | None, list[Task]]:
    """Return the tasks of each group in natural order, then those without a group."""
    names = natsorted({task.group for task in tasks}, lambda name: (not name, name or ""))
    return {name: [task for task in tasks if task.group == name] for name in names}
