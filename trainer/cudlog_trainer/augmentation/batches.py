"""Training batches: jaw movements, noise or both, mixed as mel-band power.

`power` arrays are (frames, bands), and `movements` arrays are as in AugmentedClip. The order of
the random draws is part of a recipe: changing it changes the model that a seed produces.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from cudlog.arrays import BoolArray, Float32Array, Float64Array, IndexArray
from cudlog.features.config import BLOCK_FRAMES, BLOCK_STEPS, STEP_FRAMES, FeatureConfig
from cudlog.features.normalisation import FEATURE_MAX, FEATURE_REFERENCE, normalise_power
from cudlog.features.spectrum import compute_band_edges_hz
from cudlog.movements import BITING_KINDS, CHEW
from cudlog_trainer.augmentation.waveform import NO_KIND, AugmentedClip
from cudlog_trainer.simulation.signals import draw_log_uniform

EXAMPLE_BLOCKS = 48  # 27 s: over twice the receptive field
# Chew-only scenes substitute for rumination, of which there is no labelled audio.
SCENE_PROBABILITIES = {"recorded": 0.47, "spliced": 0.14, "chews": 0.16, "noise": 0.23}
# In scenes with movements:
# Noise on top of reverberation or automatic gain leaves too little to tell a chew from a footstep.
DISTORTED_NOISE_PROBABILITY = 0.3  # that the next three apply to such a clip
ADDED_NOISE_PROBABILITY = 0.6
RAISED_FLOOR_PROBABILITY = 0.45  # the clip's noise floor rises by up to 20 dB
QUIET_CHEWS_PROBABILITY = 0.6  # in chew-only scenes: it rises by 10 to 21 dB, with no added noise
SNR_RANGE_DB = (-6, 20)
# In spliced scenes, the share of bites is uniform from 0 to 1, and their spectrum changes relative
# to the chews'. The kind therefore cannot be inferred from a movement's rank among its neighbours.
BITE_GAIN_RANGE_DB, BITE_RESPONSE_SIGMA_DB = (-3, 6), 1.5
# In noise-only scenes:
SECOND_NOISE_PROBABILITY = 0.3
MICROPHONE_FLOOR_PROBABILITY = 0.5  # the noise floor of a labelled clip is added
# In any noise:
CLIP_CHANGE_PROBABILITY = 0.4  # otherwise the same clip repeats
REVERSAL_PROBABILITY = 0.25  # reversed noise is a new example of a similar category
BAND_SHIFT_PROBABILITY, MAX_BAND_SHIFT = 0.3, 8  # and so is noise at another pitch
LEVEL_CHANGE_PROBABILITY, MAX_LEVEL_SIGMA = 0.5, 1.5  # between clips; the sigma is of log power
# In all scenes:
MASKING_PROBABILITY = 0.12  # stationary noise covers the low bands, or the high bands
TRUNCATION_PROBABILITY = 0.25
LIMITER_PROBABILITY = 0.04
BAND_DROPOUT_PROBABILITY = 0.15

CENTRE_SIGMA_S = 0.115  # the scatter of label midpoints around the audible movement
KIND_SIGMA_S = 0.185  # wider, so that the kind is correct at a slightly misplaced peak
CURVE_KNOTS = 5  # few, so that random frequency responses are smooth


@dataclass(frozen=True)
class TrainingBatch:
    """Features and targets. Arrays are (examples, steps) unless stated otherwise."""

    features: Float32Array
    """(examples, frames, bands)"""
    centre: Float32Array
    log_duration: Float32Array
    duration_weights: Float32Array
    kind_weights: Float32Array
    """(examples, steps, kinds): zero except near movements of known kind."""


class BatchGenerator:
    """Generates random training batches from pools of augmented clips."""

    def __init__(
        self,
        labelled_pool: Sequence[AugmentedClip],
        noise_pools: Sequence[Sequence[AugmentedClip]],
        kinds: Sequence[str],
        config: FeatureConfig,
        rng: Generator,
    ) -> None:
        self._labelled_pool, self._noise_pools, self._kinds = labelled_pool, noise_pools, kinds
        self._config, self._rng = config, rng
        self._biting_indices = [index for index, kind in enumerate(kinds) if kind in BITING_KINDS]
        self._frame_count = (EXAMPLE_BLOCKS + sum(config.reference_blocks)) * BLOCK_FRAMES
        self._cumulative_clip_weights = np.cumsum([len(clip.power) for clip in labelled_pool])
        # The square root lies between equal weights for categories and equal weights for clips.
        self._cumulative_noise_weights = np.cumsum(np.sqrt([len(pool) for pool in noise_pools]))
        self._band_positions = np.linspace(0, CURVE_KNOTS - 1, config.band_count)
        edges_hz = compute_band_edges_hz(config)
        band_widths_hz = (edges_hz[2:] - edges_hz[:-2]) / 2
        independent_bins = np.maximum(
            band_widths_hz * config.window_samples / config.sample_rate / 1.3, 1
        )
        # Slicing these precomputed tables is faster than drawing values for each example.
        shape = (16 * self._frame_count, config.band_count)
        white_noise = rng.gamma(independent_bins, size=shape) / independent_bins
        self._white_noise = white_noise.astype(np.float32)
        phase_cosines = np.cos(rng.uniform(0, np.pi, shape))
        self._interference = (2 * phase_cosines / np.sqrt(independent_bins)).astype(np.float32)

    def generate_batch(self, size: int) -> TrainingBatch:
        examples = [self._generate_example() for _ in range(size)]
        return TrainingBatch(*(np.stack(arrays) for arrays in zip(*examples, strict=True)))

    def _generate_example(self) -> tuple[Float32Array, ...]:
        rng, band_count = self._rng, self._config.band_count
        scene = rng.choice(list(SCENE_PROBABILITIES), p=list(SCENE_PROBABILITIES.values()))
        if scene == "noise":
            power, movements = self._generate_noise_scene(), np.zeros((0, 3))
        else:
            clip = self._sample_labelled_clip()
            power, movements = (
                self._sample_excerpt(clip)
                if scene == "recorded"
                else self._splice_movements(clip, chews_only=scene == "chews")
            )
            quiet_chews = scene == "chews" and rng.random() < QUIET_CHEWS_PROBABILITY
            power = self._add_noise(power, clip, quiet_chews)
        if rng.random() < MASKING_PROBABILITY:
            power = self._mask_bands(power)
        if rng.random() < LIMITER_PROBABILITY:
            power = self._apply_limiter(power)
        if rng.random() < TRUNCATION_PROBABILITY:
            power, movements = self._truncate_stream(power, movements)
        blocks = power.reshape(-1, BLOCK_FRAMES, band_count) * self._sample_response(sigma_db=6)
        features = normalise_power(blocks, self._config).reshape(-1, band_count)
        return self._distort_features(features), *self._compute_targets(movements)

    def _sample_excerpt(self, clip: AugmentedClip) -> tuple[Float32Array, Float64Array]:
        """Return a random interval of `clip`, which wraps around at its end."""
        length = len(clip.power)
        start = self._rng.integers(length)
        power = clip.power.take(np.arange(start, start + self._frame_count), axis=0, mode="wrap")
        shifts = np.arange(-start, self._frame_count, length)
        return power, np.concatenate([clip.movements + np.array([s, s, 0]) for s in shifts])

    def _splice_movements(
        self, clip: AugmentedClip, chews_only: bool
    ) -> tuple[Float32Array, Float64Array]:
        """Return the movements of `clip` in random order, over its noise floor."""
        rng, frame_s = self._rng, self._config.frame_s
        power = self._sample_noise_floor(clip)
        candidates = clip.movements
        if chews_only and CHEW in self._kinds:
            candidates = candidates[candidates[:, 2] == self._kinds.index(CHEW)]
        mean_gap_s, pause_probability = rng.uniform(0, 0.2), rng.choice([0.03, 0.03, 0.2])
        trim_frames = rng.uniform(0, 0.1) / frame_s  # of each cycle's quiet start: faster chewing
        count = self._frame_count // 16 if len(candidates) else 0  # more than can fit
        pauses_s = rng.uniform(0.5, 7, count) * (rng.random(count) < pause_probability)
        gaps = ((rng.exponential(mean_gap_s, count) + pauses_s) / frame_s).astype(int) + 1
        is_biting = np.isin(candidates[:, 2], self._biting_indices)
        indices = self._sample_movement_indices(is_biting, count)
        selected, gains = candidates[indices].tolist(), rng.lognormal(0, 0.4, (count, 1))
        bite_gain = 10 ** (rng.uniform(*BITE_GAIN_RANGE_DB) / 10)
        bite_response = bite_gain * self._sample_response(BITE_RESPONSE_SIGMA_DB)
        gains = (gains * np.where(is_biting[indices, None], bite_response, 1)).astype(np.float32)
        movements, offset = [], 0
        for (start, end, kind), gap, gain in zip(selected, gaps.tolist(), gains, strict=True):
            first_frame = int(start + trim_frames)
            segment = clip.power[first_frame : int(end) + 3]
            if offset + len(segment) > self._frame_count:
                break
            np.multiply(segment, gain, out=power[offset : offset + len(segment)])
            movements.append((offset + start - first_frame, offset + end - first_frame, kind))
            offset += len(segment) + gap
        return power, np.reshape(movements, (-1, 3))

    def _sample_movement_indices(self, is_biting: BoolArray, count: int) -> IndexArray:
        """Return `count` indices into `is_biting`, with a random share of bites."""
        if not count:
            return np.zeros(0, np.intp)
        bite_share, bite_count = self._rng.random(), int(is_biting.sum())
        chew_weight = (1 - bite_share) / max(len(is_biting) - bite_count, 1)
        weights = np.where(is_biting, bite_share / max(bite_count, 1), chew_weight)
        return self._rng.choice(len(weights), count, p=weights / weights.sum())

    def _add_noise(
        self, power: Float32Array, clip: AugmentedClip, quiet_chews: bool
    ) -> Float32Array:
        rng = self._rng
        gain = self._sample_response(sigma_db=4) / (power.sum(axis=1).mean() + 1e-20)
        power = power * gain
        if clip.is_distorted and rng.random() >= DISTORTED_NOISE_PROBABILITY:
            return power
        if quiet_chews or rng.random() < RAISED_FLOOR_PROBABILITY:
            floor_gain = (
                draw_log_uniform(rng, 10, 125) if quiet_chews else draw_log_uniform(rng, 1, 100)
            )
            floor = clip.noise_floor.mean(axis=0) * self._sample_response(4) * floor_gain * gain
            power = self._mix_power(power, self._slice_table(self._white_noise) * floor)
        if not quiet_chews and rng.random() < ADDED_NOISE_PROBABILITY:
            noise = self._sample_noise() * np.float32(10 ** (-rng.uniform(*SNR_RANGE_DB) / 10))
            power = self._mix_power(power, noise)
        return power

    def _generate_noise_scene(self) -> Float32Array:
        rng = self._rng
        power = self._sample_noise()
        if rng.random() < SECOND_NOISE_PROBABILITY:
            noise = self._sample_noise()
            power = self._mix_power(power, noise * np.float32(draw_log_uniform(rng, 0.01, 1)))
        if rng.random() < MICROPHONE_FLOOR_PROBABILITY:
            floor = self._sample_noise_floor(self._sample_labelled_clip())
            power = self._mix_power(power, floor * np.float32(draw_log_uniform(rng, 0.01, 10)))
        return power

    def _sample_noise(self) -> Float32Array:
        """Concatenate clips of one noise category, with a mean power of about 1."""
        rng = self._rng
        pool = self._noise_pools[self._sample_index(self._cumulative_noise_weights)]
        segments: list[Float32Array] = []
        level_sigma = rng.uniform(0, MAX_LEVEL_SIGMA) * (rng.random() < LEVEL_CHANGE_PROBABILITY)
        while sum(map(len, segments)) < self._frame_count:
            if not segments or rng.random() < CLIP_CHANGE_PROBABILITY:
                source = pool[int(rng.integers(len(pool)))].power
            start = rng.integers(len(source)) * (not segments)
            gain = np.float32(rng.lognormal(0, level_sigma))
            segments.append(source[start : start + self._frame_count] * gain)
        power = np.concatenate(segments)[: self._frame_count]
        if rng.random() < BAND_SHIFT_PROBABILITY:
            last_band = self._config.band_count - 1
            bands = np.arange(last_band + 1) + rng.integers(-MAX_BAND_SHIFT, MAX_BAND_SHIFT + 1)
            power = power[:, last_band - np.abs(last_band - np.abs(bands))]  # reflected at each end
        power *= self._sample_response(sigma_db=6)
        if rng.random() < REVERSAL_PROBABILITY:
            power = power[::-1]
        return np.asarray(power / (power.sum(axis=1).mean() + 1e-3))

    def _sample_noise_floor(self, clip: AugmentedClip) -> Float32Array:
        indices = self._rng.integers(len(clip.noise_floor), size=self._frame_count)
        return clip.noise_floor.take(indices, axis=0)

    def _mix_power(self, first: Float32Array, second: Float32Array) -> Float32Array:
        """Add two signals. Their phases are unknown, so the interference term is random."""
        interference = np.sqrt(first * second) * self._slice_table(self._interference)
        return np.asarray(np.abs(first + second + interference))

    def _mask_bands(self, power: Float32Array) -> Float32Array:
        """Cover the bands on one side of a random cutoff, as hum or a narrow microphone does."""
        rng, band_count = self._rng, self._config.band_count
        distances = rng.uniform(0.1, 0.75) * band_count - np.arange(band_count)
        if rng.random() < 0.25:
            distances = distances[::-1]
        level_db = np.minimum(distances * rng.uniform(1, 6), 30)
        floor = (power.mean(axis=0) * 10 ** (level_db / 10)).astype(np.float32)
        return self._mix_power(power, self._slice_table(self._white_noise) * floor)

    def _apply_limiter(self, power: Float32Array) -> Float32Array:
        """Simulate a limiter or automatic gain control with instant attack and slow release."""
        rng = self._rng
        loudness = np.log(power.sum(axis=1) + 1e-9)
        loudness = np.maximum(loudness, np.quantile(loudness, rng.uniform(0.05, 0.8)))
        decay = np.arange(len(power)) * self._config.frame_s / draw_log_uniform(rng, 0.04, 0.6)
        envelope = np.maximum.accumulate(loudness + decay) - decay
        gain = np.exp(-rng.uniform(0.5, 0.95) * (envelope - envelope.mean())).astype(np.float32)
        return np.asarray(power * gain[:, None])

    def _truncate_stream(
        self, power: Float32Array, movements: Float64Array
    ) -> tuple[Float32Array, Float64Array]:
        """Simulate a stream that starts or ends within the example, or both."""
        rng, frame_count = self._rng, self._frame_count
        start = rng.integers(frame_count - EXAMPLE_BLOCKS * BLOCK_FRAMES, frame_count * 3 // 4)
        stop = start + int(draw_log_uniform(rng, 0.7, 20) / self._config.frame_s)
        start *= rng.random() < 0.8
        truncated = np.zeros_like(power)
        truncated[start:stop] = power[start:stop]
        midpoints = movements[:, :2].mean(axis=1)
        return truncated, movements[(midpoints > start) & (midpoints < stop - STEP_FRAMES / 2)]

    def _distort_features(self, features: Float32Array) -> Float32Array:
        """Change the contrast and drop bands, as noise reduction or a codec does."""
        rng = self._rng
        has_signal = features > 0
        contrast = np.exp(self._sample_curve(0.08) + rng.normal(0, 0.08)).astype(np.float32)
        features = np.asarray((features - FEATURE_REFERENCE) * contrast + FEATURE_REFERENCE)
        features += self._sample_curve(0.15) + np.float32(rng.normal(0, 0.2))
        if rng.random() < BAND_DROPOUT_PROBABILITY:
            first_band = rng.integers(self._config.band_count)
            features[:, first_band : first_band + rng.integers(1, 8)] = FEATURE_REFERENCE
        return np.asarray(features.clip(0, FEATURE_MAX) * has_signal)

    def _compute_targets(self, movements: Float64Array) -> tuple[Float32Array, ...]:
        """Return the four target arrays of one example, in the order of TrainingBatch."""
        step_count, kind_count = EXAMPLE_BLOCKS * BLOCK_STEPS, len(self._kinds)
        if not len(movements):
            kind_weights = np.zeros((step_count, kind_count), np.float32)
            return *np.zeros((3, step_count), np.float32), kind_weights
        first_step = self._config.reference_blocks[0] * BLOCK_STEPS
        midpoints = movements[:, :2].mean(axis=1) / STEP_FRAMES - first_step - 0.5
        distances = np.abs(np.arange(step_count)[:, None] - midpoints)
        start, end, kind = movements[distances.argmin(axis=1)].T
        distance_s = distances.min(axis=1) * self._config.step_s
        weights = np.exp(-0.5 * (distance_s / KIND_SIGMA_S) ** 2) * (distance_s < 2 * KIND_SIGMA_S)
        targets = (
            np.exp(-0.5 * np.minimum(distance_s / CENTRE_SIGMA_S, 6) ** 2),
            np.log((end - start) * self._config.frame_s),
            weights,
            (weights * (kind != NO_KIND))[:, None] * (kind[:, None] == np.arange(kind_count)),
        )
        return tuple(target.astype(np.float32) for target in targets)

    def _sample_labelled_clip(self) -> AugmentedClip:
        return self._labelled_pool[self._sample_index(self._cumulative_clip_weights)]

    def _sample_index(self, cumulative_weights: NDArray[np.number]) -> int:
        return int(np.searchsorted(cumulative_weights, self._rng.random() * cumulative_weights[-1]))

    def _slice_table(self, table: Float32Array) -> Float32Array:
        start = self._rng.integers(len(table) - self._frame_count)
        return table[start : start + self._frame_count]

    def _sample_curve(self, sigma: float) -> Float32Array:
        """Return a smooth random curve over the bands."""
        knots = self._rng.normal(0, sigma, CURVE_KNOTS)
        return np.interp(self._band_positions, range(CURVE_KNOTS), knots).astype(np.float32)

    def _sample_response(self, sigma_db: float) -> Float32Array:
        """Return a random frequency response, as a power gain for each band."""
        return np.asarray(10 ** (self._sample_curve(sigma_db) / 10))
