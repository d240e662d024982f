"""The alert record."""

import json
from dataclasses import dataclass
from enum import StrEnum

from cudlog.units import DAY_S
from cudlog_herd.store.episode_closures import Closure


class AlertCategory(StrEnum):
    """The subject of an alert. Members are in order of priority."""

    COW = "cow"
    GROUP = "group"
    HALTER = "halter"  # the halter or the cow: audio cannot distinguish them
    DEVICE = "device"


class AlertKind(StrEnum):
    """The values are exported, and are part of each ICAR event ID."""

    RUMINATION = "rumination"
    EATING = "eating"
    GROUP_RUMINATION = "group rumination"
    GROUP_EATING = "group eating"
    HALTER = "halter"
    SILENT = "silent"
    DEAF = "deaf"
    CLOCK = "clock"
    FAULT = "fault"
    BATTERY = "battery"


_CATEGORIES = {
    **dict.fromkeys((AlertKind.RUMINATION, AlertKind.EATING), AlertCategory.COW),
    **dict.fromkeys((AlertKind.GROUP_RUMINATION, AlertKind.GROUP_EATING), AlertCategory.GROUP),
    AlertKind.HALTER: AlertCategory.HALTER,
    **dict.fromkeys((AlertKind.SILENT, AlertKind.DEAF, AlertKind.CLOCK), AlertCategory.DEVICE),
    **dict.fromkeys((AlertKind.FAULT, AlertKind.BATTERY), AlertCategory.DEVICE),
}


@dataclass(frozen=True, slots=True)
class Alert:
    """Times are Unix seconds. `start_s` is None if unknown, and `end_s` while the alert lasts."""

    kind: AlertKind
    title: str
    reason: str
    advice: str
    start_s: float | None = None
    end_s: float | None = None
    change: float | None = None
    """For a drop, the relative change: -0.3 is 30% below the baseline."""
    animal: str | None = None
    device: str | None = None
    group: str | None = None
    measured_s: float | None = None
    """For a drop, the end of the 24 hours that `change` describes."""
    lowest_change: float | None = None
    """For a drop, the lowest `change` of its episode."""
    is_last_known: bool = False
    """The drop is open, and its subject has not been assessed since `measured_s`."""
    closure: Closure | None = None
    """Set if a closure ended the alert."""
    due_s: float | None = None
    """For a battery, when it is predicted to be empty."""

    @property
    def key(self) -> str:
        """An identity that is the same in every assessment that contains this alert."""
        start: float | str | None = self.start_s or self.device
        if self.start_s and self.category in (AlertCategory.COW, AlertCategory.GROUP):
            # Late data from the group can move the start of an episode by an hour.
            start = int(self.start_s // DAY_S) * DAY_S
        return json.dumps(["cudlog", self.animal or self.group, self.kind, start])

    @property
    def category(self) -> AlertCategory:
        return _CATEGORIES[self.kind]

    def __str__(self) -> str:
        subject = f"Cow {self.animal}" if self.animal else self.device
        if self.category == AlertCategory.GROUP and self.group:
            subject = f"Group {self.group}"
        return f"{f'{subject}: ' if subject else ''}{self.title}. {self.reason}"
