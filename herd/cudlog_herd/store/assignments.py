"""Assignments of devices to animals, and exclusions of time."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, field, replace
from datetime import UTC, tzinfo

from cudlog.errors import ConfigError, DataError
from cudlog.formats.datetimes import format_time
from cudlog.store.connection import begin_transaction
from cudlog_herd.store.allocations import (
    format_device_label,
    mark_allocations_stale,
    mark_animals_stale,
    refresh_allocations,
)
from cudlog_herd.store.animal_ids import check_animal_spelling
from cudlog_herd.store.database import HerdConnection
from cudlog_herd.store.inventory import has_animal_data
from cudlog_herd.store.recording_labels import (
    classify_assignments,
    count_recordings,
    read_recording_times,
)
from cudlog_herd.store.roster import Roster, list_roster_rows
from cudlog_herd.store.schema import CURRENT_STREAMS

MAX_CHANNEL = 255
_COLUMNS = "device, channel, animal, start_s, end_s, excluded, id"


@dataclass(frozen=True)
class Assignment:
    """An animal on a device's channel or, with `exclusion_reason`, excluded time of either.

    Times are Unix seconds. Raises ConfigError for an invalid combination of fields.
    """

    device: str | None = None
    channel: int | None = None
    """None selects the only channel that the device has used."""
    animal: str | None = None
    start_s: float = 0
    end_s: float = math.inf
    exclusion_reason: str | None = None
    id: int | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        values = f"device is {self.device or 'empty'}, animal is {self.animal or 'empty'}"
        if self.exclusion_reason is None and not (self.device and self.animal):
            raise ConfigError(f"An assignment needs a device and an animal ({values}). Give both.")
        if self.exclusion_reason is not None and bool(self.device) == bool(self.animal):
            raise ConfigError(f"An exclusion needs a device or an animal ({values}). Give one.")
        if self.exclusion_reason == "":
            raise ConfigError("The exclusion reason is empty. Give one, such as 'halter off'.")
        if self.end_s <= self.start_s:
            raise ConfigError(
                f"The end {format_time(self.end_s)} is not after the start "
                f"{format_time(self.start_s)}. Check both times."
            )

    @property
    def device_label(self) -> str:
        return format_device_label(self.device or "", self.channel or 1)


def list_assignments(herd: HerdConnection) -> list[Assignment]:
    rows = herd.execute(f"SELECT {_COLUMNS} FROM assignments ORDER BY device, channel, start_s, id")
    return [Assignment(*row) for row in rows]


def find_assignment(herd: HerdConnection, row_id: int) -> Assignment:
    """Raises ConfigError if no row has `row_id`."""
    for assignment in list_assignments(herd):
        if assignment.id == row_id:
            return assignment
    raise ConfigError(f"There is no row {row_id}. `cudlog assign --herd FILE` lists the rows.")


def change_assignments(
    herd: HerdConnection,
    add: Iterable[Assignment] = (),
    remove: Sequence[Assignment] = (),
    *,
    allow_second_device: bool = False,
    zone: tzinfo = UTC,
) -> None:
    """Remove and add rows in one transaction. A row that already exists is not added again.

    Raises DataError, with times in `zone`, if a device would be on two animals at once, an animal
    would have two devices without `allow_second_device`, or an ID is misspelt.
    """
    with begin_transaction(herd):
        existing = set(list_assignments(herd))
        channels = _read_channels(herd)
        requested = dict.fromkeys(_resolve_channel(channels, row) for row in add)
        check_animal_spelling(herd, (row.animal for row in requested if row.animal))
        removed = [row for row in remove if row not in requested]
        herd.executemany("DELETE FROM assignments WHERE id = ?", [(row.id,) for row in removed])
        added = [row for row in requested if row not in existing]
        roster = Roster(list_roster_rows(herd))
        for row in added:
            if row.device and row.animal and roster.has_left(row.animal, row.start_s):
                left = format_time(roster.get_left_s(row.animal), zone)
                raise DataError(
                    f"Animal {row.animal} left at {left}, before this assignment starts. "
                    "Check the ID, or correct `cudlog roster`."
                )
            if conflict := _find_conflict(herd, row, allow_second_device):
                is_committed = conflict.id in {other.id for other in existing}
                raise _create_conflict_error(row, conflict, is_committed, zone)
            herd.execute(
                f"INSERT INTO assignments ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?)", astuple(row)
            )
        classify_assignments(herd)
        changed = [*removed, *added]
        mark_allocations_stale(herd, _find_block_ids(herd, changed))
        # An assignment also changes the data of other devices that log its animal's ID.
        mark_animals_stale(herd, {row.animal for row in changed if row.device and row.animal})
    refresh_allocations(herd)


def find_names_without_data(herd: HerdConnection, rows: Iterable[Assignment]) -> list[str]:
    """Return the devices and the excluded animals in `rows` for which no data has been synced."""
    channels, names = _read_channels(herd), set()
    for row in rows:
        if row.device and not any(row.channel in (None, used) for used in channels[row.device]):
            names.add(row.device_label)
        elif not row.device and row.animal and not has_animal_data(herd, row.animal):
            names.add(f"animal {row.animal}")
    return sorted(names)


def count_labelled_recordings(herd: HerdConnection, rows: Iterable[Assignment]) -> Counter[str]:
    """Count, by animal, the recordings inside the stored `rows` that keep another animal."""
    query = (
        "SELECT device, start_s FROM assignments"
        " WHERE excluded IS NULL AND NOT overrides_recordings"
    )
    keys, recordings, counts = set(herd.execute(query)), read_recording_times(herd), Counter[str]()
    for row in rows:
        if row.device and row.animal and (row.device, row.start_s) in keys:
            inside = count_recordings(recordings[row.device], row.start_s, row.end_s)
            counts.update(
                {animal: n for animal, n in inside.items() if animal and animal != row.animal}
            )
    return counts


def _read_channels(herd: HerdConnection) -> defaultdict[str, list[int]]:
    channels = defaultdict(list)
    query = f"SELECT DISTINCT device, channel FROM ({CURRENT_STREAMS})"
    for device, channel in herd.execute(query):
        channels[device].append(channel)
    return channels


def _resolve_channel(
    channels_by_device: defaultdict[str, list[int]], row: Assignment
) -> Assignment:
    if row.device is None:
        return replace(row, channel=None)
    if row.channel is not None:
        return row
    channels = channels_by_device[row.device]
    if len(channels) > 1:
        raise ConfigError(
            f"The device {row.device} has {len(channels)} channels. "
            "Select one with --channel, or with a 'channel' column."
        )
    return replace(row, channel=channels[0] if channels else 1)


def _find_conflict(
    herd: HerdConnection, row: Assignment, allow_second_device: bool
) -> Assignment | None:
    if row.exclusion_reason is not None:
        return None
    animal = None if allow_second_device else row.animal
    conflict = herd.execute(
        f"SELECT {_COLUMNS} FROM assignments WHERE excluded IS NULL"
        " AND (device = ? AND channel = ? OR animal = ?) AND end_s > ? AND start_s < ?",
        (row.device, row.channel, animal, row.start_s, row.end_s),
    ).fetchone()
    return Assignment(*conflict) if conflict else None


def _create_conflict_error(
    row: Assignment, conflict: Assignment, is_committed: bool, zone: tzinfo
) -> DataError:
    def format_row(row: Assignment) -> str:
        end = f"to {format_time(row.end_s, zone)}" if row.end_s < math.inf else "onwards"
        return f"{row.animal} on {row.device_label} from {format_time(row.start_s, zone)} {end}"

    prefix, advice = "", "Correct one of them"
    if is_committed:
        prefix, advice = f"row {conflict.id}, ", f"End it with --change {conflict.id} --to TIME"
    if conflict.device_label != row.device_label:
        advice += ", or add --second-device if the animal wore both devices"
    return DataError(
        f"Animal {format_row(row)} overlaps {prefix}animal {format_row(conflict)}. {advice}."
    )


def _find_block_ids(herd: HerdConnection, rows: Sequence[Assignment]) -> set[int]:
    """Return the blocks of the devices and the excluded animals of `rows`, in their time."""
    block_ids: set[int] = set()
    rows_by_subject = defaultdict(list)
    for row in rows:
        rows_by_subject[row.device, None if row.device else row.animal].append(row)
    for (device, animal), subject_rows in rows_by_subject.items():
        condition = (
            f"block IN (SELECT b.id FROM blocks b JOIN ({CURRENT_STREAMS}) s ON s.key = b.stream"
            " WHERE s.device = ?)"
            if device
            else "animal = ?"
        )
        start_s = min(row.start_s for row in subject_rows)
        end_s = max(row.end_s for row in subject_rows)
        query = f"SELECT block FROM shares WHERE {condition} AND end_s > ? AND start_s < ?"
        block_ids.update(row[0] for row in herd.execute(query, (device or animal, start_s, end_s)))
    return block_ids
