import pytest

from cudlog.errors import DataError
from cudlog.formats.labels import write_track
from cudlog_trainer.bouts.agreement import tabulate_scores
from cudlog_trainer.bouts.evaluation import BoutEvaluationOptions, evaluate_bouts
from support.herd import DeviceSimulator

pytestmark = pytest.mark.slow
BORIS_HEADER = "Observation id,Observation date,Subject,Behavior,Start (s),Stop (s)\n"


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    """From midnight UTC on 1 May, 0042 ruminates for 30 min and rests for 2 h; 0057 grazes."""
    path = tmp_path_factory.mktemp("evaluation") / "device.db"
    for animal, activity in (("0042", "rumination"), ("0057", "grazing")):
        DeviceSimulator(path, animal, animal).log_activity(1800, activity).log_activity(7200)
    return path


@pytest.fixture
def evaluate(database, tmp_path):
    def run(text, reference="observer", **options):
        path, notes = tmp_path / "a.csv" if text else tmp_path, []
        if text:
            path.write_text(text)
        options = BoutEvaluationOptions(database, tz="UTC", **{reference: path}, **options)
        return evaluate_bouts(options, notes.append), " ".join(notes)

    return run


def get_minutes(comparison):
    pairs = (pair for pair in comparison.pairs if pair.reference_min)
    return {pair.animal: (pair.reference_min, round(pair.estimated_min)) for pair in pairs}


def format_scans(count):
    rows = (
        f"2026-05-01 {minute // 60}:{minute % 60:02},"
        + ("cud,eating" if minute < 30 else "idle,idle")
        for minute in range(5, 10 * count, 10)
    )
    return "time,0042,0057,0099\n" + "\n".join(rows)


def test_sheet_scores_all_animals_with_intervals(evaluate):
    pooled = tabulate_scores(evaluate(format_scans(12))[0])[-1]
    assert (pooled["samples"], pooled["overall_kappa"], pooled["bias_min_ci_high"]) == (24, 1, 0)


def test_animal_without_data_is_named(evaluate):
    assert "does not have: 0099" in evaluate(format_scans(12))[1]


def test_partial_hours_are_omitted_and_named(evaluate):
    comparison, notes = evaluate(format_scans(14), by="hour")
    assert {pair.period for pair in comparison.pairs} == {"2026-05-01T01:00:00+00:00"}
    assert "Omitted 4 partial periods" in notes


def test_short_remainder_after_day_start_is_omitted(evaluate):
    comparison, _ = evaluate(format_scans(14), day_start="02:00")
    assert {pair.period for pair in comparison.pairs} == {"2026-04-30"}


def test_monitor_hours_are_not_counted_as_day(evaluate):
    with pytest.raises(DataError, match="no whole period"):
        evaluate("animal,start,rumination_min\n0042,2026-05-01 00:00,30", "monitor", by="day")


def test_daily_monitor_row_starts_at_day_start(evaluate):
    text, options = "animal,date,rumination_min\n0042,2026-04-30,5", {"min_coverage": 0.01}
    comparison, _ = evaluate(text, "monitor", day_start="00:20", **options)
    assert comparison.pairs[0].estimated_min == pytest.approx(1440, rel=0.01)


def test_boris_observations_are_dated_by_their_own_dates(evaluate):
    rows = "a,2026-05-01 00:10:00,0042,cud,0,1200\nb,2026-05-01 00:20:00,0057,eating,0,1200\n"
    assert get_minutes(evaluate(BORIS_HEADER + rows)[0]) == {"0042": (20, 20), "0057": (20, 10)}


def test_tracks_are_dated_by_their_names(evaluate, tmp_path):
    write_track(tmp_path / "0042_2026-05-01T00-10-00.txt", [(0, 1500, "rumination")])
    write_track(tmp_path / "0057_20260501_002000.txt", [(0, 1500, "eating")])
    assert get_minutes(evaluate(None)[0]) == {"0042": (25, 20), "0057": (25, 10)}


def test_two_observations_with_one_start_are_rejected(evaluate):
    with pytest.raises(DataError, match="both have an observation of animal 0042"):
        evaluate(BORIS_HEADER + "a,,0042,cud,0,900\nb,,0042,cud,0,900\n", start="2026-05-01")


def test_id_without_leading_zeros_is_rejected(evaluate):
    with pytest.raises(DataError, match="leading zeros"):
        evaluate("animal,time,behaviour\n42,2026-05-01 00:05,cud")


def test_subject_with_prefix_and_inflected_state_are_read(evaluate):
    text = BORIS_HEADER + "a,2026-05-01 00:00,Cow 0042,R,0,1800\n"
    assert get_minutes(evaluate(text, labels=["R=ruminating"])[0]) == {"0042": (30, 30)}
