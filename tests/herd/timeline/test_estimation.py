import numpy as np
import pytest

from cudlog.units import DAY_S, HOUR_S
from cudlog_herd.timeline.estimation import estimate_totals
from cudlog_herd.timeline.reader import FRAGMENTED
from support.herd import MAY_1, get_column, read_summary_rows
from support.timeline import (
    convert_hours,
    create_duty_cycle,
    log_device,
    read_days_timeline,
    simulate_bouts,
    simulate_cycles,
)

pytestmark = pytest.mark.slow

TOTALS = ("rumination_min", "eating_min")


def simulate_routine(rumination_hours):
    """Each day has grazing from 06:00 to 08:00, and two bouts with the given hours in all."""
    bouts = []
    for day, duration_h in enumerate(rumination_hours):
        day_bouts = (1, duration_h / 2, "rumination"), (6, 2, "grazing")
        for start_h, length_h, activity in (*day_bouts, (13, duration_h / 2, "rumination")):
            bouts.append((24 * day + start_h, 24 * day + start_h + length_h, activity))
    return simulate_bouts(*bouts)


def test_first_day_is_filled_at_its_mean_rate(herd):
    log_device(herd, simulate_routine([2]), DAY_S, gaps=convert_hours((18, 20)))
    [row] = read_summary_rows(herd)
    assert row["rumination_min"] == pytest.approx(row["heard_rumination_min"] * 24 / 22, abs=0.02)


@pytest.mark.parametrize("gap_h", [(6, 7), (18, 20)], ids=["while grazing", "at rest"])
def test_gap_is_filled_from_daily_rhythm(herd, gap_h):
    log_device(herd, simulate_routine([2] * 8), 8 * DAY_S, gaps=convert_hours(gap_h) + 7 * DAY_S)
    *_, complete, filled = read_summary_rows(herd, feeding="pasture")
    assert [filled[name] for name in TOTALS] == pytest.approx([120, 120], rel=0.04)
    assert filled["intake_kg"] == pytest.approx(complete["intake_kg"], rel=0.1)


@pytest.mark.parametrize("gap_h", [(6.45, 6.85), (6.5, 7.0)])
def test_gap_inside_bout_is_filled_with_that_activity(herd, gap_h):
    log_device(herd, simulate_routine([2]), DAY_S, gaps=convert_hours(gap_h))
    assert read_summary_rows(herd)[0]["eating_min"] == pytest.approx(120, abs=0.5)


def test_sick_day_is_filled_at_its_own_rate(herd):
    gaps = convert_hours((13, 15)) + 4 * DAY_S
    log_device(herd, simulate_routine([4, 4, 4, 4, 1]), 5 * DAY_S, gaps=gaps)
    assert read_summary_rows(herd)[-1]["rumination_min"] == pytest.approx(60, rel=0.1)


def test_day_without_activity_is_filled_with_zero(herd):
    log_device(herd, simulate_routine([2]), 2 * DAY_S, gaps=convert_hours((25, 27)))
    assert [read_summary_rows(herd)[1][name] for name in TOTALS] == [0, 0]


@pytest.mark.parametrize(("on_s", "period_s"), [(55, 60), (60, 300)])
def test_duty_cycle_is_unbiased(herd, on_s, period_s):
    log_device(herd, simulate_cycles(1), DAY_S, gaps=create_duty_cycle(on_s, period_s, DAY_S))
    [row] = read_summary_rows(herd, min_coverage=0.2, feeding="barn")
    assert [row[name] for name in TOTALS] == pytest.approx([480, 480], rel=0.03)
    assert row["intake_kg"] == pytest.approx(27 + 0.02 * (480 - 230), rel=0.01)
    assert (row["rumination_bouts"], row["meals"], row["boluses"]) == (8, 8, None)


def test_short_fragments_are_blank_with_reason(herd):
    log_device(herd, simulate_cycles(1), DAY_S, gaps=create_duty_cycle(12, 60, DAY_S))
    [row] = read_summary_rows(herd, min_coverage=0.2)
    assert (row["listened_min"], row["blank_reason"]) == (288, FRAGMENTED)
    assert row["rumination_min"] is row["heard_eating_min"] is row["meals"] is None
    assert row["jaw_movements"] > 0


def test_gap_within_hour_is_filled_from_that_hour(herd):
    log_device(herd, simulate_routine([2]), DAY_S, gaps=convert_hours((6.3, 6.4), (9.3, 9.4)))
    eating_min = get_column(read_summary_rows(herd, hourly=True), "eating_min")
    assert [eating_min[6], eating_min[9]] == pytest.approx([60, 0], abs=0.1)


def test_totals_are_additive(herd):
    log_device(herd, simulate_routine([2, 2]), 2 * DAY_S, gaps=convert_hours((30.1, 31.4)))
    timeline = read_days_timeline(herd, 1, 2)
    edges_s = np.arange(MAY_1 + 25 * HOUR_S + 420, MAY_1 + 2 * DAY_S, 60, np.int64)
    by_minute, whole = (estimate_totals(timeline, edges) for edges in (edges_s, edges_s[[0, -1]]))
    assert np.sum(by_minute, axis=1) == pytest.approx(np.ravel(whole))
