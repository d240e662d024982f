"""Classifier bundles, from label tracks through `train`, `evaluate`, `analyze` and `summary`."""

import io
import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from cudlog import load_bundle, recognise
from cudlog.formats.labels import Label, read_track
from cudlog.recognition.bundle import ClassifierMethod
from cudlog.recognition.classification import load_classifier
from cudlog.recognition.clip_extraction import extract_clips
from cudlog_trainer.evaluation.metrics import compute_scores, pair_events
from cudlog_trainer.replication.li.published import PARAMETER_COUNTS
from support.cli import assert_cli_error, parse_csv_output, run_cli
from support.recognition import require_modules, simulate_sorting_recordings
from support.trainer import add_sorting_labels, write_dataset

require_modules("tensorflow")
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def dataset_directory(tmp_path_factory):
    """Five recordings. The last of `simulate_sorting_recordings` is not among them."""
    return write_dataset(tmp_path_factory.mktemp("data") / "farm", transform=add_sorting_labels)


@pytest.fixture(scope="module")
def train_bundle(dataset_directory, tmp_path_factory):
    """A function that trains and loads a bundle, once for each set of arguments."""

    @cache
    def run_training(method, name="trained"):
        output_directory = tmp_path_factory.mktemp(method) / name
        options = ("--classifier", method, "--no-noise", "--steps", 60, "--out", output_directory)
        run_cli("train", dataset_directory, *options, check=True)
        return load_bundle(output_directory)

    return run_training


@pytest.mark.parametrize("method", ClassifierMethod)
def test_train_keeps_default_detector(train_bundle, method):
    assert train_bundle(method).network == load_bundle("default").network


@pytest.mark.parametrize("method", ClassifierMethod)
def test_model_card_names_method(train_bundle, method):
    assert method in (train_bundle(method).directory / "MODEL_CARD.md").read_text()


@pytest.mark.parametrize("method", ClassifierMethod)
def test_summary_counts_new_kind(train_bundle, dataset_directory, method, tmp_path):
    database = tmp_path / "cow.db"
    options = ("--db", database, "--animal", "7", "--start", "2026-05-01T09:00Z")
    model = train_bundle(method).directory
    run_cli("analyze", dataset_directory / "cow_0.wav", "--model", model, *options, check=True)
    (row,) = parse_csv_output(run_cli("summary", database, "--tz", "UTC", "--format", "csv"))
    kinds = [label.kind for label in read_track(dataset_directory / "cow_0.txt")]
    assert int(row["n_sorting"]) == pytest.approx(kinds.count("sorting"), abs=2)


@pytest.mark.parametrize("method", PARAMETER_COUNTS)
def test_network_classifies_held_out_recording(train_bundle, method):
    recording = simulate_sorting_recordings()[-1]
    results = recognise(recording.samples, recording.sample_rate, train_bundle(method))
    pairs = pair_events(recording.labels, results.movements)
    matched = [pair for pair in pairs if pair.reference_kind and pair.estimated_kind]
    scores = compute_scores([matched])
    assert scores.kinds["sorting"].f1 > 0.8
    assert scores.event_f1 > 0.8


@pytest.mark.parametrize("method", PARAMETER_COUNTS)
def test_exported_network_is_quantised(train_bundle, method):
    assert len(train_bundle(method).classifier.weights) < 1.5 * PARAMETER_COUNTS[method]


@pytest.mark.parametrize("method", PARAMETER_COUNTS)
def test_exported_network_uses_only_builtin_operators(train_bundle, method):
    from ai_edge_litert import schema_py_generated as schema

    model = schema.ModelT.InitFromPackedBuf(train_bundle(method).classifier.weights)
    assert schema.BuiltinOperator.CUSTOM not in {code.builtinCode for code in model.operatorCodes}


@pytest.mark.parametrize("method", PARAMETER_COUNTS)
def test_network_probabilities_are_independent_of_batch(train_bundle, method):
    bundle, recording = train_bundle(method), simulate_sorting_recordings()[-1]
    clips = list(extract_clips(recording.samples, recording.sample_rate, bundle))[:5]
    clips += [replace(clips[0], samples=np.zeros(count, np.float32)) for count in (0, 1, 30_000)]
    classify_clips = load_classifier(bundle.classifier)
    probabilities = classify_clips(clips)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_array_equal(probabilities, [classify_clips([clip])[0] for clip in clips])
    assert classify_clips([]).shape == (0, 4)


@pytest.mark.parametrize("is_shipped", [True, False])
def test_texture_bundle_has_only_texture_features(train_bundle, is_shipped):
    bundle = load_bundle("texture") if is_shipped else train_bundle(ClassifierMethod.TEXTURE)
    with np.load(io.BytesIO(bundle.classifier.weights)) as arrays:
        families, features, _ = zip(*(name.split(".") for name in arrays["names"]), strict=True)
    assert set(families) <= {"glcm", "sgldm", "glrlm", "gldm"}
    assert not {"mean", "joint_average"} & set(features)


def test_network_training_is_deterministic(train_bundle):
    method = ClassifierMethod.CONV1D
    assert train_bundle(method, "repeated").checksum == train_bundle(method).checksum


def test_evaluate_rejects_classifier_training_data(train_bundle, dataset_directory):
    model = train_bundle(ClassifierMethod.SVM).directory
    assert_cli_error(run_cli("evaluate", dataset_directory, "--model", model), "trained on")


def test_cross_validation_retrains_only_classifier(train_bundle, dataset_directory, tmp_path):
    model = train_bundle(ClassifierMethod.SVM).directory
    options = ("--cross-validate", "--no-noise", "--folds-in", tmp_path, "--steps", 30, "--jobs", 1)
    result = run_cli(
        "evaluate", dataset_directory, "--model", model, *options, "--format", "json", check=True
    )
    assert json.loads(result.stdout)["kinds"]["sorting"]["f1"] > 0.8
    folds = list(map(load_bundle, tmp_path.iterdir()))
    assert [fold.training["classifier"]["recordings"] for fold in folds] == [4] * 5
    assert {fold.network for fold in folds} == {load_bundle("default").network}


def test_train_rejects_kind_that_detector_misses(tmp_path):
    def label_silence_as_sorting(samples, labels):
        samples[len(samples) // 2 :] = 0
        return samples, [
            Label(start_s, end_s, "sorting" if start_s > 15 else "chew")
            for start_s, end_s, _ in labels
        ]

    directory = write_dataset(tmp_path / "farm", count=1, transform=label_silence_as_sorting)
    result = run_cli("train", directory, "--classifier", "svm", "--no-noise", cwd=tmp_path)
    assert_cli_error(result, "'sorting'", "--from default")


def test_train_rejects_fine_tuning_of_classifier(dataset_directory, tmp_path):
    result = run_cli("train", dataset_directory, "--from", "conv1d", "--no-noise", cwd=tmp_path)
    assert_cli_error(result, "--classifier conv1d")
