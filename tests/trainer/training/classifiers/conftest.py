import pytest

from cudlog import load_bundle
from support.recognition import KINDS_WITH_SORTING, require_modules, simulate_sorting_recordings


@pytest.fixture(scope="session")
def classifier_dataset():
    """The first four of the simulated recordings. The other two are held out."""
    require_modules("scipy", "sklearn")
    from cudlog_trainer.training.classifiers.dataset import ClassifierDataset

    recordings = simulate_sorting_recordings()[:4]
    return ClassifierDataset(load_bundle("default"), recordings, [], KINDS_WITH_SORTING)
