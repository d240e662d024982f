"""Queries for the extent of the data at an assessed time. Times are Unix seconds."""

from itertools import pairwise
from typing import NamedTuple

from cudlog.store.rows import RECORDING
from cudlog.units import DAY_S
from cudlog_herd.store.allocations import UNASSIGNED_PREFIX
from cudlog_herd.store.database import HerdConnection
from cudlog_herd.store.inventory import list_animals
from cudlog_herd.store.schema import CURRENT_STREAMS

_HAS_ANIMAL = f"animal NOT GLOB '{UNASSIGNED_PREFIX}*'"


class DeviceLog(NamedTuple):
    """The dated log of one device channel, relative to an assessed time."""

    logged_animal: str | None = None
    last_data_s: float | None = None
    """The end of its data before that time."""


def read_last_data_times(herd: HerdConnection, at_s: float) -> dict[str, float]:
    """Return the end of each animal's data before `at_s`."""
    # No row is longer than `max_length`. That bound limits the query to a short index range.
    query = (
        "SELECT min(end_s, :at) FROM shares WHERE animal = :animal AND start_s < :at"
        " AND start_s > (SELECT max(start_s) FROM shares WHERE animal = :animal AND start_s < :at)"
        " - :max_length ORDER BY end_s DESC LIMIT 1"
    )
    parameters = {"at": at_s, "max_length": 2 * DAY_S}
    return {
        animal: end_s
        for animal in list_animals(herd)
        for (end_s,) in herd.execute(query, parameters | {"animal": animal})
    }


def read_first_data_time(herd: HerdConnection, at_s: float) -> float | None:
    """Return the start of the earliest data of any animal, if that is before `at_s`."""
    query = f"SELECT min(start_s) FROM shares WHERE start_s < ? AND {_HAS_ANIMAL}"
    [(start_s,)] = herd.execute(query, (at_s,))
    return None if start_s is None else float(start_s)


def find_history_start(herd: HerdConnection, time_s: float, max_gap_days: int) -> float:
    """Return the midnight from which data reaches `time_s` without a gap above `max_gap_days`."""
    rows = herd.execute(
        f"SELECT DISTINCT CAST(start_s / {DAY_S} AS INTEGER) FROM shares"
        f" WHERE start_s < ? AND {_HAS_ANIMAL} ORDER BY 1 DESC",
        (time_s,),
    )
    days = [int(time_s // DAY_S), *(day for (day,) in rows)]
    gap_ends = (later for later, earlier in pairwise(days) if later - earlier > max_gap_days)
    return DAY_S * next(gap_ends, days[-1])


def read_device_logs(herd: HerdConnection, at_s: float) -> dict[tuple[str, int], DeviceLog]:
    """Return the log of each live device and channel that has dated data before `at_s`."""
    logs: dict[tuple[str, int], DeviceLog] = {}
    for device, channel, animal, end_s in herd.execute(
        "SELECT device, channel, animal, origin_utc + end_ms / 1000.0"
        f" FROM ({CURRENT_STREAMS}) WHERE dated AND source != ?"
        " AND origin_utc + start_ms / 1000.0 < ? ORDER BY 4",
        (RECORDING, at_s),
    ):
        previous_s = logs.get((device, channel), DeviceLog()).last_data_s or 0
        logs[device, channel] = DeviceLog(animal, max(min(end_s, at_s), previous_s))
    return logs


def summarise_allocations(herd: HerdConnection, before_s: float) -> list[tuple[str | float, ...]]:
    """Return totals by animal, which change with any change to its data before `before_s`."""
    return herd.execute(
        "SELECT a.animal, count(*), total(a.start_s), total(a.end_s), total(a.block),"
        " count(a.excluded), total(a.assigned), total(b.movements), total(b.listened_ms)"
        " FROM shares a JOIN blocks b ON b.id = a.block WHERE a.start_s < ?"
        " GROUP BY a.animal ORDER BY a.animal",
        (before_s,),
    ).fetchall()
