import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cudlog_herd.bouts import EATING, RUMINATION
from cudlog_trainer.simulation.timeline import simulate_day

DAY_ARGUMENTS = st.tuples(st.integers(0, 2**32), st.floats(0, 600), st.floats(0, 600))


@settings(max_examples=15)
@given(DAY_ARGUMENTS)
def test_simulate_day_has_requested_totals(arguments):
    day = simulate_day(*arguments)
    totals_min = day.sum_minutes(RUMINATION), day.sum_minutes(EATING)
    assert totals_min == pytest.approx(arguments[1:], abs=1e-6)


@settings(max_examples=15)
@given(DAY_ARGUMENTS)
def test_simulated_movements_do_not_overlap(arguments):
    day = simulate_day(*arguments)
    assert np.all(day.start_s[1:] >= (day.start_s + day.duration_s)[:-1])


def test_simulate_day_is_deterministic():
    assert np.array_equal(simulate_day(3).start_s, simulate_day(3).start_s)


def test_simulate_day_rejects_totals_above_duration():
    with pytest.raises(ValueError, match="duration_s=3600"):
        simulate_day(0, 40, 40, duration_s=3600)
