import numpy as np
import pytest

from cudlog.units import DAY_H
from cudlog_herd.timeline.rhythm import RHYTHM_DAYS, estimate_daily_rhythm

DAY_MIN = np.repeat([30.0, 10.0], DAY_H // 2)


def estimate_rhythm(active_min):
    return estimate_daily_rhythm(active_min, np.full_like(active_min, 60))


def test_rhythm_is_flat_on_first_day():
    assert estimate_rhythm(DAY_MIN).tolist() == [1] * DAY_H


def test_rhythm_is_relative_to_mean_rate():
    rhythm = estimate_rhythm(np.tile(DAY_MIN, RHYTHM_DAYS + 1))
    assert rhythm[-DAY_H:] == pytest.approx(DAY_MIN / 20, rel=0.04)


def test_rhythm_depends_only_on_preceding_days():
    active_min = np.random.default_rng(0).uniform(0, 60, 30 * DAY_H)
    window = active_min[5 * DAY_H : (6 + RHYTHM_DAYS) * DAY_H]
    expected = estimate_rhythm(active_min)[(5 + RHYTHM_DAYS) * DAY_H :][:DAY_H]
    assert estimate_rhythm(window)[-DAY_H:] == pytest.approx(expected)
