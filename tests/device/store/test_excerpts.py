import numpy as np
import pytest

from cudlog.store.excerpts import create_movements, find_offset_ms


def simulate_chews(count, seed):
    """Rumination is the most regular activity, so it matches by chance most easily."""
    rng = np.random.default_rng(seed)
    starts_ms = np.cumsum(rng.normal(770, 50, count)).astype(int)
    return create_movements(zip(starts_ms, rng.normal(-300, 20, count).astype(int), strict=True))


@pytest.mark.parametrize("seed", range(10))
def test_find_offset_locates_excerpt_in_either_order(seed):
    rng, reference = np.random.default_rng(seed), simulate_chews(5000, seed)
    excerpt = reference[rng.integers(10, 4900) :][:80].copy()
    offset_ms = excerpt["start_ms"][0] - 300
    excerpt["start_ms"] += rng.integers(-30, 30, 80) - offset_ms
    excerpt["energy_cb"] += rng.integers(-5, 5, 80)
    assert find_offset_ms(reference, excerpt) == pytest.approx(offset_ms, abs=20)
    assert find_offset_ms(excerpt, reference) == pytest.approx(-offset_ms, abs=20)


@pytest.mark.parametrize("count", [0, 10, 15, 25, 40, 80, 1000])
def test_find_offset_rejects_unrelated_rumination(count):
    reference = simulate_chews(5000, 0)
    offsets = {find_offset_ms(reference, simulate_chews(count, seed)) for seed in range(1, 6)}
    assert offsets == {None}
