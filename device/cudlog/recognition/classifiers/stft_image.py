"""A clip as a greyscale image, after Abdanan Mehdizadeh et al. 2023. It is independent of gain."""

import numpy as np
from numpy.typing import NDArray

from cudlog.arrays import Float32Array

type GreyImage = NDArray[np.uint8]

WINDOW_SAMPLES, HOP_SAMPLES = 2048, 1024  # as published
WIENER_SAMPLES = 5  # at maximum smoothing, the cutoff is 2 kHz at a sample rate of 22,050 Hz
MIN_MAGNITUDE_RATIO = 1e-6  # 120 dB below the maximum, so that an empty bin cannot set the scale
GREY_LEVELS = 16  # a clip has too few pixels to fill the texture matrices of many more

_HAMMING_WINDOW = np.hamming(WINDOW_SAMPLES).astype(np.float32)


def apply_wiener_filter(samples: Float32Array) -> Float32Array:
    """Apply the paper's adaptive low-pass filter, which smooths faint audio but not transients.

    It equals `scipy.signal.wiener`, which returns NaN for silence and is slow to import.
    """
    kernel = np.full(WIENER_SAMPLES, 1 / WIENER_SAMPLES, np.float32)
    padded = np.pad(samples, WIENER_SAMPLES // 2)
    mean = np.convolve(padded, kernel, "valid")
    variance = np.convolve(padded**2, kernel, "valid") - mean**2
    noise_power = variance.mean()
    if noise_power <= 0:
        return samples
    gain = 1 - noise_power / np.maximum(variance, noise_power)
    return np.asarray(mean + (samples - mean) * gain)


def compute_stft_image(samples: Float32Array) -> Float32Array:
    """Return (frames, frequencies) log magnitudes from 0 to 1, padded to at least two frames."""
    padded = np.pad(samples, (0, max(0, WINDOW_SAMPLES + HOP_SAMPLES - len(samples))))
    frames = np.lib.stride_tricks.sliding_window_view(padded, WINDOW_SAMPLES)[::HOP_SAMPLES]
    magnitude = np.abs(np.fft.rfft(frames * _HAMMING_WINDOW)).astype(np.float32)
    if magnitude.max() == magnitude.min():
        return np.zeros_like(magnitude)
    log_magnitude = np.log(np.maximum(magnitude / magnitude.max(), np.float32(MIN_MAGNITUDE_RATIO)))
    return np.asarray(1 - log_magnitude / log_magnitude.min())


def create_grey_image(samples: Float32Array) -> GreyImage:
    """Return the filtered clip's image, from 0 to GREY_LEVELS - 1. `samples` may be empty."""
    if len(samples):
        samples = apply_wiener_filter(samples - samples.mean())
    return np.minimum(compute_stft_image(samples) * GREY_LEVELS, GREY_LEVELS - 1).astype(np.uint8)
