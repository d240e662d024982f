"""The feeding timetable: which feed is offered at each local time of day."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import datetime, tzinfo

import numpy as np
from numpy.typing import NDArray

from cudlog.arrays import IndexArray
from cudlog.errors import ConfigError
from cudlog.units import HOUR_S, MINUTE_S

_ZONE_RESOLUTION_S = 15 * MINUTE_S  # every zone's offsets and transitions are multiples of this


@dataclass(frozen=True, slots=True)
class FeedingTimetable:
    entries: tuple[tuple[int, str], ...]
    """Sorted (start in seconds after midnight, feed). The last entry continues past midnight."""

    @property
    def feeds(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(feed for _, feed in self.entries))

    def get_feed_indices(self, times_s: NDArray[np.int64], zone: tzinfo) -> IndexArray:
        """Return an index into `feeds` for each of the ascending Unix times `times_s`."""
        step_s = _ZONE_RESOLUTION_S
        grid_s = range(times_s[0] // step_s * step_s, times_s[-1] + 1, step_s)
        local_times = [datetime.fromtimestamp(time_s, zone) for time_s in grid_s]
        clock_s = np.array([HOUR_S * local.hour + MINUTE_S * local.minute for local in local_times])
        grid_indices, remainders_s = np.divmod(times_s - grid_s.start, step_s)
        starts_s = [start_s for start_s, _ in self.entries]
        entry_indices = np.searchsorted(starts_s, clock_s[grid_indices] + remainders_s, "right") - 1
        feed_indices = np.array([self.feeds.index(feed) for _, feed in self.entries], np.intp)
        return np.asarray(feed_indices[entry_indices])

    def __str__(self) -> str:
        if len(self.entries) == 1 and self.entries[0][0] == 0:
            return self.entries[0][1]
        return ",".join(
            f"{start_s // HOUR_S:02}:{start_s % HOUR_S // MINUTE_S:02}={feed}"
            for start_s, feed in self.entries
        )


def parse_timetable(text: str) -> FeedingTimetable:
    """Parse `pasture` or `06:00=barn,10:30=pasture`. Raises ConfigError."""
    if "=" not in text:
        return FeedingTimetable(((0, parse_feed_name(text)),))
    feeds_by_start: dict[int, str] = {}
    for entry in filter(str.strip, re.split("[,;]", text)):
        match = re.fullmatch(r"\s*([01]?\d|2[0-3])[:.]([0-5]\d)\s*=(.*)", entry)
        if not match:
            raise ConfigError(
                f"The timetable entry {entry.strip()!r} is invalid. "
                "Write --feeding like 06:00=barn,10:30=pasture."
            )
        start_s = HOUR_S * int(match[1]) + MINUTE_S * int(match[2])
        if start_s in feeds_by_start:
            raise ConfigError(f"The timetable has {match[1]}:{match[2]} twice. Remove one entry.")
        feeds_by_start[start_s] = parse_feed_name(match[3])
    return FeedingTimetable(tuple(sorted(feeds_by_start.items())))


def normalise_feed_name(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).lower().split())


def parse_feed_name(text: str) -> str:
    """Return the normalised name by which timetables and weighings match. Raises ConfigError."""
    name = normalise_feed_name(text)
    if not re.fullmatch(r"[^\W\d_][\w -]*", name):
        raise ConfigError(
            f"The feed name {text.strip()!r} is invalid. "
            "Start with a letter, and use only letters, digits, spaces and hyphens."
        )
    return name
