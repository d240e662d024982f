import importlib
from dataclasses import replace

import numpy as np
import pytest
from numpy.random import default_rng

from cudlog.errors import DataError
from cudlog.recognition.bundle import ClassifierMethod
from cudlog.recognition.classifiers.svm import (
    extract_band_features,
    load_svm_classifier,
    scale_features,
)
from support.recognition import (
    KINDS_WITH_SORTING,
    create_quadrant_features,
    require_modules,
    simulate_sorting_recordings,
)

require_modules("sklearn")
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def svm():
    """The module under test, which imports scikit-learn."""
    return importlib.import_module("cudlog_trainer.training.classifiers.svm")


@pytest.fixture(scope="module", params=[ClassifierMethod.SVM, ClassifierMethod.TEXTURE])
def weights(svm, classifier_dataset, request):
    return svm.train_svm(request.param, classifier_dataset, step_count=100).to_bytes()


@pytest.fixture(scope="module")
def held_out_examples(classifier_dataset):
    return [
        example
        for recording in simulate_sorting_recordings()[4:]
        for example in classifier_dataset.extract_examples(recording)
    ]


def test_select_features_returns_informative_names(svm):
    table = svm.FeatureTable(list("abcdefghijkl"), *create_quadrant_features())
    assert {"c", "h"} <= set(svm.select_features(table, 20, default_rng(0)))


@pytest.mark.parametrize("kinds", [KINDS_WITH_SORTING, ("chew", "sorting")])
def test_stored_arrays_match_scikit_learn(svm, classifier_dataset, kinds):
    examples = list(replace(classifier_dataset, kinds=kinds).generate_examples(1))
    names = ["band_texture.rise.1", "envelope.low.3", "envelope.peak.2", "shape.part3.4"]
    parameters, model = svm.fit_svm(
        svm.build_feature_table(examples[::2], extract_band_features, names), default_rng(0)
    )
    values = svm.build_feature_table(examples, extract_band_features, names).values
    points = scale_features(values, parameters.centre, parameters.step)
    probabilities = load_svm_classifier(parameters.to_bytes())([item.clip for item in examples])
    assert (probabilities.argmax(axis=1) == model.predict(points)).all()
    # Calibration multiplies every margin by the same factor.
    margins = model.decision_function(points)
    margins = margins if len(kinds) == 2 else (margins[:, 1:] - margins[:, :1]).ravel()
    log_ratios = np.log(probabilities[:, 1:] / probabilities[:, :1]).ravel()
    assert log_ratios == pytest.approx(margins * np.median(log_ratios / margins), abs=1e-3)


def test_confidence_matches_accuracy_for_overlapping_kinds(svm):
    kind_indices = np.arange(3000) % 3
    values = np.eye(3)[kind_indices] + default_rng(0).normal(0, 0.7, (3000, 3))
    table = svm.FeatureTable(list("abc"), values[:1000], kind_indices[:1000], np.arange(1000) % 5)
    parameters, _ = svm.fit_svm(table, default_rng(0))
    points = scale_features(values[1000:], parameters.centre, parameters.step)
    kernel = np.exp(-parameters.gamma * ((points[:, None] - parameters.vectors) ** 2).sum(axis=2))
    likelihoods = np.exp(kernel @ parameters.weights + parameters.bias)
    confidence = (likelihoods.max(axis=1) / likelihoods.sum(axis=1)).mean()
    accuracy = (likelihoods.argmax(axis=1) == kind_indices[1000:]).mean()
    assert confidence == pytest.approx(accuracy, abs=0.03)


def test_train_svm_learns_fourth_kind(weights, held_out_examples):
    reference = np.array([example.kind_index for example in held_out_examples])
    clips = [example.clip for example in held_out_examples]
    correct = load_svm_classifier(weights)(clips).argmax(axis=1) == reference
    assert correct.mean() > 0.9
    assert correct[reference == KINDS_WITH_SORTING.index("sorting")].mean() > 0.9


def test_trained_svm_is_under_50_kb(weights):
    assert len(weights) < 50_000


def test_trained_svm_is_independent_of_batch(weights, held_out_examples):
    classify_clips = load_svm_classifier(weights)
    clips = [example.clip for example in held_out_examples]
    expected = [classify_clips([clip])[0] for clip in clips]
    np.testing.assert_array_equal(classify_clips(clips), expected)


def test_train_svm_on_one_recording_is_determined_by_seed(svm, classifier_dataset):
    recording = classifier_dataset.labelled_clips[0]
    labels = [
        label._replace(kind="sorting" if index % 2 else "other")
        for index, label in enumerate(recording.labels)
    ]
    dataset = replace(
        classifier_dataset,
        labelled_clips=[replace(recording, labels=labels)],
        kinds=("other", "sorting"),
    )
    first, repeated, reseeded = (
        svm.train_svm(ClassifierMethod.SVM, replace(dataset, seed=seed), 30).to_bytes()
        for seed in (1, 1, 2)
    )
    assert first == repeated != reseeded


def test_train_svm_rejects_single_kind(svm, classifier_dataset):
    with pytest.raises(DataError, match="two kinds"):
        svm.train_svm(ClassifierMethod.SVM, replace(classifier_dataset, kinds=["chew"]), 30)
