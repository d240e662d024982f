import pytest

from cudlog.units import DAY_S, HOUR_S
from support.timeline import (
    RESTING_DB,
    convert_hours,
    log_device,
    read_days_timeline,
    simulate_cycles,
)


@pytest.mark.parametrize("gain_db", [-20, -10, 20])
def test_gain_change_between_boots_is_not_a_loss(herd, gain_db):
    cow = simulate_cycles(1)
    log_device(herd, cow, DAY_S, gaps=convert_hours((11.9, 24)))
    log_device(herd, cow, DAY_S, gaps=convert_hours((0, 11.9)), gain_db=gain_db)
    timeline = read_days_timeline(herd, 0, 1)
    assert not timeline.halter_losses
    assert len(timeline.rumination) == len(timeline.eating) == 8


def test_loss_at_reboot_is_not_a_gain_change(herd):
    cow, off = simulate_cycles(1), convert_hours((12, 24))
    log_device(herd, cow, DAY_S, gaps=off)
    settings = {"silent_cow": off, "neighbour_db": -20, "off_db": RESTING_DB - 4}
    log_device(herd, cow, DAY_S, gaps=convert_hours((0, 12)), **settings)
    [loss] = read_days_timeline(herd, 0, 1).halter_losses
    assert loss.end_s - loss.start_s == pytest.approx(12 * HOUR_S, rel=0.03)
