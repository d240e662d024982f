import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cudlog import load_bundle
from cudlog.errors import ModelError
from cudlog.features.spectrum import compute_band_edges_hz, compute_mel_power
from cudlog.recognition.classifiers.neural import (
    INPUT_FRAMES,
    LI_FEATURE_CONFIG,
    compute_centred_power,
    compute_spectrograms,
    load_neural_classifier,
)
from cudlog.recognition.clip import MovementClip
from cudlog.recognition.clip_extraction import extract_clips
from cudlog_trainer.simulation.signals import apply_gain_curve
from cudlog_trainer.training.recipe import FEATURE_CONFIG
from support.recognition import SAMPLE_RATE, generate_noise, simulate_grazing_audio

NOISE = generate_noise(2 * SAMPLE_RATE) * 0.1 + 0.2
TIMES_S = np.arange(2 * SAMPLE_RATE) / SAMPLE_RATE


def compute_spectrograms_by_midpoint(samples):
    clips = list(extract_clips(samples, SAMPLE_RATE, load_bundle("default")))
    midpoints_s = [round((clip.start_s + clip.end_s) / 2, 2) for clip in clips]
    return dict(zip(midpoints_s, compute_spectrograms(clips), strict=True))


def test_centred_power_pads_short_clip():
    clip = NOISE[: 512 + 9 * 220]
    expected = np.zeros((INPUT_FRAMES, 26))
    expected[25:35] = compute_mel_power(clip, SAMPLE_RATE, LI_FEATURE_CONFIG)
    np.testing.assert_array_equal(compute_centred_power([clip])[0], expected)


def test_centred_power_keeps_middle_of_long_clip():
    burst = np.sin(2 * np.pi * 1000 * TIMES_S) * (abs(TIMES_S - 1) < 0.05)
    middle_frame = compute_centred_power([burst.astype(np.float32)])[0, INPUT_FRAMES // 2]
    assert middle_frame.sum() == pytest.approx(0.5, rel=0.01)
    peak_hz = compute_band_edges_hz(LI_FEATURE_CONFIG)[1 + middle_frame.argmax()]
    assert peak_hz == pytest.approx(1000, abs=80)


def test_centred_power_excludes_recorder_beep():
    beep = np.sin(2 * np.pi * 4100 * TIMES_S).astype(np.float32)
    assert compute_centred_power([beep]).sum(axis=-1).max() < 5e-5


@given(st.lists(st.integers(0, 600) | st.integers(0, len(NOISE)), max_size=9))
def test_centred_power_is_independent_of_batch(sample_counts):
    clips = [NOISE[:count] for count in sample_counts]
    for clip, power in zip(clips, compute_centred_power(clips), strict=True):
        np.testing.assert_array_equal(power, compute_centred_power([clip])[0])


@pytest.mark.parametrize("gains_db", [(-30, -30), (-25, -5)], ids=["flat", "tilted"])
def test_spectrograms_are_independent_of_frequency_response(gains_db):
    samples = simulate_grazing_audio(20)[0] / np.float32(32768)
    original = compute_spectrograms_by_midpoint(samples)
    filtered = compute_spectrograms_by_midpoint(apply_gain_curve(samples, (0, 8000), gains_db))
    errors = [np.median(abs(original[key] - filtered[key])) for key in original.keys() & filtered]
    assert len(errors) > 10
    assert np.median(errors) < 0.05  # without normalisation it would be 3 or more


def test_spectrogram_has_published_frame_rate_at_8_khz():
    config = FEATURE_CONFIG
    samples = generate_noise(round(0.32 * config.sample_rate))
    reference = np.zeros(config.band_count, np.float32)
    clip = MovementClip(0, 0.32, config, samples, np.zeros(0), reference)
    assert np.count_nonzero(compute_spectrograms([clip])[0].any(axis=1)) == 30


def test_load_rejects_invalid_tflite():
    with pytest.raises(ModelError, match="classifier does not run"):
        load_neural_classifier(b"not a network at all")
