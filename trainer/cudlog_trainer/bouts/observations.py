"""An observer's files: finding them, reading any format, and pairing them with tracks."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, tzinfo
from pathlib import Path

import numpy as np

from cudlog.arrays import FloatArray, IndexArray
from cudlog.errors import ConfigError, DataError, FormatError
from cudlog.formats.labels import Label, find_track_files, get_track_stem, read_track
from cudlog.formats.text import format_name_list
from cudlog.units import DAY_S
from cudlog_herd.bouts.behaviour import IDLE, STATES
from cudlog_trainer.bouts.boris import is_boris_header, read_boris_export
from cudlog_trainer.bouts.observer_records import ObserverRecord
from cudlog_trainer.bouts.observer_sheets import is_sheet_header, read_sheet
from cudlog_trainer.bouts.reference_tables import find_header

UNSCORED = -1
MAX_TRACK_DAYS = 366  # a longer track probably has times in milliseconds
# Martinez-Rau et al. name a track by day, recorder, cow and part: D1RS2ID2909P1.
_PUBLIC_TRACK_NAME = re.compile(r"(?P<day>D\d+)RS\d+ID(?P<animal>\d+)P\d+")

type EmitNote = Callable[[str], None]


def read_observer_file(
    path: Path,
    headings: Mapping[str, str] | None = None,
    zone: tzinfo | None = None,
    start: datetime | None = None,
) -> list[ObserverRecord]:
    """Read a label track, a BORIS export or a sheet. Raises FormatError.

    `headings` are those from `--column`. `zone` and `start` apply to a sheet's clock times.
    """
    header = find_header(path, headings or {})
    if is_boris_header(header):
        records = read_boris_export(path, header)
    elif is_sheet_header(header):
        records = read_sheet(path, header, zone, start)
    else:
        labels = read_track(path, normalise_kinds=False)
        records = [ObserverRecord(path, None, labels)] if labels else []
    for record in records:
        span_s = max(label.end_s for label in record.labels) - record.labels[0].start_s
        if span_s > MAX_TRACK_DAYS * DAY_S:
            raise FormatError(
                f"{path} spans {span_s / DAY_S:.0f} days, over the limit of {MAX_TRACK_DAYS}. "
                "Check its dates, or give its times in seconds."
            )
    return records


def list_track_files(path: Path, emit_note: EmitNote) -> list[Path]:
    """Return the tracks and tables in a directory, or `[path]` for a file. Raises DataError."""
    if not path.is_dir():
        return [path]
    scan = find_track_files(path)
    if skipped := scan.format_skipped():
        emit_note(skipped)
    if not scan.paths:
        raise DataError(f"{path} contains no label tracks. Give a directory of tracks or tables.")
    return scan.paths


def pair_tracks(source: Path, observer: Path, emit_note: EmitNote) -> list[tuple[Path, Path]]:
    """Return (source track, observer file) for two files, or for a directory by name.

    A source name may end in _JM. Raises DataError for an observer file without exactly one match.
    """
    if not source.is_dir():
        if observer.is_dir():
            raise ConfigError(
                f"--observer {observer} is a directory, but {source} is not. "
                "Give two files or two directories."
            )
        return [(source, observer)]
    sources, observers = (
        _index_by_stem(list_track_files(path, emit_note)) for path in (source, observer)
    )
    for stem, path in observers.items():
        if stem not in sources:
            name = f"{get_track_stem(path)}.txt"
            raise DataError(f"{source} has no {name} to pair with {path}. Add it.")
    if unpaired := [path.name for stem, path in sources.items() if stem not in observers]:
        emit_note(f"Omitted the tracks without an observer's file: {format_name_list(unpaired)}.")
    return [(sources[stem], path) for stem, path in observers.items()]


def select_track_record(
    path: Path,
    records: Sequence[ObserverRecord],
    animal: str | None,
    source_path: Path,
    emit_note: EmitNote,
) -> ObserverRecord | None:
    """Return the record in `path` that describes the track `source_path`. Raises DataError."""
    if len(records) < 2:
        if not records:
            emit_note(f"Omitted {path}: it has no labels.")
        return next(iter(records), None)
    animal = animal or parse_track_name(source_path)[0]
    matches = [record for record in records if record.animal == animal]
    if len(matches) != 1:
        raise DataError(
            f"{path} has {len(matches)} observations of animal {animal}, but {source_path} needs "
            "one. Give --animal, export each observation separately, or score a database."
        )
    others = sorted({record.animal or "(blank)" for record in records} - {animal})
    emit_note(f"Omitted the other animals in {path}: {format_name_list(others)}.")
    return matches[0]


def parse_track_name(path: Path) -> tuple[str, str]:
    """Return the animal and the day in a name such as 0042_2026-05-31_morning.txt."""
    stem = get_track_stem(path)
    if match := _PUBLIC_TRACK_NAME.fullmatch(stem):
        return match["animal"], match["day"]
    animal, _, remainder = stem.partition("_")
    return animal, remainder.partition("_")[0]


def sample_states(bouts: Sequence[Label], times_s: FloatArray) -> IndexArray:
    """Return the index in STATES, or UNSCORED, at each sorted time. Unlabelled time is idle."""
    states = np.full(len(times_s), STATES.index(IDLE), np.intp)
    # Where labels overlap, an activity overrides an unknown label, which overrides idle ("lying").
    by_priority = sorted(bouts, key=lambda bout: (bout.kind != IDLE, bout.kind in STATES))
    for start_s, end_s, kind in by_priority:
        first, stop = np.searchsorted(times_s, (start_s, end_s))
        states[first:stop] = STATES.index(kind) if kind in STATES else UNSCORED
    return states


def _index_by_stem(paths: Sequence[Path]) -> dict[str, Path]:
    path_by_stem: dict[str, Path] = {}
    for path in paths:
        first = path_by_stem.setdefault(get_track_stem(path).removesuffix("_JM").casefold(), path)
        if first != path:
            raise DataError(f"{first} and {path} are tracks of one recording. Remove one.")
    return path_by_stem
