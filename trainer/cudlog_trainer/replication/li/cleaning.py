"""The paper's cleaning and network input, for a segment at SEGMENT_SAMPLE_RATE."""

from copy import replace

import numpy as np
from scipy import ndimage, signal

from cudlog.arrays import Float32Array
from cudlog.features.normalisation import FEATURE_REFERENCE
from cudlog.recognition.classifiers.neural import LI_FEATURE_CONFIG, compute_centred_power
from cudlog_trainer.data.segments import SEGMENT_SAMPLE_RATE

GATE_WINDOW_SAMPLES = 1100  # as published
GATE_THRESHOLD = 100 / 32768  # the paper gives it in 16-bit steps
# The typical power of one band during a chew in the public recordings, in full-scale units. Like
# the gate, it assumes their gain. The bundles normalise to the recent level instead.
REFERENCE_POWER = 1e-5

_BAND_STOP_FILTER = signal.butter(
    4, LI_FEATURE_CONFIG.stop_band_hz, "bandstop", fs=SEGMENT_SAMPLE_RATE, output="sos"
)
_FULL_SPECTRUM_CONFIG = replace(
    LI_FEATURE_CONFIG,
    max_frequency_hz=SEGMENT_SAMPLE_RATE / 2,
    stop_band_hz=(SEGMENT_SAMPLE_RATE, SEGMENT_SAMPLE_RATE),  # empty, and above every band
)


def apply_gate(samples: Float32Array) -> Float32Array:
    """Return the samples that lie in a window whose mean magnitude reaches GATE_THRESHOLD."""
    means = ndimage.uniform_filter1d(np.abs(samples), GATE_WINDOW_SAMPLES)
    mask = ndimage.maximum_filter1d(means, GATE_WINDOW_SAMPLES) >= GATE_THRESHOLD
    return np.asarray(samples[mask])


def compute_paper_spectrogram(samples: Float32Array, filtered: bool) -> Float32Array:
    """Return (frames, bands) log power, which is zero if the gate leaves less than one frame."""
    if filtered:
        samples = np.asarray(signal.sosfilt(_BAND_STOP_FILTER, samples), np.float32)
    (power,) = compute_centred_power([apply_gate(samples)], _FULL_SPECTRUM_CONFIG)
    return np.asarray(np.log1p(power * np.float32(np.exp(FEATURE_REFERENCE) / REFERENCE_POWER)))
