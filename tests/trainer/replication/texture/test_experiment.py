import importlib
from dataclasses import replace

import numpy as np
import pytest
from numpy.random import default_rng

from cudlog.errors import DataError
from support.recognition import require_modules, simulate_sorting_recordings

require_modules("sklearn", "skimage")
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def experiment():
    """The module under test, which imports scikit-learn."""
    return importlib.import_module("cudlog_trainer.replication.texture.experiment")


@pytest.fixture(scope="module")
def dataset(experiment):
    return experiment.build_texture_dataset(
        simulate_sorting_recordings(), "recording", default_rng(0)
    )


@pytest.fixture(scope="module")
def recordings_without_bites():
    """Bites are too rare for a subset of the recordings to have enough of them."""
    return [
        replace(recording, labels=[label for label in recording.labels if label.kind != "bite"])
        for recording in simulate_sorting_recordings()
    ]


def test_split_by_recording_tests_one_third(dataset):
    test, training = set(dataset.groups[dataset.is_test]), set(dataset.groups[~dataset.is_test])
    assert (len(test), len(training), test & training) == (2, 4, set())


def test_search_ignores_test_subset(experiment, dataset):
    masked = replace(dataset, features=np.where(dataset.is_test[:, None], np.nan, dataset.features))
    np.testing.assert_array_equal(
        experiment.search_features(masked, default_rng(0), 3).mean_losses,
        experiment.search_features(dataset, default_rng(0), 3).mean_losses,
    )


def test_split_by_recording_rejects_two_recordings(experiment, recordings_without_bites):
    with pytest.raises(DataError, match="needs 3 labelled recordings"):
        experiment.build_texture_dataset(recordings_without_bites[:2], "recording", default_rng(0))


def test_split_by_recording_rejects_kind_in_one_recording(experiment, recordings_without_bites):
    first, *others = recordings_without_bites
    first = replace(first, labels=[label._replace(kind="lick") for label in first.labels])
    with pytest.raises(DataError, match="no 'lick' to"):
        experiment.build_texture_dataset([first, *others], "recording", default_rng(0))
