"""The cow grazes for 10 min, rests for 10, ruminates for 10 and rests for 10."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from cudlog.errors import ConfigError, CudlogError, DataError
from cudlog.units import DAY_S, HOUR_S
from cudlog_herd.alerts.assessment import assess_herd
from cudlog_herd.corrections import edits
from cudlog_herd.corrections.editing import apply_correction, redo_correction, undo_correction
from cudlog_herd.corrections.edits import BoutSpan, ConflictError
from cudlog_herd.farm import read_farm
from cudlog_herd.store.assignments import Assignment, change_assignments
from cudlog_herd.store.corrections import list_corrections
from cudlog_herd.store.database import open_herd
from cudlog_herd.store.episode_closures import ClosureReason
from cudlog_herd.timeline.reader import read_timeline
from support.corrections import NOW_S, correct, list_bouts, list_movements
from support.herd import (
    MAY_1,
    DeviceSimulator,
    read_summary_rows,
    simulate_recognition,
    store_recording,
    sync_sources,
)
from support.timeline import (
    MODEL,
    convert_hours,
    log_device,
    read_days_timeline,
    simulate_bouts,
    simulate_cycles,
)

REST_S = MAY_1 + 900


@pytest.fixture
def boot(herd, tmp_path):
    simulator = DeviceSimulator(tmp_path / "pi.db").log_activity(600, "grazing").log_activity(600)
    sync_sources(herd, simulator.log_activity(600, "rumination").log_activity(600).path)
    return simulator


@pytest.fixture
def eating(herd, boot):
    return list_bouts(herd)[0]


@pytest.fixture
def rumination(herd, boot):
    return list_bouts(herd)[1]


def read_day(herd):
    [row] = read_summary_rows(herd, min_coverage=0)
    return row


@pytest.mark.slow
def test_changed_activity_moves_minutes_and_finds_boluses(herd, eating, rumination):
    before = read_day(herd)
    as_eating = msgspec.structs.replace(rumination, activity="eating")
    correct(herd, edits.ChangeBout(rumination, as_eating))
    row = read_day(herd)
    assert (row["heard_rumination_min"], row["boluses"], row["eating_bouts"]) == (0, 0, 2)
    correct(herd, edits.ChangeBout(as_eating, rumination))
    assert read_day(herd) == before


def test_changed_times_replace_bout(herd, eating, rumination):
    replacement = BoutSpan(MAY_1 + 60, MAY_1 + 700, "eating")
    correct(herd, edits.ChangeBout(eating, replacement))
    assert list_bouts(herd) == [replacement, rumination]


def test_added_bout_cuts_bout_that_it_overlaps(herd, eating, rumination):
    added = BoutSpan(MAY_1 + 200, MAY_1 + 300, "rumination")
    correct(herd, edits.AddBout(added))
    assert list_bouts(herd)[:3] == [
        BoutSpan(eating.start_s, added.start_s, "eating"),
        added,
        BoutSpan(added.end_s, eating.end_s, "eating"),
    ]


def test_deleted_bout_keeps_its_movements(herd, eating, rumination):
    before = read_day(herd)
    correct(herd, edits.DeleteBout(eating))
    row = read_day(herd)
    assert list_bouts(herd) == [rumination]
    assert (row["eating_bites"], row["jaw_movements"]) == (0, before["jaw_movements"])


def test_split_keeps_every_chew(herd, rumination):
    before, time_s = read_day(herd), list_movements(herd, MAY_1 + 1500)[0][0] + 0.001
    correct(herd, edits.SplitBout(rumination, time_s))
    row = read_day(herd)
    assert (row["rumination_bouts"], row["rumination_chews"]) == (2, before["rumination_chews"])


def test_split_at_midnight_survives(herd, tmp_path):
    simulator = DeviceSimulator(tmp_path / "pi.db", origin_utc=MAY_1 - 300)
    sync_sources(herd, simulator.log_activity(600, "rumination").path)
    correct(herd, edits.SplitBout(list_bouts(herd)[0], MAY_1))
    assert [bout.start_s == MAY_1 for bout in list_bouts(herd)] == [False, True]


def test_join_fills_time_between_bouts(herd, eating, rumination):
    correct(herd, edits.JoinBouts(rumination, eating))
    assert list_bouts(herd) == [BoutSpan(eating.start_s, rumination.end_s, "rumination")]


def test_join_reverses_split(herd, eating, rumination):
    correct(herd, edits.SplitBout(eating, MAY_1 + 300))
    correct(herd, edits.JoinBouts(*list_bouts(herd)[:2]))
    assert list_bouts(herd) == [eating, rumination]


@pytest.mark.slow
def test_bout_across_exclusion_is_one_bout(herd, eating, rumination):
    correct(herd, edits.ExcludeSpan(REST_S, REST_S + 120, "vet"))
    correct(herd, edits.JoinBouts(*list_bouts(herd)))
    row = read_day(herd)
    assert (len(list_bouts(herd)), row["eating_bouts"], row["excluded_min"]) == (2, 1, 2)


@pytest.mark.slow
def test_join_across_long_gap_is_refused(herd, boot, tmp_path):
    later = DeviceSimulator(tmp_path / "later.db", origin_utc=MAY_1 + 2 * HOUR_S)
    sync_sources(herd, later.log_activity(600, "rumination").path)
    with pytest.raises(DataError, match="80 min between the bouts"):
        correct(herd, edits.JoinBouts(*list_bouts(herd)[1:]))


@pytest.mark.slow
def test_movement_edits_change_counts(herd, boot):
    before = read_day(herd)
    chews = [row for row in list_movements(herd, MAY_1 + 300) if row[1] == "chew"]
    correct(herd, edits.ChangeMovement(chews[0][0], "bite"))
    correct(herd, edits.DeleteMovement(chews[1][0]))
    correct(herd, edits.AddMovement(REST_S, "chew-bite"))
    row, movements = read_day(herd), list_movements(herd)
    assert (row["eating_bites"], row["eating_chews"]) == (
        before["eating_bites"] + 1,
        before["eating_chews"] - 2,
    )
    assert {(chews[0][0], "bite"), (REST_S, "chew-bite")} <= set(movements)
    assert chews[1] not in movements


def test_added_movement_keeps_next_movement(herd, rumination):
    count, start_s = len(list_movements(herd)), list_movements(herd, MAY_1 + 1500)[0][0]
    correct(herd, edits.AddMovement(start_s - 0.2, "chew", duration_s=2))
    assert len(list_movements(herd)) == count + 1


@pytest.mark.slow
def test_undone_addition_leaves_no_movement_of_later_edit(herd, boot):
    before = list_movements(herd)
    addition = correct(herd, edits.AddMovement(REST_S, "chew"))
    correct(herd, edits.ChangeMovement(REST_S, "bite"))
    undo_correction(herd, addition.id, "scientist", NOW_S)
    assert list_movements(herd) == before


def test_history_has_authors_and_times(herd, eating):
    correction = correct(herd, edits.DeleteBout(eating))
    undo_correction(herd, correction.id, " scientist\n", NOW_S + 5)
    [row] = list_corrections(herd, "0042", MAY_1, REST_S)
    assert (row.description, row.author, row.created_s) == (
        "Deleted an eating bout",
        "technician",
        NOW_S,
    )
    assert (row.undone_by, row.undone_s) == ("scientist", NOW_S + 5)
    assert list_corrections(herd, "0042", REST_S) == list_corrections(herd, "7") == []


def test_redo_applies_correction_again(herd, eating, rumination):
    correction = correct(herd, edits.DeleteBout(eating))
    undo_correction(herd, correction.id, "scientist", NOW_S)
    assert list_bouts(herd) == [eating, rumination]
    assert redo_correction(herd, correction.id) == correction
    assert list_bouts(herd) == [rumination]


def test_second_undo_is_conflict(herd, eating):
    correction = correct(herd, edits.DeleteBout(eating))
    undo_correction(herd, correction.id, "scientist", NOW_S)
    with pytest.raises(ConflictError, match="scientist has already undone"):
        undo_correction(herd, correction.id, "technician", NOW_S)


def test_invalid_edits_store_nothing(herd, eating):
    start_s = list_movements(herd)[0][0]
    for edit, message in (
        (edits.DeleteBout(BoutSpan(MAY_1, REST_S, "eating")), "no such eating bout"),
        (edits.AddBout(BoutSpan(REST_S, MAY_1, "eating")), "not a time range"),
        (edits.AddBout(BoutSpan(math.nan, math.inf, "eating")), "not a time range"),
        (edits.AddBout(BoutSpan(MAY_1, MAY_1 + 3 * DAY_S, "eating")), "spans 3.0 days"),
        (edits.AddBout(BoutSpan(MAY_1 - 90, MAY_1 - 30, "eating")), "not observed"),
        (edits.SplitBout(eating, math.nan), "not inside the bout"),
        (edits.JoinBouts(eating, eating), "the same bout"),
        (edits.ExcludeSpan(MAY_1, REST_S, " "), "reason has 0 characters"),
        (edits.ExcludeSpan(0, 60, "vet"), "no data in that time"),
        (edits.MarkWorn(MAY_1, REST_S), "no suspected halter loss"),
        (edits.ChangeMovement(start_s, "burp"), "no kind 'burp'"),
        (edits.DeleteMovement(REST_S), "no movement"),
        (edits.AddMovement(start_s, "chew"), "already a movement"),
        (edits.AddMovement(REST_S, "chew", math.nan), "duration_s is nan"),
        (edits.CloseAlert(ClosureReason.TREATED), "no open episode"),
    ):
        with pytest.raises(CudlogError, match=message):
            correct(herd, edit)
    with pytest.raises(ConfigError, match="no correction"):
        undo_correction(herd, 2**70, "technician", NOW_S)
    assert list_corrections(herd) == []


def test_edit_decodes_from_json():
    edit = msgspec.json.decode(b'{"action": "delete_movement", "start_s": 5}', type=edits.Edit)
    assert edit == edits.DeleteMovement(5)


@pytest.mark.slow
def test_concurrent_edits_lose_nothing(herd, herd_path, eating, rumination):
    def apply_edit(edit):
        with open_herd(herd_path) as connection:
            try:
                return correct(connection, edit).action
            except ConflictError:
                return "conflict"

    requests = *2 * [edits.DeleteBout(eating)], edits.SplitBout(rumination, MAY_1 + 1500)
    with ThreadPoolExecutor(3) as executor:
        results = sorted(executor.map(apply_edit, requests))
    assert results == ["conflict", "delete_bout", "split_bout"]
    assert [bout.activity for bout in list_bouts(herd)] == 2 * ["rumination"]


@pytest.mark.slow
def test_synced_continuation_extends_corrected_bout(herd, tmp_path):
    simulator = DeviceSimulator(tmp_path / "pi.db").log_activity(600, "rumination")
    sync_sources(herd, simulator.path)
    [bout] = list_bouts(herd)
    correct(herd, edits.ChangeBout(bout, BoutSpan(MAY_1 + 100, bout.end_s, "rumination")))
    sync_sources(herd, simulator.log_activity(600, "rumination").path)
    [bout] = list_bouts(herd)
    assert (bout.start_s - MAY_1, bout.end_s - MAY_1) == (100, pytest.approx(1200, abs=10))


def apply_three_edits(herd, start_s=MAY_1):
    correct(herd, edits.ExcludeSpan(start_s + 500, start_s + 560, "vet"))
    correct(herd, edits.AddBout(BoutSpan(start_s + 100, start_s + 200, "rumination")))
    correct(herd, edits.DeleteMovement(list_movements(herd, start_s + 300)[0][0]))


def read_totals(herd):
    names = "jaw_movements", "excluded_min", "heard_rumination_min", "heard_eating_min"
    return [read_day(herd)[name] for name in names]


@pytest.mark.slow
def test_corrections_follow_redated_clock(herd, boot):
    apply_three_edits(herd)
    expected = read_totals(herd)
    sync_sources(herd, boot.set_clock_origin(MAY_1 + 3 * DAY_S + HOUR_S).path)
    assert read_totals(herd) == expected
    assert list_corrections(herd)[0].start_s == MAY_1 + 3 * DAY_S + HOUR_S + 500


@pytest.mark.slow
def test_corrections_follow_assignment(herd, boot):
    apply_three_edits(herd)
    expected = read_totals(herd)
    change_assignments(herd, [Assignment("pi", animal="7")])
    assert read_totals(herd) == expected
    assert {row.animal for row in list_corrections(herd)} == {"7"}


@pytest.mark.parametrize("database_name", ["first.db", "second.db"])
@pytest.mark.slow
def test_corrections_follow_new_analysis(herd, tmp_path, database_name):
    result = simulate_recognition(0, 600, "grazing")
    sync_sources(herd, store_recording(tmp_path / "first.db", "audio", MAY_1, result))
    apply_three_edits(herd)
    expected = read_totals(herd)
    result.movements[:] = [replace(row, start_s=row.start_s + 0.02) for row in result.movements]
    path = store_recording(tmp_path / database_name, "audio", MAY_1 + HOUR_S, result, model="b@2")
    sync_sources(herd, path)
    assert read_day(herd)["models"] == "b@2"
    assert read_totals(herd) == pytest.approx(expected, abs=0.02)


@pytest.mark.slow
def test_correction_does_not_follow_unused_second_device(herd, boot, tmp_path):
    other = DeviceSimulator(tmp_path / "other.db", "other", origin_utc=MAY_1 + 1)
    sync_sources(herd, other.log_activity(600, "grazing").path)
    correct(herd, edits.DeleteBout(list_bouts(herd)[0]))
    change_assignments(herd, [Assignment("other", animal="7")])
    assert [bout.activity for bout in list_bouts(herd, "7")] == ["eating"]


def test_corrections_apply_with_another_bout_model(herd, eating, rumination):
    correct(herd, edits.DeleteBout(eating))
    model = replace(MODEL, name="other", rhythm=MODEL.rhythm[:1], context=MODEL.context[:1])
    bouts = read_timeline(herd, model, "0042", MAY_1, MAY_1 + DAY_S).bouts
    assert bouts["rumination"].tolist() == [True]


def log_halter_loss(herd, **settings):
    cow = simulate_bouts((0.25, 0.75, "grazing"), (1.25, 1.75, "rumination"), (12, 12.5, "grazing"))
    log_device(herd, cow, 13 * HOUR_S, silent_cow=convert_hours((3, 11)), **settings)
    return read_days_timeline(herd, 0, 1).halter_losses[0]


@pytest.mark.slow
def test_loss_marked_as_worn_is_observed_time_without_chewing(herd):
    loss = log_halter_loss(herd)
    correct(herd, edits.MarkWorn(loss.start_s, loss.end_s))
    timeline, row = read_days_timeline(herd, 0, 1), read_day(herd)
    assert (timeline.halter_losses, len(timeline.suspected_losses)) == ([], 0)
    assert (row["listened_min"], row["no_chewing_min"]) == (13 * 60, 10 * 60)


@pytest.mark.slow
def test_rest_of_partly_worn_loss_stays_off(herd):
    loss = log_halter_loss(herd)
    correct(herd, edits.MarkWorn(loss.start_s, MAY_1 + 9 * HOUR_S - 1))
    off = read_days_timeline(herd, 0, 1).halter_off
    assert off.tolist() == [[MAY_1 + 9 * HOUR_S, loss.end_s]]


@pytest.mark.slow
def test_drawn_bout_restores_chewing_removed_as_neighbours(herd):
    hours = convert_hours((10.5, 12))
    log_device(herd, simulate_cycles(1), DAY_S, silent_cow=hours, neighbour_db=-18)
    bout = BoutSpan(MAY_1 + 10.75 * HOUR_S, MAY_1 + 11.75 * HOUR_S, "rumination")
    assert not list_movements(herd, bout.start_s, bout.end_s)
    correct(herd, edits.AddBout(bout))
    assert len(list_movements(herd, bout.start_s, bout.end_s)) > 3000
    assert read_day(herd)["neighbour_min"] == 0


def list_alert_kinds(herd, at_s):
    alerts = assess_herd(herd, read_farm(herd, tz="UTC"), at_s, at_s).alerts
    return [alert.kind for alert in alerts if alert.category == "cow"]


@pytest.mark.slow
def test_alert_follows_closure_and_old_corrections(herd):
    """Rumination is halved from day 7, which is before the checkpoint of the assessment."""
    days = [((1, 3, "grazing"), (4, 8 if day < 7 else 6, "rumination")) for day in range(20)]
    days = [(*bouts, (13, 14, "grazing"), (19, 20, "grazing")) for bouts in days]
    cow = simulate_bouts(
        *((24 * i + a, 24 * i + b, c) for i, d in enumerate(days) for a, b, c in d)
    )
    log_device(herd, cow, 20 * DAY_S)
    at_s, farm = MAY_1 + 20 * DAY_S, read_farm(herd, tz="UTC")
    assert list_alert_kinds(herd, at_s) == ["rumination"]
    edit = edits.CloseAlert(ClosureReason.NEW_NORMAL, "new ration")
    closure = apply_correction(herd, farm, "0042", edit, "technician", at_s)
    assert list_alert_kinds(herd, at_s) == []
    undo_correction(herd, closure.id, "technician", at_s)
    assert list_alert_kinds(herd, at_s) == ["rumination"]
    for start_s in (MAY_1 + DAY_S * np.arange(7) + 6 * HOUR_S).tolist():
        bouts = [bout for bout in list_bouts(herd) if bout.start_s < start_s < bout.end_s]
        shorter = msgspec.structs.replace(bouts[0], end_s=start_s)
        correct(herd, edits.ChangeBout(bouts[0], shorter))
    assert list_alert_kinds(herd, at_s) == []
