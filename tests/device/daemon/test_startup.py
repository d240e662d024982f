from functools import partial
from importlib.util import find_spec
from itertools import groupby

import numpy as np
import pytest

from cudlog.config import Config
from cudlog.daemon import startup
from cudlog.store.clock_correction import WallClock
from cudlog.system.hardware import read_boot_id
from support.device import (
    SAMPLE_RATE,
    START_UTC,
    get_expected_movements,
    log_samples,
    query_database,
    read_movements,
    simulate_grazing,
)
from support.environment import require


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cow.db"


def test_empty_pipe_logs_nothing(path):
    log_samples(Config(db=path), np.zeros(0, np.int16))
    assert read_movements(path) == []


def test_each_channel_is_logged_for_its_animal(path):
    samples = np.stack([simulate_grazing(10, seed) for seed in range(3)], axis=1)
    log_samples(Config(db=path, channels={1: "a", 3: "c"}), samples)
    for animal, seed in (("a", 0), ("c", 2)):
        kinds = query_database(path, "SELECT kind FROM jaw_movements WHERE animal = ?", animal)
        assert kinds == [(kind,) for _, kind in get_expected_movements(10, seed)]


def test_silent_or_saturated_signal_is_not_listening(path):
    clipped = np.random.default_rng(0).choice(np.int16([-32768, 32767]), 10 * SAMPLE_RATE)
    parts = [simulate_grazing(10), np.zeros_like(clipped), simulate_grazing(10), clipped]
    log_samples(Config(db=path), np.concatenate([*parts, simulate_grazing(10)]))
    rows = query_database(path, "SELECT state FROM spans ORDER BY start_ms")
    expected = ["listening", "silent", "listening", "saturated", "listening"]
    assert [state for (state,), _ in groupby(rows)] == expected


@pytest.mark.parametrize(("first_trust", "warning_count"), [("network", 0), ("unconfirmed", 2)])
def test_restart_warns_only_if_boot_is_unconfirmed(
    path, monkeypatch, caplog, first_trust, warning_count
):
    require(find_spec("pyaudio") and read_boot_id(), "needs PyAudio and a boot ID")
    for trust in (first_trust, "unconfirmed"):
        monkeypatch.setattr(startup, "read_wall_clock", partial(WallClock, START_UTC, trust))
        startup.log_microphone(Config(db=path), should_stop=lambda: True, wait=True)
    assert caplog.text.count("The time is unconfirmed") == warning_count
