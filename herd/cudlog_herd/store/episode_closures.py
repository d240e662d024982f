"""Closures: a user's record that an episode ended, and why. Times are Unix seconds."""

from dataclasses import dataclass
from enum import StrEnum

from cudlog_herd.store.database import HerdConnection


class ClosureReason(StrEnum):
    """The values are stored and exported."""

    TREATED = "treated"
    CALVED = "calved"
    IN_HEAT = "in heat"
    NEW_NORMAL = "new normal"
    LEFT = "left"  # derived from the roster, and never stored


@dataclass(frozen=True, slots=True)
class Closure:
    time_s: float
    reason: ClosureReason
    animal: str | None = None
    """None closes the episode of `group`."""
    group: str | None = None
    note: str | None = None
    row_id: int | None = None


def list_closures(herd: HerdConnection, until_s: float) -> list[Closure]:
    """Return the closures at or before `until_s`, in time order."""
    rows = herd.execute(
        "SELECT time_s, reason, animal, group_name, note, id FROM closures"
        " WHERE time_s <= ? ORDER BY time_s, id",
        (until_s,),
    )
    return [Closure(time_s, ClosureReason(reason), *values) for time_s, reason, *values in rows]


def insert_closure(herd: HerdConnection, closure: Closure) -> None:
    herd.execute(
        "INSERT INTO closures (time_s, reason, animal, group_name, note) VALUES (?, ?, ?, ?, ?)",
        (closure.time_s, closure.reason.value, closure.animal, closure.group, closure.note),
    )


def delete_closure(herd: HerdConnection, closure: Closure) -> None:
    herd.execute("DELETE FROM closures WHERE id = ?", (closure.row_id,))
