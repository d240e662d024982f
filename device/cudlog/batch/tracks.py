"""The label tracks of a batch. A track that a user has edited is never replaced.

An Audacity track has no place for a checksum, so the checksum is stored as the fraction of a second
in the file's modification time. If a copy or a file system loses it, the track is compared with the
stored movements instead. A track that passes neither test counts as edited.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import xxhash

from cudlog.errors import OutputError
from cudlog.formats.labels import Label, format_track_lines
from cudlog.formats.text import open_text
from cudlog.recognition.file_recognition import RecordingAnalysis
from cudlog.system.atomic_write import write_atomically
from cudlog.system.output_files import check_output_file

_SECOND_NS = 10**9
_TICK_NS = 100  # the resolution of file times on Windows
_TIME_TOLERANCE_S = 0.0016  # the database rounds a start and a duration, and a track rounds the end


def save_track(
    path: Path, analysis: RecordingAnalysis, stored_labels: Iterable[Label] | None, replace: bool
) -> list[str]:
    """Write the track unless it was edited, in which case return a warning.

    Without `replace`, raises OutputError if `path` exists with other labels.
    """
    check_output_file(path, replace=True)
    if path.exists() and not _has_labels(path, analysis.iter_labels()):
        if not replace:
            raise OutputError(
                f"{path} already exists with other labels. Name another --labels directory, or "
                "add --replace, which replaces a track only if it was not edited."
            )
        if not _has_checksum(path) and (
            stored_labels is None or not _has_labels(path, stored_labels)
        ):
            return [
                f"Kept {path}, which was edited or was not written by cudlog. For a new track, "
                "move it away or name another --labels directory."
            ]
    path.parent.mkdir(parents=True, exist_ok=True)
    with write_atomically(path) as temporary_path:
        with temporary_path.open("w", encoding="utf-8", newline="\n") as file:
            file.writelines(format_track_lines(analysis.iter_labels()))
        status = temporary_path.stat()
        # In the previous second, because tools such as `make` warn about a time in the future.
        time_ns = (int(status.st_mtime) - 1) * _SECOND_NS + _compute_checksum_ns(temporary_path)
        with suppress(OSError):
            os.utime(temporary_path, ns=(status.st_atime_ns, time_ns))
    return []


def _has_checksum(path: Path) -> bool:
    return path.stat().st_mtime_ns % _SECOND_NS == _compute_checksum_ns(path)


def _compute_checksum_ns(path: Path) -> int:
    """Never 0, which is the fraction of every file on a file system with whole seconds."""
    tick_count = _SECOND_NS // _TICK_NS
    return (1 + xxhash.xxh3_64_intdigest(path.read_bytes()) % (tick_count - 1)) * _TICK_NS


def _has_labels(path: Path, labels: Iterable[Label]) -> bool:
    """`read_track` would ignore edits such as a comment line or a kind's spelling."""
    with open_text(path) as file, suppress(ValueError):
        for line, label in zip(file, labels, strict=True):
            start, end, kind = line.removesuffix("\n").split("\t")
            error_s = max(abs(float(start) - label.start_s), abs(float(end) - label.end_s))
            if kind != label.kind or not error_s <= _TIME_TOLERANCE_S:
                return False
        return True
    return False
