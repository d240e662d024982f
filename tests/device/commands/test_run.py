"""`cudlog run --stdin` with real pipes, signals and disks."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from cudlog.config import Config
from cudlog.errors import StoreError
from cudlog.store.writer import DeviceStore
from support.cli import assert_cli_error, run_cli, run_cli_process
from support.device import (
    SAMPLE_RATE,
    START,
    START_UTC,
    DaemonProcess,
    get_expected_movements,
    log_samples,
    query_database,
    read_movements,
    simulate_grazing,
    wait_until,
)
from support.environment import require

require(sys.platform == "linux", "needs Linux")

PIPE_OPTIONS = ("--stdin", "--rate", SAMPLE_RATE, "--start", START)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cow.db"


@pytest.fixture
def small_disk(tmp_path):
    command = ["mount", "-t", "tmpfs", "-o", "size=3m", "tmpfs", tmp_path]
    require(subprocess.run(command, capture_output=True).returncode == 0, "needs to mount a tmpfs")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


@pytest.fixture(autouse=True)
def restore_signal_handlers():
    numbers = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
    handlers = {number: signal.getsignal(number) for number in numbers}
    yield
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.mark.slow
def test_audio_on_small_disk_leaves_room_for_movements(small_disk):
    subprocess.run(["mount", "-o", "remount,size=6m", small_disk], check=True)
    config = Config(db=small_disk / "cow.db", audio_mb=1000, min_free_mb=0)
    log_samples(config, simulate_grazing(90))
    paths = sorted(config.get_directory("audio").iterdir())
    assert paths[-1].name == "000009-20260531T060120Z-channel1.flac"
    assert shutil.disk_usage(small_disk).free >= 5_000_000
    assert read_movements(config.db) == get_expected_movements(90)


def fill_disk(directory):
    with suppress(OSError), (directory / "filler").open("wb", buffering=0) as file:
        while True:
            file.write(bytes(4096))


@pytest.mark.slow
def test_pipe_is_logged_as_recognised(path):
    data = simulate_grazing(35).tobytes() + b"x"  # it ends within a sample
    run_cli_process("run", "--db", path, "--animal", "0042", *PIPE_OPTIONS, input=data, check=True)
    assert read_movements(path) == get_expected_movements(35)
    assert query_database(path, "SELECT animal FROM streams") == [("0042",)]
    spans = query_database(path, "SELECT start_ms, end_ms, state FROM spans")
    assert spans == [(0, 35_000, "listening")]


@pytest.mark.slow
def test_start_is_read_in_given_zone(path):
    options = *PIPE_OPTIONS[:-1], "2026-05-31 07:00", "--tz", "Europe/Dublin", "--channels", 2
    data = simulate_grazing(10).repeat(2).tobytes()
    run_cli_process("run", "--db", path, *options, input=data, check=True)
    assert read_movements(path) == get_expected_movements(10)


@pytest.mark.slow
def test_run_works_with_closed_stderr(path):
    data = simulate_grazing(10).tobytes()
    run_cli_process("run", "--db", path, *PIPE_OPTIONS, input=data, preexec_fn=lambda: os.close(2))
    assert read_movements(path) == get_expected_movements(10)


@pytest.mark.slow
def test_run_needs_no_extra(path):
    program = (
        "import sys; sys.modules.update(tensorflow=None, keras=None, scipy=None, pyaudio=None);"
        "from cudlog.cli import main; main()"
    )
    command = [sys.executable, "-c", program, "run", "--db", path, *map(str, PIPE_OPTIONS)]
    subprocess.run(command, input=simulate_grazing(10).tobytes(), check=True)
    assert read_movements(path) == get_expected_movements(10)


def test_microphone_names_missing_extra(path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyaudio", None)
    assert_cli_error(run_cli("run", "--db", path), "[mic]")


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_stop_signal_commits_all_audio(path, number):
    with DaemonProcess(path, *PIPE_OPTIONS) as daemon:
        daemon.write_samples(simulate_grazing(35))
        daemon.process.send_signal(number)
        assert daemon.process.wait(60) == 0
    assert read_movements(path) == get_expected_movements(35)


@pytest.mark.slow
def test_restart_after_kill_loses_under_15_s(path):
    with DaemonProcess(path, *PIPE_OPTIONS) as daemon:
        daemon.write_samples(simulate_grazing(35)[: 30 * SAMPLE_RATE - 1])  # just before a commit
        daemon.wait_until_committed(15)
    committed, expected = read_movements(path), get_expected_movements(35)
    assert committed == expected[: len(committed)]
    assert len(committed) >= sum(start_ms < 15_000 for start_ms, _ in expected)
    log_samples(Config(db=path), simulate_grazing(10), START_UTC + 3600)
    later = [(start_ms + 3_600_000, kind) for start_ms, kind in get_expected_movements(10)]
    assert read_movements(path) == committed + later


@pytest.mark.slow
def test_second_daemon_is_rejected(path):
    with DeviceStore(path):
        assert_cli_error(run_cli_process("run", "--db", path, *PIPE_OPTIONS), "already writing")


@pytest.mark.slow
def test_memory_limit_gives_error_exit(path, tmp_path):
    (tmp_path / "c.toml").write_text("max_memory_mb = 10")
    options = "--config", tmp_path / "c.toml", "--db", path, *PIPE_OPTIONS
    result = run_cli_process("run", *options, input=simulate_grazing(10).tobytes())
    assert_cli_error(result, "max_memory_mb is 10")


@pytest.mark.slow
@pytest.mark.parametrize("full_at_s", [0, 10])
def test_full_disk_loses_no_movements(small_disk, path, full_at_s):
    samples = simulate_grazing(90)
    if not full_at_s:
        fill_disk(small_disk)
    with DaemonProcess(path, *PIPE_OPTIONS) as daemon:
        if full_at_s:
            daemon.write_samples(samples[: full_at_s * SAMPLE_RATE])
            daemon.wait_until_committed(5)
            fill_disk(small_disk)
        daemon.write_samples(samples[full_at_s * SAMPLE_RATE : 70 * SAMPLE_RATE])
        wait_until(lambda: "kept in memory" in daemon.log)
        assert "disk full" in run_cli("status", "--db", path).stdout
        (small_disk / "filler").unlink()
        daemon.write_samples(samples[70 * SAMPLE_RATE :])
        assert daemon.close_stdin() == 0
        assert "caught up" in daemon.log
    assert read_movements(path) == get_expected_movements(90)


def test_stop_on_full_disk_reports_lost_movements(small_disk, path):
    log_samples(Config(db=path), simulate_grazing(10))
    fill_disk(small_disk)
    with pytest.raises(StoreError, match=r"were lost.*space"):
        log_samples(Config(db=path), simulate_grazing(10))
    assert read_movements(path) == get_expected_movements(10)


@pytest.mark.slow
def test_database_of_killed_daemon_is_readable_on_read_only_disk(small_disk, tmp_path_factory):
    path = tmp_path_factory.mktemp("device") / "cow.db"
    with DaemonProcess(path, *PIPE_OPTIONS) as daemon:
        daemon.write_samples(simulate_grazing(10))
        daemon.wait_until_committed(5)
    shutil.copytree(path.parent, small_disk / "card")
    subprocess.run(["mount", "-o", "remount,ro", small_disk], check=True)
    assert read_movements(small_disk / "card" / "cow.db") == read_movements(path) != []


def test_pipe_must_have_configured_channels(path, tmp_path):
    (tmp_path / "c.toml").write_text('[channels]\n3 = "c"\n')
    result = run_cli("run", "--config", tmp_path / "c.toml", "--db", path, *PIPE_OPTIONS)
    assert_cli_error(result, "channel 3", "--channels")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--stdin"], "--rate"),
        (["--stdin", "--rate", 48], "8000"),
        (["--start", START], "--stdin"),
        ([*PIPE_OPTIONS, "--device", "USB"], "Give one"),
        ([*PIPE_OPTIONS[:-1], "2026-05-31 06:00"], "no time zone"),
        ([*PIPE_OPTIONS, "--tz", "Mars"], "Unknown time zone"),
        ([*PIPE_OPTIONS, "--animal", ""], "--animal is empty"),
        ([*PIPE_OPTIONS, "--config", "missing.toml"], "missing.toml"),
    ],
)
def test_invalid_option_creates_no_file(path, arguments, message):
    assert_cli_error(run_cli("run", "--db", path, *arguments), message)
    assert not list(path.parent.iterdir())


@pytest.mark.slow
def test_unknown_model_creates_no_file(path):
    result = run_cli_process("run", "--db", path, *PIPE_OPTIONS, "--model", "missing")
    assert_cli_error(result, "no model 'missing'")
    assert not list(path.parent.iterdir())
