import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from cudlog_herd.timeline.array_statistics import compute_quantile, find_runs


@given(arrays("f8", (3, 7), elements=st.floats(-99, 99) | st.just(np.nan)), st.floats(0, 1))
def test_compute_quantile_equals_numpy(values, fraction):
    values[:, 0] = 1
    expected = np.nanquantile(values, fraction, axis=1)
    np.testing.assert_allclose(compute_quantile(values, fraction), expected, atol=1e-9)


def test_find_runs_includes_runs_at_both_ends():
    assert find_runs(np.array([1, 1, 0, 1], bool)) == [(0, 2), (3, 4)]
