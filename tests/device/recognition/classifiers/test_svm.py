import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cudlog.recognition.classifiers.svm import (
    SvmParameters,
    extract_band_features,
    extract_stft_features,
    extract_tile_features,
    load_svm_classifier,
)
from support.recognition import create_movement_clip, generate_noise


def create_svm_file(feature_name):
    """Return an SVM that predicts the second kind where the feature is near 3."""
    return SvmParameters(
        names=np.array([feature_name]),
        centre=np.zeros(1, np.float32),
        step=np.ones(1, np.float32),
        vectors=np.array([[3]], np.int8),
        gamma=np.array(1.0),
        weights=np.array([[0.0, 2]]),
        bias=np.array([1.0, 0]),
    ).to_bytes()


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@given(
    frame_count=st.integers(1, 90),
    sample_count=st.integers(0, 4000),
    gain=st.sampled_from([0, 1e-30, 1]),
)
def test_clip_features_are_finite_for_short_or_silent_clip(frame_count, sample_count, gain):
    features = np.abs(generate_noise((frame_count, 40))) * gain
    clip = create_movement_clip(features, generate_noise(sample_count) * gain)
    values = [
        value
        for extract_features in (
            extract_stft_features,
            extract_tile_features,
            extract_band_features,
        )
        for value in extract_features(clip).values()
    ]
    assert len(values) == 32 + 6 * 32 + 147
    assert np.isfinite(values).all()


def test_svm_probabilities_match_worked_example():
    classify_clips = load_svm_classifier(create_svm_file("envelope.peak.1"))
    clips = [create_movement_clip(np.full((9, 40), level)) for level in (3, 4)]
    assert classify_clips(clips)[:, 1] == pytest.approx(1 / (1 + np.exp([1 - 2, 1 - 2 / np.e])))


def test_svm_accepts_empty_batch():
    assert load_svm_classifier(create_svm_file("envelope.peak.1"))([]).shape == (0, 2)


@pytest.mark.parametrize(
    ("feature_name", "value"),
    [("glcm.joint_average", 1), ("glcm.joint_average.end_low", 2), ("envelope.peak.1", 3)],
)
def test_svm_computes_feature_from_image_in_name(feature_name, value):
    clip = create_movement_clip(np.full((9, 40), 3), np.zeros(4000))
    expected = 1 / (1 + np.exp(1 - 2 * np.exp(-((value - 3) ** 2))))
    assert load_svm_classifier(create_svm_file(feature_name))([clip])[0, 1] == pytest.approx(
        expected
    )
