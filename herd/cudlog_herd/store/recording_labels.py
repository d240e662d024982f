"""The animals that recordings were stored with, and whether an assignment overrides them."""

import math
import sqlite3
from bisect import bisect, bisect_left, insort
from collections import Counter, defaultdict

from cudlog.audio.device_tags import FINGERPRINT_PREFIX
from cudlog.store.connection import begin_transaction
from cudlog.store.identity import create_device_name
from cudlog.store.rows import RECORDING
from cudlog_herd.store.schema import CURRENT_STREAMS

IS_KEPT_AUDIO = (
    "EXISTS (SELECT 1 FROM recordings r WHERE r.clock = s.clock"
    f" AND r.fingerprint GLOB '{FINGERPRINT_PREFIX}*')"
)
"""SQL: whether the stream `s` is of audio that a device kept. Its animal is only a logged ID."""

type RecordingTimes = dict[str | None, tuple[list[float], list[float]]]
"""By the animal that they were stored with: the sorted starts and ends of a device's recordings."""


def read_recording_times(herd: sqlite3.Connection) -> defaultdict[str, RecordingTimes]:
    """Return the dated recordings by device."""
    recordings: defaultdict[str, RecordingTimes] = defaultdict(dict)
    for device, animal, start_s, end_s in herd.execute(
        "SELECT device, animal, origin_utc + start_ms / 1000.0, origin_utc + end_ms / 1000.0"
        f" FROM ({CURRENT_STREAMS}) s WHERE source = ? AND dated AND NOT {IS_KEPT_AUDIO}",
        (RECORDING,),
    ):
        starts_s, ends_s = recordings[device].setdefault(animal, ([], []))
        insort(starts_s, start_s)
        insort(ends_s, end_s)
    return recordings


def count_recordings(times: RecordingTimes, start_s: float, end_s: float) -> Counter[str | None]:
    """Count the recordings that overlap [start_s, end_s), by their own animal."""
    return +Counter(
        {
            animal: bisect_left(starts_s, end_s) - bisect(ends_s, start_s)
            for animal, (starts_s, ends_s) in times.items()
        }
    )


def classify_assignments(herd: sqlite3.Connection) -> None:
    """Decide whether each new assignment overrides the animal that a recording was stored with.

    It does for a recorder, but not for the computer that analysed the recordings. No column tells
    them apart, so a computer is this machine, or a device whose recordings in the assigned time
    have several animals or none. The decision is stored, so that later data cannot reverse it.
    """
    rows = herd.execute(
        "SELECT id, device, start_s, end_s FROM assignments WHERE overrides_recordings IS NULL"
    ).fetchall()
    if not rows:
        return
    computer, recordings = create_device_name(), read_recording_times(herd)
    decisions = []
    for row_id, device, start_s, end_s in rows:
        animals = count_recordings(recordings[device], start_s, end_s)
        animals = animals or count_recordings(recordings[device], -math.inf, math.inf)
        decisions.append((device != computer and None not in animals and len(animals) < 2, row_id))
    with begin_transaction(herd):
        herd.executemany("UPDATE assignments SET overrides_recordings = ? WHERE id = ?", decisions)
