"""Decides which recordings a batch analyses, and their starts. Nothing here writes."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cudlog.audio.discovery import find_recordings, sort_numbered_files
from cudlog.batch.options import BatchOptions
from cudlog.batch.start_times import (
    RecordingInfo,
    chain_starts,
    flag_duplicate_starts,
    read_recording_info,
    shift_starts,
)
from cudlog.batch.zone_check import check_zone
from cudlog.errors import AudioError, CudlogError, OutputError
from cudlog.system.output_files import check_output_directory, check_output_file


@dataclass(frozen=True)
class BatchPlan:
    options: BatchOptions
    recordings: list[RecordingInfo]
    errors: list[str]
    """One message for each input that cannot be opened."""
    warnings: list[str]
    """Messages about skipped directory entries and clock changes."""


def plan_batch(paths: Sequence[Path], options: BatchOptions) -> BatchPlan:
    """Find and date the recordings in `paths`, which are files or directories.

    Raises CudlogError or OSError for a fault that affects the whole batch.
    """
    if options.database_path:
        check_output_file(options.database_path.resolve(), replace=True)
    if options.label_directory:
        check_output_directory(options.label_directory)
    errors: list[str] = []
    warnings: list[str] = []
    files = find_recordings(paths, warnings.append, errors.append)
    if options.consecutive:
        if errors:  # an entry that cannot be opened may be one of the series
            raise AudioError(errors[0])
        files = sort_numbered_files(files)
    recordings = []
    for path in files:
        try:
            recordings.append(read_recording_info(path, options.channel, options.zone))
        except (CudlogError, OSError) as error:
            if options.consecutive or options.start:
                raise  # the starts of the other recordings may depend on this one
            errors.append(format_file_error(error, path))
    if options.label_directory:
        _check_unique_stems([info.path for info in recordings])
    if recordings and options.consecutive:
        recordings = chain_starts(recordings, options.start, options.channel)
    elif recordings and options.start:
        recordings = shift_starts(recordings, options.start)
    else:
        check_zone(recordings, options.zone, warnings.append)
    return BatchPlan(options, flag_duplicate_starts(recordings), errors, warnings)


def format_file_error(error: Exception, path: Path) -> str:
    """Return a one-line message for an error in the processing of `path`."""
    if isinstance(error, OSError):
        return f"{error.filename or path}: {error.strerror or error}."
    return str(error)


def _check_unique_stems(paths: Sequence[Path]) -> None:
    paths_by_stem: dict[str, Path] = {}
    for path in paths:
        # File names on Windows and macOS ignore letter case and Unicode normalisation.
        other = paths_by_stem.setdefault(unicodedata.normalize("NFC", path.stem).casefold(), path)
        if other is not path:
            raise OutputError(
                f"{other} and {path} would share the label track {path.stem}.txt. "
                "Rename one, or analyse them separately with two --labels directories."
            )
