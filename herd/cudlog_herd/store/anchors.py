"""Anchors: time ranges that are stored on the clock of their data.

A row with an anchor follows its data when the clock is dated again, when the device is assigned to
another animal, and when a recording is analysed again. Other times are Unix seconds.
"""

import sqlite3
from typing import NamedTuple

from cudlog.units import DAY_S

ANCHOR_COLUMNS = "clock, channel, day, start_ms, end_ms"
_SAME_AUDIO = """(SELECT {0} UNION SELECT o.clock FROM recordings r
    CROSS JOIN recordings o ON o.fingerprint = r.fingerprint WHERE r.clock = {0})"""
MATCHES_BLOCK = (
    f"p.channel = s.channel AND p.day = b.day AND p.clock IN {_SAME_AUDIO.format('s.clock')}"
)
"""SQL: whether the anchor `p` is on the block `b` of the stream `s`, or on the same audio."""
ANCHOR_START_S = "(a.zero_ms + p.start_ms) / 1000.0"
ANCHOR_END_S = "(a.zero_ms + p.end_ms) / 1000.0"
OVERLAPS_RANGE = (
    f"a.end_s > :start AND a.start_s > :start - {2 * DAY_S} AND a.start_s < :end"  # none is longer
)
"""SQL: whether the allocation `a` overlaps [:start, :end)."""

_OVERLAPS_ALLOCATION = f"{ANCHOR_END_S} > a.start_s AND {ANCHOR_START_S} < a.end_s"
_ALLOCATIONS = """shares a CROSS JOIN blocks b ON b.id = a.block
    CROSS JOIN streams s ON s.key = b.stream"""


class Anchor(NamedTuple):
    clock: str
    channel: int
    day: int
    """On the clock. The times are relative to this day, as in a block."""
    start_ms: int
    end_ms: int


class AnchoredRange(NamedTuple):
    """The part of a time range that one allocation contains."""

    start_s: float
    end_s: float
    device: str
    anchor: Anchor

    def create_anchor(self, start_s: float, end_s: float) -> Anchor:
        """Return the anchor of other times on the same block."""
        zero_ms = round(self.start_s * 1000) - self.anchor.start_ms
        start_ms, end_ms = round(start_s * 1000) - zero_ms, round(end_s * 1000) - zero_ms
        return self.anchor._replace(start_ms=start_ms, end_ms=end_ms)


def join_from_allocations(table: str) -> str:
    """Return SQL that joins each allocation `a` to the rows `p` of `table` that overlap it."""
    return f"{_ALLOCATIONS} CROSS JOIN {table} p ON {MATCHES_BLOCK} AND {_OVERLAPS_ALLOCATION}"


def join_to_allocations(table: str) -> str:
    """Return the same relation, in the join order that suits a search by the rows of `table`."""
    return (
        f"{table} p CROSS JOIN streams s ON s.channel = p.channel"
        f" AND s.clock IN {_SAME_AUDIO.format('p.clock')}"
        " CROSS JOIN blocks b ON b.stream = s.key AND b.day = p.day"
        f" CROSS JOIN shares a ON a.block = b.id AND {_OVERLAPS_ALLOCATION}"
    )


def find_anchors(
    herd: sqlite3.Connection, animal: str, start_s: float, end_s: float
) -> list[AnchoredRange]:
    """Return the parts of [start_s, end_s) in which `animal` has data, with excluded time."""
    rows = herd.execute(
        "SELECT max(a.start_s, :start), min(a.end_s, :end), a.zero_ms, c.device, s.clock,"
        f" s.channel, b.day FROM {_ALLOCATIONS} CROSS JOIN clocks c ON c.uid = s.clock"
        f" WHERE a.animal = :animal AND {OVERLAPS_RANGE} ORDER BY a.start_s",
        {"animal": animal, "start": start_s, "end": end_s},
    )
    ranges = []
    for first_s, last_s, zero_ms, device, clock, channel, day in rows:
        start_ms, end_ms = round(first_s * 1000), round(last_s * 1000)
        if start_ms < end_ms:
            anchor = Anchor(clock, channel, day, start_ms - zero_ms, end_ms - zero_ms)
            ranges.append(AnchoredRange(start_ms / 1000, end_ms / 1000, device, anchor))
    return ranges
