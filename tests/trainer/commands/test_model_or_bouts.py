import pytest

from support.cli import assert_cli_error, run_cli

pytestmark = pytest.mark.parametrize("command", ["train", "evaluate"])


def test_help_shows_model_options(command):
    output = run_cli(command, "--help", check=True).stdout
    assert output.startswith(f"Usage: cudlog {command} [OPTIONS] DATASET\n")
    assert "--no-noise" in output


def test_bouts_subcommand_has_own_help(command):
    output = run_cli(command, "bouts", "--help", check=True).stdout
    assert output.startswith(f"Usage: cudlog {command} bouts [OPTIONS]")


def test_missing_dataset_is_usage_error(command):
    assert_cli_error(run_cli(command), "DATASET")


@pytest.mark.parametrize("arguments", [("model", "--no-noise"), ("--no-noise", "model")])
def test_dataset_may_be_named_model(command, arguments, tmp_path):
    assert_cli_error(run_cli(command, *arguments, cwd=tmp_path), "no recordings in model")
