import json
import shutil

import pytest
import soundfile
import soxr

from cudlog import load_bundle
from support.cli import assert_cli_error, run_cli
from support.environment import RELEASED_DATA
from support.trainer import require_train_extra, write_dataset, write_noise


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("data") / "farm", count=2)


@pytest.fixture(scope="module")
def noise(tmp_path_factory):
    return write_noise(tmp_path_factory.mktemp("noise"))


@pytest.fixture(scope="module")
def conditions_run(dataset, noise, shared_data, tmp_path_factory):
    """Return the results of `evaluate --conditions`, and its working directory."""
    require_train_extra()
    directory = tmp_path_factory.mktemp("conditions")
    options = ("--noise", noise, "--daylong", shared_data / "daylong", "--format", "JSON")
    result = run_cli("evaluate", dataset, "--conditions", *options, cwd=directory, check=True)
    return json.loads(result.stdout), directory


def test_evaluate_prints_every_measure(dataset, noise):
    output = run_cli("evaluate", dataset, "--noise", noise, check=True).stdout
    for heading in ("Event F1", "Detection F1", "Precision", "Labelled \\ predicted", "Per minute"):
        assert heading in output


def test_evaluate_saves_scores_in_bundle(dataset, tmp_path):
    model = shutil.copytree(load_bundle("default").directory, tmp_path / "model")
    options = ("--model", model, "--save-scores", "--format", "json")
    result = run_cli("evaluate", dataset, *options, check=True)
    assert load_bundle(model).scores == json.loads(result.stdout)


def test_evaluate_rejects_converted_training_recording(shared_data, tmp_path):
    source = shared_data / "jaw-movements"
    samples, sample_rate = soundfile.read(source / "audios" / "recording_01.wav")
    soundfile.write(tmp_path / "new.flac", soxr.resample(samples / 2, sample_rate, 16000), 16000)
    shutil.copy(source / "labels" / "recording_01.txt", tmp_path / "new.txt")
    assert_cli_error(run_cli("evaluate", tmp_path), "trained on these recordings")


@pytest.mark.slow
def test_evaluate_rejects_training_dataset_of_default_model(shared_data):
    result = run_cli("evaluate", shared_data / "jaw-movements")
    assert_cli_error(result, "trained on these recordings")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--cross-validate",), "--noise DIR or --no-noise"),
        (("--steps", 1), "need --cross-validate"),
        (("--cross-validate", "--seed", 1, "--save-scores"), "Remove --save-scores"),
        (("--conditions", "--forages", "a.csv"), "--forages needs"),
        (("--plot", "out.png"), "need --conditions"),
        (("--conditions", "--plot", "out.xyz"), "unsupported suffix '.xyz'"),
        (("--conditions",), "conditions.png already exists"),
    ],
)
def test_evaluate_rejects_options_before_reading_dataset(options, message, tmp_path):
    (tmp_path / "conditions.png").write_text("edited")
    assert_cli_error(run_cli("evaluate", "absent", *options, cwd=tmp_path), message)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("species", "message"),
    [(["rye"], "has no row for"), (["rye", "Rye"], "only the species 'rye'")],
)
def test_evaluate_rejects_forage_table(dataset, species, message, tmp_path):
    require_train_extra()
    rows = map("{0.name},{1}".format, sorted(dataset.rglob("*.wav")), species, strict=False)
    (tmp_path / "forages.csv").write_text("\n".join(["recording,species", *rows]))
    options = "--cross-validate", "--no-noise", "--conditions", "--forages", "forages.csv"
    assert_cli_error(run_cli("evaluate", dataset, *options, cwd=tmp_path), message)


@pytest.mark.slow
class TestConditions:
    @pytest.fixture
    def rows(self, conditions_run):
        results, _ = conditions_run
        return {row["condition"]: row for row in results["conditions"]}

    def test_json_has_released_keys(self, conditions_run):
        results, _ = conditions_run
        released = load_bundle(RELEASED_DATA / "0.1.0" / "bundles" / "default").scores
        assert list(results) == list(released)
        assert list(results["kinds"]["chew"]) == list(released["kinds"]["chew"])
        for table in ("noise", "conditions", "idle"):
            assert list(results[table][-1]) == list(released[table][-1])

    def test_clean_condition_equals_overall_score(self, conditions_run, rows):
        results, _ = conditions_run
        assert rows["as recorded"]["event_f1"] == results["event_f1"]

    @pytest.mark.parametrize(
        "name",
        [
            "-30 dB",
            "8 kHz",
            "MP3",
            "resonant",
            "Martinez-Rau et al.",
            "RT60 0.8 s",
            "mains hum at 0 dB",
        ],
    )
    def test_condition_preserves_detection(self, rows, name):
        assert rows[name]["detection_f1"] > 0.9

    def test_rumination_condition_reports_detected_chews(self, rows):
        assert rows["chews and floor 18 dB down"]["chews_found"] > 0.9

    def test_cross_farm_condition_reports_bite_count(self, rows):
        assert rows["90% bites"]["bite_count_error"] < 0.2

    def test_noise_streams_form_no_bouts(self, conditions_run):
        results, _ = conditions_run
        total = results["idle"][-1]
        assert (total["minutes"], total["bouts"]) == (40, 0)

    def test_evaluate_writes_plot(self, conditions_run):
        from matplotlib.image import imread

        _, directory = conditions_run
        assert imread(directory / "conditions.png").std() > 0.1
