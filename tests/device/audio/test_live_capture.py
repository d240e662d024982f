"""`run` and `check` through the real PortAudio, with a PulseAudio server as the microphone."""

import json
import os
import signal
import socket
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from cudlog import recognise
from cudlog.config import Config
from cudlog.daemon.sources import read_microphone
from cudlog.daemon.timestamping import AudioGap
from support.cli import assert_cli_error, run_cli, run_cli_process
from support.device import SAMPLE_RATE, DaemonProcess, simulate_grazing, wait_until
from support.environment import require
from support.microphone import HAS_VIRTUAL_MICROPHONE, VirtualMicrophone

require(HAS_VIRTUAL_MICROPHONE, "needs pulseaudio, pulseaudio-utils, libasound2-plugins, PyAudio")

pytestmark = pytest.mark.slow


@pytest.fixture
def database(tmp_path):
    return tmp_path / "cow.db"


@pytest.fixture
def microphone():
    with VirtualMicrophone() as microphone:
        yield microphone


@pytest.fixture
def listening_daemon(microphone, database):
    start_grazing(microphone)
    with DaemonProcess(database, "--device", "vmic", env=microphone.env) as daemon:
        daemon.wait_for_state("listening")
        yield daemon


def start_grazing(microphone):
    microphone.plug_in()
    microphone.play_audio(simulate_grazing(90))


def assert_recovery(daemon, fault_state):
    """Assert that listening resumes after `fault_state`, with no gap or leaked process."""
    wait_until(lambda: fault_state in daemon.read_states())
    daemon.wait_for_state("listening")
    assert len(daemon.child_pids) == 1
    assert daemon.terminate() == 0
    assert len(daemon.log.splitlines()) < 20
    spans = daemon.query_database("SELECT start_ms, end_ms FROM spans ORDER BY start_ms")
    assert [start_ms for start_ms, _ in spans[1:]] == [end_ms for _, end_ms in spans[:-1]]


def test_run_logs_each_channel_at_true_times(database, tmp_path):
    duration_s = 12
    audio_by_animal = {"a": simulate_grazing(duration_s, 1), "b": simulate_grazing(duration_s, 2)}
    config_path = tmp_path / "barn.toml"
    config_path.write_text('device = "vmic"\n[channels]\n1 = "a"\n2 = "b"\n')
    with VirtualMicrophone(channel_count=2) as microphone:
        microphone.plug_in()
        with DaemonProcess(database, "--config", config_path, env=microphone.env) as daemon:
            daemon.wait_for_state("silent")
            before_utc = time.time()
            microphone.play_audio(np.stack(list(audio_by_animal.values()), axis=1))
            microphone.player.wait()
            after_utc = time.time()
            assert daemon.terminate() == 0
    # Playback began at an unknown time while the player ran, so the best offset is scored.
    offsets_s = np.arange(before_utc - 0.5, after_utc - duration_s + 1, 0.02)
    for animal, samples in audio_by_animal.items():
        sql = "SELECT start_utc FROM jaw_movements WHERE animal = ?"
        estimated = np.ravel(daemon.query_database(sql, animal))
        reference = [movement.start_s for movement in recognise(samples, SAMPLE_RATE).movements]
        errors_s = estimated[:, None] - reference
        match_count = max((abs(errors_s - offset_s) < 0.12).sum() for offset_s in offsets_s)
        assert match_count >= 0.8 * max(len(reference), len(estimated)) > 5


def test_run_reopens_only_same_input_after_unplug(listening_daemon, microphone):
    microphone.define_inputs(**{"a-vmic": "other"})  # matches the word "vmic", and takes its index
    microphone.unplug()
    start_grazing(microphone)
    wait_until(lambda: "one of: 'a-vmic'" in listening_daemon.log)
    microphone.define_inputs(**{"a-vmic": "other", "vmic": "mic"})
    assert_recovery(listening_daemon, "absent")
    assert listening_daemon.query_database("SELECT name FROM streams") == [("vmic",)]


def test_run_recovers_from_frozen_driver(listening_daemon, microphone):
    microphone.suspend_server()
    listening_daemon.wait_for_state("frozen")
    microphone.resume_server()
    assert_recovery(listening_daemon, "frozen")


def test_run_recovers_from_capture_crash(listening_daemon):
    os.kill(listening_daemon.child_pids[0], signal.SIGSEGV)
    assert_recovery(listening_daemon, "crashed")


def test_capture_process_exits_when_daemon_is_killed(listening_daemon):
    [capture_pid] = listening_daemon.child_pids
    listening_daemon.process.kill()
    assert wait_until(lambda: not Path(f"/proc/{capture_pid}/fd/1").exists())


def test_run_notifies_systemd_until_microphone_appears(microphone, database):
    with closing(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)) as systemd:
        systemd.bind(f"{microphone.directory}/notify")
        systemd.settimeout(60)
        environment = microphone.env | {"NOTIFY_SOCKET": systemd.getsockname()}
        with DaemonProcess(database, "--wait", env=environment):
            assert [systemd.recv(999) for _ in range(2)] == [b"READY=1", b"WATCHDOG=1"]
            assert systemd.recv(999).startswith(b"STATUS=Waiting for microphone")
            start_grazing(microphone)
            assert wait_until(lambda: systemd.recv(999).startswith(b"STATUS=Listening"))


def test_run_controls_led(microphone, database, tmp_path):
    for name, text in (("max_brightness", "255"), ("brightness", "0"), ("trigger", "mmc0")):
        (tmp_path / name).write_text(text)
    config_path = tmp_path / "led.toml"
    config_path.write_text(f'led = "{tmp_path}"')
    with DaemonProcess(database, "--config", config_path, env=microphone.env):
        wait_until(lambda: (tmp_path / "brightness").read_text() == "255")
        assert (tmp_path / "trigger").read_text() == "none"


def test_status_reports_absent_microphone(microphone, database):
    with DaemonProcess(database, env=microphone.env) as daemon:
        daemon.wait_for_state("absent")
        result = run_cli("status", "--db", database, "--json")
    assert (result.returncode, json.loads(result.stdout)["state"]) == (4, "waiting for microphone")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [(["status", "--json"], '"listening"'), (["check", "--seconds", 1], "The daemon is running")],
    ids=["status", "check"],
)
def test_diagnostics_do_not_open_microphone_of_daemon(listening_daemon, arguments, expected):
    # The command does not get the environment that points to the PulseAudio server.
    assert expected in run_cli(*arguments, "--db", listening_daemon.database, check=True).stdout


def test_constant_signal_ends_with_silent_gap(microphone, monkeypatch):
    microphone.plug_in()
    for name, value in microphone.env.items():
        monkeypatch.setenv(name, value)
    with closing(read_microphone(Config(), lambda: False, stuck_timeout_s=1)) as events:
        assert next(event for event in events if isinstance(event, AudioGap)).reason == "silent"


@pytest.mark.parametrize(
    ("device", "message"), [("USB", "No audio input matches device 'USB'"), ("mic", "Several")]
)
def test_run_rejects_device_before_creating_files(microphone, database, device, message):
    microphone.define_inputs(**{"mic-left": "mic", "mic-right": "other"})
    microphone.plug_in()
    result = run_cli_process("run", "--db", database, "--device", device, env=microphone.env)
    assert_cli_error(result, message, "'mic-left', 'mic-right'")
    assert not list(database.parent.iterdir())


@pytest.mark.parametrize(
    ("level_db", "exit_status", "advice"),
    [
        (-35, 0, "The gain is good"),
        (-9, 0, "lower the gain"),
        (-66, 0, "raise the gain"),
        (-200, 1, "The signal is silent"),
    ],
)
def test_check_advises_on_gain(microphone, database, level_db, exit_status, advice):
    samples = simulate_grazing(35)
    samples = samples / samples.std() * 32768 * 10 ** (level_db / 20)
    microphone.plug_in()
    microphone.play_audio(samples.clip(-32768, 32767).round().astype(np.int16))
    result = run_cli("check", "--db", database, "--seconds", 3, env=microphone.env)
    assert (result.returncode, advice in result.stdout) == (exit_status, True), result.stdout
    assert not list(database.parent.iterdir())


def test_check_continues_after_failure(microphone, database):
    database.write_text("not a database" * 99)
    result = run_cli("check", "--db", database, env=microphone.env)
    failed = [line.split()[1] for line in result.stdout.splitlines() if line.startswith("FAILED")]
    assert (result.returncode, failed) == (1, ["storage", "microphone"])
