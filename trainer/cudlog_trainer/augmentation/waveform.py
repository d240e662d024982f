"""Waveform augmentation: speed, reverberation and recorder effects, stored as mel-band power.

These operations are slow, so they fill a pool of clips once per training run. The operations in
`batches` (splicing, mixing, equalising) work on power, and run for each example.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import soxr
from numpy.random import Generator
from scipy import ndimage, signal

from cudlog.arrays import Float32Array, Float64Array
from cudlog.errors import DataError
from cudlog.features.config import FeatureConfig
from cudlog.features.spectrum import compute_mel_power
from cudlog.units import HOUR_S
from cudlog_trainer.augmentation.effects import add_reverberation, apply_automatic_gain
from cudlog_trainer.data.datasets import AudioClip
from cudlog_trainer.simulation import noises
from cudlog_trainer.simulation.signals import SAMPLE_RATE, compute_rms, draw_log_uniform

LABELLED_POOL_HOURS, NOISE_POOL_HOURS = 24, 7  # an hour occupies about 33 MB
MAX_VARIANTS_PER_CLIP = 60
FULL_POOL_STEPS = 600  # a shorter run cannot use the complete pools, so they shrink in proportion
MIN_LABELLED_CLIP_S, MIN_NOISE_CLIP_S = 1, 0.2  # shorter clips have no measurable noise floor
MAX_LABELLED_SPEED, MAX_NOISE_SPEED = 1.55, 2.0  # the minimum is the reciprocal
USUAL_SPEED_EXPONENT = 0.5  # half of the clips have this part of the range, on a log scale
REVERBERATION_PROBABILITY = 0.3
RT60_RANGE_S = (0.3, 1.5)  # from a milking parlour to an empty steel barn
DIRECT_RANGE_DB = (-18, 3)  # direct-to-reverberant ratio: from a wall microphone to a halter's
AUTOMATIC_GAIN_PROBABILITY = 0.25
COMPRESSION_RANGE, ATTACK_RANGE_S, RELEASE_RANGE_S = (3, 20), (0.0025, 0.02), (0.04, 0.5)
SYNTHETIC_NOISE_GENERATORS = (
    noises.generate_cow_calls,
    noises.generate_babble,
    noises.generate_knocking,
    noises.generate_bleating,
    *3 * [noises.generate_panting],  # the most similar to chewing, so it has triple weight
)
SYNTHETIC_CLIP_COUNT, SYNTHETIC_CLIP_S = 60, 10  # for each generator
MAX_NOISE_SEGMENT_S = 10  # so that one long clip does not dominate a background
# (type, probability, lowest cutoff in Hz, highest cutoff in Hz)
RECORDER_FILTERS = (("high", 0.3, 80, 700), ("low", 0.25, 900, 5000))
RECORDER_FAULT_PROBABILITY = 0.15  # of clipping, of coarse quantisation, and of 8 kHz sampling
LOUDNESS_FRAMES = 9  # are averaged, so that the noise floor is not just the lowest random values
NO_KIND = -1


@dataclass(frozen=True)
class AugmentedClip:
    """One variant of a clip, scaled to a mean power of 1."""

    power: Float32Array
    """(frames, bands)"""
    noise_floor: Float32Array
    """(frames, bands): the quietest quarter of `power`."""
    movements: Float64Array
    """(count, 3): first frame, last frame, and the index of the kind or NO_KIND."""
    is_distorted: bool
    """Whether it has reverberation or automatic gain."""


def build_labelled_pool(
    clips: Sequence[AudioClip],
    kinds: Sequence[str],
    feature_config: FeatureConfig,
    training_steps: int,
    rng: Generator,
) -> list[AugmentedClip]:
    """Return random variants of each labelled clip. Raises DataError if all are too short."""
    pool = [
        _augment_clip(clip, kinds, MAX_LABELLED_SPEED, feature_config, rng)
        for _ in range(_count_variants(clips, LABELLED_POOL_HOURS, training_steps))
        for clip in clips
        if clip.duration_s > MIN_LABELLED_CLIP_S
    ]
    if not pool:
        raise DataError(
            f"No labelled recording is longer than {MIN_LABELLED_CLIP_S} s. "
            "Give continuous recordings, not one file for each movement."
        )
    return pool


def build_noise_pools(
    clips: Sequence[AudioClip], feature_config: FeatureConfig, training_steps: int, rng: Generator
) -> list[list[AugmentedClip]]:
    """Return a pool of random variants for each noise category and each synthetic generator."""

    def augment_noise(clip: AudioClip) -> AugmentedClip:
        return _augment_clip(clip, (), MAX_NOISE_SPEED, feature_config, rng)

    pools_by_category = defaultdict(list)
    for _ in range(_count_variants(clips, NOISE_POOL_HOURS, training_steps)):
        for clip in clips:
            if clip.duration_s > MIN_NOISE_CLIP_S:
                pools_by_category[clip.category].append(augment_noise(clip))
    synthetic_pools = [
        [
            augment_noise(AudioClip("", generate(SYNTHETIC_CLIP_S, rng), SAMPLE_RATE))
            for _ in range(_scale_pool_size(SYNTHETIC_CLIP_COUNT, training_steps))
        ]
        for generate in SYNTHETIC_NOISE_GENERATORS
    ]
    return [*pools_by_category.values(), *synthetic_pools]


def draw_speed(max_speed: float, rng: Generator) -> float:
    """Return a playback speed from `1 / max_speed` to `max_speed`, most often near 1."""
    max_speed **= rng.choice([USUAL_SPEED_EXPONENT, 1])
    # Rounding the speed gives a simple ratio, which resamples quickly.
    return round(draw_log_uniform(rng, 1 / max_speed, max_speed) * 50) / 50


def simulate_recorder(
    samples: Float32Array, sample_rate: int, rng: Generator
) -> tuple[Float32Array, bool]:
    """Apply a random room, filters and recorder faults. Resonance is reserved for evaluation.

    The second result is whether reverberation or automatic gain was applied.
    """
    if has_reverberation := rng.random() < REVERBERATION_PROBABILITY:
        rt60_s, direct_db = rng.uniform(*RT60_RANGE_S), rng.uniform(*DIRECT_RANGE_DB)
        samples = add_reverberation(samples, sample_rate, rng, rt60_s=rt60_s, direct_db=direct_db)
    for filter_type, probability, min_hz, max_hz in RECORDER_FILTERS:
        order, cutoff_hz = rng.choice([2, 4]), draw_log_uniform(rng, min_hz, max_hz)
        if rng.random() < probability and cutoff_hz < sample_rate / 2:
            sections = signal.butter(order, cutoff_hz, filter_type, fs=sample_rate, output="sos")
            samples = signal.sosfilt(sections, samples)
    if has_automatic_gain := rng.random() < AUTOMATIC_GAIN_PROBABILITY:
        samples = apply_automatic_gain(
            samples,
            sample_rate,
            ratio=draw_log_uniform(rng, *COMPRESSION_RANGE),
            attack_s=draw_log_uniform(rng, *ATTACK_RANGE_S),
            release_s=draw_log_uniform(rng, *RELEASE_RANGE_S),
        )
    samples = np.asarray(samples / compute_rms(samples), np.float32)
    if rng.random() < RECORDER_FAULT_PROBABILITY:  # excessive gain
        limit = draw_log_uniform(rng, 0.5, 5)
        samples = samples.clip(-limit, limit)
    elif rng.random() < RECORDER_FAULT_PROBABILITY:  # insufficient gain
        quantisation_step = draw_log_uniform(rng, 0.005, 0.06)
        samples = np.rint(samples / quantisation_step) * np.float32(quantisation_step)
    if rng.random() < RECORDER_FAULT_PROBABILITY and sample_rate > 8000:
        samples = soxr.resample(soxr.resample(samples, sample_rate, 8000), 8000, sample_rate)
    return np.asarray(samples * 0.01, np.float32), has_reverberation or has_automatic_gain


def sample_background_noise(
    noise_clips: Sequence[AudioClip], sample_count: int, sample_rate: int, rng: Generator
) -> Float32Array:
    """Concatenate random segments of `noise_clips` to `sample_count` samples with an RMS of 1."""
    segments: list[Float32Array] = []
    while sum(map(len, segments)) < sample_count:
        clip = noise_clips[int(rng.integers(len(noise_clips)))]
        length = MAX_NOISE_SEGMENT_S * clip.sample_rate
        start = rng.integers(max(1, len(clip.samples) - length))
        segment = clip.samples[start : start + length] / np.float32(compute_rms(clip.samples))
        if clip.sample_rate != sample_rate:
            segment = soxr.resample(segment, clip.sample_rate, sample_rate)
        segments.append(segment)
    noise = np.concatenate(segments)[:sample_count]
    return np.asarray(noise / np.float32(compute_rms(noise)))


def _count_variants(clips: Sequence[AudioClip], pool_hours: float, training_steps: int) -> int:
    total_s = sum(clip.duration_s for clip in clips)
    count = int(np.clip(pool_hours * HOUR_S / max(total_s, 1), 1, MAX_VARIANTS_PER_CLIP))
    return _scale_pool_size(count, training_steps)


def _scale_pool_size(count: int, training_steps: int) -> int:
    return math.ceil(count * min(1, training_steps / FULL_POOL_STEPS))


def _augment_clip(
    clip: AudioClip, kinds: Sequence[str], max_speed: float, config: FeatureConfig, rng: Generator
) -> AugmentedClip:
    speed = draw_speed(max_speed, rng)
    samples = soxr.resample(clip.samples, round(clip.sample_rate * speed), config.sample_rate, "MQ")
    samples[::16] += np.float32(1e-12)  # filtering digital silence produces slow denormal numbers
    samples, is_distorted = simulate_recorder(samples, config.sample_rate, rng)
    power = compute_mel_power(samples, config.sample_rate, config)
    power /= power.sum(axis=1).mean() + 1e-20
    loudness = ndimage.uniform_filter1d(np.log(power + 1e-12).mean(axis=1), LOUDNESS_FRAMES)
    noise_floor = power[loudness <= np.quantile(loudness, 0.25)]
    frames_per_s = 1 / (config.frame_s * speed)
    movements = [
        (start * frames_per_s, end * frames_per_s, kinds.index(kind) if kind in kinds else NO_KIND)
        for start, end, kind in clip.labels
    ]
    return AugmentedClip(power, noise_floor, np.reshape(movements, (-1, 3)), is_distorted)
