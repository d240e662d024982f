"""Reading and writing the recordings in a device database.

A recording has its own clock and one stream. The clock's fingerprint is `HASH/CHANNEL`: the hash
of the audio, and the channel that was analysed.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from cudlog.movements import LISTENING, Heard
from cudlog.store.queries import CLOCK_COLUMNS, upsert_batch, upsert_clock, upsert_stream
from cudlog.store.rows import (
    RECORDING,
    UNCONFIRMED,
    ClockRow,
    RowBatch,
    StreamRow,
    compute_next_revision,
    generate_uid,
)
from cudlog.store.withdrawals import get_withdrawals_source

_RECORDINGS_QUERY = f"""
    SELECT {", ".join(f"c.{column}" for column in CLOCK_COLUMNS.split(", "))},
        s.animal, s.model, s.kinds, s.name, s.channel, s.uid,
        (SELECT p.end_ms FROM spans p WHERE p.clock = c.id ORDER BY p.start_ms DESC),
        EXISTS (SELECT 1 FROM spans p WHERE p.clock = c.id AND p.state = '{LISTENING}'),
        w.withdrawn, w.revision
    FROM streams s JOIN clocks c ON c.id = s.clock LEFT JOIN {{withdrawals}} w ON w.clock = c.id
    WHERE c.source = '{RECORDING}'"""


class RecordingKey(NamedTuple):
    fingerprint: str
    """The hash of the audio."""
    channel: int


@dataclass(frozen=True, slots=True)
class RecordingSettings:
    """What a user can change about a recording without changing its movements."""

    animal: str | None
    device: str
    start_utc: float | None
    trust: str


@dataclass(frozen=True, slots=True)
class StoredRecording:
    clock: ClockRow
    stream: StreamRow
    duration_ms: int
    has_signal: bool
    """False if it is silent or saturated throughout. Its hash then does not identify it."""
    is_withdrawn: bool
    revision: int
    """The latest revision of its clock or its withdrawal."""

    @property
    def key(self) -> RecordingKey:
        fingerprint, _, channel = (self.clock.fingerprint or "").partition("/")
        return RecordingKey(fingerprint, int(channel) if channel.isdecimal() else 1)

    @property
    def settings(self) -> RecordingSettings:
        clock = self.clock
        return RecordingSettings(self.stream.animal, clock.device, clock.origin_utc, clock.trust)


def get_stream_name(audio_path: Path) -> str:
    """Return the file's name as valid text. A byte that is not UTF-8 becomes "?"."""
    return audio_path.name.encode(errors="replace").decode()


def read_recordings(connection: sqlite3.Connection) -> list[StoredRecording]:
    """Return every recording, including those that are withdrawn."""
    query = _RECORDINGS_QUERY.format(withdrawals=get_withdrawals_source(connection))
    return list(map(_parse_recording, connection.execute(f"{query} ORDER BY s.id")))


def read_recording_row(connection: sqlite3.Connection, stream_uid: str) -> StoredRecording:
    query = _RECORDINGS_QUERY.format(withdrawals=get_withdrawals_source(connection))
    return _parse_recording(connection.execute(f"{query} AND s.uid = ?", (stream_uid,)).fetchone())


def iter_movement_rows(
    connection: sqlite3.Connection, recording: StoredRecording
) -> Iterator[tuple[int, int, int, int]]:
    """Yield `start_ms`, `duration_ms`, `kind` and `energy_cb` in time order."""
    yield from connection.execute(
        "SELECT m.start_ms, m.duration_ms, m.kind, m.energy_cb"
        " FROM clocks c JOIN movements m ON m.clock = c.id WHERE c.uid = ? ORDER BY m.start_ms",
        (recording.clock.uid,),
    )


def write_recording(
    connection: sqlite3.Connection,
    key: RecordingKey,
    stream: StreamRow,
    settings: RecordingSettings,
    results: Iterable[Heard],
    previous: StoredRecording | None = None,
) -> StoredRecording:
    """Store a recording inside the caller's transaction, in place of the rows of `previous`."""
    clock_id = upsert_clock(connection, _create_clock(key, settings, previous))
    if previous:
        connection.execute("DELETE FROM streams WHERE uid = ?", (previous.stream.uid,))
        for table in ("movements", "spans"):
            connection.execute(f"DELETE FROM {table} WHERE clock = ?", (clock_id,))
    batch = RowBatch(replace(stream, animal=settings.animal, uid=generate_uid()))
    stream_id = upsert_stream(connection, clock_id, batch.stream)
    for result in results:
        batch.add_result(result)
        upsert_batch(connection, clock_id, stream_id, batch)
        batch.clear()
    return read_recording_row(connection, batch.stream.uid)


def update_settings(
    connection: sqlite3.Connection, recording: StoredRecording, settings: RecordingSettings
) -> StoredRecording:
    """Change the settings inside the caller's transaction, and keep the movements."""
    upsert_clock(connection, _create_clock(recording.key, settings, recording))
    stream_uid = recording.stream.uid
    connection.execute("UPDATE streams SET animal = ? WHERE uid = ?", (settings.animal, stream_uid))
    return read_recording_row(connection, stream_uid)


def _create_clock(
    key: RecordingKey, settings: RecordingSettings, previous: StoredRecording | None
) -> ClockRow:
    return ClockRow(
        uid=previous.clock.uid if previous else generate_uid(),
        device=settings.device,
        source=RECORDING,
        fingerprint=f"{key.fingerprint}/{key.channel}",
        origin_utc=settings.start_utc,
        trust=UNCONFIRMED if settings.start_utc is None else settings.trust,
        revision=compute_next_revision(previous.revision if previous else 0),
    )


def _parse_recording(row: tuple[Any, ...]) -> StoredRecording:
    *clock_values, animal, model, kinds, name, channel, uid = row[:-4]
    duration_ms, has_signal, is_withdrawn, withdrawal_revision = row[-4:]
    clock = ClockRow(*clock_values)
    return StoredRecording(
        clock,
        StreamRow(animal, model, tuple(json.loads(kinds)), name, channel, uid),
        duration_ms or 0,
        bool(has_signal),
        bool(is_withdrawn),
        max(clock.revision, withdrawal_revision or 0),
    )
