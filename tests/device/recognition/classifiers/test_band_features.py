from math import log

import numpy as np
import pytest

from cudlog.recognition.classifiers.band_features import compute_band_features


def test_band_features_of_burst_in_highest_band():
    features = np.full((30, 40), 2.0)
    features[20:25, 32:] = 8
    burst, background = 5 * np.exp(4), 25 * np.exp(1)  # sums of amplitudes
    expected = {
        "envelope.log_duration": log(30),
        "envelope.median.5": 2,
        "envelope.peak.4": 2,
        "envelope.peak.5": 8,
        "envelope.centre.1": 0.5,
        "envelope.centre.5": (burst * 0.75 + background * 0.45) / (burst + background),
        "envelope.spread.1": ((30**2 - 1) / 12) ** 0.5 / 30,
        "envelope.evenness.1": log(30),
        "shape.peak_time": 20.5 / 30,
        "shape.part4.5": 2,
        "shape.part5.5": 8,
        "shape.peak-3.5": 2,
        "shape.peak+0.5": 6,
        "shape.peak+3.5": 8,
        "band_texture.time_difference.5": 12 / 29,
        "band_texture.frequency_difference.5": 1 / 8,
        "band_texture.contrast.5": 72 / 29,
        "band_texture.rise.5": 6,
        "band_texture.fall.5": 6,
        "band_texture.rise.1": 0,
    }
    values = compute_band_features(features.astype(np.float32))
    assert {name: values[name] for name in expected} == pytest.approx(expected, abs=1e-5)
