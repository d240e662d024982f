"""Stores the results of a batch, so that each recording counts once.

A setting that the user did not give keeps its stored value.
"""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from cudlog.batch.options import BatchOptions
from cudlog.batch.recording_index import RecordingIndex
from cudlog.batch.start_times import RecordingInfo
from cudlog.errors import DataError
from cudlog.formats.labels import Label
from cudlog.recognition.file_recognition import RecordingAnalysis
from cudlog.store import recordings
from cudlog.store.excerpts import create_movements, find_offset_ms
from cudlog.store.recording_paths import write_recording_path
from cudlog.store.recordings import (
    RecordingKey,
    RecordingSettings,
    StoredRecording,
    get_stream_name,
)
from cudlog.store.rows import USER, RowBatch
from cudlog.store.withdrawals import store_withdrawal
from cudlog.store.writer import DeviceStore

# Release 0.1.0 stored only a part of some files, such as an ADPCM WAV with a stale header.
_MAX_UNREAD_S = 2


@dataclass(frozen=True)
class RecordingChange:
    """What the options change about one file in the database."""

    previous: StoredRecording | None
    settings: RecordingSettings
    needs_write: bool
    keeps_model: bool = False
    """The stored movements are from another model than the default, and no model was given."""
    restores: bool = False
    warning: str | None = None


class BatchStorage:
    def __init__(self, store: DeviceStore, options: BatchOptions, recording_count: int) -> None:
        self._store, self._options = store, options
        # Analysing a whole card again must not bring back the files that were withdrawn from it.
        self.can_restore = recording_count == 1
        with store.begin_transaction() as connection:
            self.index = RecordingIndex(recordings.read_recordings(connection), options)

    def plan_change(self, info: RecordingInfo, fingerprint: str) -> RecordingChange:
        """Raises DataError if the options change a stored recording and `replace` is not set."""
        options, previous = self._options, self.index.find_recording(fingerprint, info)
        settings = self._merge_settings(info, previous.settings if previous else None)
        if previous is None:
            return RecordingChange(None, settings, needs_write=True)
        stored, warning = previous.settings, None
        gains_start = stored.start_utc is None and info.start and info.trust != USER
        if gains_start and not options.replace and not previous.is_withdrawn:
            warning = f"{info.path} is stored undated. Add --replace to date it {info.start}."
            settings = replace(settings, start_utc=None)
        changes_channel = options.channel not in (None, previous.key.channel)
        changes_model = previous.stream.model != options.bundle.identity
        starts_utc = {utc and round(utc, 3) for utc in (stored.start_utc, settings.start_utc)}
        comparisons = {
            f"model ({previous.stream.model})": changes_model and options.is_model_given,
            "start": len(starts_utc) > 1,
            f"animal ({stored.animal or 'none'})": stored.animal != settings.animal,
            f"device ({stored.device})": stored.device != settings.device,
            "channel": changes_channel,
        }
        differences = " and ".join(setting for setting, differs in comparisons.items() if differs)
        name = get_stream_name(info.path)
        if differences and not options.replace and not previous.is_withdrawn:
            alias = "" if name == previous.stream.name else f", as {previous.stream.name},"
            raise DataError(
                f"{name} is already in {self._store.path.name}{alias} with another {differences}. "
                "Add --replace to change that; other settings and edited label tracks are kept."
            )
        keeps_model = changes_model and not options.is_model_given
        if keeps_model and changes_channel:
            raise DataError(
                f"{name} was analysed with the model {previous.stream.model}. "
                "Give --model too, to analyse another channel."
            )
        restores = (
            previous.is_withdrawn and self.can_restore and bool(options.replace or differences)
        )
        is_partial = info.header_duration_s > previous.duration_ms / 1000 + _MAX_UNREAD_S
        needs_write = restores or (
            options.replace and bool(differences or (is_partial and not keeps_model))
        )
        return RecordingChange(previous, settings, needs_write, keeps_model, restores, warning)

    def iter_stored_labels(self, recording: StoredRecording) -> Iterator[Label]:
        with self._store.begin_transaction() as connection:
            rows = list(recordings.iter_movement_rows(connection, recording))
        for start_ms, duration_ms, kind_index, _ in rows:
            kind = recording.stream.kinds[kind_index]
            yield Label(start_ms / 1000, (start_ms + duration_ms) / 1000, kind)

    def find_original(
        self, info: RecordingInfo, key: RecordingKey, analysis: RecordingAnalysis
    ) -> tuple[StoredRecording, RecordingSettings] | None:
        """Return the stored recording that a new file is a trimmed copy of, and its settings."""
        name, duration_ms = get_stream_name(info.path), round(analysis.duration_s * 1000)
        if not (candidates := self.index.list_possible_originals(key, name, duration_ms)):
            return None
        batch = RowBatch(self._options.create_stream_row(info.path))
        for result in analysis.iter_results():
            batch.add_result(result)
        movements = create_movements((row[0], row[-1]) for row in batch.movements)
        for original in candidates:
            with self._store.begin_transaction() as connection:
                rows = recordings.iter_movement_rows(connection, original)
                reference = create_movements((row[0], row[-1]) for row in rows)
            if (offset_ms := find_offset_ms(reference, movements)) is None:
                continue
            settings = original.settings
            if offset_ms and settings.start_utc is not None:
                # An editor leaves the original's start in the name and the tags of a trimmed file.
                start_utc = settings.start_utc + offset_ms / 1000
                settings = replace(settings, start_utc=start_utc, trust=USER)
            return original, self._merge_settings(info, settings)
        return None

    def save_change(
        self,
        info: RecordingInfo,
        key: RecordingKey,
        change: RecordingChange,
        analysis: RecordingAnalysis | None,
        original: StoredRecording | None,
    ) -> None:
        """Write in one transaction, and withdraw `original`. No `analysis` keeps the movements."""
        previous, stream = change.previous, self._options.create_stream_row(info.path)
        if previous and self._options.channel is None:
            stream = replace(stream, channel=previous.stream.channel)
        if info.device_tags:
            stream = replace(stream, channel=info.device_tags.channel)
        with self._store.begin_transaction() as connection:
            if original:
                self._set_withdrawn(connection, original, withdrawn=True)
            if previous and change.restores:
                previous = self._set_withdrawn(connection, previous, withdrawn=False)
            if analysis:
                stored = recordings.write_recording(
                    connection, key, stream, change.settings, analysis.iter_results(), previous
                )
            elif previous:
                stored = recordings.update_settings(connection, previous, change.settings)
            write_recording_path(connection, self._store.path, stored.clock.uid, info.path)
        self.index.add_recording(stored, previous)

    def update_path(self, recording: StoredRecording, audio_path: Path) -> None:
        """Store where a recording is now, which may have moved since it was analysed."""
        with self._store.begin_transaction() as connection:
            write_recording_path(connection, self._store.path, recording.clock.uid, audio_path)

    def _set_withdrawn(
        self, connection: sqlite3.Connection, recording: StoredRecording, *, withdrawn: bool
    ) -> StoredRecording:
        store_withdrawal(connection, recording.clock.uid, withdrawn)
        recording = recordings.read_recording_row(connection, recording.stream.uid)
        self.index.add_recording(recording)
        return recording

    def _merge_settings(
        self, info: RecordingInfo, stored: RecordingSettings | None
    ) -> RecordingSettings:
        options = self._options
        if stored is None:
            device = options.device or info.recorder_name or self._store.device_name
            animal = info.device_tags.animal if info.device_tags else None
            stored = RecordingSettings(animal, device, None, info.trust)
        # A start that the user set outranks the file's own, unless an option asks for that one.
        if info.start and (stored.trust != USER or info.trust == USER or options.zone):
            stored = replace(stored, start_utc=info.start.timestamp(), trust=info.trust)
        return replace(
            stored, animal=options.animal or stored.animal, device=options.device or stored.device
        )
