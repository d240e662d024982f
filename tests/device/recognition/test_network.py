import numpy as np
import pytest

from cudlog import load_bundle
from cudlog.features.config import BLOCK_FRAMES, BLOCK_STEPS
from cudlog.features.normalisation import FEATURE_MAX
from cudlog.recognition.network import DetectorNetwork
from support.environment import RELEASED_DATA


@pytest.mark.parametrize("model", ["default", *sorted(RELEASED_DATA.glob("*/bundles/default"))])
@pytest.mark.parametrize("stride_blocks", [1, 3, 25], ids=["each block", "overlap", "gaps"])
def test_output_is_independent_of_earlier_windows(model, stride_blocks):
    bundle = load_bundle(model)
    past, future = bundle.decoding.context_blocks
    shape = (past + future + 51, BLOCK_FRAMES, bundle.feature_config.band_count)
    features = np.random.default_rng(0).random(shape, np.float32) * np.float32(FEATURE_MAX)
    expected, network = DetectorNetwork(bundle).run_inference(features, 0), DetectorNetwork(bundle)
    for start in range(0, 51, stride_blocks):
        output = network.run_inference(features[start : start + past + 1 + future], start)
        rows = np.arange(BLOCK_STEPS) + past * BLOCK_STEPS
        assert np.array_equal(output[rows], expected[rows + start * BLOCK_STEPS])
