import json

import pytest

from cudlog.formats.labels import write_track
from cudlog.units import HOUR_S
from cudlog_herd.bouts import EATING, RUMINATION
from support.cli import assert_cli_error, run_cli
from support.herd import DeviceSimulator

TRACK_OPTIONS = "estimated.txt", "--observer=0042_monday.txt"
MONITOR_OPTIONS = "--monitor=hourly.csv", "--tz=Europe/Berlin"


def run_evaluation(*arguments):
    return run_cli("evaluate", "bouts", *arguments, "--format=json")


def read_rows(*arguments):
    result = run_evaluation(*arguments)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def read_pooled_scores(*arguments, activity=RUMINATION):
    return [row for row in read_rows(*arguments) if row["activity"] == activity][-1]


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    """Three hours from midnight UTC: 30 min of rumination, 20 min of eating, and silence."""
    device = DeviceSimulator(tmp_path_factory.mktemp("evaluation") / "device.db")
    device.log_activity(1800, "rumination").log_activity(1800)
    device.log_activity(1200, "grazing").log_activity(2400)
    return device.log_activity(HOUR_S, state="silent").path


@pytest.fixture(autouse=True)
def input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    estimated = [(0, 480, RUMINATION), (600, 1200, EATING), (1200, 1800, RUMINATION)]
    write_track("estimated.txt", [*estimated, (4000, 5000, EATING)])
    reference = [(0, 600, "Rumination (windy)"), (600, 1200, "Grazing"), (1200, 1800, "Barn")]
    write_track("0042_monday.txt", reference)
    (tmp_path / "hourly.csv").write_text(
        "Cow;Date;Hour;Rumination;Eating\n0042;01.05.2026;2;27,5;0\n"
        "0042;01.05.2026;3;0;25\n0042;01.05.2026;4;40;0\n"
    )
    (tmp_path / "two-hourly.csv").write_text(
        "animal,start,rumination_min\n0042,2026-05-01T02:00Z,70\n"
    )


def test_observer_scores_start_with_released_columns():
    assert dict(list(read_rows(*TRACK_OPTIONS)[0].items())[:12]) == {
        "activity": RUMINATION,
        "animal": "0042",
        "balanced_accuracy": 0.9,
        "recall": 0.8,
        "precision": 1,
        "periods": 1,
        "reference_min": 10,
        "bias_min": -2,
        "mae_min": 2,
        "limit_low_min": None,
        "limit_high_min": None,
        "concordance": None,
    }


@pytest.mark.parametrize(("unit", "period"), [("day", "monday"), ("hour", "0042_monday hour 01")])
def test_pairs_lists_minutes_by_period(unit, period):
    assert read_rows(*TRACK_OPTIONS, "--pairs", "--by", unit, "--min-coverage=0.3")[-1] == {
        "animal": "0042",
        "period": period,
        "activity": RUMINATION,
        "reference_min": 10,
        "cudlog_min": 8,
    }


def test_time_after_last_observer_label_is_not_scored():
    assert read_pooled_scores(*TRACK_OPTIONS, activity=EATING)["bias_min"] == 0


def test_unscored_observer_labels_are_reported():
    assert "labelled: barn." in run_evaluation(*TRACK_OPTIONS).stderr


def test_database_is_scored_against_observer(database):
    write_track("a.txt", [(0, 1200, RUMINATION), (3000, 4200, EATING), (7000, 9000, RUMINATION)])
    row = read_pooled_scores(database, "--observer=a.txt", "--start=2026-05-01T00:10Z")
    assert (row["balanced_accuracy"], row["reference_min"]) == (1, 20)


def test_database_with_observer_requires_start(database):
    assert_cli_error(run_evaluation(database, "--observer=0042_monday.txt"), "--start")


def test_database_is_scored_against_monitor(database):
    bias_min = {row["activity"]: row["bias_min"] for row in read_rows(database, *MONITOR_OPTIONS)}
    assert bias_min == pytest.approx({RUMINATION: 1.25, EATING: -2.5}, abs=0.2)


def test_unobserved_monitor_row_is_reported(database):
    assert "Omitted 1 rows" in run_evaluation(database, *MONITOR_OPTIONS).stderr


def test_monitor_minutes_above_period_are_rejected(database):
    result = run_evaluation(database, "--monitor=two-hourly.csv")
    assert_cli_error(result, "line 2", "rumination_min 70", "--period")


def test_overlapping_monitor_periods_are_rejected(database):
    assert_cli_error(run_evaluation(database, *MONITOR_OPTIONS, "--period=120"), "lines 2 and 3")


def test_monitor_time_can_mark_end_of_period(database):
    options = "--monitor=two-hourly.csv", "--period=120", "--stamped-at-end"
    assert read_pooled_scores(database, *options)["bias_min"] == pytest.approx(-40, abs=0.3)


def test_track_is_scored_against_monitor():
    options = "--animal=0042", "--start=2026-05-01 02:00", *MONITOR_OPTIONS
    assert read_pooled_scores("estimated.txt", *options)["bias_min"] == 18 - 27.5


def test_disjoint_times_are_rejected():
    options = "--animal=0042", "--start=2026-06-01 02:00", *MONITOR_OPTIONS
    assert_cli_error(run_evaluation("estimated.txt", *options), "no time in common", "3 rows")


@pytest.mark.parametrize("options", [[], ["--observer=0042_monday.txt", "--monitor=hourly.csv"]])
def test_exactly_one_reference_is_required(options):
    assert_cli_error(run_evaluation("estimated.txt", *options), "--observer or --monitor")


@pytest.mark.slow
def test_plot_is_written(tmp_path):
    read_rows(*TRACK_OPTIONS, "--plot=plot.svg")
    assert "<svg" in (tmp_path / "plot.svg").read_text("utf-8")


@pytest.mark.parametrize(("name", "expected"), [("plot.xyz", ".xyz"), ("mine.png", "--replace")])
def test_plot_path_is_checked_before_evaluation(tmp_path, name, expected):
    (tmp_path / "mine.png").write_text("a user's file")
    result = run_evaluation("estimated.txt", "--observer=missing.txt", "--plot", name)
    assert_cli_error(result, expected)


@pytest.mark.slow
def test_shipped_model_reproduces_public_days(shared_data):
    """The model was fitted on these days, so this is a regression test, not an accuracy figure."""
    daylong = shared_data / "daylong"
    options = "--observer", daylong / "bouts", "--times-only"
    row = read_pooled_scores(daylong / "detected-jaw-movements", *options)
    assert row["periods"] == 23
    assert row["balanced_accuracy"] >= 0.96
    assert row["mae_min"] <= 20


def test_confusion_matrix_counts_minutes():
    assert [list(row.values()) for row in read_rows(*TRACK_OPTIONS, "--confusion")] == [
        ["idle", 0, 0, 0],
        [RUMINATION, 2, 8, 0],
        [EATING, 0, 0, 10],
    ]


def test_text_output_has_intervals_and_confusion_matrix():
    output = run_cli("evaluate", "bouts", *TRACK_OPTIONS).stdout
    assert all(word in output for word in ("specificity", "ci_low", "cudlog_rumination"))


def test_label_option_maps_unknown_label():
    row = read_pooled_scores(*TRACK_OPTIONS, "--label=BARN=rumination")
    assert (row["reference_min"], row["bias_min"]) == (20, -2)


def test_column_option_maps_monitor_headings(database, tmp_path):
    (tmp_path / "collar.csv").write_text("Tier,Zeit,WK\n0042,2026-05-01T00:00Z,25\n")
    columns = "--column=animal=Tier", "--column=start=Zeit", "--column=WK=rumination_min"
    assert read_pooled_scores(database, "--monitor=collar.csv", *columns)["reference_min"] == 25
