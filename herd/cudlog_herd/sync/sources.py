"""Syncing: read the new blocks of each source, and merge them into a herd database."""

import os
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from cudlog.errors import CudlogError, DataError, ModelError
from cudlog.formats.text import format_name_list
from cudlog.store.clock_correction import read_boots
from cudlog.store.connection import begin_transaction
from cudlog.store.rows import MICROPHONE, RECORDING
from cudlog_herd.audio_catalogue.registration import register_source
from cudlog_herd.farm import Farm
from cudlog_herd.formats.blocks import BlockVersion
from cudlog_herd.formats.device_report import (
    BootRecord,
    DeviceReport,
    create_boot_record,
    read_device_report,
)
from cudlog_herd.formats.inbox import (
    CLIPS_DIRECTORY_NAME,
    OWNER_FILE_NAME,
    REPORT_FILE_NAME,
    find_owners,
)
from cudlog_herd.store.boots import write_boot_record
from cudlog_herd.store.database import HerdConnection
from cudlog_herd.store.device_reports import write_device_report
from cudlog_herd.store.transactions import write_in_batches
from cudlog_herd.store.withdrawals import COUNTED, RECORDING_STREAMS, REPLACED, WITHDRAWN
from cudlog_herd.sync.device_reader import DeviceReader
from cudlog_herd.sync.discovery import scan_sources
from cudlog_herd.sync.merge import merge_parcel, read_block_versions
from cudlog_herd.sync.parcels import (
    Parcel,
    is_parcel_file,
    parse_parcel_name,
    read_parcel,
    select_newer_versions,
)
from cudlog_herd.timeline.daily_cache import ProgressWrapper, refresh_stale_days

_HEADING_BY_STATE = {
    REPLACED: "Replaced by a later analysis",
    WITHDRAWN: "Withdrawn",
    COUNTED: "Counted again",
}

type _RecordingStates = dict[str, tuple[str, str, str]]
"""The name, state and stream key of recordings, by clock."""


@dataclass(frozen=True)
class SyncResult:
    file_count: int
    new_movement_count: int
    errors: list[str]
    """One message for each file that was skipped, completely or partly."""
    warnings: list[str]
    """What each directory scan left out, and the recordings whose state changed."""
    model_error: ModelError | None = None
    """Set if the data was merged but the bout model was unavailable."""


def sync_herd(
    herd: HerdConnection,
    farm: Farm,
    paths: Iterable[Path],
    wrap_merge_progress: ProgressWrapper = iter,
    wrap_bout_progress: ProgressWrapper = iter,
) -> SyncResult:
    """Merge the sources, then cache the days that changed so that later commands are fast."""
    result = merge_sources(herd, paths, wrap_merge_progress)
    try:
        model = farm.bout_model
    except ModelError as error:
        return replace(result, model_error=error)
    refresh_stale_days(herd, model, wrap_bout_progress)
    return result


def merge_sources(
    herd: HerdConnection, paths: Iterable[Path], wrap_progress: ProgressWrapper = iter
) -> SyncResult:
    """Merge parcels, device databases and directories. Unreadable files are skipped and listed."""
    reader, movement_counts = _SourceReader(herd), []
    previous = _read_uncounted_recordings(herd)
    parcels = wrap_progress(parcel for path in paths for parcel in reader.read_source(path))
    write_in_batches(herd, parcels, lambda item: movement_counts.append(merge_parcel(herd, item)))
    write_in_batches(herd, reader.reports, lambda item: write_device_report(herd, *item))
    write_in_batches(herd, reader.boots, lambda item: write_boot_record(herd, *item))
    for path in reader.audio_sources:
        register_source(herd, path)
    reader.warnings += _format_state_changes(previous, _read_uncounted_recordings(herd))
    errors = list(dict.fromkeys(reader.errors))
    return SyncResult(reader.file_count, sum(movement_counts), errors, reader.warnings)


def copy_device_database(temporary_herd: HerdConnection, path: Path) -> list[str]:
    """Merge `path` without compression and in one transaction. Return the errors."""
    reader = _SourceReader(temporary_herd, compress=False)
    with begin_transaction(temporary_herd):
        for parcel in reader.read_source(path):
            merge_parcel(temporary_herd, parcel)
    return reader.errors


def _read_uncounted_recordings(herd: HerdConnection) -> _RecordingStates:
    query = f"SELECT r.clock, s.name, r.state, s.key FROM {RECORDING_STREAMS} WHERE r.state != ?"
    return {row[0]: row[1:] for row in herd.execute(query, (COUNTED,))}


def _format_state_changes(previous: _RecordingStates, current: _RecordingStates) -> list[str]:
    changes = [row[:2] for clock, row in current.items() if row != previous.get(clock)]
    changes += [(row[0], COUNTED) for clock, row in previous.items() if clock not in current]
    return [
        f"{heading}: {format_name_list(names)}. See `cudlog recordings`."
        for state, heading in _HEADING_BY_STATE.items()
        if (names := sorted(name for name, new_state in changes if new_state == state))
    ]


class _SourceReader:
    """Yields the parcels that `herd` lacks, while it counts files and collects messages."""

    def __init__(self, herd: HerdConnection, *, compress: bool = True) -> None:
        self._herd, self._compress = herd, compress
        self.file_count = 0
        self.audio_sources: list[Path] = []
        """The device databases that were read, and the directories of pushed clips."""
        self.reports: list[tuple[DeviceReport, float]] = []
        """Each with its time."""
        self.boots: list[tuple[str, BootRecord]] = []
        """Each with its device."""
        self._find_owners = cache(find_owners)
        self.errors: list[str] = []
        self.warnings: list[str] = []

    def read_source(self, path: Path) -> Iterator[Parcel]:
        with self._collect_errors():
            yield from self._read_directory(path) if path.is_dir() else self._read_file(path)

    def _read_directory(self, directory: Path) -> Iterator[Parcel]:
        scan = scan_sources(directory)
        parents = {path.parent for path in scan.paths}
        self.audio_sources += filter(Path.is_dir, (path / CLIPS_DIRECTORY_NAME for path in parents))
        if message := scan.format_skipped():
            self.warnings.append(message)
        # A concurrent push deletes the parcels that it supersedes.
        self.errors += [
            f"{path}: {reason}." for path, reason in scan.errors if os.path.lexists(path)
        ]
        paths_by_version = defaultdict(list)
        for path in scan.paths:
            if version := parse_parcel_name(path.name):
                paths_by_version[version].append(path)
                self.file_count += 1
            else:
                yield from self._read_file(path)
        for version in self._select_missing(paths_by_version):
            for path in filter(Path.exists, paths_by_version[version]):
                with self._collect_errors():
                    yield self._check_parcel(read_parcel(path), path)
                    break  # another copy is read only if this one is damaged

    def _read_file(self, path: Path) -> Iterator[Parcel]:
        with self._collect_errors():
            if path.name == REPORT_FILE_NAME:
                self._read_report(path)
                return
            self.file_count += 1
            if is_parcel_file(path):
                yield self._check_parcel(read_parcel(path), path)
                return
            if self._find_owners(path.parent):
                raise DataError(f"{path} is not a file that a device pushes. Delete it.")
            with closing(DeviceReader(path, compress=self._compress)) as reader:
                streams = reader.list_blocks()
                self.audio_sources.append(path)
                for version in self._select_missing(streams):
                    with self._collect_errors():
                        yield reader.read_parcel(streams[version].uid, version.day)
            if self._compress:
                self.boots += [
                    (boot.clock.device, create_boot_record(boot))
                    for boot in read_boots(path)
                    if boot.clock.source == MICROPHONE
                ]

    def _read_report(self, path: Path) -> None:
        with suppress(FileNotFoundError):  # a concurrent push is replacing it
            report = read_device_report(path)
            self._check_device(report.status.device, path)
            self.reports.append((report, report.estimate_time_s(path.stat().st_mtime, time.time())))
            self.boots += [(report.status.device, boot) for boot in report.boots]

    def _check_parcel(self, parcel: Parcel, path: Path) -> Parcel:
        """Raises DataError if it is in one device's directory and would change another's data."""
        self._check_device(parcel.stream.device, path)
        if self._find_owners(path.parent):
            query = "SELECT device FROM clocks WHERE uid = ?"
            for (device,) in self._herd.execute(query, (parcel.stream.clock,)).fetchall():
                self._check_device(device, path)
            if parcel.stream.source == RECORDING:  # it could replace another analysis of the audio
                raise DataError(f"{path} is a recording. To accept it, move it out of the inbox.")
        return parcel

    def _check_device(self, device: str, path: Path) -> None:
        if owners := self._find_owners(path.parent) - {device}:
            raise DataError(
                f"{path} claims to be from {device[:80]!r}, but {OWNER_FILE_NAME} reserves its "
                f"directory for {min(owners)!r}. If that halter is lost, revoke its key and "
                "delete the file."
            )

    def _select_missing(self, versions: Collection[BlockVersion]) -> list[BlockVersion]:
        stream_keys = {version.stream_key for version in versions}
        return select_newer_versions(versions, read_block_versions(self._herd, stream_keys))

    @contextmanager
    def _collect_errors(self) -> Iterator[None]:
        try:
            yield
        except CudlogError as error:
            self.errors.append(str(error))
        except OSError as error:
            self.errors.append(f"{error.filename}: {error.strerror}.")
