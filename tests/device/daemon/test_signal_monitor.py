import numpy as np
import pytest

from cudlog.daemon.signal_monitor import SignalMonitor, is_steady
from cudlog.movements import JawMovement

RATE = 4000
TIMES_S = np.arange(10 * RATE) / RATE
WHITE = np.random.default_rng(0).normal(0, 30, len(TIMES_S))
HISS = WHITE.astype(np.int16)
BREATHING = (WHITE * (1 + np.sin(np.pi * TIMES_S / 2) ** 4)).astype(np.int16)
CHEWS = [JawMovement(0.75 * index, 0.6, "chew", 0.9, -30) for index in range(13)]


def add_minutes(monitor, samples, duration_min):
    for _ in range(6 * duration_min):
        monitor.add_audio(samples, RATE, [])
    return monitor.fault


@pytest.mark.parametrize(
    "noise",
    [WHITE, WHITE + 5000, WHITE.cumsum() / 3, WHITE + 3000 * np.sin(2 * np.pi * 50 * TIMES_S)],
    ids=["hiss", "offset", "drift", "hum"],
)
def test_open_input_is_steady(noise):
    assert is_steady(noise.astype(np.int16), RATE)


def test_steady_noise_from_boot_is_fault_after_10_minutes():
    monitor = SignalMonitor(is_boot=True)
    assert [add_minutes(monitor, HISS, 9), add_minutes(monitor, HISS, 1)] == [None, "noise only"]


@pytest.mark.slow
def test_steady_noise_after_chewing_is_fault_after_2_hours():
    monitor = SignalMonitor(is_boot=True)
    monitor.add_audio(HISS, RATE, CHEWS)
    assert [add_minutes(monitor, HISS, 119), add_minutes(monitor, HISS, 1)] == [None, "noise only"]


def test_restart_during_rest_is_not_fault():
    assert add_minutes(SignalMonitor(is_boot=False), HISS, 60) is None


@pytest.mark.slow
def test_rest_is_fault_only_after_4_hours():
    monitor = SignalMonitor(is_boot=True)
    assert add_minutes(monitor, BREATHING, 239) is None
    assert add_minutes(monitor, BREATHING, 1) == "no chewing"


def test_one_click_does_not_clear_fault():
    monitor = SignalMonitor(is_boot=True)
    add_minutes(monitor, HISS, 20)
    monitor.add_audio(BREATHING, RATE, CHEWS[:1])
    assert monitor.fault == "noise only"


def test_chewing_clears_fault():
    monitor = SignalMonitor(is_boot=True)
    add_minutes(monitor, HISS, 20)
    monitor.add_audio(BREATHING, RATE, CHEWS)
    assert monitor.fault is None
