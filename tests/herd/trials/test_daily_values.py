import numpy as np
import pytest

from cudlog_herd.trials.daily_values import compute_long_gap_minutes, convert_to_24_h


@pytest.mark.parametrize("hours", [23, 25])
def test_day_of_clock_change_is_scaled(hours):
    day = {"period_min": 60 * hours, "rumination_min": 20 * hours, "meals": hours / 2}
    scaled = convert_to_24_h(day | {"chews_per_bolus": 55})
    values = [scaled[name] for name in ("rumination_min", "meals", "chews_per_bolus")]
    assert values == pytest.approx([480, 12, 55])


def test_counts_follow_their_activity_but_bouts_do_not():
    day = {"period_min": 1440, "rumination_min": 400, "heard_rumination_min": 200}
    scaled = convert_to_24_h(day | {"boluses": 250, "rumination_bouts": 12})
    assert (scaled["boluses"], scaled["rumination_bouts"]) == (500, 12)


@pytest.mark.parametrize(("gap_min", "expected"), [(25, 0), (120, 90)])
def test_only_long_gap_can_hide_bout(gap_min, expected):
    listening = 60.0 * np.array([[0, 600], [600 + gap_min, 1440]])
    assert compute_long_gap_minutes(listening, np.array([0, 86400])) == [expected]
