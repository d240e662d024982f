import multiprocessing
from dataclasses import replace

import pytest

from cudlog import load_bundle
from cudlog.errors import DataError, OutputError
from cudlog_trainer.data.datasets import load_noise
from cudlog_trainer.training.provenance import build_provenance, select_unseen_clips
from cudlog_trainer.training.recipe import DetectorRecipe
from cudlog_trainer.workflows.bundle_output import write_bundle
from cudlog_trainer.workflows.cross_validation import cross_validate
from support.trainer import create_clip, require_train_extra, write_noise

RECIPE = DetectorRecipe(steps=1)


@pytest.fixture(scope="module")
def clips():
    clips = [create_clip(10, seed) for seed in range(5)]
    return [replace(c, labels=[label._replace(kind="chew") for label in c.labels]) for c in clips]


@pytest.fixture
def stored_folds(clips, tmp_path):
    """A directory of bundles whose provenance is that of the folds of `clips` and RECIPE."""
    for index in range(5):
        training = build_provenance(clips[:index] + clips[index + 1 :], [], RECIPE)
        bundle = replace(load_bundle("default"), name=f"stored-{index}", training=training)
        write_bundle(bundle, tmp_path / f"fold-{index + 1}", overwrite=False)
    return tmp_path


@pytest.fixture(scope="module")
def trained_folds(clips, tmp_path_factory):
    """Return the noise clips, the folds directory and the folds. fold-1 existed before."""
    require_train_extra()
    noise_clips = load_noise(write_noise(tmp_path_factory.mktemp("noise")))
    directory = tmp_path_factory.mktemp("folds")
    write_bundle(load_bundle("default"), directory / "fold-1", overwrite=False)
    options = {"unseen_categories": ["water"], "job_count": 2, "overwrite": True}
    folds = list(cross_validate(clips, noise_clips, RECIPE, directory, **options))
    return noise_clips, directory, folds


@pytest.mark.slow
def test_folds_test_each_clip_once(clips, trained_folds):
    noise_clips, _, folds = trained_folds
    tested = [clip for fold in folds for clip in fold.labelled_clips + fold.noise_clips]
    assert sorted(map(id, tested)) == sorted(map(id, clips + noise_clips))


@pytest.mark.slow
def test_fold_trains_on_all_but_held_out_clips(clips, trained_folds):
    noise_clips, _, folds = trained_folds
    water_clips = [clip for clip in noise_clips if clip.category == "water"]
    for fold in folds:
        expected = {*fold.labelled_clips, *fold.noise_clips, *water_clips}
        assert set(select_unseen_clips(clips + noise_clips, fold.bundle)) == expected


@pytest.mark.slow
def test_cross_validate_reuses_folds_that_it_trained(clips, trained_folds):
    noise_clips, directory, folds = trained_folds
    reused = cross_validate(clips, noise_clips, RECIPE, directory, unseen_categories=["water"])
    assert list(reused) == folds


@pytest.mark.slow
def test_cross_validate_backs_up_replaced_fold(trained_folds):
    _, directory, _ = trained_folds
    assert load_bundle(directory / "fold-1.bak").name == "default"


def test_cross_validate_starts_no_worker_for_stored_folds(clips, stored_folds):
    children = set(multiprocessing.active_children())
    for index, fold in enumerate(cross_validate(clips, [], RECIPE, stored_folds)):
        assert fold.bundle.name == f"stored-{index}"
        assert set(multiprocessing.active_children()) <= children


def test_forage_fold_trains_on_the_other_forages(clips, tmp_path):
    for number, training_clips in enumerate((clips[:2], clips[2:]), 1):
        bundle = replace(
            load_bundle("default"), training=build_provenance(training_clips, [], RECIPE)
        )
        write_bundle(bundle, tmp_path / f"forage-{number}", overwrite=False)
    folds = cross_validate(clips, [], RECIPE, tmp_path, forages=2 * ["rye"] + 3 * ["clover"])
    assert [fold.labelled_clips for fold in folds] == [clips[2:], clips[:2]]


def test_cross_validate_rejects_folds_of_other_recipe(clips, stored_folds):
    with pytest.raises(OutputError, match="fold-1 already exists"):
        next(cross_validate(clips, [], DetectorRecipe(steps=2), stored_folds))


def test_cross_validate_rejects_too_few_recordings(clips, tmp_path):
    with pytest.raises(DataError, match="needs 5 recordings, not 4"):
        next(cross_validate(clips[:4], [], RECIPE, tmp_path))
