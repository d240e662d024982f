import numpy as np
import pytest
from numpy.random import default_rng

from support.recognition import create_quadrant_features, require_modules

require_modules("sklearn")
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def compute_loss():
    from cudlog_trainer.training.classifiers.feature_selection import build_knn_loss

    return build_knn_loss(*create_quadrant_features(), default_rng(0))


@pytest.fixture(scope="module")
def selection(compute_loss):
    from cudlog_trainer.training.classifiers.feature_selection import run_genetic_search

    return run_genetic_search(compute_loss, 12, default_rng(0), generation_count=25)


def test_knn_loss_matches_scikit_learn(compute_loss):
    from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.preprocessing import scale

    features, kind_indices, groups = create_quadrant_features()
    genome = np.arange(12) % 3 > 0
    knn = KNeighborsClassifier(2, metric="cosine", weights="distance")
    accuracies = cross_val_score(
        knn, scale(features)[:, genome], kind_indices, groups=groups, cv=LeaveOneGroupOut()
    )
    assert compute_loss(genome) == pytest.approx(1 - accuracies.mean())


def test_search_selects_informative_features(selection, compute_loss):
    assert selection.selected[[2, 7]].all()
    assert selection.best_losses[-1] <= compute_loss(np.isin(range(12), [2, 7]))


def test_search_keeps_best_genome(selection, compute_loss):
    assert (np.diff(selection.best_losses) <= 0).all()
    assert selection.best_losses[-1] == compute_loss(selection.selected)
