import numpy as np
import pytest

from cudlog.errors import DataError
from cudlog.features.config import FeatureConfig
from cudlog.features.normalisation import FEATURE_MAX
from cudlog_trainer.data.datasets import AudioClip
from cudlog_trainer.training.recipe import FEATURE_CONFIG
from support.trainer import create_clip

pytestmark = pytest.mark.slow

KINDS = ["bite", "chew", "chew-bite"]


def generate_batch(clip, seed):
    from cudlog_trainer.augmentation.batches import BatchGenerator
    from cudlog_trainer.augmentation.waveform import build_labelled_pool, build_noise_pools

    config, rng = FeatureConfig(), np.random.default_rng(seed)
    labelled_pool = build_labelled_pool([clip], KINDS, config, 1, rng)
    noise_pools = build_noise_pools([], config, 1, rng)
    return BatchGenerator(labelled_pool, noise_pools, KINDS, config, rng).generate_batch(40)


def test_batch_features_are_within_bounds():
    features = generate_batch(create_clip(), seed=0).features
    assert features.min() >= 0
    assert features.max() <= FEATURE_MAX


def test_labelled_pool_rejects_only_short_recordings():
    with pytest.raises(DataError, match="longer than 1 s"):
        generate_batch(create_clip(duration_s=1), seed=0)


def test_noise_pool_accepts_shortest_clip_at_any_speed():
    from cudlog_trainer.augmentation.waveform import MIN_NOISE_CLIP_S, build_noise_pools

    samples = np.random.default_rng(0).normal(0, 0.01, round(MIN_NOISE_CLIP_S * 8000) + 1)
    clips = 200 * [AudioClip("click", samples.astype(np.float32), 8000, category="click")]
    pool, *_ = build_noise_pools(clips, FEATURE_CONFIG, 1, np.random.default_rng(0))
    assert len(pool) == 200
    assert all(len(clip.noise_floor) for clip in pool)
