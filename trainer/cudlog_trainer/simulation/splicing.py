"""Audio assembled from segments of real recordings."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import soxr
from numpy.random import Generator

from cudlog.arrays import Float32Array
from cudlog.formats.labels import Label
from cudlog_trainer.data.datasets import AudioClip
from cudlog_trainer.simulation.signals import SAMPLE_RATE, compute_rms, draw_log_uniform, mix_at

GRAIN_S = 0.046  # short enough to fit between two movements
QUIET_FRACTION = 0.15  # of a grazing recording lies between its movements
FADE_S = 0.03
STREAM_FLOOR_RMS = 3e-4  # some clips contain digital silence, which no microphone produces


def generate_background(clip: AudioClip, duration_s: float, rng: Generator) -> Float32Array:
    """Return the noise floor of `clip`, by overlap-adding its quietest grains in random order."""
    hop = round(GRAIN_S * clip.sample_rate / 2)
    grains = clip.samples[: len(clip.samples) // (2 * hop) * 2 * hop].reshape(-1, 2 * hop)
    grains = grains - grains.mean(axis=1, keepdims=True)
    # The first factor measures low frequencies, and the second high frequencies.
    order = np.argsort(grains.std(axis=1) * np.diff(grains).std(axis=1))
    sample_count = round(duration_s * clip.sample_rate)
    selected = rng.choice(order[: 1 + int(QUIET_FRACTION * len(grains))], sample_count // hop + 2)
    windowed = grains[selected] * np.sin(np.linspace(0, np.pi, 2 * hop, dtype=np.float32))
    return np.asarray((windowed[1:, :hop] + windowed[:-1, hop:]).ravel()[:sample_count])


def splice_movements(
    clip: AudioClip, labels: Iterable[Label], duration_s: float, rng: Generator, gain_db: float = 0
) -> Float32Array:
    """For each label, mix a random movement of that kind from `clip` over the clip's background.

    `gain_db` applies to the movements only. The result has the sample rate of `clip`.
    """
    sample_rate, gain = clip.sample_rate, np.float32(10 ** (gain_db / 20))
    audio, floor_power = np.zeros((2, round(duration_s * sample_rate)), np.float32)
    segments_by_kind: dict[str, list[Float32Array]] = {}
    for start_s, end_s, kind in clip.labels:
        segment = clip.samples[round(start_s * sample_rate) : round(end_s * sample_rate)]
        segments_by_kind.setdefault(kind, []).append(segment)
    for start_s, end_s, kind in labels:
        segment = segments_by_kind[kind][rng.integers(len(segments_by_kind[kind]))]
        edge_distance = np.minimum(np.arange(len(segment)), np.arange(len(segment))[::-1])
        envelope = np.minimum(edge_distance / (FADE_S * sample_rate), 1).astype(np.float32) * gain
        segment_start_s = (start_s + end_s - len(segment) / sample_rate) / 2
        mix_at(audio, segment * envelope, segment_start_s, sample_rate)
        mix_at(floor_power, envelope**2, segment_start_s, sample_rate)
    # Each segment includes some noise floor. The background supplies the remaining power.
    background_gain = np.sqrt((1 - floor_power).clip(0))
    return np.asarray(audio + generate_background(clip, duration_s, rng) * background_gain)


def stream_random_clips(
    clips: Sequence[AudioClip], duration_s: float, rng: Generator
) -> Iterator[Float32Array]:
    """Yield random clips at SAMPLE_RATE, with random speeds and levels, for `duration_s`."""
    remaining_count = round(duration_s * SAMPLE_RATE)
    floor = rng.standard_normal(10 * SAMPLE_RATE, np.float32) * np.float32(STREAM_FLOOR_RMS)
    while remaining_count:
        clip = clips[int(rng.integers(len(clips)))]
        playback_rate = clip.sample_rate * rng.uniform(0.9, 1.1)
        segment = soxr.resample(clip.samples, playback_rate, SAMPLE_RATE, "LQ")[:remaining_count]
        remaining_count -= len(segment)
        gain = np.float32(draw_log_uniform(rng, 0.005, 0.05) / compute_rms(clip.samples))
        yield segment * gain + np.resize(floor, len(segment))
