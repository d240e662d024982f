"""The activity gate, which selects the blocks on which the network runs."""

from functools import cache

import numpy as np

from cudlog.arrays import BoolArray, Float32Array
from cudlog.features.config import BLOCK_FRAMES, FeatureConfig
from cudlog.features.context_buffer import create_sliding_windows

GATE_RADIUS_BLOCKS = 3  # the window holds a whole jaw cycle, so both a maximum and a minimum
# Averaged over a patch of this size, stationary noise varies by less than about 3 dB.
PATCH_FRAMES = 8
PATCH_BANDS = 16
DB_PER_FEATURE = 10 / np.log(10)


def find_active_blocks(features: Float32Array, config: FeatureConfig) -> BoolArray:
    """Return whether the level near each block varies by more than `config.gate_db`.

    `features` is (blocks, frames, bands). The result omits GATE_RADIUS_BLOCKS at each end.
    """
    patches = features.reshape(len(features), BLOCK_FRAMES // PATCH_FRAMES, -1)
    weights = _build_patch_weights(config.band_count)
    levels = np.ascontiguousarray((patches @ weights).swapaxes(0, 1))
    width, find_maximum, find_minimum = (
        2 * GATE_RADIUS_BLOCKS + 1,
        np.maximum.reduce,
        np.minimum.reduce,
    )
    maxima = find_maximum(create_sliding_windows(find_maximum(levels), width))
    minima = find_minimum(create_sliding_windows(find_minimum(levels), width))
    return np.asarray(find_maximum(maxima - minima, axis=1) > config.gate_db / DB_PER_FEATURE)


@cache
def _build_patch_weights(band_count: int) -> Float32Array:
    """Return (PATCH_FRAMES * band_count, patches) means over half-overlapping band ranges."""
    first_bands = np.arange(0, band_count - PATCH_BANDS + 1, PATCH_BANDS // 2)
    bands = np.tile(np.arange(band_count), PATCH_FRAMES)[:, None]
    mask = (bands >= first_bands) & (bands < first_bands + PATCH_BANDS)
    return np.asarray(mask / mask.sum(axis=0), np.float32)
