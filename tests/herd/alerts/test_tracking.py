"""Episodes from hourly minutes. A normal day has 6 hours of rumination and 6 of eating."""

import math
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cudlog.units import DAY_H, DAY_S, HOUR_S
from cudlog_herd.alerts.drops import CONTEXT_DAYS
from cudlog_herd.alerts.rules import DataShortage, evaluate_animal, iter_drops
from cudlog_herd.alerts.tracking import HerdHours, HerdState, track_episodes
from cudlog_herd.store.episode_closures import Closure, ClosureReason


def create_hours(*levels, groups=None):
    """Each argument is one animal's rumination on each day, as a fraction of normal."""
    rumination_min = 15 * np.repeat(np.array(levels, "f4"), DAY_H, axis=1)
    return HerdHours(
        0,
        [str(index) for index in range(len(levels))],
        np.stack([rumination_min, np.full_like(rumination_min, 15)]),
        np.full_like(rumination_min, 60),
        np.full(len(levels), rumination_min.shape[1] - 1),
        lambda animal, time_s: groups and groups[int(animal)],
    )


def delete_hours(hours, start, stop=None):
    hours.active_min[..., start:stop] = hours.listened_min[:, start:stop] = 0
    return hours


def list_drops(hours, *closures):
    episodes = track_episodes(hours, closures).episodes
    return [drop for item in episodes for drop in iter_drops(item.episode)]


def list_open_subjects(hours, *closures):
    episodes = track_episodes(hours, closures).episodes
    return {item.animal or item.group for item in episodes if item.episode.open_drops}


def create_closure(day, reason, animal="0", group=None):
    return Closure(day * DAY_S + 1, ClosureReason(reason), animal, group)


def test_illness_after_first_baseline_is_one_episode():
    [drop] = list_drops(create_hours(np.array([355, 365, 350, 370, 269, 217, 225, 216, 192]) / 360))
    assert 4 * DAY_S < drop.start_s <= 5 * DAY_S
    assert drop.end_s is None
    assert (drop.reading.observed_min, drop.reading.baseline_min) == pytest.approx((192, 360), 0.02)


@pytest.mark.slow
def test_baseline_stays_frozen_for_months():
    [drop] = list_drops(create_hours([1] * 10 + [0.58] * 70))
    assert (drop.end_s, drop.reading.change) == (None, pytest.approx(-0.42))


@pytest.mark.parametrize("healthy_days", [5, 15])
def test_gradual_decline_opens_episode_before_25_percent(healthy_days):
    [drop] = list_drops(create_hours([1] * healthy_days + [1 - 0.02 * n for n in range(1, 21)]))
    assert drop.start_s < (healthy_days + 12) * DAY_S
    assert (drop.end_s, drop.reading.change) == (None, pytest.approx(-0.4, abs=0.03))


def test_episode_without_data_keeps_last_known_state():
    [drop] = list_drops(delete_hours(create_hours([1] * 6 + [0.5] * 6), 8 * DAY_H))
    assert (drop.end_s, drop.measured_s) == (None, 8 * DAY_S)
    assert drop.reading.change == pytest.approx(-0.5)


@pytest.mark.parametrize(("rumination_min", "listened_min"), [(0, 0), (15, 60), (30, 60)])
def test_six_hour_lapse_does_not_split_episode(rumination_min, listened_min):
    hours, lapse = create_hours([1] * 6 + [0.6] * 4), slice(8 * DAY_H, 8 * DAY_H + 6)
    hours.active_min[0, :, lapse], hours.listened_min[:, lapse] = rumination_min, listened_min
    hours.active_min[1, :, lapse] *= listened_min / 60
    [drop] = list_drops(hours)
    assert (drop.start_s // DAY_S, drop.end_s) == (6, None)


def test_recovery_ends_episode_within_two_days():
    [drop] = list_drops(create_hours([1] * 6 + [0.6] * 3 + [1] * 6))
    assert 10 * DAY_S < drop.end_s < 11 * DAY_S


def test_episode_days_do_not_enter_later_baseline():
    _, relapse = list_drops(create_hours([1] * 5 + [0.7] * 10 + [1] * 3 + [0.7]))
    assert relapse.reading.baseline_min == pytest.approx(360)


def test_unobserved_rumination_hours_are_not_a_drop():
    hours = create_hours([1] * 10)
    hours.active_min[0] *= np.tile(np.repeat([2, 0], 12), 10)
    assert list_drops(delete_hours(hours, -24, -18)) == []


@pytest.mark.slow
def test_hour_with_irregular_bouts_has_higher_threshold():
    rng = np.random.default_rng(0)
    hours = create_hours(*rng.normal(1, 0.05, (20, 20)))
    moved_min = rng.uniform(0, 120, (20, 20))
    hours.active_min[0, :, 10::DAY_H] += moved_min
    hours.active_min[0, :, 14::DAY_H] += 120 - moved_min
    assert sum(drop.start_s > 8 * DAY_S for drop in list_drops(hours)) <= 2  # in 240 cow-days


def test_group_drop_is_one_episode_of_that_group():
    levels = [[1] * 6 + [0.65] * 12] * 5 + [[1] * 18] * 6
    hours = create_hours(*levels, groups=["pasture"] * 5 + ["barn"] * 6)
    [drop] = list_drops(hours)
    assert list_open_subjects(hours) == {"pasture"}
    assert (drop.reading.change, drop.animal_count) == (pytest.approx(-0.35), 5)


@pytest.fixture
def dropped_group():
    """A group is 30% down from day 6, and animal 0 is a further 40% down."""
    return create_hours([1] * 6 + [0.42] * 8, *[[1] * 6 + [0.7] * 8] * 6, groups=["A"] * 7)


def test_group_drop_does_not_mask_larger_drop(dropped_group):
    assert list_open_subjects(dropped_group) == {"0", "A"}


def test_new_normal_of_group_keeps_sick_member_listed(dropped_group):
    closure = create_closure(9, "new normal", None, "A")
    assert list_open_subjects(dropped_group, closure) == {"0"}
    assert list_drops(dropped_group, closure)[-1].reading.change == pytest.approx(-0.4)


def test_later_group_drop_does_not_end_episode():
    hours = create_hours([1] * 5 + [0.65] * 9, *[[1] * 9 + [0.65] * 5] * 6, groups=["A"] * 7)
    assert list_open_subjects(hours) == {"0", "A"}


def test_group_rise_does_not_open_episode_for_unchanged_animal():
    assert list_drops(create_hours([1] * 8, *[[1] * 6 + [1.45] * 2] * 9)) == []


@pytest.mark.parametrize(("reason", "expected_h"), [("treated", 49), ("in heat", 37)])
def test_drop_that_outlasts_closure_opens_new_episode(reason, expected_h):
    closure = create_closure(8, reason)
    closed, reopened = list_drops(create_hours([1] * 6 + [0.6] * 6), closure)
    assert closed.end_s == closure.time_s
    assert reopened.start_s == 8 * DAY_S + expected_h * HOUR_S
    assert reopened.reading.baseline_min == pytest.approx(360)


@pytest.mark.parametrize("reason", ["calved", "new normal"])
def test_reset_baseline_detects_later_drop(reason):
    hours = create_hours([1] * 6 + [0.6] * 10 + [0.4])
    _, later = list_drops(hours, create_closure(8, reason))
    assert (later.start_s // DAY_S, later.reading.baseline_min) == (16, pytest.approx(216))


def test_new_normal_after_long_episode_needs_no_new_days():
    result = track_episodes(create_hours([1] * 6 + [0.6] * 7), [create_closure(12.5, "new normal")])
    evaluation = evaluate_animal(result.latest, 0, None)
    assert evaluation.shortage is None
    assert evaluation.readings["rumination"].baseline_min == pytest.approx(216)


@pytest.mark.parametrize(
    ("levels", "listened_min", "expected"),
    [
        ([1] * 5, 60, None),
        ([1] * 5, 40, DataShortage.LOW_COVERAGE),
        ([1] * 3, 60, DataShortage.SHORT_BASELINE),
        ([0.1] * 5, 60, DataShortage.LOW_BASELINE),
    ],
)
def test_evaluation_reports_data_shortage(levels, listened_min, expected):
    hours = create_hours(levels)
    hours.listened_min[:] = listened_min
    assert evaluate_animal(track_episodes(hours).latest, 0, None).shortage == expected


def simulate_hours(seed):
    rng = np.random.default_rng(seed)
    hours = create_hours(*rng.choice([1, 1, 1, 0.9, 0.5], (6, 10)).repeat(3, axis=1))
    hours.listened_min[:] *= rng.random(hours.listened_min.shape) < 0.95
    hours.active_min[:] *= rng.uniform(0.5, 1.5, hours.active_min.shape) * hours.listened_min / 60
    return hours


def list_bounds(result, after_s=0, before_s=math.inf):
    return sorted(
        (item.animal or "", drop.activity, drop.start_s, min(drop.end_s or math.inf, before_s))
        for item in result.episodes
        for drop in iter_drops(item.episode)
        if after_s < (drop.end_s or math.inf)
    )


@pytest.mark.slow
@settings(max_examples=8)
@given(st.integers(0, 2**16), st.integers(CONTEXT_DAYS, 28))
def test_resumed_state_gives_same_episodes(seed, day):
    hours, closures = simulate_hours(seed), [create_closure(17.5, "new normal")]
    complete = track_episodes(hours, closures, checkpoint_s=day * DAY_S)
    state = msgspec.msgpack.decode(msgspec.msgpack.encode(complete.checkpoint), type=HerdState)
    start = (day - CONTEXT_DAYS) * DAY_H
    recent = replace(
        hours,
        start_s=start * HOUR_S,
        active_min=hours.active_min[..., start:],
        listened_min=hours.listened_min[:, start:],
        latest_hours=hours.latest_hours - start,
    )
    resumed = track_episodes(recent, closures, state)
    assert list_bounds(resumed, day * DAY_S) == list_bounds(complete, day * DAY_S)


@pytest.mark.slow
@settings(max_examples=8)
@given(st.integers(0, 2**16), st.integers(100, 700))
def test_episode_start_does_not_depend_on_later_data(seed, hour):
    complete = track_episodes(simulate_hours(seed)).episodes
    earlier = track_episodes(delete_hours(simulate_hours(seed), hour)).episodes
    assert {(item.animal, item.episode.start_s) for item in earlier} == {
        (item.animal, item.episode.start_s)
        for item in complete
        if item.episode.start_s <= hour * HOUR_S
    }


def test_ill_cows_do_not_hide_next_illness_in_small_group():
    onset_days = (6, 7, 8, 10, 11, 11)
    hours = create_hours(*([1] * day + [0.55] * (11 - day) for day in onset_days))
    assert list_open_subjects(hours) - {None} == {"0", "1", "2", "3"}
