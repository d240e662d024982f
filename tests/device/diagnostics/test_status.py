import os
import time

import pytest

from cudlog.config import Config
from cudlog.daemon.timestamping import AudioChunk, AudioGap
from cudlog.diagnostics.self_test import run_checks
from cudlog.diagnostics.status import describe_state, read_status
from cudlog.store.clock_correction import WallClock
from cudlog.store.writer import DeviceStore
from cudlog.system.hardware import read_boot_id
from cudlog.system.uptime import get_uptime_s
from support.device import (
    SAMPLE_RATE,
    execute_script,
    generate_chunks,
    generate_noise,
    get_expected_movements,
    log_events,
)
from support.environment import require

require(read_boot_id(), "needs Linux")

MIDNIGHT_UTC = time.mktime((2026, 5, 31, 0, 0, 0, 0, 0, -1))


@pytest.fixture
def config(tmp_path):
    return Config(db=tmp_path / "cow.db", animal="0042", min_free_mb=0)


def log_current_boot(config, events, start_s=0.0, origin_utc=MIDNIGHT_UTC):
    log_events(config, events, [WallClock(origin_utc, "network")], read_boot_id(), start_s)


def reset_start_time(config):
    """Make the running writer appear to have started long ago."""
    os.utime(f"{config.db}.cudlog", (0, 0))


def observe_daemon(config, events, observe, start_s=0.0):
    """Return the result of calling `observe` after `events`, while the daemon still runs."""
    results = []

    def generate_events():
        yield from events
        reset_start_time(config)
        results.append(observe())

    log_current_boot(config, generate_events(), start_s)
    return results[0]


def test_state_is_stopped_without_writer(config):
    log_current_boot(config, generate_chunks(10))
    status = read_status(config, 10)
    assert (status.state, status.channels[0].animal) == ("stopped", "0042")


@pytest.mark.slow
def test_steady_noise_is_noise_only(config):
    chunks = [AudioChunk(generate_noise(10).tobytes(), SAMPLE_RATE, 1, "mic", 0)] * 62
    status = observe_daemon(config, chunks, lambda: read_status(config, 620))
    assert describe_state(status).startswith("noise only. The input has only steady noise.")
    assert status.channels[0].last_chewing_age_s is None
    assert read_status(config, 620).warnings[0].startswith("Channel 1: The input has only")


@pytest.mark.slow
def test_steady_rest_after_restart_is_listening(config):
    log_current_boot(config, generate_chunks(30))
    chunks = [AudioChunk(generate_noise(10).tobytes(), SAMPLE_RATE, 1, "mic", 40)] * 62
    assert observe_daemon(config, chunks, lambda: read_status(config, 660), 40).state == "listening"


def test_rest_is_listening_and_gives_age_of_last_chewing(config):
    rest = [AudioChunk(generate_noise(10).tobytes(), SAMPLE_RATE, 1, "mic", 0)] * 3
    status = observe_daemon(config, [*generate_chunks(30), *rest], lambda: read_status(config, 60))
    assert status.state == "listening"
    assert status.channels[0].last_chewing_age_s == pytest.approx(30, abs=3)


def test_state_is_starting_before_first_commit(config):
    log_current_boot(config, generate_chunks(10))
    with DeviceStore(config.db):
        assert read_status(config, 600).state == "starting"


def test_state_is_stalled_when_last_commit_is_old(config):
    log_current_boot(config, generate_chunks(10))
    with DeviceStore(config.db):
        reset_start_time(config)
        status = read_status(config, 610)
    assert (status.state, status.last_audio_age_s) == ("stalled", 600)


@pytest.mark.parametrize(
    ("reason", "expected"),
    [
        ("absent", "waiting for microphone (absent). Capture's message."),
        ("frozen", "waiting for microphone (frozen). Capture's message."),
        ("overflow", "losing audio (overflow). The capture buffer overran"),
        ("backlog", "losing audio (backlog). The daemon fell over 20 s behind"),
    ],
)
def test_description_names_cause_of_gap(config, reason, expected):
    events = [AudioGap(10, reason, "Capture's message.")]
    description = observe_daemon(config, events, lambda: describe_state(read_status(config, 10)))
    assert description.startswith(expected)
    assert "cable" not in description


def test_description_names_cause_of_failed_commit(config):
    def generate_events():
        yield AudioGap(10, "absent", "")
        execute_script(
            config.db,
            "CREATE TRIGGER t BEFORE INSERT ON spans BEGIN SELECT raise(ABORT, 'denied'); END",
        )
        yield AudioGap(100, "absent", "")

    def describe_then_repair():
        execute_script(config.db, "DROP TRIGGER t")
        return describe_state(read_status(config, 100))

    description = observe_daemon(config, generate_events(), describe_then_repair)
    assert description.startswith(f"stalled. Cannot use {config.db}: denied.")


@pytest.mark.slow
def test_check_names_fault_of_running_daemon(config):
    now_s = get_uptime_s()
    events = [AudioGap(now_s + 60, "overflow", "")]
    results = observe_daemon(config, events, lambda: list(run_checks(config, 0, len)), now_s)
    assert results[-1].outcome == "FAILED"
    assert "losing audio (overflow). The capture buffer overran" in results[-1].message


def test_intermittent_loss_gives_warning(config):
    log_current_boot(config, [AudioGap(120, "overflow", ""), *generate_chunks(10, 120)])
    [warning] = read_status(config, 130).warnings
    assert warning.startswith("2.0 min of audio was lost today (overflow).")


def test_totals_start_at_local_midnight(config):
    events = [*generate_chunks(90), AudioGap(210, "absent", "")]
    log_current_boot(config, events, 0, MIDNIGHT_UTC - 30)
    log_current_boot(config, [AudioGap(330, "frozen", "")], 270, MIDNIGHT_UTC - 30)
    status = read_status(config, 330)
    [channel] = status.channels
    expected_count = sum(start_ms >= 30_000 for start_ms, _ in get_expected_movements(90))
    assert sum(channel.movements.values()) == expected_count
    assert (channel.listened_min, status.last_audio_age_s) == (1, 240)
    assert channel.gaps_min == {"absent": 2, "stopped": 1, "frozen": 1}
