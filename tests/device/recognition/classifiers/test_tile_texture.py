import numpy as np
import pytest

from cudlog import load_bundle
from cudlog.features.normalisation import FEATURE_MAX, FEATURE_REFERENCE
from cudlog.recognition.classifiers.stft_image import GREY_LEVELS
from cudlog.recognition.classifiers.tile_texture import compute_tile_features, create_tiles
from cudlog.recognition.clip_extraction import extract_clips
from support.recognition import SAMPLE_RATE, simulate_grazing_audio


@pytest.mark.parametrize(
    ("feature", "expected"), [(0, 0), (FEATURE_REFERENCE, 8), (FEATURE_MAX, GREY_LEVELS - 1)]
)
def test_grey_scale_is_fixed(feature, expected):
    tiles = create_tiles(np.full((9, 32), feature, np.float32))
    assert np.unique(tiles).tolist() == [expected]


def test_tiles_partition_image():
    shapes = [tile.shape for tile in create_tiles(np.zeros((40, 32), np.float32))]
    assert shapes == 4 * [(13, 16)] + 2 * [(14, 16)]


def test_feature_name_identifies_tile():
    features = np.zeros((9, 32), np.float32)
    features[6:, :16:2] = FEATURE_MAX
    contrasts = {
        name: value
        for name, value in compute_tile_features(features).items()
        if name.startswith("glcm.contrast.") and value
    }
    # The stripes have full contrast in three of the four directions.
    assert contrasts == {"glcm.contrast.end_low": pytest.approx(0.75 * (GREY_LEVELS - 1) ** 2)}


def test_tile_features_are_independent_of_gain():
    samples = simulate_grazing_audio(6)[0] / np.float32(32768)
    loud, quiet = (
        [
            list(compute_tile_features(clip.features).values())
            for clip in extract_clips(samples * gain, SAMPLE_RATE, load_bundle("default"))
        ]
        for gain in (1, 1 / 16)
    )
    assert len(loud) > 3
    assert np.isclose(loud, quiet, rtol=0.01).mean() > 0.95
