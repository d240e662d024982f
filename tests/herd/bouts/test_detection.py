import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cudlog.formats.labels import Label, read_track
from cudlog.movements import JawMovement
from cudlog.units import DAY_S, HOUR_S
from cudlog_herd.bouts import (
    CONTEXT_RADIUS_S,
    EATING,
    RUMINATION,
    build_movement_arrays,
    find_bouts,
)
from cudlog_herd.bouts.detection import CHUNK_CELLS
from cudlog_herd.bouts.features import CELL_S
from cudlog_herd.bouts.label_files import select_movements
from cudlog_trainer.simulation.false_events import (
    generate_scattered_events,
    generate_ticks,
    select_bursts,
)
from cudlog_trainer.simulation.timeline import (
    add_recognition_errors,
    simulate_activity,
    simulate_day,
    simulate_schedule,
)


def sum_minutes(bouts, kind):
    return sum(bout.end_s - bout.start_s for bout in bouts if bout.kind == kind) / 60


def find_timeline_bouts(timeline, use_kinds=True):
    return find_bouts(timeline.start_s, timeline.duration_s, timeline.biting if use_kinds else None)


def read_movements(path):
    return select_movements(read_track(path), path)


def assert_no_bouts(times_s, rng):
    for biting in (None, rng.random(len(times_s)) < 0.6):
        assert find_bouts(times_s, np.full(len(times_s), 0.3), biting) == []


@pytest.fixture(scope="module")
def day():
    return add_recognition_errors(simulate_day(seed=1))


@pytest.mark.parametrize("movement", [Label(1, 1.5, "bite"), JawMovement(1, 0.5, "bite", 1, -30)])
def test_build_movement_arrays_marks_biting_kinds(movement):
    arrays = build_movement_arrays([movement, Label(2, 3, "chew"), Label(3, 4, "chew-bite")])
    assert [array.tolist() for array in arrays] == [[1, 2, 3], [0.5, 1, 1], [True, False, True]]


@pytest.mark.parametrize("use_kinds", [True, False])
def test_find_bouts_recovers_daily_totals(day, use_kinds):
    bouts = find_timeline_bouts(day, use_kinds)
    assert sum_minutes(bouts, RUMINATION) == pytest.approx(440, rel=0.02)
    assert sum_minutes(bouts, EATING) == pytest.approx(480, rel=0.02)
    assert sum(bout.movements for bout in bouts) == pytest.approx(len(day.start_s), rel=0.01)


def test_find_bouts_locates_boundary_between_activities():
    schedule = [Label(103, 1300, "grazing"), Label(1330, 2800, "rumination")]
    eating, rumination = find_timeline_bouts(simulate_schedule(schedule))
    assert (eating.kind, eating.boluses, rumination.kind) == (EATING, (), RUMINATION)
    edges_s = [eating.start_s, eating.end_s, rumination.start_s, rumination.end_s]
    assert edges_s == pytest.approx([103, 1300, 1330, 2800], abs=8)


@pytest.mark.parametrize("gap_s", [130, 180, 600])
def test_find_bouts_excludes_idle_gap(gap_s):
    schedule = [Label(0, 1800, "rumination"), Label(1800 + gap_s, 3600 + gap_s, "rumination")]
    bouts = find_timeline_bouts(simulate_schedule(schedule))
    assert sum_minutes(bouts, RUMINATION) == pytest.approx(60, abs=1)


def test_missed_chews_do_not_split_boluses():
    reference = simulate_activity("rumination", HOUR_S)
    expected_count = 1 + np.count_nonzero(np.diff(reference.start_s) > 3)
    [bout] = find_timeline_bouts(add_recognition_errors(reference, missed_fraction=0.08))
    assert len(bout.boluses) == pytest.approx(expected_count, abs=1)


def test_periodic_chews_with_pauses_form_boluses():
    start_s = np.cumsum(np.where(np.arange(57 * 30) % 57, 0.77, 7))
    [bout] = find_bouts(start_s, np.full(len(start_s), 0.4))
    assert bout.kind == RUMINATION
    assert [bolus.chews for bolus in bout.boluses] == [57] * 30


def test_frequent_pauses_in_eating_are_not_boluses():
    rng, count = np.random.default_rng(0), 4000
    pauses_s = (rng.random(count) < 0.04) * rng.uniform(1, 4, count)
    start_s = np.cumsum(rng.normal(0.72, 0.1, count) + pauses_s)
    bouts = find_bouts(start_s, np.full(count, 0.5), rng.random(count) < 0.6)
    assert [bout.kind for bout in bouts] == [EATING]


def test_false_bites_do_not_override_boluses():
    reference = simulate_activity("rumination", HOUR_S)
    bouts = find_timeline_bouts(add_recognition_errors(reference, wrong_kind_fraction=0.7))
    assert sum_minutes(bouts, RUMINATION) > 57


@pytest.mark.parametrize("rate_per_min", [1, 10, 25, 50])
@pytest.mark.parametrize("min_interval_s", [0, 0.3])
def test_scattered_events_form_no_bout(rate_per_min, min_interval_s):
    rng = np.random.default_rng(rate_per_min)
    assert_no_bouts(generate_scattered_events(rng, 12 * HOUR_S, rate_per_min, min_interval_s), rng)


@pytest.mark.parametrize(("on_s", "off_s"), [(3, 10), (10, 30), (30, 300)])
def test_bursts_form_no_bout(on_s, off_s):
    rng = np.random.default_rng(on_s)
    times_s = generate_scattered_events(rng, 12 * HOUR_S, 100, 0.25)
    assert_no_bouts(select_bursts(rng, times_s, on_s, off_s), rng)


@pytest.mark.slow
@given(
    period_s=st.floats(0.5, 1.3) | st.floats(0.1, 15),
    jitter_fraction=st.floats(0, 0.12),
    missed_fraction=st.floats(0, 0.3),
    is_intermittent=st.booleans(),
)
def test_ticks_form_no_bout(period_s, jitter_fraction, missed_fraction, is_intermittent):
    rng = np.random.default_rng(0)
    times_s = generate_ticks(rng, HOUR_S, period_s, jitter_fraction * period_s, missed_fraction)
    assert_no_bouts(select_bursts(rng, times_s, 120, 20) if is_intermittent else times_s, rng)


def test_jittered_ticks_with_short_stops_form_no_bout():
    rng = np.random.default_rng(114)  # without the periodic-noise test, this seed gives a bout
    period_s = rng.uniform(0.58, 0.8)
    times_s = generate_ticks(rng, HOUR_S, period_s, 0.19 * period_s, missed_fraction=0.2)
    assert_no_bouts(select_bursts(rng, times_s, 25, 5), rng)


@pytest.mark.parametrize(
    ("generate_events", "parameter"),
    [*((generate_scattered_events, rate) for rate in (3, 15, 30)), (generate_ticks, 0.75)],
)
def test_false_events_do_not_extend_bouts(generate_events, parameter):
    timeline = simulate_schedule([Label(1800, 3600, "rumination"), Label(6000, 9000, "grazing")])
    false_s = generate_events(np.random.default_rng(0), 3 * HOUR_S, parameter)
    false_s = false_s[np.searchsorted([1800, 3600, 6000, 9000], false_s) % 2 == 0]
    start_s = np.concatenate([timeline.start_s, false_s])
    bouts = find_bouts(start_s, np.append(timeline.duration_s, np.full(len(false_s), 0.5)))
    minutes = [sum_minutes(bouts, kind) for kind in (RUMINATION, EATING)]
    assert minutes == pytest.approx([30, 50], abs=2)


@pytest.mark.slow
@settings(max_examples=15)
@given(offset_s=st.floats(0, 80_000), length_s=st.floats(60, 6000))
def test_find_bouts_ignores_movements_beyond_context_radius(day, offset_s, length_s):
    start_s = day.start_s + 1.78e9
    from_s, to_s = offset_s + 1.78e9, offset_s + 1.78e9 + length_s

    def find_window_bouts(mask):
        bouts = find_bouts(start_s[mask], day.duration_s[mask], day.biting[mask])
        clipped = [(bout.kind, max(bout.start_s, from_s), min(bout.end_s, to_s)) for bout in bouts]
        boluses = [bolus for bout in bouts for bolus in bout.boluses]
        return (
            [(kind, start, end) for kind, start, end in clipped if start < end],
            [bolus for bolus in boluses if from_s <= bolus.start_s < to_s],
        )

    in_radius = (start_s >= from_s - CONTEXT_RADIUS_S) & (start_s < to_s + CONTEXT_RADIUS_S)
    assert find_window_bouts(in_radius) == find_window_bouts(start_s > 0)


def test_find_bouts_ignores_input_order(day):
    order = np.random.default_rng(0).permutation(len(day.start_s))
    shuffled = find_bouts(day.start_s[order], day.duration_s[order], day.biting[order])
    assert shuffled == find_timeline_bouts(day)


@pytest.mark.parametrize("boundary_s", [600, 2000, 3600, 5000])
def test_chunk_boundary_does_not_change_bouts(boundary_s):
    schedule = [Label(0, 3600, "rumination"), Label(3700, 6000, "grazing")]
    timeline = add_recognition_errors(simulate_schedule(schedule))
    start_s, duration_s = timeline.start_s + 3 * DAY_S, timeline.duration_s
    # Chunks start at the first movement, so an isolated earlier one positions their boundary.
    first_s = 3 * DAY_S + boundary_s - CHUNK_CELLS * CELL_S
    chunked = find_bouts(np.append(first_s, start_s), np.append(0.5, duration_s))
    assert len(chunked) == 2
    assert chunked == find_bouts(start_s, duration_s)


@pytest.mark.slow
@given(st.lists(st.tuples(st.floats(0, 2000) | st.floats(0, 4e9), st.floats(0, 10)), max_size=60))
def test_bouts_do_not_overlap_with_arbitrary_extra_events(extra_events):
    timeline = simulate_schedule([Label(0, 600, "grazing"), Label(600, 1500, "rumination")])
    events = np.column_stack((timeline.start_s, timeline.duration_s))
    bouts = find_bouts(*np.vstack([events, *extra_events]).T)
    edges_s = [edge for bout in bouts for edge in (bout.start_s, bout.end_s)]
    assert edges_s
    assert edges_s == sorted(edges_s)
    for bout in bouts:
        assert all(bout.start_s <= item.start_s < item.end_s <= bout.end_s for item in bout.boluses)


@pytest.mark.parametrize("start_s", [[], [5.0], [5.0] * 500])
def test_degenerate_input_forms_no_bout(start_s):
    assert find_bouts(start_s, np.zeros(len(start_s))) == []


@pytest.mark.parametrize("has_errors", [False, True])
@pytest.mark.parametrize(("name", "kind"), [("rumination", RUMINATION), ("grazing", EATING)])
def test_find_bouts_classifies_expert_track_without_kinds(shared_data, name, kind, has_errors):
    path = shared_data / f"daylong/expert-jaw-movements/JM_{name}.txt"
    start_s, duration_s, _ = read_movements(path)
    if has_errors:
        rng = np.random.default_rng(0)
        start_s = (start_s + rng.normal(0, 0.05, len(start_s)))[rng.random(len(start_s)) > 0.04]
        duration_s = np.full(len(start_s), 0.7)
    [bout] = find_bouts(start_s, duration_s)
    assert bout.kind == kind
    assert (bout.start_s, bout.end_s) == pytest.approx((start_s[0], start_s[-1]), abs=5)
    assert len(bout.boluses) == pytest.approx(35 if kind == RUMINATION else 0, abs=1)


def test_find_bouts_classifies_short_grazing_recordings_as_eating(shared_data):
    tracks = [read_movements(path) for path in (shared_data / "jaw-movements/labels").iterdir()]
    bouts = [bout for track in tracks for bout in find_bouts(*track)]
    assert sum_minutes(bouts, RUMINATION) == 0
    assert sum_minutes(bouts, EATING) > 0.6 * sum(start_s[-1] for start_s, _, _ in tracks) / 60
