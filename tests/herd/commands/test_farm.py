import pytest

from cudlog_herd.farm import read_farm, save_coefficients
from cudlog_herd.intake.estimation import DEFAULT_COEFFICIENTS, IntakeCoefficients
from cudlog_herd.store.settings import read_settings
from support.cli import assert_cli_error, run_cli


@pytest.fixture
def run_farm(herd_path):
    return lambda *options: run_cli("farm", "--herd", herd_path, *options)


def test_farm_shows_stored_settings(run_farm):
    run_farm("--tz=europe/dublin", "--day-start=6", "--feeding=Hay", "--meal-criterion=7,5")
    assert run_farm().stdout.splitlines()[:4] == [
        "Time zone       Europe/Dublin",
        "Day start       06:00",
        "Feeding         hay",
        "Meal criterion  7.5 min",
    ]


def test_farm_empty_value_restores_default(run_farm):
    run_farm("--meal-criterion=7")
    assert "Meal criterion  20 min" in run_farm("--meal-criterion=").stdout


@pytest.mark.parametrize(
    "option",
    [
        "--tz=Mars/Base",
        "--day-start=25:00",
        "--feeding=6=barn",
        "--meal-criterion=0",
        "--bout-model=absent.json",
        f"--bout-model={__file__}",
        "--forget-coefficients=hay",
    ],
    ids=lambda option: option.partition("=")[0],
)
def test_farm_invalid_option_stores_nothing(run_farm, herd, option):
    assert_cli_error(run_farm("--tz", "UTC", option))
    assert read_settings(herd) == {}


def test_farm_forget_coefficients_restores_published_ones(run_farm, herd):
    save_coefficients(herd, IntakeCoefficients("pasture", "calibrated", kg_per_bite=1e-3))
    run_farm("--forget-coefficients", "Pasture")
    assert read_farm(herd).coefficients == DEFAULT_COEFFICIENTS
