"""Queries for the animals and devices in a herd database, and for the data that it lacks."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from cudlog.errors import DataError
from cudlog.store.rows import RECORDING
from cudlog.units import DAY_MS, MINUTE_S
from cudlog_herd.store.allocations import UNASSIGNED_PREFIX, format_device_label, resolve_animal
from cudlog_herd.store.animal_ids import check_animal_spelling
from cudlog_herd.store.database import HerdConnection
from cudlog_herd.store.schema import CURRENT_STREAMS

_MINUTE_MS = 1000 * MINUTE_S


@dataclass(frozen=True, slots=True)
class DeviceChannel:
    """One channel of a device that has logged live audio or has been assigned."""

    name: str
    channel: int
    animal: str | None
    """The animal that its data would belong to now."""
    in_use: bool
    """False if it has lost its animal, and during an exclusion."""
    last_data_s: float | None
    """The end of its latest dated span, in any state."""
    undated_s: float
    """The duration of its data on unconfirmed clocks."""

    @property
    def label(self) -> str:
        return format_device_label(self.name, self.channel)


def list_animals(herd: HerdConnection, *, include_unassigned: bool = False) -> list[str]:
    """Return the sorted IDs of the animals that have dated data."""
    names = [name for (name,) in herd.execute("SELECT DISTINCT animal FROM shares ORDER BY 1")]
    return [name for name in names if include_unassigned or not name.startswith(UNASSIGNED_PREFIX)]


def has_animal_data(herd: HerdConnection, animal: str) -> bool:
    return bool(herd.execute("SELECT 1 FROM shares WHERE animal = ?", (animal,)).fetchone())


def check_animals(herd: HerdConnection, animals: Iterable[str]) -> None:
    """Raise DataError if one of `animals` has no dated data."""
    for animal in animals:
        if not has_animal_data(herd, animal):
            check_animal_spelling(herd, [animal])
            raise DataError(
                f"Animal {animal!r} has no dated data. Check the ID, and any leading zeros."
            )


def list_movement_kinds(herd: HerdConnection) -> list[str]:
    """Return the sorted movement kinds of all the models that produced the data."""
    rows = herd.execute(f"SELECT DISTINCT kinds FROM ({CURRENT_STREAMS})")
    return sorted({kind for (kinds,) in rows for kind in json.loads(kinds)})


def list_devices(herd: HerdConnection, now_s: float) -> list[DeviceChannel]:
    """Return each device channel with its state at the Unix time `now_s`."""
    # SQLite takes a bare column, here `animal`, from the row that has the maximum.
    logged = {
        (device, channel): values
        for device, channel, *values in herd.execute(
            "SELECT device, channel, animal,"
            " max(CASE WHEN dated THEN origin_utc + end_ms / 1000.0 END),"
            " total((NOT dated) * (end_ms - start_ms)) / 1000"
            f" FROM ({CURRENT_STREAMS}) WHERE source != ? GROUP BY device, channel",
            (RECORDING,),
        )
    }
    assigned = {
        (device, channel): values
        for device, channel, *values in herd.execute(
            "SELECT device, channel,"
            " count(animal),"
            " max(excluded IS NOT NULL AND start_s <= :now AND :now < end_s)"
            " FROM assignments WHERE device IS NOT NULL GROUP BY device, channel",
            {"now": now_s},
        )
    }
    query = f"SELECT DISTINCT device, channel FROM ({CURRENT_STREAMS}) WHERE source = ?"
    recorders = set(herd.execute(query, (RECORDING,)))
    devices = []
    for key in sorted(logged.keys() | (assigned.keys() - recorders)):
        logged_animal, last_data_s, undated_s = logged.get(key, (None, None, 0.0))
        assignment_count, is_excluded = assigned.get(key, (0, False))
        animal = resolve_animal(herd, key[0], key[1], logged_animal, now_s)
        in_use = bool(animal or not (logged_animal or assignment_count)) and not is_excluded
        devices.append(DeviceChannel(key[0], key[1], animal, in_use, last_data_s, undated_s))
    return devices


def list_missing_devices(
    herd: HerdConnection, now_s: float, max_age_s: float
) -> list[DeviceChannel]:
    """Return the devices in use that have no dated data in the last `max_age_s`."""
    return [
        device
        for device in list_devices(herd, now_s)
        if device.in_use and (device.last_data_s is None or now_s - device.last_data_s > max_age_s)
    ]


def sum_undated_minutes(herd: HerdConnection) -> dict[str, float]:
    """Return the listening time on unconfirmed clocks, by logged animal."""
    minutes: defaultdict[str, float] = defaultdict(float)
    for animal, device, channel, listened_ms in herd.execute(
        "SELECT s.animal, s.device, s.channel,"
        " (SELECT total(b.listened_ms) FROM blocks b WHERE b.stream = s.key)"
        f" FROM ({CURRENT_STREAMS}) s WHERE NOT s.dated"
    ):
        name = animal or UNASSIGNED_PREFIX + format_device_label(device, channel)
        minutes[name] += listened_ms / _MINUTE_MS
    return dict(sorted(minutes.items()))


def sum_unassigned_minutes(herd: HerdConnection) -> dict[str, float]:
    """Return the dated time that has no animal and is not excluded, by device label."""
    rows = herd.execute(
        f"SELECT animal, total(end_s - start_s) / {MINUTE_S} FROM shares"
        f" WHERE animal GLOB '{UNASSIGNED_PREFIX}*' AND excluded IS NULL GROUP BY animal"
    )
    return {name.removeprefix(UNASSIGNED_PREFIX): minutes for name, minutes in rows}


def sum_undelivered_minutes(herd: HerdConnection) -> dict[str, float]:
    """Return the time inside known streams whose blocks have not been merged, by device label."""
    totals_ms: Counter[str] = Counter()
    for device, channel, missing_ms in herd.execute(
        "SELECT s.device, s.channel, s.end_ms - s.start_ms - ("
        "   SELECT total(min(b.extent_ms, :day_ms) - max(0, s.start_ms - b.day * :day_ms))"
        "   FROM blocks b INDEXED BY block_extents WHERE b.stream = s.key"
        f") FROM ({CURRENT_STREAMS}) s",
        {"day_ms": DAY_MS},
    ):
        totals_ms[format_device_label(device, channel)] += missing_ms
    return {name: total / _MINUTE_MS for name, total in sorted(totals_ms.items()) if total > 0}
