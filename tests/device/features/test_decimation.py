import numpy as np
import pytest

from cudlog.features.spectrum import compute_mel_power
from cudlog_trainer.training.recipe import FEATURE_CONFIG

# The decimator supports the first four rates. soxr first converts the others.
SAMPLE_RATES = [16000, 22050, 48000, 250000, 11025, 44101]


def measure_gain_db(frequency_hz, sample_rate):
    tone = np.sqrt(2) * np.cos(2 * np.pi * frequency_hz * np.arange(sample_rate) / sample_rate)
    power = compute_mel_power(tone.astype(np.float32), sample_rate, FEATURE_CONFIG)
    return 10 * np.log10(power[2:-2].sum(axis=1).mean())


@pytest.mark.parametrize("sample_rate", [8000, *SAMPLE_RATES])
@pytest.mark.parametrize("frequency_hz", [300, 3000])
def test_passband_has_unit_gain(sample_rate, frequency_hz):
    assert measure_gain_db(frequency_hz, sample_rate) == pytest.approx(0, abs=0.3)


@pytest.mark.parametrize("sample_rate", [22050, 44100, 48000])
@pytest.mark.parametrize("frequency_hz", [4100, 8200])
def test_recorder_beep_does_not_alias(sample_rate, frequency_hz):
    assert measure_gain_db(frequency_hz, sample_rate) < -60


@pytest.mark.parametrize("sample_rate", SAMPLE_RATES)
def test_dc_offset_has_no_power(sample_rate):
    assert measure_gain_db(0, sample_rate) < -100


@pytest.mark.parametrize("sample_rate", SAMPLE_RATES)
def test_frame_times_do_not_drift(sample_rate):
    samples = np.zeros(4 * sample_rate, np.float32)
    centre_s = (200 * FEATURE_CONFIG.hop_samples + FEATURE_CONFIG.window_samples / 2) / 8000
    samples[round(centre_s * sample_rate)] = 1
    assert compute_mel_power(samples, sample_rate, FEATURE_CONFIG).sum(axis=1).argmax() == 200
