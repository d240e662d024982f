import numpy as np
import pytest

from cudlog_trainer.farm_check.estimation import SampleDesign, SampledExcerpt


def estimate_proportion(successes, animals, herd_size, strata=None, shares=None):
    strata, shares = strata or ["idle"] * len(animals), shares or {"idle": 1}
    rows = [SampledExcerpt(*pair, shares, 10) for pair in zip(animals, strata, strict=True)]
    values = np.array(successes, float), np.ones(len(rows))
    return SampleDesign(rows, herd_size).estimate_ratio(*values, is_proportion=True)


def test_simple_proportion_has_jeffreys_interval():
    score = estimate_proportion([1] * 30 + [0] * 10, "a" * 40, 1)
    assert (score.value, score.low, score.high) == pytest.approx((0.75, 0.602, 0.864), abs=0.02)


def test_oversampled_stratum_counts_by_its_share():
    strata, shares = ["eating"] * 8 + ["idle"] * 2, {"eating": 0.2, "idle": 0.8}
    score = estimate_proportion([0] * 8 + [1] * 2, "a" * 10, 1, strata, shares)
    assert score.value == pytest.approx(0.8, abs=1e-4)


def test_animals_count_equally():
    assert estimate_proportion([1] * 8 + [0] * 2, "a" * 8 + "bb", 2).value == pytest.approx(0.5)


def test_differences_between_animals_widen_interval_for_larger_herd():
    successes, animals = [1] * 30 + [0] * 10, sorted("abcd" * 10)
    complete, sampled = (estimate_proportion(successes, animals, size) for size in (4, 100))
    assert sampled.low < 0.1 < 0.55 < complete.low
