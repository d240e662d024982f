"""Assessment of a herd database at one time. Times are Unix seconds.

`assess_herd` runs three stages: `plan_assessment`, `observe_animal` on each timeline, and
`assess_observations`. A caller that also needs the timelines runs the stages itself, so that each
timeline is read once and only one is in memory.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from cudlog.units import DAY_H, DAY_S, HOUR_S
from cudlog_herd.alerts import checkpoints, drops, messages
from cudlog_herd.alerts.alert import Alert, AlertCategory, AlertKind
from cudlog_herd.alerts.equipment import (
    STALE_AFTER_S,
    DeviceState,
    find_device_faults,
    read_device_states,
)
from cudlog_herd.alerts.observation import HourlyObservation, observe_timeline
from cudlog_herd.alerts.reported_faults import describe_report
from cudlog_herd.alerts.rules import AnimalEvaluation, DataShortage, evaluate_animal, iter_drops
from cudlog_herd.alerts.tracking import (
    HerdHours,
    HerdState,
    SubjectEpisode,
    TrackingResult,
    track_episodes,
)
from cudlog_herd.farm import Farm
from cudlog_herd.store import episode_inputs
from cudlog_herd.store.database import HerdConnection
from cudlog_herd.store.episode_closures import Closure, ClosureReason, list_closures
from cudlog_herd.store.inventory import sum_undelivered_minutes
from cudlog_herd.timeline.reader import AnimalTimeline, read_timeline

HISTORY_S = 30 * DAY_S  # an animal without data, a device or an episode is listed for this long
HALTER_ALERT_HOLD_S = DAY_S  # after chewing resumes, because the cause may have been the cow
RECENT_CLOSURE_S = 7 * DAY_S
# Hours that may belong to a halter loss are not assessed yet. A longer lag means no observation.
MAX_MEASUREMENT_LAG_S = 5 * HOUR_S
# The first baseline needs this many complete days before the assessed 24 hours.
FIRST_ASSESSMENT_S = drops.MIN_BASELINE_DAYS * DAY_S + drops.MIN_ASSESSED_LISTENED_H * HOUR_S


@dataclass(frozen=True)
class AssessmentPlan:
    farm: Farm
    at_s: float
    requested_s: float
    now_s: float
    ended_since_s: float
    edges_s: NDArray[np.int64]
    """The boundaries of the hours to read, from a midnight UTC."""
    animals: list[str]
    """The animals to read. Those that have left were part of their group's past."""
    current_animals: set[str]
    """The animals to list even without an open episode."""
    devices: list[DeviceState]
    last_data_s: dict[str, float]
    closures: list[Closure]
    state: HerdState | None
    """The checkpoint to resume from."""
    new_checkpoint: tuple[int, str] | None
    """The time and fingerprint of the checkpoint to write."""


@dataclass(frozen=True)
class AnimalStatus:
    animal: str
    device: str | None
    last_data_s: float | None
    evaluation: AnimalEvaluation
    unassessed_reason: str | None
    alerts: list[Alert]
    group: str | None = None
    closure: Closure | None = None
    """The latest in RECENT_CLOSURE_S."""


@dataclass(frozen=True)
class Assessment:
    at_s: float
    """The time of the figures: `requested_s`, or the end of the data if all of it is stale."""
    requested_s: float
    now_s: float
    last_data_s: float | None
    animals: list[AnimalStatus]
    alerts: list[Alert]
    """The active alerts, by category and then by size of drop."""
    ended_alerts: list[Alert]
    first_data_s: float | None = None
    device_count: int = 0
    """The devices in use."""
    undelivered_min: dict[str, float] = field(default_factory=dict)
    """By device, the time that it logged and the herd database has not received."""
    devices: list[DeviceState] = field(default_factory=list)

    @property
    def is_stale(self) -> bool:
        return self.last_data_s is not None and self.requested_s - self.last_data_s > STALE_AFTER_S

    @property
    def silent_device_count(self) -> int:
        return sum(alert.kind == AlertKind.SILENT for alert in self.alerts)

    @property
    def alerts_start_s(self) -> float | None:
        """The earliest time at which a cow can have a baseline, or None if that has passed."""
        if self.first_data_s is None:
            return None
        start_s = math.ceil((self.first_data_s + FIRST_ASSESSMENT_S) / HOUR_S) * HOUR_S
        return start_s if start_s > self.requested_s else None

    def format_totals(self) -> str:
        """Return one line with the counts and the staleness, which a list of alerts omits."""
        unassessed = sum(bool(status.unassessed_reason) for status in self.animals)
        text = f"Cows: {len(self.animals)}. Not assessed: {unassessed}. Alerts: {len(self.alerts)}."
        if self.last_data_s and self.is_stale:
            age = messages.format_age(self.requested_s - self.last_data_s)
            text += f" Stale: the newest data is {age} old."
        return text


def assess_herd(
    herd: HerdConnection, farm: Farm, requested_s: float, now_s: float, since_s: float = math.inf
) -> Assessment:
    """Assess the herd at `requested_s`, with the alerts that ended after `since_s`."""
    plan = plan_assessment(herd, farm, requested_s, now_s, since_s, ended_since_s=since_s)
    timelines = (
        read_timeline(herd, farm.bout_model, animal, plan.edges_s[0], plan.at_s)
        for animal in plan.animals
    )
    observations = [observe_animal(plan, timeline) for timeline in timelines]
    return assess_observations(herd, plan, observations)


def find_assessment_time(herd: HerdConnection, requested_s: float) -> float:
    """Return `requested_s`, or the end of the data if all data is stale at that time."""
    return _select_time(episode_inputs.read_last_data_times(herd, requested_s), requested_s)


def plan_assessment(
    herd: HerdConnection,
    farm: Farm,
    requested_s: float,
    now_s: float,
    since_s: float = math.inf,
    *,
    ended_since_s: float = math.inf,
) -> AssessmentPlan:
    """Select the animals and hours to read. `since_s` extends the hours beyond HISTORY_S."""
    farm.require_zone()
    last_data_s = episode_inputs.read_last_data_times(herd, requested_s)
    at_s = _select_time(last_data_s, requested_s)
    since_s = max(since_s, episode_inputs.read_first_data_time(herd, at_s) or at_s)
    listed_since_s = min(at_s - HISTORY_S, since_s)

    checkpoint_s = checkpoints.compute_checkpoint_time(at_s)
    resume_s = min(checkpoint_s, max(ended_since_s, since_s))
    state = checkpoints.read_checkpoint(herd, farm, resume_s)
    context_s = drops.CONTEXT_DAYS * DAY_S
    if state:
        start_s: float = state.time_s - context_s
    else:
        start_s = episode_inputs.find_history_start(herd, resume_s, drops.HISTORY_DAYS)
    new_checkpoint = None
    if start_s < checkpoint_s - context_s:
        new_checkpoint = checkpoint_s, checkpoints.compute_fingerprint(herd, farm, checkpoint_s)
    start_s = min(start_s, listed_since_s) // DAY_S * DAY_S

    devices = read_device_states(herd, requested_s, now_s)
    current = {animal for animal, end_s in last_data_s.items() if end_s > listed_since_s}
    current.update(device.animal for device in devices if device.in_use and device.animal)
    current = {animal for animal in current if not farm.roster.has_left(animal, requested_s)}
    animals = current | {animal for animal, end_s in last_data_s.items() if end_s > start_s}
    if state:
        animals.update(state.history_min)
        animals.update(animal for animal, subject in state.animals.items() if subject.episode)
    departures = [
        Closure(farm.roster.get_left_s(animal), ClosureReason.LEFT, animal)
        for animal in sorted(animals)
        if farm.roster.has_left(animal, requested_s)
    ]
    return AssessmentPlan(
        farm,
        at_s,
        requested_s,
        now_s,
        ended_since_s,
        np.arange(start_s, at_s + 1, HOUR_S).astype(np.int64),
        sorted(animals),
        current,
        devices,
        last_data_s,
        sorted(list_closures(herd, requested_s) + departures, key=lambda closure: closure.time_s),
        state,
        new_checkpoint,
    )


def observe_animal(plan: AssessmentPlan, timeline: AnimalTimeline) -> HourlyObservation:
    """`timeline` must cover the time from `plan.edges_s[0]` to `plan.at_s`."""
    return observe_timeline(timeline, plan.edges_s, plan.last_data_s.get(timeline.animal))


def assess_observations(
    herd: HerdConnection, plan: AssessmentPlan, observations: Sequence[HourlyObservation]
) -> Assessment:
    """Track the episodes, apply the rules for equipment, and format the results as alerts."""
    result = _track_herd(plan, observations)
    if result.checkpoint and plan.new_checkpoint:
        checkpoints.write_checkpoint(herd, result.checkpoint, plan.new_checkpoint[1])

    groups = {animal: plan.farm.get_group_at(animal, plan.requested_s) for animal in plan.animals}
    labels = {device.animal: device.label for device in plan.devices if device.in_use}
    wearers = {device.label: device.animal if device.in_use else None for device in plan.devices}
    alerts = [alert for item in result.episodes for alert in _describe_episode(plan, item)]
    alerts = [
        replace(alert, device=labels.get(alert.animal), group=groups[alert.animal])
        if alert.animal
        else alert
        for alert in alerts
    ]
    active = [alert for alert in alerts if alert.end_s is None]
    ended = [alert for alert in alerts if alert.end_s is not None]
    for observation in observations:
        animal = observation.animal
        for alert, is_active in _describe_equipment(plan, observation, wearers):
            (active if is_active else ended).append(
                replace(alert, animal=animal, device=labels.get(animal), group=groups[animal])
            )
    for device, alert in _describe_devices(plan, {(alert.device, alert.title) for alert in active}):
        group = groups.get(device.animal or "")
        active.append(replace(alert, animal=device.animal, device=device.label, group=group))
    active.sort(
        key=lambda alert: (
            list(AlertCategory).index(alert.category),
            alert.kind == AlertKind.BATTERY,
            alert.change or alert.due_s or 0,
        )
    )

    statuses = _create_statuses(plan, result, active, labels, groups)
    return Assessment(
        plan.at_s,
        plan.requested_s,
        plan.now_s,
        max(plan.last_data_s.values(), default=None),
        statuses,
        active,
        [alert for alert in ended if (alert.end_s or 0) > plan.ended_since_s],
        episode_inputs.read_first_data_time(herd, plan.requested_s),
        sum(device.in_use for device in plan.devices),
        sum_undelivered_minutes(herd),
        plan.devices,
    )


def _select_time(last_data_s: dict[str, float], requested_s: float) -> float:
    end_s = max(last_data_s.values(), default=requested_s)
    return end_s if requested_s - end_s > STALE_AFTER_S else requested_s


def _track_herd(plan: AssessmentPlan, observations: Sequence[HourlyObservation]) -> TrackingResult:
    hour_count = len(plan.edges_s) - 1
    minutes = np.zeros((3, len(observations), (hour_count // DAY_H + 1) * DAY_H), "f4")
    for index, observation in enumerate(observations):
        minutes[:, index, :hour_count] = observation.minutes
    get_date = cache(plan.farm.get_date)
    hours = HerdHours(
        int(plan.edges_s[0]),
        [observation.animal for observation in observations],
        minutes[:2],
        minutes[2],
        np.array([observation.latest_hour for observation in observations], np.intp),
        lambda animal, time_s: plan.farm.roster.get_group(animal, get_date(time_s)),
    )
    checkpoint_s = plan.new_checkpoint[0] if plan.new_checkpoint else None
    return track_episodes(hours, plan.closures, plan.state, checkpoint_s)


def _describe_episode(plan: AssessmentPlan, item: SubjectEpisode) -> Iterator[Alert]:
    zone, closure = plan.farm.require_zone(), item.episode.closure
    for drop in iter_drops(item.episode):
        lag_s = plan.last_data_s.get(item.animal or "", 0) - drop.measured_s
        is_old = lag_s > MAX_MEASUREMENT_LAG_S or plan.requested_s - drop.measured_s > STALE_AFTER_S
        if item.animal:
            group = plan.farm.get_group_at(item.animal, drop.measured_s)
            alert = messages.describe_animal_drop(drop, group, zone)
        else:
            alert = messages.describe_group_drop(drop, item.group, zone)
        if is_old and drop.end_s is None:
            alert = messages.mark_last_known(alert)
        is_closed = closure and closure.time_s == drop.end_s
        alert = replace(alert, animal=item.animal, lowest_change=drop.lowest_change)
        yield replace(alert, closure=closure) if is_closed else alert


def _describe_equipment(
    plan: AssessmentPlan, observation: HourlyObservation, wearers: dict[str, str | None]
) -> Iterator[tuple[Alert, bool]]:
    """Yield each halter and microphone alert, and whether it is active.

    `wearers` has the animal of each live device. An alert ends when its device leaves the animal.
    """
    animal, zone = observation.animal, plan.farm.require_zone()
    is_recent = plan.at_s - plan.last_data_s.get(animal, -math.inf) <= STALE_AFTER_S

    def is_worn(device: str | None) -> bool:
        return animal in plan.current_animals and wearers.get(device or "", animal) == animal

    for absence in observation.absences:
        is_ongoing = absence.is_ongoing and is_recent and is_worn(absence.device)
        is_held = plan.requested_s - absence.end_s < HALTER_ALERT_HOLD_S and is_worn(absence.device)
        alert = messages.describe_chewing_absence(replace(absence, is_ongoing=is_ongoing), zone)
        yield alert, is_ongoing or is_held
    if observation.microphone_fault and is_recent and is_worn(observation.last_device):
        yield messages.describe_microphone_fault(observation.microphone_fault, zone), True


def _describe_devices(
    plan: AssessmentPlan, active_titles: set[tuple[str | None, str]]
) -> Iterator[tuple[DeviceState, Alert]]:
    """Yield the alerts of each device channel. Those of a whole device go to its first one in use.

    `active_titles` has the device and the title of each alert that the timelines already gave.
    """
    zone, at_s, visited_names = plan.farm.require_zone(), plan.requested_s, set[str]()
    for device in filter(attrgetter("in_use"), plan.devices):
        is_first = device.name not in visited_names
        visited_names.add(device.name)
        for fault in find_device_faults(device, at_s, plan.now_s):
            yield device, messages.describe_device_fault(fault, zone)
        if report := device.get_current_report(at_s):
            for alert in describe_report(report, device.channel, zone, include_device=is_first):
                if (device.label, alert.title) not in active_titles:
                    yield device, alert
        if is_first and device.battery and device.battery.is_due(at_s):
            yield device, messages.describe_battery(device.battery, at_s, zone)


def _create_statuses(
    plan: AssessmentPlan,
    result: TrackingResult,
    active_alerts: list[Alert],
    labels: dict[str | None, str],
    groups: dict[str, str | None],
) -> list[AnimalStatus]:
    alerts = defaultdict(list)
    for alert in active_alerts:
        alerts[alert.animal].append(alert)
    episodes = {item.animal: item.episode for item in result.episodes if item.episode.open_drops}
    closures = {
        closure.animal: closure
        for closure in plan.closures
        if plan.requested_s - closure.time_s < RECENT_CLOSURE_S
    }
    statuses = []
    for index, animal in enumerate(plan.animals):
        if animal not in plan.current_animals and animal not in episodes:
            continue
        end_s = plan.last_data_s.get(animal)
        evaluation = AnimalEvaluation(DataShortage.NO_RECENT_DATA)
        if end_s and plan.at_s - end_s <= STALE_AFTER_S:
            evaluation = evaluate_animal(result.latest, index, episodes.get(animal))
        age_s = plan.requested_s - end_s if end_s else None
        if age_s and age_s > STALE_AFTER_S:
            evaluation = replace(evaluation, shortage=DataShortage.NO_RECENT_DATA)
        reason = messages.describe_shortage(evaluation, age_s)
        details = alerts[animal], groups[animal], closures.get(animal)
        statuses.append(
            AnimalStatus(animal, labels.get(animal), end_s, evaluation, reason, *details)
        )
    return statuses
