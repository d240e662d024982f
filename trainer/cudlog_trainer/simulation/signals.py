"""Signal operations for synthesising and augmenting audio."""

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from cudlog.arrays import Float32Array

SAMPLE_RATE = 22050
"""Of all simulated audio, in Hz."""


def apply_gain_curve(
    samples: ArrayLike,
    frequencies_hz: ArrayLike,
    gains_db: ArrayLike,
    sample_rate: int = SAMPLE_RATE,
) -> Float32Array:
    """Apply a zero-phase filter whose response interpolates `gains_db` at `frequencies_hz`."""
    audio = np.asarray(samples, np.float32)
    fft_size = 1 << (len(audio) + 256).bit_length()  # padded against circular convolution
    bins_hz = np.fft.rfftfreq(fft_size, 1 / sample_rate)
    curve_db = np.interp(bins_hz, np.asarray(frequencies_hz), np.asarray(gains_db))
    spectrum = np.fft.rfft(audio, fft_size) * 10 ** (curve_db / 20)
    return np.fft.irfft(spectrum)[: len(audio)].astype(np.float32)


def compute_rms(samples: Float32Array) -> float:
    """Return the RMS about the mean. It is never 0, so it is safe as a divisor."""
    return float(np.std(samples)) + 1e-12


def normalise_rms(samples: Float32Array) -> Float32Array:
    """Scale `samples` to an RMS of 1."""
    return samples / np.float32(compute_rms(samples))


def draw_log_uniform(rng: Generator, low: float, high: float) -> float:
    """Return a random number from `low` to `high` whose logarithm is uniform."""
    return float(low * (high / low) ** rng.random())


def mix_at(
    audio: Float32Array, segment: Float32Array, start_s: float, sample_rate: int = SAMPLE_RATE
) -> None:
    """Add `segment` to `audio` in place, at `start_s`. Samples outside `audio` are dropped."""
    start = round(start_s * sample_rate)
    target = audio[max(start, 0) : max(start + len(segment), 0)]
    target += segment[max(-start, 0) :][: len(target)]
