"""Stores where to look for audio, and searches there."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from cudlog.config import Config
from cudlog.errors import AudioError, ConfigError, StoreError
from cudlog.store.audio_files import AUDIO, CLIPS
from cudlog.store.connection import begin_transaction
from cudlog.store.reader import open_snapshot
from cudlog.store.recording_paths import decode_path, encode_path, read_recording_paths
from cudlog.system.directory_scan import scan_directory
from cudlog_herd.audio_catalogue.paths import format_path, get_herd_directory, read_stamp
from cudlog_herd.store.database import HerdConnection
from cudlog_herd.store.transactions import write_in_batches

# Values of `audio_sources.kind`.
RECORDING_FILE, DEVICE_DIRECTORY, USER_DIRECTORY = "recording", "device", "user"


@dataclass
class CatalogueResult:
    added_count: int = 0
    unmatched: list[str] = field(default_factory=list)
    """The audio files in a user's directory that match no recording without audio."""
    warnings: list[str] = field(default_factory=list)
    """The directories and files that could not be read."""
    missing_recordings: list[str] = field(default_factory=list)
    """The names of the recordings that have no audio."""


def register_source(herd: HerdConnection, path: Path) -> None:
    """Remember a directory of pushed clips, or the audio that accompanies a device database."""
    if path.is_dir():
        sources = [(path, DEVICE_DIRECTORY)]
    else:
        directories = map(Config(db=path).get_directory, (AUDIO, CLIPS))
        sources = [(directory, DEVICE_DIRECTORY) for directory in directories if directory.is_dir()]
        with suppress(StoreError), open_snapshot(path) as device:  # sync reports a damaged file
            sources += [(file, RECORDING_FILE) for file in read_recording_paths(device, path)]
    root, stored = get_herd_directory(herd), dict(_read_sources(herd))
    rows = [(encode_path(path, root), kind) for path, kind in sources]
    query = "INSERT OR IGNORE INTO audio_sources (path, kind) VALUES (?, ?)"
    new_rows = (row for row in rows if row[0] not in stored)
    write_in_batches(herd, new_rows, lambda row: herd.execute(query, row))


def add_directory(herd: HerdConnection, directory: Path) -> None:
    """Search `directory` in each `refresh_catalogue`. Raises ConfigError if it does not exist."""
    if not directory.is_dir():
        raise ConfigError(f"The audio directory {str(directory)!r} does not exist. Check the path.")
    herd.execute(
        "INSERT OR REPLACE INTO audio_sources (path, kind) VALUES (?, ?)",
        (encode_path(directory, get_herd_directory(herd)), USER_DIRECTORY),
    )


def remove_directory(herd: HerdConnection, directory: Path) -> None:
    """Stop searching `directory`. The files that were matched in it stay in the catalogue."""
    path = encode_path(directory, get_herd_directory(herd))
    herd.execute("DELETE FROM audio_sources WHERE path = ?", (path,))


def list_user_directories(herd: HerdConnection) -> list[Path]:
    root = get_herd_directory(herd)
    return [decode_path(path, root) for path, kind in _read_sources(herd) if kind == USER_DIRECTORY]


def refresh_catalogue(
    herd: HerdConnection, on_file: Callable[[Path], object] = lambda path: None
) -> CatalogueResult:
    """Forget the files that changed or are gone, and match the new files of every source."""
    from cudlog_herd.audio_catalogue import matching  # a sync does not need the audio libraries

    root, result = get_herd_directory(herd), CatalogueResult()
    clock_by_path, known_clocks = _remove_changed_files(herd, root)
    recordings = {item.clock: item for item in matching.list_known_recordings(herd)}
    missing = {clock: item for clock, item in recordings.items() if clock not in known_clocks}

    def iter_rows() -> Iterator[tuple[object, ...]]:
        for path, kind in _iter_candidates(herd, root, result.warnings):
            stored_path, stamp = encode_path(path, root), read_stamp(path)
            candidates, is_trusted = list(missing.values()), kind == USER_DIRECTORY
            if is_known := stored_path in clock_by_path:
                # Another of its channels may have been analysed since.
                known = recordings.get(clock_by_path[stored_path])
                candidates = [item for item in candidates if known and item.has_file_of(known)]
                if not candidates:
                    continue
            on_file(path)
            try:
                matches = matching.match_device_file(herd, path)
                matches += matching.match_recording(herd, path, candidates, is_trusted=is_trusted)
            except (AudioError, OSError) as error:
                result.warnings.append(str(error))
                continue
            if is_trusted and not matches and not is_known:
                result.unmatched.append(format_path(path))
            result.added_count += bool(matches)
            for match in matches:
                clock_by_path[stored_path] = match.clock
                missing.pop(match.clock, None)
                yield stored_path, *match, stamp

    query = (
        "INSERT OR REPLACE INTO audio_files (path, clock, stream_channel, file_channel, offset_s,"
        " duration_s, stamp) VALUES (?, ?, ?, ?, ?, ?, ?)"
    )
    write_in_batches(herd, iter_rows(), lambda row: herd.execute(query, row))
    result.warnings = list(map(format_path, result.warnings))
    result.missing_recordings = sorted(item.name for item in missing.values())
    return result


def _read_sources(herd: HerdConnection) -> list[tuple[bytes, str]]:
    return herd.execute("SELECT path, kind FROM audio_sources ORDER BY path").fetchall()


def _remove_changed_files(herd: HerdConnection, root: Path) -> tuple[dict[bytes, str], set[str]]:
    """Of the rows that remain, return one clock for each path, and all clocks."""
    rows = herd.execute("SELECT path, clock, stamp FROM audio_files").fetchall()
    changed = {path for path, _, stamp in rows if read_stamp(decode_path(path, root)) != stamp}
    if changed:
        with begin_transaction(herd):
            herd.executemany("DELETE FROM audio_files WHERE path = ?", zip(changed))
    rows = [row for row in rows if row[0] not in changed]
    return {row[0]: row[1] for row in rows}, {row[1] for row in rows}


def _iter_candidates(
    herd: HerdConnection, root: Path, warnings: list[str]
) -> Iterable[tuple[Path, str]]:
    from cudlog.audio.discovery import list_scan_errors, scan_recordings

    for stored_path, kind in _read_sources(herd):
        path = decode_path(stored_path, root)
        try:
            if kind == USER_DIRECTORY:
                scan = scan_recordings(path)
                warnings += list_scan_errors(scan)
                files = scan.paths
            elif kind == DEVICE_DIRECTORY and path.is_dir():
                scan = scan_directory(
                    path, lambda file: file.suffix == ".flac", natural_order=False
                )
                files = scan.paths
            else:
                files = [path] if path.is_file() else []
        except OSError as error:
            warnings.append(f"Cannot search {path} ({error.strerror}). Connect its drive.")
            continue
        yield from ((file, kind) for file in files)
