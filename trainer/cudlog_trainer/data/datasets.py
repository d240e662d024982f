"""Loading directories of labelled recordings and directories of noise."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np
import xxhash

from cudlog.arrays import Float32Array
from cudlog.audio.discovery import list_scan_errors, scan_recordings
from cudlog.audio.recording import Recording
from cudlog.commands.console import emit_warning
from cudlog.errors import DataError, FormatError
from cudlog.formats.labels import (
    Label,
    find_track_files,
    get_track_stem,
    list_track_recordings,
    read_track,
)
from cudlog.movements import UNKNOWN
from cudlog.recognition.file_recognition import select_channel
from cudlog.system.directory_scan import DirectoryScan, SkippedPath
from cudlog.units import HOUR_S

END_KIND = "end"  # the audio after a label of this kind is unlabelled
# Vanrell et al. labelled only the start of this recording: (name, end of its last label in s).
_PARTLY_LABELLED_RECORDING = ("recording_08", 8.35)
LABEL_END_TOLERANCE_S = 0.25  # editors round times, and a last label may overrun the audio
POINT_LABEL_RADIUS_S = 0.35  # half of a typical jaw cycle
MAX_DATASET_HOURS = 10  # training holds a data set in memory
MIN_FINGERPRINT_LABELS = 5  # fewer label times could coincide between different recordings
MIN_LABELS_PER_KIND = 10  # a rarer kind is probably a typing error
MAX_KINDS = 16


@dataclass(frozen=True, eq=False)
class AudioClip:
    """Mono audio with its labelled movements. A noise clip has no labels."""

    name: str
    samples: Float32Array
    sample_rate: int
    labels: Sequence[Label] = ()
    category: str = ""
    """For noise: the name of its parent directory, such as wind."""
    source_clip: AudioClip | None = None
    """The clip that this one was cut from, and whose fingerprints it shares."""

    @property
    def duration_s(self) -> float:
        return len(self.samples) / self.sample_rate

    @cached_property
    def fingerprints(self) -> list[str]:
        """Hashes of the samples and of the label times. The second survives a format conversion."""
        if self.source_clip:
            return self.source_clip.fingerprints
        sample_hash = xxhash.xxh3_64_hexdigest(self.samples.tobytes())
        return [sample_hash, *compute_label_fingerprints(self.labels)]


class LabelledAudio(Protocol):
    """What identifies a recording, whether or not its samples are in memory."""

    @property
    def labels(self) -> Sequence[Label]: ...

    @property
    def fingerprints(self) -> list[str]: ...


def compute_label_fingerprints(labels: Sequence[Label]) -> list[str]:
    """Return the hash of the label times, or nothing if they are too few to identify audio."""
    if len(labels) < MIN_FINGERPRINT_LABELS:
        return []
    return [xxhash.xxh3_64_hexdigest(np.round([label[:2] for label in labels], 1).tobytes())]


def load_dataset(
    directory: Path, on_warning: Callable[[str], object] = emit_warning
) -> list[AudioClip]:
    """Load each recording under `directory` with its label track, without any unlabelled end.

    `on_warning` receives messages about unused files, damage and channels. Raises DataError if a
    recording is duplicated or has no track, or if there are no labels.
    """
    paths = list_labelled_recordings(directory, on_warning, MAX_DATASET_HOURS)
    clips = [load_labelled_clip(*pair, on_warning) for pair in paths]
    validate_dataset(directory, [audio_path for audio_path, _ in paths], clips)
    return clips


def list_labelled_recordings(
    directory: Path, on_warning: Callable[[str], object], max_hours: float | None
) -> list[tuple[Path, Path]]:
    """Return the (audio path, track path) of each recording under `directory`."""
    scan = scan_dataset(directory, max_hours)
    audio_paths = scan.paths
    track_paths = find_label_tracks(directory, audio_paths)
    path_by_track: dict[tuple[Path, str], Path] = {}
    for path, track in zip(audio_paths, track_paths, strict=True):
        if (other := path_by_track.setdefault((track, path.stem), path)) != path:
            raise DataError(
                f"{path} and {other} share the label track {track}. Remove one of them."
            )
    used_tracks = set(track_paths)
    if unused_entries := [entry for entry in scan.skipped if entry.path not in used_tracks]:
        on_warning(replace(scan, skipped=unused_entries).format_skipped())
    return list(zip(audio_paths, track_paths, strict=True))


def validate_dataset(
    directory: Path, audio_paths: Sequence[Path], clips: Sequence[LabelledAudio]
) -> None:
    """Raise DataError if a clip is a copy of another, or if no clip has a label."""
    path_by_fingerprint: dict[str, Path] = {}
    for clip, path in zip(clips, audio_paths, strict=True):
        if (original := path_by_fingerprint.setdefault(clip.fingerprints[0], path)) != path:
            raise DataError(f"{path} is a copy of {original}. Remove one: copies bias the scores.")
    if not any(clip.labels for clip in clips):
        raise DataError(f"The label tracks in {directory} are all empty. Label some movements.")


def load_noise(
    directory: Path, on_warning: Callable[[str], object] = emit_warning
) -> list[AudioClip]:
    """Load each recording under `directory` that is not silent. None may contain chewing."""
    scan, clips = scan_dataset(directory, MAX_DATASET_HOURS), []
    for path in scan.paths:
        samples, sample_rate, _ = _read_audio(path, on_warning)
        if np.ptp(samples):
            clips.append(AudioClip(path.name, samples, sample_rate, category=path.parent.name))
        else:
            scan.skipped.append(SkippedPath(path, "silent"))
    if scan.skipped:
        on_warning(scan.format_skipped())
    return clips


def find_label_tracks(directory: Path, audio_paths: Sequence[Path]) -> list[Path]:
    """Return for each recording its label track, anywhere under `directory`."""
    track_paths = find_track_files(directory, recursive=True).paths
    tracks = match_label_tracks(track_paths, audio_paths)
    for audio_path, track in zip(audio_paths, tracks, strict=True):
        if track is None:
            raise DataError(
                f"{audio_path} has no label track. "
                f"Add {audio_path.stem}.txt, or move the recording."
            )
    return list(filter(None, tracks))


def match_label_tracks(
    track_paths: Sequence[Path], audio_paths: Sequence[Path]
) -> list[Path | None]:
    """Return for each recording the track of its name, or else the Raven table that names it.

    Raises DataError if two tracks match equally well.
    """
    tracks_by_stem, tables_by_stem = defaultdict(list), defaultdict(list)
    for path in track_paths:
        tracks_by_stem[_normalise_stem(get_track_stem(path))].append(path)
    stems = [_normalise_stem(path.stem) for path in audio_paths]
    if not all(stem in tracks_by_stem for stem in stems):
        for path in track_paths:
            with suppress(FormatError):  # the table of something else
                for stem in list_track_recordings(path):
                    tables_by_stem[_normalise_stem(stem)].append(path)
    return [
        _select_track(path, tracks_by_stem[stem] or tables_by_stem[stem])
        for path, stem in zip(audio_paths, stems, strict=True)
    ]


def read_labels(
    track_path: Path, audio_path: Path, duration_s: float, channel: int | None = None
) -> tuple[list[Label], float | None]:
    """Return the movement labels, and the time in seconds of an early end of labelling, if any.

    `channel` selects among the channels of a Raven table. Raises DataError if a label ends after
    `duration_s`, the length of the recording.
    """
    labels = read_track(track_path, recording=audio_path, channel=channel)
    for start_s, end_s, kind in labels:
        if end_s > duration_s + LABEL_END_TOLERANCE_S:
            raise DataError(
                f"{track_path}: the {kind} at {start_s:.2f} to {end_s:.2f} s lies past the end of "
                f"{audio_path.name} ({duration_s:.2f} s). Correct or delete that label."
            )
    end_times_s = [label.start_s for label in labels if label.kind == END_KIND]
    if labels and (audio_path.stem, round(labels[-1].end_s, 2)) == _PARTLY_LABELLED_RECORDING:
        end_times_s.append(labels[-1].end_s)
    if end_times_s:
        labels = [label for label in labels if label.start_s < end_times_s[0]]
    return list(map(_expand_point_label, labels)), end_times_s[0] if end_times_s else None


def count_labels(clips: Sequence[AudioClip]) -> Counter[str]:
    """Return the number of labels of each kind."""
    return Counter(label.kind for clip in clips for label in clip.labels)


def select_kinds(clips: Sequence[AudioClip], known_kinds: Sequence[str] = ()) -> list[str]:
    """Return the kinds to train: `known_kinds`, then the other labelled kinds in sorted order.

    Raises DataError if a new kind is too rare, or if there are no kinds or too many.
    """
    counts = count_labels(clips)
    new_kinds = sorted(set(counts) - {*known_kinds, UNKNOWN})
    for kind in new_kinds:
        if counts[kind] < MIN_LABELS_PER_KIND:
            clip_name = next(clip.name for clip in clips if kind in count_labels([clip]))
            raise DataError(
                f"The kind {kind!r} has only {counts[kind]} labels, the first in {clip_name}. "
                f"Correct its spelling, or label at least {MIN_LABELS_PER_KIND}."
            )
    kinds = [*known_kinds, *new_kinds]
    if not 0 < len(kinds) <= MAX_KINDS:
        raise DataError(
            f"The model would have {len(kinds)} kinds. "
            f"Label 1 to {MAX_KINDS} kinds, such as bite and chew."
        )
    return kinds


def scan_dataset(directory: Path, max_hours: float | None) -> DirectoryScan:
    """Find the recordings. Raises DataError if there are none, or more than `max_hours`."""
    scan = scan_recordings(directory) if directory.is_dir() else DirectoryScan(directory)
    if errors := list_scan_errors(scan):
        raise DataError(errors[0])
    if max_hours is None:
        return scan
    hours = 0.0
    for path in scan.paths:
        with Recording(path) as recording:
            hours += recording.header_duration_s / HOUR_S
    if hours > max_hours:
        raise DataError(
            f"{directory} contains {hours:.1f} hours of audio. Give at most {max_hours}."
        )
    return scan


def _normalise_stem(stem: str) -> str:
    return unicodedata.normalize("NFC", stem).casefold()  # macOS stores accents decomposed


def _select_track(audio_path: Path, candidates: list[Path]) -> Path | None:
    """Prefer a .txt file; then a track in the recording's directory, or under its parent."""
    candidates = [track for track in candidates if track.suffix.lower() == ".txt"] or candidates
    siblings = [track for track in candidates if track.parent == audio_path.parent]
    nearby = [track for track in candidates if audio_path.parent.parent in track.parents]
    tracks = siblings or nearby or candidates
    if len(tracks) > 1:
        raise DataError(
            f"{audio_path} has two label tracks, {tracks[0]} and {tracks[1]}. Remove one."
        )
    return tracks[0] if tracks else None


def _read_audio(path: Path, on_warning: Callable[[str], object]) -> tuple[Float32Array, int, int]:
    """Return the samples, the sample rate and the number of the channel that `analyze` uses."""
    with Recording(path) as recording:
        channel = select_channel(recording)
        samples = recording.read_samples()
    for warning in recording.warnings:
        on_warning(warning)
    return samples, recording.sample_rate, channel


def load_labelled_clip(
    audio_path: Path, track_path: Path, on_warning: Callable[[str], object]
) -> AudioClip:
    """Load one recording with its labels, without any unlabelled end."""
    samples, sample_rate, channel = _read_audio(audio_path, on_warning)
    labels, end_s = read_labels(track_path, audio_path, len(samples) / sample_rate, channel)
    if end_s is not None:
        samples = samples[: round(end_s * sample_rate)]
    return AudioClip(audio_path.stem, samples, sample_rate, labels)


def _expand_point_label(label: Label) -> Label:
    start_s, end_s, kind = label
    if end_s > start_s:
        return label
    return Label(max(0, start_s - POINT_LABEL_RADIUS_S), end_s + POINT_LABEL_RADIUS_S, kind)
