import importlib

import numpy as np
import pytest

from support.recognition import SAMPLE_RATE

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cleaning():
    """The module under test, which imports SciPy."""
    return importlib.import_module("cudlog_trainer.replication.li.cleaning")


@pytest.mark.parametrize(("amplitude", "expected_count"), [(99, 0), (101, 5000)])
def test_gate_threshold_is_100_in_16_bit_units(cleaning, amplitude, expected_count):
    samples = np.resize(np.float32([amplitude, -amplitude]), 5000) / 32768
    assert len(cleaning.apply_gate(samples)) == expected_count


def test_gate_keeps_one_window_on_each_side_of_burst(cleaning):
    samples = np.zeros(10_000, np.float32)
    samples[5000:5100] = 1
    assert len(cleaning.apply_gate(samples)) == pytest.approx(100 + 2 * 1100, abs=10)


@pytest.mark.parametrize(("tone_hz", "min_loss", "max_loss"), [(4100, 5, 20), (1000, -0.01, 0.01)])
def test_filter_attenuates_only_stop_band(cleaning, tone_hz, min_loss, max_loss):
    times_s = np.arange(SAMPLE_RATE) / SAMPLE_RATE
    samples = np.float32(0.1 * np.sin(2 * np.pi * tone_hz * times_s) + 0.1 * np.sin(600 * times_s))
    original = cleaning.compute_paper_spectrogram(samples, filtered=False)[30]
    filtered = cleaning.compute_paper_spectrogram(samples, filtered=True)[30]
    band = 4 + original[4:].argmax()
    assert min_loss < original[band] - filtered[band] < max_loss
