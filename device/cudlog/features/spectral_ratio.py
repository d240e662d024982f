"""The two frequency ranges of a movement's spectral ratio.

On one microphone, the ratio is higher for a bite than for a chew. It does not depend on gain.
"""

import numpy as np

from cudlog.arrays import Float32Array
from cudlog.features.config import FeatureConfig
from cudlog.features.spectrum import compute_band_edges_hz

RATIO_RANGES_HZ = ((300, 1200), (2000, 3500))  # numerator, denominator
MIN_RATIO_SAMPLE_RATE = 2 * RATIO_RANGES_HZ[1][1]  # Hz: a lower rate lacks part of the denominator


def build_ratio_weights(config: FeatureConfig) -> Float32Array:
    """Return (bands, 2): the fraction of each mel band that lies in each of RATIO_RANGES_HZ."""
    corners_hz = compute_band_edges_hz(config)
    # Adjacent triangles cross midway between their peaks.
    edges_hz = ((corners_hz[:-1] + corners_hz[1:]) / 2)[:, None]
    clipped_hz = edges_hz.clip(*np.transpose(RATIO_RANGES_HZ))
    return np.asarray(np.diff(clipped_hz, axis=0) / np.diff(edges_hz, axis=0), np.float32)
