import numpy as np
import pytest

from cudlog.units import HOUR_S
from cudlog_herd.bouts.features import measure_rhythm
from cudlog_herd.bouts.periodic_noise import detect_periodic_noise
from cudlog_trainer.simulation.false_events import generate_ticks
from cudlog_trainer.simulation.timeline import simulate_activity


def test_jittered_ticks_are_periodic_noise():
    times_s = generate_ticks(np.random.default_rng(0), HOUR_S, 0.7, 0.14, missed_fraction=0.2)
    rhythm = measure_rhythm(times_s)
    assert detect_periodic_noise(times_s, rhythm)[rhythm.movement_cells].all()


@pytest.mark.parametrize("loop_s", [10, 20, 60])
def test_looped_grazing_is_not_periodic_noise(loop_s):
    offsets_s = simulate_activity("grazing", loop_s).start_s
    times_s = (offsets_s + np.arange(0, HOUR_S, loop_s)[:, None]).ravel()
    assert not detect_periodic_noise(times_s, measure_rhythm(times_s)).any()
