import json

import pytest

from support.cli import assert_cli_error, run_cli
from support.forage import create_trial, run_forage_stats, write_trial

pytestmark = pytest.mark.slow


def test_analyse_study_has_no_term_for_constant_factor(tmp_path):
    path = write_trial(tmp_path, create_trial().query("height == 'tall'"))
    assert set(run_forage_stats(path, "--rows", "anova").term) == {"species"}


@pytest.mark.parametrize(("count", "cause"), [(0, "an empty cell"), (1, "too few examples")])
def test_analyse_study_omits_kind_with_too_few_movements(tmp_path, count, cause):
    trial = create_trial()
    cell = trial.query("kind == 'chew' and species == 'rye' and height == 'short'")
    path = write_trial(tmp_path, trial.drop(cell.index[count:]))
    result = run_cli("forage-stats", path, "--format", "json", check=True)
    assert {row["kind"] for row in json.loads(result.stdout)} == {"bite"}
    assert f"Left out chew: {cause}" in result.stderr
    assert f"{count} for species rye, height short" in result.stderr


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (lambda trial: trial.head(90), "species clover, height short"),
        (lambda trial: trial.groupby(["species", "height"]).head(1), "Too few examples"),
        (lambda trial: trial.head(10), "nothing to compare"),
        (lambda trial: trial.assign(height=trial.index), "240 cells"),
    ],
)
def test_analyse_study_rejects_invalid_design(tmp_path, transform, message):
    path = write_trial(tmp_path, transform(create_trial()))
    assert_cli_error(run_cli("forage-stats", path), message)


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (lambda trial: trial.drop(columns="recording"), "needs a recording column"),
        (lambda trial: trial[trial.recording.str.endswith("0")], "needs several recordings"),
        (lambda trial: trial.assign(amplitude=0.1, duration=0), "do not vary"),
    ],
)
def test_analyse_study_gives_means_without_mixed_model(tmp_path, transform, message):
    path = write_trial(tmp_path, transform(create_trial()))
    assert message in run_cli("forage-stats", path, check=True).stderr
    cells = run_forage_stats(path)
    assert cells["mean"].notna().all()
    assert cells.mixed_mean.isna().all()


def test_analyse_study_models_agree_with_one_movement_per_recording(tmp_path):
    path = write_trial(tmp_path, create_trial().groupby("recording").head(1))
    anova = run_forage_stats(path, "--rows", "anova")
    assert list(anova.mixed_p) == pytest.approx(list(anova.paper_p))


def test_cow_is_unit_if_table_has_cow_column(tmp_path):
    trial = create_trial()
    path = write_trial(tmp_path, trial.assign(cow=trial.species + trial.recording.str[-1]))
    anova = run_forage_stats(path, "--rows", "anova")
    assert set(anova.mixed_error_df) == {4}  # 6 cows minus 2 species
    assert run_forage_stats(path, "--rows", "movements").cow.nunique() == 6


def test_one_cow_for_each_species_gives_no_mixed_model(tmp_path):
    trial = create_trial()
    path = write_trial(tmp_path, trial.assign(cow=trial.species))
    assert "needs several cows" in run_cli("forage-stats", path, check=True).stderr
