import numpy as np
import pytest

from cudlog.recognition.classifiers.stft_image import (
    GREY_LEVELS,
    apply_wiener_filter,
    compute_stft_image,
    create_grey_image,
)
from support.recognition import generate_noise


@pytest.fixture
def noise_with_transient():
    samples = generate_noise(4000) * 0.01
    samples[2000:2050] *= 100
    return samples


@pytest.mark.slow
def test_wiener_filter_matches_scipy(noise_with_transient):
    from scipy.signal import wiener

    expected = wiener(noise_with_transient.astype(float), 5)
    assert apply_wiener_filter(noise_with_transient) == pytest.approx(expected, abs=1e-5)


def test_wiener_filter_attenuates_only_background(noise_with_transient):
    filtered = apply_wiener_filter(noise_with_transient)
    assert filtered[:1900].var() < noise_with_transient[:1900].var() / 4
    assert filtered[2000:2050].var() > noise_with_transient[2000:2050].var() * 0.9


@pytest.mark.slow
def test_stft_image_is_scaled_log_of_hamming_stft():
    from scipy.signal import stft

    samples = generate_noise(10_240)
    *_, spectra = stft(samples, window=np.hamming(2048), nperseg=2048, noverlap=1024, boundary=None)
    log_magnitude = np.log(np.abs(spectra.T))
    expected = (log_magnitude - log_magnitude.min()) / np.ptp(log_magnitude)
    assert expected.shape == (9, 1025)
    assert compute_stft_image(samples) == pytest.approx(expected, abs=1e-3)


def test_grey_image_ignores_low_gain_with_dc_offset():
    samples = generate_noise(15_000)
    assert (create_grey_image(samples) == create_grey_image(samples * 0.01 + 0.1)).mean() > 0.99


def test_grey_image_uses_full_range():
    image = create_grey_image(generate_noise(15_000))
    assert (image.min(), image.max()) == (0, GREY_LEVELS - 1)
