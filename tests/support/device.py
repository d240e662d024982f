"""Simulated audio, queries on a device database, and a daemon in a child process."""

import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from functools import cache
from itertools import groupby
from pathlib import Path

import numpy as np

from cudlog import load_bundle, recognise
from cudlog.daemon.loop import Daemon
from cudlog.daemon.startup import log_pipe
from cudlog.daemon.timestamping import AudioChunk
from cudlog.errors import StoreError
from cudlog.movements import Heard, JawMovement, Span
from cudlog.store.clock_correction import WallClock
from cudlog.store.reader import open_snapshot
from cudlog.store.rows import ClockRow, StreamRow, generate_uid
from cudlog.store.writer import DeviceStore
from cudlog_trainer.simulation.audio import simulate_cow

SAMPLE_RATE = 22_050
START = "2026-05-31T06:00:00Z"
START_UTC = 1_780_207_200
NETWORK_TIME = WallClock(float(START_UTC), "network")
UNCONFIRMED_TIME = WallClock(1_000_000.0, "unconfirmed")
CLOCK = ClockRow("uid", "pi", "stdin", None, 1000.0, "user")
STREAM = StreamRow("0042", "default@1", ("bite", "chew"), "a.wav")


@cache
def simulate_grazing(duration_s, seed=0):
    """Return int16 samples at SAMPLE_RATE."""
    return simulate_cow(duration_s, "grazing", seed)[0]


def generate_noise(duration_s):
    """Return the hiss of an input with no capsule, at SAMPLE_RATE. It repeats every 10 s."""
    samples = np.random.default_rng(0).normal(0, 30, 10 * SAMPLE_RATE).astype(np.int16)
    return np.resize(samples, duration_s * SAMPLE_RATE)


def write_power_supply(sysfs, name="BAT0", **attributes):
    """Write one entry of a stand-in power_supply class. By default it is a battery in use."""
    directory = sysfs / "class/power_supply" / name
    directory.mkdir(parents=True, exist_ok=True)
    for attribute, value in ({"type": "Battery", "status": "Discharging"} | attributes).items():
        (directory / attribute).write_text(f"{value}\n")


def simulate_minute(index):
    """Return the recognition result of one minute with 80 chews."""
    start_s = 60 * index
    movements = [JawMovement(start_s + 0.75 * n, 0.6, "chew", 0.87, -31.4) for n in range(80)]
    return Heard(movements, [Span(start_s, start_s + 60, "listening", -30)])


def generate_chunks(duration_s, offset_s=0.0):
    samples = simulate_grazing(duration_s)
    for start in range(0, len(samples), 10 * SAMPLE_RATE):
        chunk = samples[start : start + 10 * SAMPLE_RATE]
        yield AudioChunk(chunk.tobytes(), SAMPLE_RATE, 1, "mic", offset_s)


def log_events(config, events, wall_clocks=(NETWORK_TIME,), boot_id="boot", start_s=0.0):
    """Run a microphone daemon in this process. Each commit reads the next of `wall_clocks`."""
    readings = iter(wall_clocks)
    with DeviceStore(config.db, lazy=True) as store:
        clock = ClockRow(generate_uid(), "pi", "microphone", boot_id, *wall_clocks[0])
        bundle = load_bundle("default")
        daemon = Daemon(
            config, bundle, store, clock, lambda: next(readings, wall_clocks[-1]), start_s
        )
        daemon.run(events)


def log_samples(config, samples, start_utc=START_UTC):
    """Run a pipe daemon in this process. `samples` has a column for each channel."""
    with tempfile.TemporaryFile() as file:
        samples.tofile(file)
        file.seek(0)
        channel_count = samples.shape[1] if samples.ndim > 1 else 1
        log_pipe(config, file.fileno(), SAMPLE_RATE, channel_count, start_utc, lambda: False)


def read_movements(database):
    """Return each stored movement as its milliseconds after START, and its kind."""
    sql = "SELECT round((start_utc - ?) * 1000), kind FROM jaw_movements ORDER BY 1"
    return query_database(database, sql, START_UTC)


@cache
def get_expected_movements(duration_s, seed=0):
    """Return what `read_movements` must return for `simulate_grazing` audio that began at START."""
    movements = recognise(simulate_grazing(duration_s, seed), SAMPLE_RATE).movements
    assert len(movements) > duration_s / 4
    return [(round(movement.start_s * 1000), movement.kind) for movement in movements]


def execute_script(database, script):
    """Change a database as another program would."""
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript(script)


def query_database(database, sql, *parameters):
    with open_snapshot(Path(database)) as connection:
        return connection.execute(sql, parameters).fetchall()


def wait_until(condition, timeout_s=90):
    """Return the first true result of `condition`. A database that it reads may not exist yet."""
    deadline_s = time.monotonic() + timeout_s
    while time.monotonic() < deadline_s:
        with suppress(StoreError):
            if result := condition():
                return result
        time.sleep(0.1)
    raise TimeoutError(f"The condition was still false after {timeout_s} s.")


class DaemonProcess:
    """`cudlog run` in a child process, which is killed at the end of the `with` block."""

    def __init__(self, database, *arguments, env=None, stdin=subprocess.PIPE):
        self.database = database
        self._log_file = tempfile.TemporaryFile("a+")  # noqa: SIM115
        command = [sys.executable, "-m", "cudlog", "run", "--db", database, *arguments]
        self.process = subprocess.Popen(
            list(map(str, command)), stdin=stdin, stderr=self._log_file, env=env, bufsize=0
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._log_file, self.process:
            self.process.kill()

    @property
    def log(self):
        self._log_file.seek(0)
        return self._log_file.read()

    @property
    def child_pids(self):
        pid = self.process.pid
        return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))

    def write_samples(self, samples):
        data = memoryview(samples.tobytes())
        while data:
            data = data[self.process.stdin.write(data) :]

    def close_stdin(self):
        """End the input, and return the exit status."""
        self.process.stdin.close()
        return self.process.wait(60)

    def terminate(self):
        """Send SIGTERM, and return the exit status."""
        self.process.terminate()
        return self.process.wait(60)

    def query_database(self, sql, *parameters):
        return query_database(self.database, sql, *parameters)

    def read_states(self):
        """Return the span states in time order, without consecutive duplicates."""
        rows = self.query_database("SELECT state FROM spans ORDER BY start_ms")
        return [state for (state,), _ in groupby(rows)]

    def wait_for_state(self, state):
        wait_until(lambda: self.read_states()[-1:] == [state])

    def wait_until_committed(self, time_s):
        wait_until(
            lambda: self.query_database("SELECT 1 FROM spans WHERE end_ms >= ?", time_s * 1000)
        )
