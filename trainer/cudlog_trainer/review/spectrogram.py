"""Tiles of a spectrogram. static/tracks/spectrogram.js has the same constants."""

import numpy as np
from numpy.typing import NDArray

from cudlog.arrays import Float32Array

SAMPLE_RATE_HZ = 16_000  # jaw movements have little power above 8 kHz
TILE_S = 10
BAND_COUNT = 128
LEVELS_PER_DB = 2
_WINDOW_SAMPLES, _HOP_SAMPLES = 384, 160  # 24 ms, every 10 ms
_FFT_SAMPLES = 512
MARGIN_S = (_WINDOW_SAMPLES - _HOP_SAMPLES) / 2 / SAMPLE_RATE_HZ
"""The audio that a tile needs on each side."""


def compute_tile(samples: Float32Array) -> NDArray[np.uint8]:
    """Return levels of shape (BAND_COUNT, frames), highest band first.

    Bands are equally wide in the square root of frequency, which gives chewing more rows. Levels
    rise by 3 dB per octave, so that rumble does not hide a bite. At the top, 255 is full scale.
    """
    frames = np.lib.stride_tricks.sliding_window_view(samples, _WINDOW_SAMPLES)[::_HOP_SAMPLES]
    window = np.hanning(_WINDOW_SAMPLES).astype(np.float32)
    frames = (frames - frames.mean(axis=1, keepdims=True)) * (
        2 * _FFT_SAMPLES * window / window.sum()
    )
    power = np.abs(np.fft.rfft(frames, _FFT_SAMPLES, norm="forward")) ** 2  # stays float32
    first_bins = ((np.arange(BAND_COUNT) / BAND_COUNT) ** 2 * (_FFT_SAMPLES // 2)).astype(int) + 1
    bin_counts = np.diff(first_bins, append=power.shape[1]).clip(1)
    power = np.add.reduceat(power, first_bins, axis=1) / bin_counts
    power *= first_bins / first_bins[-1]
    levels = 255 + LEVELS_PER_DB * 10 * np.log10(power + 1e-20)
    return np.asarray(levels.T[::-1].clip(0, 255), np.uint8)
