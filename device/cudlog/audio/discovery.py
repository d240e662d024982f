"""Finding audio files in directories, and ordering them."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from natsort import natsorted, ns

from cudlog.audio.decoders.header import NoAudioStreamError
from cudlog.audio.recording import Recording
from cudlog.errors import AudioError
from cudlog.system.directory_scan import DirectoryScan, scan_directory

# A file with one of these suffixes is a recording even if it cannot be opened, which is an error.
_AUDIO_ONLY_SUFFIXES = frozenset({
    ".aac", ".ac3", ".aif", ".aifc", ".aiff", ".amr", ".ape", ".au", ".bwf", ".caf", ".ds2", ".dss",
    ".flac", ".m4a", ".mka", ".mp2", ".mp3", ".oga", ".ogg", ".opus", ".rf64", ".w4v", ".w64",
    ".wac", ".wav", ".wma", ".wv",
})  # fmt: skip
_VIDEO_SUFFIXES = frozenset(
    {".3gp", ".avi", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpg", ".mts", ".webm", ".wmv"}
)
AUDIO_SUFFIXES = _AUDIO_ONLY_SUFFIXES | _VIDEO_SUFFIXES
_TEXT_PROBE_BYTES = 4096  # longer than the text header of any audio format
_NATURAL_ORDER = ns.PATH | ns.IGNORECASE


def find_recordings(
    paths: Iterable[Path],
    on_warning: Callable[[str], object] | None = None,
    on_error: Callable[[str], object] | None = None,
) -> list[Path]:
    """Return the files in `paths` and the recordings under its directories, each once.

    The files of a directory are in natural order. `on_warning` receives one line for each directory
    in which entries were skipped. `on_error` receives one for each directory without recordings,
    and for each entry that cannot be examined; without it, those raise AudioError.
    """
    files_by_real_path: dict[str, Path] = {}
    for path in paths:
        files = [path]
        if path.is_dir():
            scan = scan_recordings(path)
            files = scan.paths
            if on_warning and scan.skipped:
                on_warning(scan.format_skipped())
            for error in list_scan_errors(scan):
                if on_error is None:
                    raise AudioError(error)
                on_error(error)
        for file in files:
            files_by_real_path.setdefault(os.path.realpath(file), file)
    return list(files_by_real_path.values())


def scan_recordings(directory: Path) -> DirectoryScan:
    """Scan for files that have an audio or video suffix, or that open as recordings."""
    scan = scan_directory(directory, _is_recording)
    return replace(scan, paths=natsorted(scan.paths, alg=_NATURAL_ORDER))


def list_scan_errors(scan: DirectoryScan) -> list[str]:
    """Return a message for each entry that cannot be examined, and one if there is no recording."""
    errors = [
        f"Cannot open {entry.path} ({entry.reason}). Make it readable, or remove it."
        for entry in scan.errors
    ]
    if not scan.paths:
        errors.append(
            f"There are no recordings in {scan.directory}. "
            "Give a directory of audio or video files."
        )
    return errors


def sort_numbered_files(files: list[Path]) -> list[Path]:
    """Correct the order of a shell glob, in which part10 precedes part2.

    Unless the names differ only in unpadded numbers, the order is the user's and is kept.
    """
    names = [str(file) for file in files]
    share_pattern = len({re.sub(r"\d+", "0", name) for name in names}) == 1
    are_unpadded = len({len(name) for name in names}) > 1
    return natsorted(files, alg=_NATURAL_ORDER) if share_pattern and are_unpadded else files


def _is_recording(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix in _AUDIO_ONLY_SUFFIXES:
        return True
    try:
        with path.open("rb") as file:
            # A text file is not worth loading the codec libraries for.
            if re.search(rb"[\0-\10]", file.read(_TEXT_PROBE_BYTES)):
                with Recording(path):
                    return True
    except NoAudioStreamError:
        return False
    except AudioError:
        pass
    return suffix in _VIDEO_SUFFIXES
