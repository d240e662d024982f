import json

import pytest

from cudlog import load_bundle, recognise
from cudlog.formats.labels import Label, read_track
from cudlog_trainer.data.datasets import load_dataset
from cudlog_trainer.evaluation.metrics import compute_scores, pair_events
from cudlog_trainer.training.provenance import select_unseen_clips
from support.cli import assert_cli_error, run_cli
from support.trainer import add_sorting_labels, require_train_extra, write_dataset, write_noise


def run_training(tmp_path_factory, *options, **dataset_options):
    """Train on a new data set. Return its directory, the bundle's, and the command's result."""
    require_train_extra()
    directory = tmp_path_factory.mktemp("training")
    dataset, model = write_dataset(directory / "farm", **dataset_options), directory / "trained"
    return dataset, model, run_cli("train", dataset, "--out", model, *options, check=True)


@pytest.fixture(scope="module")
def new_model(tmp_path_factory):
    noise = write_noise(tmp_path_factory.mktemp("noise"))
    return run_training(tmp_path_factory, "--noise", noise, "--steps", 200)


@pytest.fixture(scope="module")
def sorting_model(tmp_path_factory):
    options = ("--from", "default", "--no-noise")
    return run_training(tmp_path_factory, *options, count=4, transform=add_sorting_labels)


@pytest.fixture(scope="module")
def one_step_model(tmp_path_factory):
    options = ("--from", "default", "--no-noise", "--steps", 1)
    return run_training(tmp_path_factory, *options, count=1, duration_s=120)


@pytest.mark.slow
class TestNewModel:
    def test_train_learns_to_detect_movements(self, new_model, tmp_path):
        _, model, _ = new_model
        dataset = write_dataset(tmp_path / "other", count=1, duration_s=50)
        result = run_cli("evaluate", dataset, "--model", model, "--format", "json", check=True)
        assert json.loads(result.stdout)["detection_f1"] > 0.95

    def test_train_shows_progress(self, new_model):
        *_, result = new_model
        assert "200/200" in result.stderr

    def test_train_marks_card_as_untested(self, new_model):
        _, model, _ = new_model
        assert "Not tested" in (model / "MODEL_CARD.md").read_text()

    def test_evaluate_rejects_training_dataset(self, new_model):
        dataset, model, _ = new_model
        result = run_cli("evaluate", dataset, "--model", model)
        assert_cli_error(result, "trained on", "--cross-validate")


@pytest.mark.slow
class TestFineTuning:
    def test_train_reports_improvement(self, sorting_model):
        *_, result = sorting_model
        assert "held out from cow_3" in result.stdout
        assert "The new model is better" in result.stdout

    def test_train_appends_new_kind(self, sorting_model):
        _, model, _ = sorting_model
        assert load_bundle(model).kinds == ("bite", "chew", "chew-bite", "sorting")

    def test_analyze_outputs_new_kind(self, sorting_model, tmp_path):
        dataset, model, _ = sorting_model
        run_cli(
            "analyze", dataset / "cow_3.wav", "--model", model, "--labels", tmp_path, check=True
        )
        assert "sorting" in {label.kind for label in read_track(tmp_path / "cow_3.txt")}

    def test_evaluate_scores_only_held_out_recording(self, sorting_model):
        dataset, model, _ = sorting_model
        result = run_cli("evaluate", dataset, "--model", model, "--format", "json", check=True)
        assert "Excluded 3 of 4 recordings" in result.stderr
        assert json.loads(result.stdout)["kinds"]["sorting"]["f1"] > 0.8

    def test_evaluate_rejects_cross_validation_of_adapted_model(self, sorting_model):
        dataset, model, _ = sorting_model
        result = run_cli("evaluate", dataset, "--model", model, "--cross-validate", "--no-noise")
        assert_cli_error(result, "adapted from default@")

    def test_train_reports_no_improvement(self, one_step_model):
        *_, result = one_step_model
        assert "no better" in result.stdout

    def test_train_starts_from_parent_weights(self, one_step_model):
        dataset, model, _ = one_step_model
        (clip,) = load_dataset(dataset)
        reference, estimated = (
            recognise(clip.samples, clip.sample_rate, name).movements for name in ("default", model)
        )
        labels = [Label(movement.start_s, movement.end_s, movement.kind) for movement in reference]
        assert compute_scores([pair_events(labels, estimated)]).event_f1 > 0.93

    def test_train_records_split_recording_as_seen(self, one_step_model):
        dataset, model, _ = one_step_model
        assert select_unseen_clips(load_dataset(dataset), load_bundle(model)) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "--noise DIR or --no-noise"),
        (("--noise", "noise", "--no-noise"), "--noise DIR or --no-noise"),
        (("--no-noise", "--out", "existing"), "--replace"),
        (("--no-noise", "--out", "existing/manifest.json/model"), "not a directory"),
        (("--no-noise", "--from", "svm"), "--classifier svm"),
    ],
)
def test_train_rejects_options_before_reading_dataset(options, message, tmp_path):
    (tmp_path / "existing").mkdir()
    (tmp_path / "existing" / "manifest.json").write_text("{}")
    assert_cli_error(run_cli("train", "absent", *options, cwd=tmp_path), message)
