import pytest

from cudlog.units import DAY_S, HOUR_S
from cudlog_herd.timeline.halter import HALTER_OFF
from cudlog_herd.timeline.reader import read_movements
from support.herd import MAY_1, get_column, read_summary_rows
from support.timeline import (
    RESTING_DB,
    convert_hours,
    log_device,
    read_days_timeline,
    simulate_bouts,
    simulate_cycles,
)

# Half an hour of each activity, before and after a rest from 02:00 to 12:00.
SPARSE_COW = simulate_bouts(
    (0.25, 0.75, "grazing"), (1.25, 1.75, "rumination"), (12.25, 12.75, "grazing")
)


def list_losses_h(timeline):
    losses = timeline.halter_losses
    return [(time_s - MAY_1) / HOUR_S for loss in losses for time_s in (loss.start_s, loss.end_s)]


@pytest.mark.parametrize(
    ("silent_h", "settings", "expected_h"),
    [
        pytest.param((3, 11), {}, [3, 11], id="quiet"),
        pytest.param((3.5, 7.75), {}, [3.5, 7.75], id="partial hours"),
        pytest.param((3, 11), {"off_db": RESTING_DB - 5}, [3, 11], id="slightly quieter"),
        pytest.param((3, 11), {"off_db": -30, "off_sd_db": 0.05}, [3, 11], id="hum"),
        pytest.param((3, 6), {}, [], id="short rest"),
        pytest.param((3, 11), {"off_db": RESTING_DB}, [], id="resting level"),
        pytest.param((3, 11), {"off_db": -35}, [], id="movement without chewing"),
    ],
)
def test_loss_needs_audio_unlike_resting_cow(herd, silent_h, settings, expected_h):
    log_device(herd, SPARSE_COW, 13 * HOUR_S, silent_cow=convert_hours(silent_h), **settings)
    assert list_losses_h(read_days_timeline(herd, 0, 1)) == pytest.approx(expected_h, abs=0.1)


def test_noisy_hour_does_not_end_loss(herd):
    log_device(herd, SPARSE_COW, 13 * HOUR_S, silent_cow=convert_hours((3, 5), (6, 8)))
    assert list_losses_h(read_days_timeline(herd, 0, 1)) == pytest.approx([3, 8], abs=0.1)


def test_loss_continues_to_end_of_data(herd):
    log_device(herd, SPARSE_COW, 9 * HOUR_S + 120, silent_cow=convert_hours((3, 9)))
    assert list_losses_h(read_days_timeline(herd, 0, 1)) == pytest.approx([3, 9 + 2 / 60])


def test_short_quiet_run_is_only_suspected(herd):
    log_device(herd, SPARSE_COW, 5 * HOUR_S, silent_cow=convert_hours((3, 5)))
    suspected = read_days_timeline(herd, 0, 1).suspected_losses
    assert suspected.tolist() == (MAY_1 + convert_hours((3, 5))).tolist()


def test_cow_that_stops_chewing_is_observed(herd):
    log_device(herd, SPARSE_COW, 2 * DAY_S)
    row = read_summary_rows(herd)[1]
    assert (row["coverage"], row["rumination_min"], row["no_chewing_min"]) == (1, 0, 1440)


def test_device_without_any_chewing_is_off(herd):
    log_device(herd, simulate_bouts(), DAY_S)
    [row] = read_summary_rows(herd)
    assert (row["halter_off_min"], row["blank_reason"]) == (1440, HALTER_OFF)
    assert row["rumination_min"] is row["heard_rumination_min"] is row["jaw_movements"] is None


def test_quieter_new_device_is_not_off(herd):
    cow = simulate_cycles(1)
    log_device(herd, cow, DAY_S, gaps=convert_hours((11.6, 24)))
    log_device(herd, cow, DAY_S, gaps=convert_hours((0, 11.6)), device="new", gain_db=-20)
    assert not read_days_timeline(herd, 0, 1).halter_losses


def test_neighbour_is_removed_from_timeline(herd):
    off = convert_hours((6.5, 24))
    log_device(herd, simulate_cycles(1), DAY_S, silent_cow=off, neighbour_db=-20)
    timeline = read_days_timeline(herd, 0, 1)
    [(start_s, end_s, reason)] = timeline.list_unobserved()
    assert (start_s - MAY_1, end_s - MAY_1, reason) == (6.5 * HOUR_S, DAY_S, HALTER_OFF)
    assert timeline.halter_losses[0].has_faint_chewing
    movements = read_movements(herd, timeline, MAY_1, MAY_1 + DAY_S).movements
    assert movements["start_s"].max() < timeline.bouts["end_s"].max() == start_s
    assert timeline.boluses["start_s"].max() < start_s
    assert get_column(read_summary_rows(herd), "jaw_movements") == [len(movements)]


@pytest.mark.slow
def test_loss_does_not_depend_on_range_read(herd):
    off = convert_hours((22, 5 * 24 + 2))
    log_device(herd, simulate_cycles(6), 6 * DAY_S, silent_cow=off, neighbour_db=-20)
    for day in range(6):
        losses_h = list_losses_h(read_days_timeline(herd, day, day + 1))
        assert losses_h == pytest.approx([22, min(24 * (day + 2), 122)], abs=0.3)
