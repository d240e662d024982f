import pytest

from cudlog.formats.labels import Label, read_track, write_track
from cudlog_trainer.simulation.timeline import simulate_schedule
from support.cli import assert_cli_error, parse_csv_output, run_cli

USER_LABELS = "0\t600\tgrazing\n"


@pytest.fixture
def track(tmp_path):
    schedule = [Label(0, 900, "grazing"), Label(1200, 2400, "rumination")]
    labels = [label._replace(kind="unknown") for label in simulate_schedule(schedule).to_labels()]
    write_track(tmp_path / "cow.txt", labels)
    return tmp_path / "cow.txt"


@pytest.fixture
def output(tmp_path):
    return tmp_path / "output"


@pytest.fixture
def user_track(output):
    output.mkdir()
    (output / "cow.txt").write_text(USER_LABELS)
    return output / "cow.txt"


@pytest.fixture
def empty_track(tmp_path):
    (tmp_path / "empty.txt").touch()
    return tmp_path / "empty.txt"


def test_bouts_writes_one_track_per_input(track, empty_track, output):
    run_cli("bouts", track, empty_track, "--labels", output, check=True)
    assert [label.kind for label in read_track(output / "cow.txt")] == ["eating", "rumination"]
    assert (output / "empty.txt").read_text() == ""


def test_bouts_prints_released_columns(track, output):
    [row] = parse_csv_output(run_cli("bouts", track, "--labels", output, "--format=CSV"))
    assert ",".join(row) == (
        "track,jaw_movements,rumination_min,rumination_bouts,eating_min,eating_bouts,meals,"
        "boluses,chews_per_bolus"
    )
    assert float(row["rumination_min"]) == pytest.approx(20, abs=0.3)


def test_bouts_writes_detail_tracks(track, output):
    result = run_cli("bouts", track, "--labels", output, "--details", "--format=csv")
    [row] = parse_csv_output(result)
    assert len(read_track(output / "boluses/cow.txt")) == int(row["boluses"]) > 15
    assert len(read_track(output / "meals/cow.txt")) == 1


@pytest.mark.parametrize(("options", "expected_count"), [([], 1), (["--meal-criterion=9.5"], 2)])
def test_bouts_applies_meal_criterion(tmp_path, output, options, expected_count):
    schedule = [Label(0, 600, "grazing"), Label(1500, 2100, "grazing")]
    write_track(tmp_path / "cow.txt", simulate_schedule(schedule).to_labels())
    result = run_cli("bouts", tmp_path / "cow.txt", "--labels", output, "--format=csv", *options)
    assert int(parse_csv_output(result)[0]["meals"]) == expected_count


def test_repeated_bouts_run_needs_no_replace(track, output):
    for _ in range(2):
        run_cli("bouts", track, "--labels", output, check=True)
    assert [path.name for path in output.iterdir()] == ["cow.txt"]


def test_bouts_never_overwrites_input(track):
    expected = track.read_text()
    assert_cli_error(run_cli("bouts", track, "--labels", track.parent, "--replace"), "an input")
    assert track.read_text() == expected


def test_bouts_writes_nothing_if_one_output_differs(empty_track, track, output, user_track):
    assert_cli_error(run_cli("bouts", empty_track, track, "--labels", output), "--replace")
    assert [path.read_text() for path in output.iterdir()] == [USER_LABELS]


def test_bouts_replace_keeps_backup(track, output, user_track):
    run_cli("bouts", track, "--labels", output, "--replace", check=True)
    assert len(read_track(user_track)) == 2
    assert (output / "cow.txt.bak").read_text() == USER_LABELS


def test_bouts_rejects_inputs_with_equal_names(track, user_track, tmp_path):
    result = run_cli("bouts", track, user_track, "--labels", tmp_path / "new")
    assert_cli_error(result, "same output file")


def test_bouts_rejects_track_of_bouts(empty_track, user_track, tmp_path):
    result = run_cli("bouts", empty_track, user_track, "--labels", tmp_path / "new")
    assert_cli_error(result, "not a track of jaw movements")
    assert not (tmp_path / "new").exists()


def test_bouts_checks_output_before_reading_tracks(user_track, track):
    assert_cli_error(run_cli("bouts", user_track, "--labels", track), "not a directory")
