"""The queries behind `status`. Every column is qualified, because users may add columns."""

import json
import math
import sqlite3
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from cudlog.daemon.signal_criteria import find_last_chewing_s
from cudlog.movements import LISTENING
from cudlog.store.rows import RECORDING, UNCONFIRMED
from cudlog.units import DAY_MS

_MAX_SPAN_MS = 300_000  # well above any span's duration; it limits a query to an index range
_MAX_CHEWING_SEARCH_MS = 2 * DAY_MS  # bounds the time that a channel without a cow takes
_MAX_CHANNEL_SKEW_MS = 1000  # the channels of one run end together


class LiveClock(NamedTuple):
    """The clock of a microphone or a pipe."""

    id: int
    source: str
    fingerprint: str | None
    origin_utc: float
    trust: str
    end_ms: int
    """The end of its last span."""

    @property
    def end_utc(self) -> float:
        return self.origin_utc + self.end_ms / 1000


class LatestSpan(NamedTuple):
    channel: int
    animal: str | None
    model: str
    state: str
    level_cb: int | None


def read_live_clocks(connection: sqlite3.Connection) -> list[LiveClock]:
    """Return the clocks that have a span, with the clock of the latest run first."""
    rows = connection.execute(
        """SELECT c.id, c.source, c.fingerprint, c.origin_utc, c.trust,
        (SELECT p.end_ms FROM spans p WHERE p.clock = c.id ORDER BY p.start_ms DESC)
        FROM clocks c WHERE c.source != ?
        ORDER BY (SELECT max(s.id) FROM streams s WHERE s.clock = c.id) DESC""",
        (RECORDING,),
    )
    return [LiveClock(*row) for row in rows if row[-1] is not None]


def read_latest_spans(connection: sqlite3.Connection, clock: LiveClock) -> list[LatestSpan]:
    """Return the last span of each channel of the latest run on `clock`, in channel order."""
    rows = connection.execute(
        "SELECT s.channel, s.animal, s.model, p.state, p.level_cb"
        " FROM spans p JOIN streams s ON s.id = p.stream"
        " WHERE p.clock = ? AND p.start_ms > ? AND p.end_ms > ? ORDER BY p.start_ms",
        (clock.id, clock.end_ms - _MAX_SPAN_MS, clock.end_ms - _MAX_CHANNEL_SKEW_MS),
    )
    return sorted({row[0]: LatestSpan(*row) for row in rows}.values())


def read_last_audio_utc(
    connection: sqlite3.Connection, clocks: Sequence[LiveClock]
) -> float | None:
    """Return the end of the last listening span on the first of `clocks` that has one."""
    query = "SELECT end_ms FROM spans WHERE clock = ? AND state = ? ORDER BY start_ms DESC"
    for clock in clocks:
        if row := connection.execute(query, (clock.id, LISTENING)).fetchone():
            return float(clock.origin_utc + row[0] / 1000)
    return None


def read_last_chewing_utc(
    connection: sqlite3.Connection, clocks: Sequence[LiveClock], channel: int
) -> float | None:
    """Return the time of the latest chewing, if it can be compared with the first of `clocks`."""
    remaining_ms = _MAX_CHEWING_SEARCH_MS
    for clock in clocks:
        if remaining_ms <= 0 or (
            clock != clocks[0] and UNCONFIRMED in (clock.trust, clocks[0].trust)
        ):
            break
        rows = connection.execute(
            "SELECT m.start_ms FROM movements m WHERE m.clock = :clock AND m.start_ms > :since AND"
            " m.stream IN (SELECT s.id FROM streams s WHERE s.clock = :clock"
            " AND s.channel = :channel) ORDER BY m.start_ms DESC",
            {"clock": clock.id, "channel": channel, "since": clock.end_ms - remaining_ms},
        )
        if (time_s := find_last_chewing_s(row[0] / 1000 for row in rows)) is not None:
            return clock.origin_utc + time_s
        remaining_ms -= clock.end_ms
    return None


def count_overruns(connection: sqlite3.Connection, clock: LiveClock, channel: int) -> int:
    """Return the number of gaps on `clock` in which the driver or the daemon fell behind."""
    [(count,)] = connection.execute(
        "SELECT count(*) FROM spans p JOIN streams s ON s.id = p.stream"
        " WHERE p.clock = ? AND p.state IN ('overflow', 'backlog') AND s.channel = ?",
        (clock.id, channel),
    )
    return int(count)


def sum_span_durations(
    connection: sqlite3.Connection, clocks: Sequence[LiveClock], channel: int, since_utc: float
) -> tuple[Counter[str], int]:
    """Return the milliseconds in each state, and those between the spans, after `since_utc`."""
    durations_ms: Counter[str] = Counter()
    start_utc, end_utc = math.inf, -math.inf
    for clock in clocks:
        parameters = _get_parameters(clock, channel, since_utc)
        for state, start_ms, duration_ms in connection.execute(
            "SELECT p.state, max(min(p.start_ms), :since), sum(p.end_ms - max(p.start_ms, :since))"
            " FROM spans p JOIN streams s ON s.id = p.stream"
            " WHERE p.clock = :clock AND s.channel = :channel AND p.end_ms > :since"
            f" AND p.start_ms > :since - {_MAX_SPAN_MS} GROUP BY p.state",
            parameters,
        ):
            durations_ms[state] += duration_ms
            start_utc = min(start_utc, clock.origin_utc + start_ms / 1000)
            end_utc = max(end_utc, clock.end_utc)
    extent_ms = round((end_utc - start_utc) * 1000) if durations_ms else 0
    return durations_ms, max(0, extent_ms - durations_ms.total())


def count_movements(
    connection: sqlite3.Connection, clocks: Sequence[LiveClock], channel: int, since_utc: float
) -> Counter[str]:
    """Return the number of movements of each kind after `since_utc`, without zero counts."""
    counts: Counter[str] = Counter()
    for clock in clocks:
        parameters = _get_parameters(clock, channel, since_utc)
        for kinds_json, stream_ids in connection.execute(
            "SELECT kinds, group_concat(id) FROM streams"
            " WHERE clock = :clock AND channel = :channel GROUP BY kinds",
            parameters,
        ):
            kinds = json.loads(kinds_json)
            # GROUP BY would sort all of the movements.
            columns = (f"count(*) FILTER (WHERE kind = {index})" for index in range(len(kinds)))
            row = connection.execute(
                f"SELECT {', '.join(columns)} FROM movements"
                f" WHERE clock = :clock AND start_ms >= :since AND stream IN ({stream_ids})",
                parameters,
            ).fetchone()
            counts += Counter(dict(zip(kinds, row, strict=True)))
    return counts


def _get_parameters(clock: LiveClock, channel: int, since_utc: float) -> dict[str, int]:
    since_ms = round((since_utc - clock.origin_utc) * 1000)
    return {"clock": clock.id, "channel": channel, "since": since_ms}
