import shutil

import pytest

from cudlog.formats.datetimes import format_time
from cudlog.units import HOUR_S
from cudlog_herd.farm import read_farm, save_farm_settings
from cudlog_herd.intake.estimation import DEFAULT_COEFFICIENTS
from cudlog_herd.store.database import open_herd
from support.cli import assert_cli_error, parse_csv_output, run_cli
from support.herd import MAY_1, DeviceSimulator, read_summary_rows, simulate_movements, sync_sources

KG_PER_BITE = 8e-4


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    """A herd database of three cows that each graze twice, and the CSV rows of their intakes."""
    directory, rows = tmp_path_factory.mktemp("trial"), []
    with open_herd(directory / "herd.db", create=True) as herd:
        save_farm_settings(herd, tz="UTC", feeding="pasture")
        for index in range(3):
            device = DeviceSimulator(directory / f"{index}.db", f"pi{index}", f"00{index}")
            for duration_s in (600 + 200 * index, 1500):
                start = format_time(MAY_1 + device.elapsed_s)
                device.log_activity(duration_s, "grazing")
                device.log_activity(2 * HOUR_S + 25 - duration_s)
                kg = KG_PER_BITE * simulate_movements("grazing", duration_s).biting.sum()
                rows.append(f"00{index},{start},{format_time(MAY_1 + device.elapsed_s)},{kg:.4f}")
            sync_sources(herd, device.log_activity(24 * HOUR_S - device.elapsed_s).path)
    return directory / "herd.db", rows


@pytest.fixture
def herd_path(trial, tmp_path):
    return shutil.copy(trial[0], tmp_path / "herd.db")


@pytest.fixture
def run_calibrate(trial, herd_path, tmp_path):
    def run(*options, extra_rows=()):
        path = tmp_path / "weighed.csv"
        path.write_text("\n".join(["Cow,Start,End,Dry matter (kg),Feed", *trial[1], *extra_rows]))
        return run_cli(
            "calibrate", path, "--herd", herd_path, "--format=CSV", "--feed=Pasture", *options
        )

    return run


def test_calibrate_reports_fit(run_calibrate):
    [row] = parse_csv_output(run_calibrate())
    assert float(row["g_per_bite"]) == pytest.approx(1000 * KG_PER_BITE, rel=0.01)
    assert float(row["rmse_kg"]) < 0.02 < float(row["published_rmse_kg"])


def test_calibrate_prints_released_columns(run_calibrate):
    assert run_calibrate().stdout.splitlines()[0] == (
        "feed,animals,weighings,g_per_bite,kg_per_min,kg_per_energy,low_ratio,high_ratio,"
        "bias_kg,rmse_kg,rmse_pct,published_rmse_kg,mean_rmse_kg,r2"
    )


def test_calibrate_fits_given_predictor(run_calibrate):
    [row] = parse_csv_output(run_calibrate("--predictor=time"))
    assert (bool(row["g_per_bite"]), bool(row["kg_per_min"])) == (False, True)


def test_calibrate_changes_summary_intake(run_calibrate, trial, herd):
    run_calibrate()
    weighed_kg = sum(float(row.split(",")[-1]) for row in trial[1][:2])
    assert read_summary_rows(herd)[0]["intake_kg"] == pytest.approx(weighed_kg, abs=0.06)


def test_calibrate_names_weighings_with_low_coverage(run_calibrate):
    result = run_calibrate(extra_rows=["002,2026-06-01 10:00,2026-06-01 11:00,1.5"])
    assert parse_csv_output(result)[0]["weighings"] == "6"
    assert "line 8 (animal 002)" in result.stderr


def test_calibrate_dry_run_stores_nothing(run_calibrate, herd):
    assert run_calibrate("--dry-run").returncode == 0
    assert read_farm(herd).coefficients == DEFAULT_COEFFICIENTS


def test_calibrate_stores_nothing_if_one_feed_fails(run_calibrate, herd):
    result = run_calibrate(extra_rows=["002,2026-05-01 10:00,2026-05-01 11:00,1.5,silage"])
    assert_cli_error(result, "'silage' has 1 usable")
    assert read_farm(herd).coefficients == DEFAULT_COEFFICIENTS


def test_calibrate_stores_only_fits_better_than_mean(run_calibrate, trial, herd):
    rows = [f"{row.rpartition(',')[0]},{1 + index / 100},hay" for index, row in enumerate(trial[1])]
    assert_cli_error(run_calibrate(extra_rows=rows), "worse than predicting the mean: hay")
    coefficients = read_farm(herd).coefficients
    assert "hay" not in coefficients
    assert coefficients["pasture"].name.startswith("calibrated")


def test_calibrate_rejects_id_without_leading_zeros(run_calibrate):
    result = run_calibrate(extra_rows=["2,2026-05-01 10:00,2026-05-01 11:00,1.5"])
    assert_cli_error(result, "leading zeros", "'002'")


def test_calibrate_names_rows_without_weight(run_calibrate):
    result = run_calibrate(extra_rows=["002,2026-05-01 10:00,2026-05-01 11:00,NA"])
    assert "no value in 'dry_matter_kg': line 8" in result.stderr
