import numpy as np
import pytest

from cudlog.features.config import FeatureConfig
from cudlog.features.spectrum import compute_mel_power


@pytest.mark.parametrize("sample_rate", [8000, 22050, 48000])
def test_mel_bands_sum_to_mean_square(sample_rate):
    tone = np.sin(2 * np.pi * 1000 * np.arange(sample_rate) / sample_rate).astype(np.float32)
    power = compute_mel_power(tone, sample_rate, FeatureConfig())
    assert power.shape == (57, 40)
    assert power[1:-1].sum(axis=1) == pytest.approx(0.5, rel=0.02)
