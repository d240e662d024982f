import pytest

from cudlog.formats.labels import write_track
from cudlog.units import HOUR_S
from cudlog_herd.bouts import load_bout_model
from cudlog_trainer.bouts.training import train_bout_model
from cudlog_trainer.simulation.timeline import add_recognition_errors, simulate_day
from support.cli import parse_csv_output, run_cli

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The directory of a model that was trained on two simulated cows, and the progress lines."""
    directory = tmp_path_factory.mktemp("training")
    for seed in range(2):
        day = add_recognition_errors(simulate_day(seed, 60, 60, duration_s=3 * HOUR_S))
        write_track(directory / f"movements/cow{seed}_monday.txt", day.to_labels())
        write_track(directory / f"observer/cow{seed}_monday.txt", day.bouts)
    messages = []
    paths = (directory / name for name in ("movements", "observer", "farm.json"))
    train_bout_model(*paths, messages.append, simulated_track_count=8)
    return directory, messages


def test_training_holds_out_each_animal(trained):
    _, messages = trained
    assert messages[:2] == ["Fitting without cow0.", "Fitting without cow1."]


def test_trained_model_is_named_after_file(trained):
    directory, _ = trained
    assert load_bout_model(directory / "farm.json").identity.startswith("farm@")


def test_trained_model_stores_cross_validated_scores(trained):
    directory, _ = trained
    training = load_bout_model(directory / "farm.json").training
    assert list(training) == ["animals", "rumination_h", "eating_h", "seed", "cross_validated"]
    assert training["cross_validated"][-1]["balanced_accuracy"] > 0.95


def test_trained_model_finds_training_bouts(trained):
    directory, _ = trained
    options = "--observer=observer", "--bout-model=farm.json", "--format=csv"
    rows = parse_csv_output(run_cli("evaluate", "bouts", "movements", *options, cwd=directory))
    assert float(rows[-1]["balanced_accuracy"]) > 0.95
