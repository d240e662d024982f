"""Test conditions: transforms that simulate other noise, microphones and recorders."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy import signal
from scipy.io import loadmat

from cudlog.arrays import Float32Array
from cudlog.errors import DataError
from cudlog.formats.labels import Label, read_track
from cudlog.movements import CHEW
from cudlog_trainer.augmentation.effects import add_reverberation, apply_automatic_gain
from cudlog_trainer.augmentation.waveform import sample_background_noise
from cudlog_trainer.data.datasets import AudioClip
from cudlog_trainer.evaluation.cross_farm import (
    CROSS_FARM_GROUP,
    ClipTransform,
    build_cross_farm_shifts,
)
from cudlog_trainer.simulation import noises, splicing
from cudlog_trainer.simulation.signals import apply_gain_curve, compute_rms
from cudlog_trainer.simulation.timeline import simulate_activity

SNRS_DB = (20, 10, 0)
GAINS_DB = (-30, -15, 10, 20)
RT60S_S = (0.8, 1.2)
DIRECT_TO_REVERBERANT_DB = -10  # a severe case for a microphone on the animal
SPEEDS = (0.7, 1.4)
RUMINATION_S = 60  # simulated for each recording
JAW_CYCLE_S = 0.7
MP3_SAMPLE_RATE, MP3_COMPRESSION_LEVEL = 22050, 0.84  # together, 32 kbit/s in libsndfile
DAYLONG_SAMPLE_RATE = 44100

type Conditions = dict[tuple[str, str], ClipTransform]
"""Transforms by (group, name). Both strings appear in the JSON results."""


@dataclass(frozen=True)
class DaylongData:
    """What the conditions use from the data set of Martinez-Rau et al. 2023."""

    chew_times_s: Float32Array
    """The midpoints of rumination chews."""
    response: tuple[ArrayLike, ArrayLike] | None
    """(frequencies in Hz, gains in dB): their mean chew-bite spectrum."""


def load_daylong_data(directory: Path | None) -> DaylongData:
    """Read the data set. Without `directory`, simulate the chew times and omit the response."""
    if directory:
        labels = read_track(_find_file(directory, "JM_rumination.txt"))
        magnitudes = loadmat(_find_file(directory, "spectrum.mat"))["cbm"].ravel()
        frequencies_hz = np.fft.rfftfreq(len(magnitudes), 1 / DAYLONG_SAMPLE_RATE)
        response = frequencies_hz, 20 * np.log10(magnitudes[: len(frequencies_hz)])
    else:
        labels, response = simulate_activity("rumination", 1800).to_labels(), None
    midpoints_s = [(start + end) / 2 for start, end, kind in labels if kind == CHEW]
    return DaylongData(np.array(midpoints_s, np.float32), response)


def build_conditions(
    seen_noise: Sequence[AudioClip], unseen_noise: Sequence[AudioClip], daylong: DaylongData
) -> Conditions:
    """Return all conditions. The categories of `unseen_noise` were excluded from training."""
    unseen_microphones: dict[str, ClipTransform] = {"resonant": _add_resonance}
    if daylong.response:
        unseen_microphones["Martinez-Rau et al."] = partial(_apply_response, *daylong.response)
    simulate_rumination = partial(_simulate_rumination, daylong.chew_times_s)
    groups: dict[str, dict[str, ClipTransform]] = {
        "clean": {"as recorded": lambda clip, _: clip},
        "noise": {f"{db} dB": partial(_add_noise, seen_noise, db) for db in SNRS_DB if seen_noise},
        "unseen kinds of noise": {
            f"{db} dB": partial(_add_noise, unseen_noise, db) for db in SNRS_DB if unseen_noise
        },
        "gain": {
            **{f"{db:+} dB": partial(_apply_gain, db) for db in GAINS_DB},
            "fast automatic": _apply_compressor,
        },
        "microphone": {
            "thin: 400 Hz high-pass": partial(_apply_butterworth, "high", 400),
            "muffled: 1.5 kHz low-pass": partial(_apply_butterworth, "low", 1500),
        },
        "unseen microphone": unseen_microphones,
        "recording": {"8 kHz": _downsample_clip, "MP3": _encode_mp3, "mains hum at 0 dB": _add_hum},
        "reverberation": {f"RT60 {rt60_s} s": partial(_apply_room, rt60_s) for rt60_s in RT60S_S},
        "speed": {f"{speed} times": partial(_change_speed, speed) for speed in SPEEDS},
        CROSS_FARM_GROUP: {
            name: partial(_apply_shift, shift) for name, shift in build_cross_farm_shifts().items()
        },
        "rumination": {
            "chews and floor 18 dB down": partial(simulate_rumination, 0, -18),
            "chews 18 dB down, floor kept": partial(simulate_rumination, -18, 0),
        },
    }
    return {
        (group, name): transform
        for group, transforms in groups.items()
        for name, transform in transforms.items()
    }


def _quantise_clip(clip: AudioClip, samples: ArrayLike, gain: float = 1.0) -> AudioClip:
    """Return `clip` with `samples`, rounded and clipped as by a 16-bit recorder."""
    integers = np.rint(np.asarray(samples, np.float32) * np.float32(32768 * gain))
    return replace(clip, samples=integers.clip(-32768, 32767) / np.float32(32768))


def _match_level(clip: AudioClip, samples: Float32Array) -> AudioClip:
    return _quantise_clip(clip, samples, compute_rms(clip.samples) / compute_rms(samples))


def _add_noise(
    noise_clips: Sequence[AudioClip], snr_db: float, clip: AudioClip, rng: Generator
) -> AudioClip:
    noise = sample_background_noise(noise_clips, len(clip.samples), clip.sample_rate, rng)
    return _match_level(
        clip, clip.samples + noise * compute_rms(clip.samples) * 10 ** (-snr_db / 20)
    )


def _apply_gain(gain_db: float, clip: AudioClip, _: Generator) -> AudioClip:
    return _quantise_clip(clip, clip.samples, 10 ** (gain_db / 20))


def _apply_compressor(clip: AudioClip, _: Generator) -> AudioClip:
    """Apply an 8:1 compressor with an attack of 5 ms and a release of 100 ms."""
    settings = {"ratio": 8, "attack_s": 0.005, "release_s": 0.1}
    return _match_level(clip, apply_automatic_gain(clip.samples, clip.sample_rate, **settings))


def _apply_room(rt60_s: float, clip: AudioClip, rng: Generator) -> AudioClip:
    room = {"rt60_s": rt60_s, "direct_db": DIRECT_TO_REVERBERANT_DB}
    return _match_level(clip, add_reverberation(clip.samples, clip.sample_rate, rng, **room))


def _change_speed(speed: float, clip: AudioClip, _: Generator) -> AudioClip:
    """Play the clip at `speed` times its rate, which also changes its pitch."""
    samples = soxr.resample(clip.samples, clip.sample_rate * speed, clip.sample_rate)
    labels = [Label(start_s / speed, end_s / speed, kind) for start_s, end_s, kind in clip.labels]
    return _quantise_clip(replace(clip, labels=labels), samples)


def _apply_shift(shift: ClipTransform, clip: AudioClip, rng: Generator) -> AudioClip:
    shifted = shift(clip, rng)
    if not shifted.duration_s:
        return shifted
    gain = compute_rms(clip.samples) / compute_rms(shifted.samples)
    return _quantise_clip(shifted, shifted.samples, gain)


def _apply_butterworth(
    filter_type: str, cutoff_hz: float, clip: AudioClip, _: Generator
) -> AudioClip:
    sections = signal.butter(4, cutoff_hz, filter_type, fs=clip.sample_rate, output="sos")
    return _match_level(clip, signal.sosfilt(sections, clip.samples))


def _add_resonance(clip: AudioClip, _: Generator) -> AudioClip:
    """Simulate a resonant microphone housing: peaks of 20 dB at 700 Hz and 2.6 kHz."""
    peaks_hz = (hz for hz in (700, 2600) if hz < clip.sample_rate / 2)
    filters = (signal.iirpeak(hz, 10, clip.sample_rate) for hz in peaks_hz)
    resonance = sum(signal.lfilter(*coefficients, clip.samples) for coefficients in filters)
    return _match_level(clip, clip.samples + 9 * resonance)


def _apply_response(
    frequencies_hz: ArrayLike, gains_db: ArrayLike, clip: AudioClip, _: Generator
) -> AudioClip:
    filtered = apply_gain_curve(clip.samples, frequencies_hz, gains_db, clip.sample_rate)
    return _match_level(clip, filtered)


def _downsample_clip(clip: AudioClip, _: Generator) -> AudioClip:
    samples = soxr.resample(clip.samples, clip.sample_rate, 8000)
    return _quantise_clip(replace(clip, sample_rate=8000), samples)


def _encode_mp3(clip: AudioClip, _: Generator) -> AudioClip:
    file = io.BytesIO()
    samples = soxr.resample(clip.samples, clip.sample_rate, MP3_SAMPLE_RATE)
    options = {"compression_level": MP3_COMPRESSION_LEVEL, "bitrate_mode": "CONSTANT"}
    soundfile.write(file, samples, MP3_SAMPLE_RATE, format="MP3", **options)
    file.seek(0)
    return _quantise_clip(replace(clip, sample_rate=MP3_SAMPLE_RATE), soundfile.read(file)[0])


def _add_hum(clip: AudioClip, rng: Generator) -> AudioClip:
    hum = noises.generate_hum(clip.duration_s, int(rng.choice([50, 60])), rng, clip.sample_rate)
    return _match_level(clip, clip.samples + hum * compute_rms(clip.samples))


def _simulate_rumination(
    chew_times_s: Float32Array, chew_gain_db: float, gain_db: float, clip: AudioClip, rng: Generator
) -> AudioClip:
    """Splice the clip's chews at the times of a random interval of `chew_times_s`."""
    if not any(label.kind == CHEW for label in clip.labels):
        return replace(clip, samples=clip.samples[:0], labels=[])
    times_s = chew_times_s - rng.uniform(0, max(0, chew_times_s[-1] - RUMINATION_S))
    times_s = times_s[(times_s > JAW_CYCLE_S) & (times_s < RUMINATION_S - JAW_CYCLE_S)].tolist()
    labels = [Label(time_s - JAW_CYCLE_S / 2, time_s + JAW_CYCLE_S / 2, CHEW) for time_s in times_s]
    samples = splicing.splice_movements(clip, labels, RUMINATION_S, rng, chew_gain_db)
    return _quantise_clip(replace(clip, labels=labels), samples, 10 ** (gain_db / 20))


def _find_file(directory: Path, name: str) -> Path:
    for path in directory.rglob(name):
        return path
    raise DataError(
        f"--daylong {directory} contains no {name}. Give the data set of Martinez-Rau et al. 2023."
    )
