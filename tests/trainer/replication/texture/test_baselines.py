import numpy as np
import pytest

from support.recognition import require_modules


@pytest.mark.slow
def test_every_baseline_classifies_separable_clusters():
    require_modules("sklearn")
    from cudlog_trainer.replication.texture.baselines import predict_with_baselines

    kind_indices = np.arange(120) % 4
    features = np.eye(4)[kind_indices] + np.random.default_rng(0).normal(0, 0.05, (120, 4))
    predictions = dict(predict_with_baselines(features[:80], kind_indices[:80], features[80:], 0))
    assert len(predictions) == 6
    assert all((estimated == kind_indices[80:]).all() for estimated in predictions.values())
