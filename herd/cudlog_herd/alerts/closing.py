"""Listing, closing and reopening a herd's episodes. Times are Unix seconds."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import tzinfo

from cudlog.errors import ConfigError, DataError
from cudlog.formats.datetimes import format_time
from cudlog.store.connection import begin_transaction
from cudlog.units import DAY_S
from cudlog_herd.alerts.alert import Alert, AlertCategory
from cudlog_herd.alerts.assessment import Assessment, assess_herd
from cudlog_herd.farm import Farm
from cudlog_herd.store.animal_ids import check_animal_spelling
from cudlog_herd.store.database import HerdConnection
from cudlog_herd.store.episode_closures import (
    Closure,
    ClosureReason,
    delete_closure,
    insert_closure,
    list_closures,
)
from cudlog_herd.store.inventory import check_animals

# fmt: off
EPISODE_COLUMNS = (
    "animal", "group", "state", "start", "end", "days", "rumination_pct", "eating_pct",
    "last_known", "closed_as", "note",
)
# fmt: on
WHOLE_HERD = "herd"
"""The group name for the animals without a group, unless a group has this name."""
_GROUP_REASONS = (ClosureReason.TREATED, ClosureReason.NEW_NORMAL)

type Subject = tuple[str | None, str | None]
"""An animal and None, or None and a group. (None, None) is the animals without a group."""


def list_subjects(
    herd: HerdConnection, farm: Farm, animals: Sequence[str], groups: Sequence[str]
) -> list[Subject]:
    """Raises DataError or ConfigError if a name is not in the herd."""
    animals = [animal.strip() for animal in animals]
    check_animal_spelling(herd, animals)
    check_animals(herd, animals)
    subjects: list[Subject] = [(animal, None) for animal in animals]
    for group in map(str.strip, groups):
        if group not in (*farm.roster.groups, WHOLE_HERD, ""):
            names = ", ".join(map(repr, (*farm.roster.groups, WHOLE_HERD)))
            raise ConfigError(f"Group {group!r} is not in the roster. Give one of {names}.")
        subjects.append((None, group if group in farm.roster.groups else None))
    return list(dict.fromkeys(subjects))


def close_episodes(
    herd: HerdConnection, farm: Farm, subjects: Sequence[Subject], closure: Closure, now_s: float
) -> None:
    """Store `closure` for every subject, or for none if one raises ConfigError or DataError.

    Only a calving needs no open episode, because it resets the baseline in any case.
    """
    time = format_time(closure.time_s, farm.require_zone())
    if closure.time_s > now_s:
        raise ConfigError(f"--at {time} is in the future. Give a past time, or omit it.")
    open_subjects = set(
        map(_get_subject, _select_drops(assess_herd(herd, farm, closure.time_s, now_s).alerts))
    )
    for subject in subjects:
        if subject[0] is None and closure.reason not in _GROUP_REASONS:
            raise ConfigError(
                f"--reason {closure.reason.value!r} does not apply to a group. "
                f"Give {' or '.join(repr(reason.value) for reason in _GROUP_REASONS)}."
            )
        if subject not in open_subjects and closure.reason != ClosureReason.CALVED:
            raise DataError(
                f"{_format_subject(subject)} has no open episode at {time}. "
                "List the episodes with `cudlog episodes`."
            )
    with begin_transaction(herd):
        for animal, group in subjects:
            insert_closure(herd, replace(closure, animal=animal, group=group))


def reopen_episodes(herd: HerdConnection, subjects: Sequence[Subject], now_s: float) -> None:
    """Delete the latest closure of every subject. Raises DataError if one has none."""
    with begin_transaction(herd):
        latest = {(item.animal, item.group): item for item in list_closures(herd, now_s)}
        for subject in subjects:
            if subject not in latest:
                raise DataError(f"{_format_subject(subject)} has no closure to undo.")
            delete_closure(herd, latest[subject])


def iter_episode_rows(assessment: Assessment, zone: tzinfo) -> Iterator[dict[str, object]]:
    """Yield a row of EPISODE_COLUMNS for each open episode, then for each that has ended."""
    ended = sorted(assessment.ended_alerts, key=lambda alert: -(alert.end_s or 0))
    episodes: defaultdict[tuple[Subject, float], list[Alert]] = defaultdict(list)
    for alert in _select_drops(assessment.alerts + ended):
        episodes[_get_subject(alert), alert.start_s or 0].append(alert)
    for (_, start_s), alerts in episodes.items():
        alert, closure = alerts[0], alerts[0].closure
        last_known_s = alert.measured_s if alert.is_last_known else None
        yield dict.fromkeys(EPISODE_COLUMNS) | {
            "animal": alert.animal,
            "group": alert.group or (None if alert.animal else WHOLE_HERD),
            "state": "closed" if closure else "recovered" if alert.end_s else "open",
            "start": format_time(start_s, zone),
            "end": alert.end_s and format_time(alert.end_s, zone),
            "days": round(((alert.end_s or assessment.requested_s) - start_s) / DAY_S, 1),
            **{
                f"{item.kind.removeprefix('group ')}_pct": _compute_change_pct(item)
                for item in alerts
                if item.end_s is None or alert.end_s
            },
            "last_known": last_known_s and format_time(last_known_s, zone),
            "closed_as": closure and closure.reason.value,
            "note": closure and closure.note,
        }


def _compute_change_pct(alert: Alert) -> float:
    """Return the latest change of an open drop, or the lowest of one that has ended."""
    return round(100 * ((alert.lowest_change if alert.end_s else alert.change) or 0), 1)


def _select_drops(alerts: list[Alert]) -> list[Alert]:
    return [alert for alert in alerts if alert.category in (AlertCategory.COW, AlertCategory.GROUP)]


def _get_subject(alert: Alert) -> Subject:
    return (alert.animal, None) if alert.animal else (None, alert.group)


def _format_subject(subject: Subject) -> str:
    animal, group = subject
    return f"Animal {animal!r}" if animal else f"Group {group or WHOLE_HERD!r}"
