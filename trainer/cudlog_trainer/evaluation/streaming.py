"""Recognition of labelled recordings and noise from disk, without holding their audio."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xxhash

from cudlog.audio.recording import Recording
from cudlog.audio.samples import convert_to_float32
from cudlog.commands.console import emit_warning
from cudlog.formats.labels import Label
from cudlog.movements import JawMovement
from cudlog.recognition.bundle import Bundle
from cudlog.recognition.file_recognition import select_channel
from cudlog.recognition.recogniser import Recogniser
from cudlog.system.directory_scan import SkippedPath
from cudlog_trainer.data.datasets import (
    compute_label_fingerprints,
    list_labelled_recordings,
    read_labels,
    scan_dataset,
    validate_dataset,
)


@dataclass(frozen=True)
class RecognisedRecording:
    """The movements of one file. The other fields are those of its AudioClip."""

    path: Path
    track_path: Path | None
    duration_s: float
    labels: Sequence[Label]
    fingerprints: list[str]
    movements: list[JawMovement]
    is_constant: bool
    """Whether all samples are equal."""


def recognise_dataset(directory: Path, bundle: Bundle) -> list[RecognisedRecording]:
    """Recognise the recordings that `load_dataset` loads, with the same warnings and errors."""
    paths = list_labelled_recordings(directory, emit_warning, max_hours=None)
    recordings = [_recognise_file(*pair, bundle) for pair in paths]
    validate_dataset(directory, [recording.path for recording in recordings], recordings)
    return recordings


def recognise_noise(directory: Path, bundle: Bundle) -> list[RecognisedRecording]:
    """Recognise the recordings that `load_noise` loads, with the same warnings and errors."""
    scan = scan_dataset(directory, max_hours=None)
    recordings = [_recognise_file(path, None, bundle) for path in scan.paths]
    scan.skipped.extend(SkippedPath(item.path, "silent") for item in recordings if item.is_constant)
    if scan.skipped:
        emit_warning(scan.format_skipped())
    return [recording for recording in recordings if not recording.is_constant]


def _recognise_file(path: Path, track_path: Path | None, bundle: Bundle) -> RecognisedRecording:
    with Recording(path) as recording:
        channel, sample_rate = select_channel(recording), recording.sample_rate
        labels, end_s = (
            read_labels(track_path, path, math.inf, channel) if track_path else ([], None)
        )
        max_count = math.inf if end_s is None else round(end_s * sample_rate)
        recogniser, digest = Recogniser(sample_rate, bundle, patient=True), xxhash.xxh3_64()
        movements, sample_count, extremes = [], 0, set[float]()
        for block in recording.read_blocks():
            samples = convert_to_float32(
                block[: int(np.clip(max_count - sample_count, 0, len(block)))]
            )
            sample_count += len(block)
            digest.update(np.ascontiguousarray(samples).data)
            movements += recogniser.feed(samples).movements
            if len(extremes) < 2 and len(samples):
                extremes |= {float(samples.min()), float(samples.max())}
        movements += recogniser.finish().movements
    for warning in recording.warnings:
        emit_warning(warning)
    if track_path:  # only now is the duration known, against which the labels are checked
        read_labels(track_path, path, sample_count / sample_rate, channel)
    return RecognisedRecording(
        path,
        track_path,
        min(sample_count, max_count) / sample_rate,
        labels,
        [digest.hexdigest(), *compute_label_fingerprints(labels)],
        movements,
        is_constant=len(extremes) < 2,
    )
