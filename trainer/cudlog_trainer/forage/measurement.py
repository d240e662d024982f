"""Measures the amplitude and duration of labelled movements in recordings.

The constants were tuned to agree with the features that Vanrell et al. published.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np
import soxr
from scipy import signal
from tqdm import tqdm

from cudlog.arrays import Float32Array
from cudlog.audio.discovery import AUDIO_SUFFIXES, find_recordings
from cudlog.audio.recording import Recording
from cudlog.audio.samples import convert_to_float32
from cudlog.errors import DataError
from cudlog.formats.text import format_name_list
from cudlog.recognition.file_recognition import select_channel
from cudlog_trainer.data.datasets import find_label_tracks, read_labels
from cudlog_trainer.data.factors import WarningCallback, read_recording_cows, read_recording_factors
from cudlog_trainer.forage.study import ForageStudy, MeasuredMovement

_SAMPLE_RATE_HZ = 2000  # keeps chewing, which is below 1 kHz, and removes a recorder's beep
_HIGH_PASS_HZ = 230  # first order; removes rumble and any DC offset
_FRAME_RATE_HZ = 100
_FRAME_SAMPLES = _SAMPLE_RATE_HZ // _FRAME_RATE_HZ
_ENVELOPE_CUTOFF_HZ = 5.5  # leaves one peak for a bite or a chew, and two for a chew-bite
# Relative to the study's mean amplitude, so that a quiet microphone still gives durations.
# A threshold per recording would remove the differences that the study tests.
_THRESHOLD_FRACTION = 0.055


class _MovementSignal(NamedTuple):
    recording: str
    kind: str
    amplitude: float
    envelope: Float32Array


def measure_study(
    directory: Path,
    factors_path: Path,
    factor_names: Sequence[str],
    emit_warning: WarningCallback,
    threshold: float | None = None,
    channel: int | None = None,
) -> ForageStudy:
    """Measure the labelled recordings under `directory` that `factors_path` lists.

    `threshold` is a fraction of full scale; by default it follows the study's mean amplitude.
    """
    factor_names, cells = read_recording_factors(factors_path, factor_names, emit_warning)
    cows = read_recording_cows(factors_path, factor_names)
    path_by_name = _match_recordings(directory, cells, factors_path, emit_warning)
    track_paths = find_label_tracks(directory, list(path_by_name.values()))

    signals: list[_MovementSignal] = []
    path_by_fingerprint: dict[str, Path] = {}
    inputs = list(zip(path_by_name.items(), track_paths, strict=True))
    for (name, path), track in tqdm(inputs, "Measuring", unit="file", disable=None, leave=False):
        with Recording(path, channel) as recording:
            original = path_by_fingerprint.setdefault(recording.compute_fingerprint(), path)
            if original != path:
                raise DataError(f"{path} is a copy of {original}, not a replicate. Remove one.")
            select_channel(recording)
            signals += _extract_signals(name, recording, track)
        for warning in recording.warnings:
            emit_warning(warning)
    if not signals:
        raise DataError(f"The label tracks in {directory} are all empty. Label some movements.")

    mean_amplitude = float(np.mean([movement.amplitude for movement in signals]))
    threshold = threshold or _THRESHOLD_FRACTION * mean_amplitude
    emit_warning(
        f"Measured {len(signals)} movements in {len(inputs)} recordings "
        f"(--threshold {threshold:.4g})."
    )
    if noisy_names := _find_noisy_recordings(signals, threshold):
        emit_warning(
            f"The audio seldom falls below the threshold in {format_name_list(noisy_names)}, so "
            "durations there are mostly the lengths of the labels. Raise --threshold, or leave "
            "those recordings out."
        )
    movements = [
        MeasuredMovement(
            name,
            cells[name],
            kind,
            amplitude,
            int((envelope > threshold).sum()) / _FRAME_RATE_HZ,
            cows[name],
        )
        for name, kind, amplitude, envelope in signals
    ]
    return ForageStudy(factor_names, movements)


def _match_recordings(
    directory: Path, names: Collection[str], factors_path: Path, emit_warning: WarningCallback
) -> dict[str, Path]:
    """Return the file for each name. A name may include a suffix and parent directories."""
    audio_paths = find_recordings([directory], emit_warning)
    paths_by_trailing_parts = defaultdict(list)
    for path in audio_paths:
        parts = _split_name(str(path))
        for index in range(len(parts)):
            paths_by_trailing_parts[parts[index:]].append(path)
    name_by_path: dict[Path, str] = {}
    for name in names:
        match paths_by_trailing_parts[_split_name(name)]:
            case [path] if name_by_path.setdefault(path, name) != name:
                raise DataError(f"{factors_path} lists {path} twice. Keep one row.")
            case [first, second, *_]:
                raise DataError(
                    f"{name} in {factors_path} could be {first} or {second}. "
                    "Put its directory before its name, or rename one."
                )
    path_by_name = {name: path for path, name in name_by_path.items()}
    if not path_by_name:
        raise DataError(f"{directory} has no recording that {factors_path} lists. Check the names.")
    if missing := [name for name in names if name not in path_by_name]:
        emit_warning(f"Left out because there is no such recording: {format_name_list(missing)}.")
    if unlisted := [path.name for path in audio_paths if path not in name_by_path]:
        emit_warning(
            f"Left out because {factors_path} does not list them: {format_name_list(unlisted)}."
        )
    return path_by_name


def _split_name(name: str) -> tuple[str, ...]:
    name = unicodedata.normalize("NFKC", name).casefold()  # macOS stores accents decomposed
    path = PurePosixPath(" ".join(name.replace("\\", "/").split()))
    return (path.with_suffix("") if path.suffix in AUDIO_SUFFIXES else path).parts


def _extract_signals(name: str, recording: Recording, track: Path) -> Iterator[_MovementSignal]:
    peaks, envelope = _compute_peaks_and_envelope(recording)
    labels, _ = read_labels(track, recording.path, len(peaks) / _FRAME_RATE_HZ, recording.channel)
    for start_s, end_s, kind in labels:
        first_frame = min(round(start_s * _FRAME_RATE_HZ), len(peaks) - 1)
        frames = slice(first_frame, max(first_frame + 1, round(end_s * _FRAME_RATE_HZ)))
        yield _MovementSignal(name, kind, float(peaks[frames].max()), envelope[frames].copy())


def _compute_peaks_and_envelope(recording: Recording) -> tuple[Float32Array, Float32Array]:
    """Return both at _FRAME_RATE_HZ, for the high-pass filtered and rectified audio."""
    high_pass = signal.butter(1, _HIGH_PASS_HZ, "highpass", fs=_SAMPLE_RATE_HZ)
    filter_state, pending = np.zeros(1), np.zeros(0, np.float32)
    peaks, means = [], []
    for block in _resample_blocks(recording):
        if len(block):
            filtered, filter_state = signal.lfilter(*high_pass, block, zi=filter_state)
            pending = np.concatenate([pending, np.abs(filtered)], dtype=np.float32)
            complete, pending = np.split(pending, [len(pending) // _FRAME_SAMPLES * _FRAME_SAMPLES])
            frames = complete.reshape(-1, _FRAME_SAMPLES)
            peaks.append(frames.max(axis=1))
            means.append(frames.mean(axis=1))
    low_pass = signal.butter(2, _ENVELOPE_CUTOFF_HZ, fs=_FRAME_RATE_HZ)
    envelope = signal.filtfilt(*low_pass, np.concatenate(means), padtype=None)
    return np.concatenate(peaks), envelope.astype(np.float32)


def _resample_blocks(recording: Recording) -> Iterator[Float32Array]:
    """Yield blocks at _SAMPLE_RATE_HZ, padded so that the last frame is complete."""
    resampler = soxr.ResampleStream(recording.sample_rate, _SAMPLE_RATE_HZ, 1)
    dc_offset = None
    for block in map(convert_to_float32, recording.read_blocks()):
        # A DC offset would be a step at both ends of the file, and be measured as a loud click.
        dc_offset = block.mean() if dc_offset is None else dc_offset
        yield resampler.resample_chunk(block - dc_offset)
    yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)
    yield np.zeros(_FRAME_SAMPLES, np.float32)


def _find_noisy_recordings(signals: Sequence[_MovementSignal], threshold: float) -> list[str]:
    """Return the recordings in which most movements never fall below `threshold`."""
    flags_by_recording = defaultdict(list)
    for movement in signals:
        flags_by_recording[movement.recording].append(movement.envelope.min() > threshold)
    return [name for name, flags in flags_by_recording.items() if np.mean(flags) > 0.5]
