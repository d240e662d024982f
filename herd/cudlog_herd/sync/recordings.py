"""Listing, withdrawing and restoring the recordings of a device database or a herd database."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PureWindowsPath

from cudlog.errors import DataError
from cudlog.formats.text import format_name_list
from cudlog.store.excerpts import get_stem
from cudlog.store.reader import open_snapshot
from cudlog.store.recordings import get_stream_name, read_recordings
from cudlog.store.rows import UNCONFIRMED
from cudlog.store.withdrawals import store_withdrawal
from cudlog.store.writer import DeviceStore
from cudlog_herd.store.database import open_herd
from cudlog_herd.store.transactions import write_in_batches
from cudlog_herd.store.withdrawals import (
    COUNTED,
    RECORDING_STREAMS,
    REPLACED,
    WITHDRAWN,
    set_withdrawn,
)
from cudlog_herd.sync.open_database import is_herd_database

_ID_LENGTH = 12  # hexadecimal digits: a million recordings have a 0.2% chance of one collision


@dataclass(frozen=True, slots=True)
class RecordingEntry:
    clock: str
    name: str
    animal: str | None
    """As given to `analyze`."""
    device: str
    channel: int
    start_utc: float | None
    duration_ms: int
    movement_count: int
    model: str
    state: str

    @property
    def id(self) -> str:
        """The same in the device database and in the herd database."""
        return self.clock[:_ID_LENGTH]

    @property
    def is_counted(self) -> bool:
        return self.state == COUNTED


def list_recordings(path: Path, animal: str | None = None) -> list[RecordingEntry]:
    """Return the recordings in order of start, with the undated ones last.

    Raises StoreError for any other file, and DataError if no recording is of `animal`.
    """
    entries = _read_herd_entries(path) if is_herd_database(path) else _read_device_entries(path)
    if animal is not None:
        entries = [entry for entry in entries if entry.animal == animal]
        if not entries:
            raise DataError(
                f"{path} has no recording of animal {animal!r}. Check the ID and its leading zeros."
            )
    return sorted(entries, key=lambda row: (row.start_utc is None, row.start_utc or 0, row.name))


def change_recordings(
    path: Path, names: Iterable[str], *, withdrawn: bool, animal: str | None = None
) -> list[RecordingEntry]:
    """Withdraw or restore recordings, and return those that were not in that state already.

    Each name is an ID, a file name with or without its directory or suffix, or a pattern with `*`.
    Raises DataError, and changes nothing, if a name matches no recording or is ambiguous.
    """
    selected = _select_entries(list_recordings(path, animal), names, withdrawn)
    if not selected:
        return []
    if is_herd_database(path):
        with open_herd(path) as herd:
            write_in_batches(herd, selected, lambda row: set_withdrawn(herd, row.clock, withdrawn))
    else:
        with DeviceStore(path) as store, store.begin_transaction() as connection:
            for entry in selected:
                store_withdrawal(connection, entry.clock, withdrawn)
    return selected


def _select_entries(
    entries: Sequence[RecordingEntry], names: Iterable[str], withdrawn: bool
) -> list[RecordingEntry]:
    by_name, by_stem = defaultdict(list), defaultdict(list)
    for entry in entries:
        by_name[entry.id].append(entry)
        by_name[entry.name].append(entry)
        by_stem[get_stem(entry.name)].append(entry)
    # A name means the version that is in use. An ID also selects a replaced one.
    states = (COUNTED, WITHDRAWN, REPLACED) if withdrawn else (WITHDRAWN, REPLACED, COUNTED)
    selected = []
    for text in names:
        name = get_stream_name(Path(text if text in by_name else PureWindowsPath(text).name))
        matches = by_name.get(name) or by_stem.get(name) or []
        if not matches and "*" in name:
            matches = [entry for entry in entries if fnmatchcase(entry.name, name)]
            selected += [entry for entry in matches if entry.state == states[0]]
        elif matches:
            state = min((entry.state for entry in matches), key=states.index)
            if state != (WITHDRAWN if withdrawn else COUNTED):
                selected.append(_get_only_entry(text, matches, state))
        if not matches:
            raise DataError(
                f"No recording is named {text!r}. Give a name or an id from `cudlog recordings`."
            )
    return list(dict.fromkeys(selected))


def _get_only_entry(text: str, matches: Iterable[RecordingEntry], state: str) -> RecordingEntry:
    entries = [entry for entry in matches if entry.state == state]
    if len(entries) > 1:
        labels = [f"{entry.id} (animal {entry.animal or 'none'})" for entry in entries]
        raise DataError(
            f"{len(entries)} recordings are named {text!r}: {format_name_list(labels)}. "
            "Give the id instead, or add --animal."
        )
    return entries[0]


def _read_herd_entries(path: Path) -> list[RecordingEntry]:
    with open_herd(path) as herd:
        rows = herd.execute(
            "SELECT c.uid, s.name, s.animal, c.device,"
            " coalesce(0 + substr(r.fingerprint, instr(r.fingerprint, '/') + 1), s.channel),"
            " CASE WHEN c.trust != ? THEN c.origin_utc END, s.end_ms,"
            " (SELECT coalesce(sum(b.movements), 0) FROM blocks b WHERE b.stream = s.key),"
            f" s.model, r.state FROM {RECORDING_STREAMS}",
            (UNCONFIRMED,),
        ).fetchall()
    return [RecordingEntry(*row) for row in rows]


def _read_device_entries(path: Path) -> list[RecordingEntry]:
    query = "SELECT count(*) FROM clocks c JOIN movements m ON m.clock = c.id WHERE c.uid = ?"
    with open_snapshot(path) as connection:
        return [
            RecordingEntry(
                recording.clock.uid,
                recording.stream.name,
                recording.stream.animal,
                recording.clock.device,
                recording.key.channel,
                None if recording.clock.trust == UNCONFIRMED else recording.clock.origin_utc,
                recording.duration_ms,
                connection.execute(query, (recording.clock.uid,)).fetchone()[0],
                recording.stream.model,
                WITHDRAWN if recording.is_withdrawn else COUNTED,
            )
            for recording in read_recordings(connection)
        ]
