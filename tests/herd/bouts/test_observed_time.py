import numpy as np
import pytest

from cudlog.formats.labels import Label, read_track
from cudlog.units import DAY_S, HOUR_S
from cudlog_herd.bouts import EATING, RUMINATION, find_bouts, select_classifiable_intervals
from cudlog_herd.bouts.label_files import select_movements
from cudlog_herd.intervals import intersect_intervals, is_in_intervals, merge_intervals
from cudlog_trainer.simulation.timeline import (
    add_recognition_errors,
    simulate_activity,
    simulate_day,
    simulate_schedule,
)


def create_duty_cycle(on_s, cycle_s, duration_s=DAY_S):
    return np.arange(0.0, duration_s, cycle_s)[:, None] + (0, on_s)


def sum_observed_s(bouts, kind, observed):
    rows = merge_intervals([(bout.start_s, bout.end_s) for bout in bouts if bout.kind == kind])
    return np.diff(intersect_intervals(rows, observed)).sum()


@pytest.mark.parametrize(("on_s", "cycle_s"), [(58, 60), (55, 60), (45, 60), (60, 300)])
def test_gaps_in_real_grazing_are_not_bolus_pauses(shared_data, on_s, cycle_s):
    path = shared_data / "daylong/expert-jaw-movements/JM_grazing.txt"
    start_s, duration_s, _ = select_movements(read_track(path), path)
    observed = create_duty_cycle(on_s, cycle_s)
    is_whole = is_in_intervals(observed, start_s + duration_s)
    bouts = find_bouts(start_s[is_whole], duration_s[is_whole], observed=observed)
    assert [bout.kind for bout in bouts] == [EATING]


@pytest.mark.parametrize(("on_s", "cycle_s"), [(55, 60), (60, 120), (60, 300), (300, 900)])
def test_duty_cycle_classifies_observed_time_without_bias(on_s, cycle_s):
    day = add_recognition_errors(simulate_day(seed=cycle_s))
    observed = create_duty_cycle(on_s, cycle_s)
    bouts = find_bouts(day.start_s, day.duration_s, day.biting, observed=observed)
    for kind in (RUMINATION, EATING):
        expected_s = sum_observed_s(day.bouts, kind, observed)
        assert sum_observed_s(bouts, kind, observed) == pytest.approx(expected_s, rel=0.03)


@pytest.mark.parametrize(("gap_min", "expected_count"), [(3, 1), (25, 1), (31, 2)])
def test_only_long_gap_splits_bout(gap_min, expected_count):
    timeline = simulate_activity("rumination", 2 * HOUR_S)
    observed = [(0, 2400), (2400 + 60 * gap_min, 2 * HOUR_S)]
    bouts = find_bouts(timeline.start_s, timeline.duration_s, observed=observed)
    assert [bout.kind for bout in bouts] == [RUMINATION] * expected_count


def test_rest_in_duty_cycle_splits_bout():
    timeline = simulate_schedule([Label(0, 2700, "rumination"), Label(3900, 6600, "rumination")])
    observed = create_duty_cycle(60, 300)
    assert len(find_bouts(timeline.start_s, timeline.duration_s, observed=observed)) == 2


def test_no_observed_time_gives_no_bout():
    timeline = simulate_activity("rumination", 600)
    assert find_bouts(timeline.start_s, timeline.duration_s, observed=np.empty((0, 2))) == []


@pytest.mark.parametrize(
    ("on_s", "cycle_s", "is_classifiable"), [(10, 60, False), (29.5, 30, True), (60, 300, True)]
)
def test_short_fragments_are_not_classifiable(on_s, cycle_s, is_classifiable):
    observed = create_duty_cycle(on_s, cycle_s, HOUR_S)
    assert len(select_classifiable_intervals(observed)) == is_classifiable * len(observed)


def test_sparse_duty_cycle_is_not_classifiable():
    observed = create_duty_cycle(60, 900)
    assert select_classifiable_intervals(observed).tolist() == observed[[0, -1]].tolist()
