"""Mel-band power to the network's input features, and the signal state of each block.

A feature is the natural log of a band's power relative to that band's recent level. Gain and the
microphone's frequency response cancel in this ratio.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cudlog.arrays import BoolArray, Float32Array
from cudlog.errors import AudioError
from cudlog.features.config import BLOCK_FRAMES, BLOCK_STEPS, STEP_FRAMES, FeatureConfig
from cudlog.features.context_buffer import ContextBuffer, create_sliding_windows
from cudlog.features.spectral_ratio import build_ratio_weights
from cudlog.features.spectrum import SpectrumBlocks, concatenate_spectra
from cudlog.movements import LISTENING, SATURATED, SILENT

# Features range from 0 (30 dB below the reference level, or silence) to FEATURE_MAX (26 dB above).
FEATURE_REFERENCE = 7.0
FEATURE_MAX = 13.0
# A band 70 dB below the strongest holds only spectral leakage, for example above the Nyquist
# frequency of an 8 kHz recording. Normalisation must not amplify it to the level of a signal.
LEAKAGE_RATIO = 1e-7
POWER_EPSILON = 1e-14  # power up to this value is digital silence
# -90 dB of full scale: a 16-bit converter with no microphone varies by at most one step.
SILENT_POWER = 1e-9
CLIPPING_AMPLITUDE = 0.98  # of full scale
# A fault lasts a second or more. One clipped bite, or the pause between two chews, is shorter.
MIN_FAULT_BLOCKS = 2
STATES = (SILENT, LISTENING, SATURATED)  # SILENT is index 0, the padding beyond a stream's ends
STEP_POWER_COLUMNS = 3
_AUDIBLE, _CLIPPED = 1, 2  # the flags of a block. _AUDIBLE alone equals the index of LISTENING
_BLOCK_MEAN_WEIGHTS = np.full(BLOCK_FRAMES, 1 / BLOCK_FRAMES, np.float32)


@dataclass(frozen=True)
class FeatureBlocks:
    """Consecutive normalised blocks."""

    features: Float32Array
    """(blocks, frames, bands)"""
    step_power: Float32Array
    """(blocks, steps, 3) mean square: over all bands, and over each of RATIO_RANGES_HZ."""
    states: NDArray[np.uint8]
    """(blocks,) indices into STATES."""
    reference: Float32Array
    """(blocks, bands) natural log of the power to which each band is normalised."""


class FeatureNormaliser:
    """Streaming stage from mel spectra to features and signal states."""

    def __init__(self, config: FeatureConfig) -> None:
        self._config = config
        self._context = ContextBuffer(*config.reference_blocks)
        self._step_weights = np.full(STEP_FRAMES * config.band_count, 1 / STEP_FRAMES, np.float32)
        self._ratio_weights = np.tile(build_ratio_weights(config) / STEP_FRAMES, (STEP_FRAMES, 1))

    def feed(self, spectra: Sequence[SpectrumBlocks], final: bool = False) -> FeatureBlocks:
        """Return the blocks whose reference level is now known. Raises AudioError for NaN."""
        past, future = self._config.reference_blocks
        new_power, first_samples = concatenate_spectra(spectra, self._config)
        steps = new_power.reshape(len(new_power), BLOCK_STEPS, len(self._step_weights))
        new_step_power = np.empty((len(steps), BLOCK_STEPS, STEP_POWER_COLUMNS), np.float32)
        new_step_power[..., 0] = total_power = steps @ self._step_weights
        np.matmul(steps, self._ratio_weights, out=new_step_power[..., 1:])
        block_sums = np.add.reduce(total_power, axis=1)
        if not math.isfinite(sum(block_sums.tolist())):
            raise AudioError("The audio contains NaN or infinite samples. Export it again.")
        power, step_power, levels, flags = self._context.add_context(
            new_power,
            new_step_power,
            _measure_levels(new_power),
            _classify_blocks(block_sums, first_samples),
            final=final,
        )
        if len(power) <= past + future:
            return FeatureBlocks(power[:0], step_power[:0], flags[:0], power[:0, 0])
        stop, radius = len(power) - future, MIN_FAULT_BLOCKS - 1
        reference = _compute_reference(levels, self._config)
        return FeatureBlocks(
            convert_to_features(power[past:stop], reference),
            step_power[past:stop],
            _remove_short_faults(flags[past - radius : stop + radius]),
            reference,
        )


def normalise_power(power: Float32Array, config: FeatureConfig) -> Float32Array:
    """Return features for (blocks, ..., frames, bands) power, without the reference margins.

    The result omits `config.reference_blocks` blocks at the start and the end.
    """
    past, future = config.reference_blocks
    reference = _compute_reference(_measure_levels(power), config)
    return convert_to_features(power[past : len(power) - future], reference)


def convert_to_features(power: Float32Array, reference: Float32Array) -> Float32Array:
    """Return features for (..., frames, bands) power and (..., bands) log reference power."""
    gain = np.exp(np.float32(FEATURE_REFERENCE) - reference)
    features: Float32Array = power * gain[..., None, :]
    features += 1
    np.log(features, out=features)
    return np.minimum(features, np.float32(FEATURE_MAX), out=features)


def _measure_levels(power: Float32Array) -> Float32Array:
    """Return (..., bands + 1): the log mean power of each block and 1, or zeros for silence."""
    mean_power = _BLOCK_MEAN_WEIGHTS @ power
    max_power = np.maximum.reduce(mean_power, axis=-1, keepdims=True)
    mean_power += LEAKAGE_RATIO * max_power + POWER_EPSILON
    levels = np.ones((*mean_power.shape[:-1], mean_power.shape[-1] + 1), np.float32)
    np.log(mean_power, out=levels[..., :-1])
    levels *= max_power > POWER_EPSILON
    return levels


def _compute_reference(levels: Float32Array, config: FeatureConfig) -> Float32Array:
    """Return the mean log power, which is robust to impulses. Digital silence is excluded."""
    windows = create_sliding_windows(levels, sum(config.reference_blocks) + 1)
    # Accumulated in float64, so that the float32 result does not depend on summation order.
    sums = np.add.reduce(windows, axis=0, dtype=np.float64).astype(np.float32)
    return np.asarray(sums[..., :-1] / np.maximum(sums[..., -1:], 1))


def _classify_blocks(block_sums: Float32Array, first_samples: Float32Array) -> NDArray[np.uint8]:
    """Return the _AUDIBLE and _CLIPPED flags of each block. `block_sums` adds its steps' power."""
    flags = (block_sums >= BLOCK_STEPS * SILENT_POWER).view(np.uint8)
    clipped = np.abs(first_samples) > CLIPPING_AMPLITUDE
    if np.count_nonzero(clipped) > BLOCK_FRAMES / 2:
        flags[np.count_nonzero(clipped, axis=1) > BLOCK_FRAMES / 2] |= _CLIPPED
    return flags


def _remove_short_faults(flags: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return indices into STATES, without the MIN_FAULT_BLOCKS - 1 blocks at each end."""
    if set(flags.tolist()) == {_AUDIBLE}:  # the usual case, at a fraction of the cost
        return flags[MIN_FAULT_BLOCKS - 1 : 1 - MIN_FAULT_BLOCKS]
    silent = _find_sustained_faults(flags & _AUDIBLE == 0)
    saturated = _find_sustained_faults(flags & _CLIPPED != 0)
    return np.where(saturated, STATES.index(SATURATED), ~silent).astype(np.uint8)


def _find_sustained_faults(faulty: BoolArray) -> BoolArray:
    """Return the mask of blocks within a run of MIN_FAULT_BLOCKS faulty blocks."""
    run_starts = np.asarray(create_sliding_windows(faulty, MIN_FAULT_BLOCKS).all(axis=0))
    return np.asarray(create_sliding_windows(run_starts, MIN_FAULT_BLOCKS).any(axis=0))
