import numpy as np
import pytest

from cudlog_herd.intake.barn import HISTORY_DAYS, compute_barn_rates


def estimate_kg(*eating_min):
    """Return each day's intake, with its low and high."""
    minutes = np.array(eating_min, float)
    return minutes[:, None] * compute_barn_rates(minutes, np.ones(len(minutes), bool))


@pytest.mark.parametrize("day_count", [1, 10])
@pytest.mark.parametrize(("eating_min", "expected_kg"), [(160, 25.6), (230, 27), (300, 28.4)])
def test_ordinary_day_follows_published_line(eating_min, expected_kg, day_count):
    assert estimate_kg(*[eating_min] * day_count)[-1, 0] == pytest.approx(expected_kg, abs=0.05)


def test_intake_falls_to_zero_below_usual_time():
    kg = [estimate_kg(300, 300, minutes)[-1, 0] for minutes in (270, 135, 0)]
    assert kg == pytest.approx([27.8, 13.9, 0], abs=0.05)


def test_long_illness_does_not_become_usual():
    kg = estimate_kg(*[300] * 10, *[150] * 21)[:, 0]
    assert kg[-1] == kg[10] < 16


def test_one_long_day_does_not_lower_later_days():
    assert estimate_kg(*[230] * 7, 400, 230)[-1, 0] == pytest.approx(27, abs=0.05)


def test_short_first_day_is_not_ordinary():
    assert estimate_kg(30)[0, 0] == pytest.approx(6, abs=0.1)


def test_recovery_returns_to_published_line():
    assert estimate_kg(60, 60, 60, 230)[-1, 0] == pytest.approx(27, abs=0.05)


def test_daily_variation_hardly_biases_mean():
    minutes = np.random.default_rng(0).normal(230, 23, 1000)
    assert estimate_kg(*minutes)[:, 0].mean() == pytest.approx(27, rel=0.02)


def test_range_holds_90_percent_of_published_cows():
    assert estimate_kg(230.4)[0] == pytest.approx((27, 21.9, 32.1), abs=0.01)


def test_other_feeds_and_blank_days_are_not_history():
    rates = compute_barn_rates(np.array([550, np.nan, 230.4]), np.array([False, True, True]))
    assert 230.4 * rates[:, 0] == pytest.approx([np.nan, 27, 27], nan_ok=True)


def test_rate_depends_only_on_history_days():
    minutes = np.random.default_rng(0).uniform(50, 400, 90)
    assert (estimate_kg(*minutes)[-1] == estimate_kg(*minutes[-HISTORY_DAYS - 1 :])[-1]).all()
