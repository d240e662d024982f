from copy import replace

import pytest

from cudlog import load_bundle, recognise
from cudlog_trainer.training.recipe import DetectorRecipe, create_fine_tuning_recipe
from support.environment import RELEASED_DATA
from support.recognition import score_agreement
from support.trainer import create_clip, require_train_extra


@pytest.mark.slow
def test_seed_determines_trained_detector():
    require_train_extra()
    from cudlog_trainer.training.detector.fit import train_detector

    first, repeated, other = (
        train_detector("m", [create_clip()], [], ["bite", "chew"], DetectorRecipe(seed, steps=3))
        for seed in (1, 1, 2)
    )
    assert first.identity == repeated.identity != other.identity


@pytest.mark.slow
@pytest.mark.parametrize("model", ["default", *sorted(RELEASED_DATA.glob("*/bundles/default"))])
def test_fine_tuning_starts_from_weights_of_parent(model):
    require_train_extra()
    from cudlog_trainer.training.detector.fit import train_detector

    parent, clip = load_bundle(model), create_clip()
    recipe = replace(create_fine_tuning_recipe(parent), steps=1, learning_rate=0.0)
    child = train_detector("m", [clip], [], parent.kinds, recipe, parent)
    results = (recognise(clip.samples, clip.sample_rate, bundle) for bundle in (parent, child))
    assert score_agreement(*results).event_f1 > 0.97
