import pytest

from support.cli import assert_cli_error, run_cli
from support.trainer import require_train_extra, write_dataset


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    require_train_extra()
    return write_dataset(tmp_path_factory.mktemp("data") / "farm", count=1) / "cow_0.wav"


@pytest.mark.slow
def test_plot_draws_labels_with_recognised_movements(recording, tmp_path):
    run_cli("plot", recording, "--from", 5, "--out", tmp_path / "cow.svg", check=True)
    for text in ("Recognised", "Labelled", "chew-bite", "kHz"):
        assert text in (tmp_path / "cow.svg").read_text()


@pytest.mark.slow
def test_plot_rejects_start_after_end_of_recording(recording, tmp_path):
    assert_cli_error(run_cli("plot", recording, "--from", 99, cwd=tmp_path), "ends at 30.0 s")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--out", "cow.xyz"), "unsupported suffix"),
        ((), "absent.png already exists"),
        (("--from", "nan"), "--from"),
    ],
)
def test_plot_rejects_options_before_reading_recording(options, message, tmp_path):
    (tmp_path / "absent.png").write_text("edited")
    assert_cli_error(run_cli("plot", "absent.wav", *options, cwd=tmp_path), message)
