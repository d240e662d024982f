"""The values that the report shows. `headline`, `render` and the templates add all text."""

import math
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from natsort import natsorted

from cudlog.units import DAY_H, HOUR_S
from cudlog_herd.alerts.alert import Alert, AlertCategory
from cudlog_herd.alerts.assessment import (
    AnimalStatus,
    Assessment,
    assess_observations,
    find_assessment_time,
    observe_animal,
    plan_assessment,
)
from cudlog_herd.alerts.drops import MIN_ASSESSED_LISTENED_H, MIN_DROP_FRACTION
from cudlog_herd.farm import Farm
from cudlog_herd.report.animal_days import AnimalDays, compute_animal_days, omit_later_data
from cudlog_herd.report.charts import ChartGeometry, compute_chart
from cudlog_herd.report.tasks import Task, list_tasks
from cudlog_herd.store import inventory
from cudlog_herd.store.database import HerdConnection
from cudlog_herd.summary.metrics import MIN_COVERAGE
from cudlog_herd.summary.periods import create_day_periods
from cudlog_herd.timeline.array_statistics import compute_quantile
from cudlog_herd.timeline.reader import read_timeline

DEFAULT_DAY_COUNT = 30
_MIN_CHART_DAYS = 7  # so that the first days of a herd are not stretched across a chart
_BAND_SDS = 2  # the band on a chart contains 19 of 20 normal days


class RecentReading(NamedTuple):
    """An activity in the last 24 hours, and its relative change against the baseline."""

    minutes: float
    change: float


@dataclass(frozen=True)
class ReportView:
    """Charts are computed on request, so that only one animal's are in memory."""

    assessment: Assessment
    zone: tzinfo
    dates: list[date]
    """The days shown. The last one is today."""
    recent_end_s: int
    """The end of the assessed local hour, so that the labels of the last 24 hours are whole."""
    days_by_animal: dict[str, AnimalDays]
    has_any_data: bool
    """Whether any animal has data, at any time."""
    unassigned_min: dict[str, float]
    undated_min: dict[str, float]

    @property
    def requested_s(self) -> float:
        return self.assessment.requested_s

    @property
    def is_past(self) -> bool:
        return self.requested_s < self.assessment.now_s

    @cached_property
    def is_simulated(self) -> bool:
        return any(days.is_simulated for days in self.days_by_animal.values())

    @cached_property
    def animals(self) -> list[AnimalStatus]:
        """In natural order: 9 before 10."""
        return natsorted(self.assessment.animals, lambda status: status.animal.casefold())

    @cached_property
    def animal_numbers(self) -> dict[str, int]:
        """Positions in `animals` from 1, for HTML anchors. An animal ID can be any text."""
        return {status.animal: number for number, status in enumerate(self.animals, 1)}

    @cached_property
    def assessed_animals(self) -> list[AnimalStatus]:
        return [status for status in self.animals if not status.unassessed_reason]

    @cached_property
    def tasks(self) -> list[Task]:
        return list_tasks(self.assessment)

    @cached_property
    def has_groups(self) -> bool:
        return any(status.group for status in self.animals)

    @cached_property
    def chart_days(self) -> slice:
        """The days before today, from the herd's first data on."""
        first_index = min(days.row_indices[-1] for days in self.days_by_animal.values())
        return slice(max(min(first_index, len(self.dates) - 1 - _MIN_CHART_DAYS), 0), -1)

    def get_status(self, animal: str | None) -> AnimalStatus | None:
        number = self.animal_numbers.get(animal or "")
        return self.animals[number - 1] if number else None

    def list_alerts(self, category: AlertCategory) -> list[Alert]:
        return [alert for alert in self.assessment.alerts if alert.category == category]

    def count_tasks(self, *categories: AlertCategory) -> int:
        return sum(task.category in categories for task in self.tasks)

    def is_low_with_group(self, status: AnimalStatus) -> bool:
        """Whether an assessed animal shares a drop for which its group has an alert."""
        return any(
            status.evaluation.readings[alert.kind.removeprefix("group ")].change
            <= -MIN_DROP_FRACTION
            for alert in self.assessment.alerts
            if alert.group == status.group and alert.category == AlertCategory.GROUP
        )

    def get_recent_reading(self, status: AnimalStatus, activity: str) -> RecentReading | None:
        """Return None if too few of the animal's last 24 hours were observed."""
        reading = status.evaluation.readings.get(activity)
        if reading is None or status.evaluation.listened_h < MIN_ASSESSED_LISTENED_H:
            return None
        return RecentReading(reading.observed_min, reading.change)

    def compute_activity_chart(self, status: AnimalStatus, activity: str) -> ChartGeometry | None:
        """Return the hours per day, with the animal's baseline."""
        hours = self.days_by_animal[status.animal].metrics[f"{activity}_min"][self.chart_days] / 60
        if (reading := status.evaluation.readings.get(activity)) is None:
            return compute_chart(hours)
        baseline_h = reading.baseline_min / 60
        is_covered = status.evaluation.listened_h >= MIN_COVERAGE * DAY_H  # as for a daily total
        return compute_chart(
            hours,
            baseline=baseline_h,
            band_radius=baseline_h * _BAND_SDS * reading.sd,
            latest=baseline_h * (1 + reading.change) if is_covered else math.nan,
        )

    def compute_chews_chart(self, animal: str) -> ChartGeometry | None:
        return compute_chart(
            self.days_by_animal[animal].metrics["chews_per_bolus"][self.chart_days]
        )

    def compute_intake_chart(self, animal: str) -> ChartGeometry | None:
        metrics, days = self.days_by_animal[animal].metrics, self.chart_days
        return compute_chart(
            None, (metrics["intake_low_kg"][days], metrics["intake_high_kg"][days])
        )

    def compute_herd_chart(self, activity: str) -> ChartGeometry | None:
        """Return the median and the interquartile range of the hours per day."""
        minutes = np.array(
            [days.metrics[f"{activity}_min"] for days in self.days_by_animal.values()]
        )
        hours = minutes[:, self.chart_days] / 60
        low, median, high = (compute_quantile(hours, q, axis=0) for q in (0.25, 0.5, 0.75))
        reading = self.compute_herd_reading(activity)
        latest_h = reading.minutes / 60 if reading else math.nan
        return compute_chart(median, (low, high), latest=latest_h)

    def compute_herd_reading(self, activity: str) -> RecentReading | None:
        """Return the medians of the assessed animals."""
        readings = [status.evaluation.readings[activity] for status in self.assessed_animals]
        values = [((1 + r.change) * r.baseline_min, r.change) for r in readings]
        return RecentReading(*np.median(values, axis=0).tolist()) if values else None


def build_report_view(
    herd: HerdConnection,
    farm: Farm,
    now_s: float,
    requested_s: float | None = None,
    day_count: int = DEFAULT_DAY_COUNT,
) -> ReportView:
    """Read the herd's state at `requested_s` (default: now), and `day_count` days before that."""
    has_any_data = bool(inventory.list_animals(herd))
    if farm.zone is None and not has_any_data:
        farm = replace(farm, zone=UTC)  # without data, no value depends on the zone
    zone = farm.require_zone()
    requested_s = now_s if requested_s is None else min(requested_s, now_s)
    at_s = find_assessment_time(herd, requested_s)
    # Groups can start their days at different times. No farm day is later than the calendar day.
    today = datetime.fromtimestamp(at_s, zone).date()
    dates = [today - timedelta(offset) for offset in range(day_count, -1, -1)]
    get_periods = cache(lambda animal_farm: create_day_periods(animal_farm, dates[0], today))
    recent_end = datetime.fromtimestamp(at_s + HOUR_S - 1, zone)
    recent_end_s = int(recent_end.replace(minute=0, second=0, microsecond=0).timestamp())

    plan = plan_assessment(herd, farm, requested_s, now_s, since_s=farm.get_day_start_s(dates[0]))
    observations, days_by_animal = [], {}
    for animal in plan.animals:
        periods = get_periods(farm.select_animal(animal))
        start_s = min(plan.edges_s[0], periods.history_start_s)
        timeline = read_timeline(herd, farm.bout_model, animal, start_s, periods.edges_s[-1])
        observations.append(observe_animal(plan, timeline))
        days = compute_animal_days(timeline, periods, requested_s, recent_end_s)
        days_by_animal[animal] = (
            omit_later_data(days, timeline, requested_s) if requested_s < now_s else days
        )
    assessment = assess_observations(herd, plan, observations)
    return ReportView(
        assessment,
        zone,
        dates,
        recent_end_s,
        {status.animal: days_by_animal[status.animal] for status in assessment.animals},
        has_any_data,
        inventory.sum_unassigned_minutes(herd),
        inventory.sum_undated_minutes(herd),
    )
