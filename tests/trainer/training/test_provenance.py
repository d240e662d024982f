from dataclasses import replace

from cudlog import load_bundle
from cudlog_trainer.training.provenance import build_provenance, select_unseen_clips
from cudlog_trainer.training.recipe import DetectorRecipe, read_recipe
from support.environment import RELEASED_DATA
from support.trainer import create_clip

FORMAT_1_SETTINGS = {
    "stem_channels": 0,
    "bottleneck_channels": 0,
    "pooled_channels": 0,
    "chew_bias": 0.0,
    "chewing_activity": 2.0,
    "ramp": None,
}


def test_provenance_has_released_manifest_keys():
    bundle = load_bundle(RELEASED_DATA / "0.1.0" / "bundles" / "default")
    provenance = build_provenance([], [], read_recipe(bundle))
    assert list(provenance) == list(bundle.training)
    assert provenance["recipe"] == bundle.training["recipe"] | FORMAT_1_SETTINGS


def test_default_recipe_is_that_of_default_model():
    assert read_recipe(load_bundle("default")) == DetectorRecipe()


def test_select_unseen_clips_excludes_training_audio_of_parent():
    parent_clip, child_clip, new_clip = clips = [create_clip(2, seed) for seed in range(3)]
    bundle = load_bundle("default")
    for clip in (parent_clip, child_clip):
        bundle = replace(bundle, training=build_provenance([clip], [], DetectorRecipe(), bundle))
    assert select_unseen_clips(clips, bundle) == [new_clip]
