"""The measurements in docs/device.md: python tests/benchmarks/device_trials.py --help

Needs Linux, the public data (CUDLOG_DATA) and, for `live` and `recovery`, PulseAudio.
Each trial prints its results, and exits 1 if one exceeds its limit.
"""

import fcntl
import os
import random
import resource
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import click
import numpy as np
import soundfile
import soxr

sys.path.insert(0, str(Path(__file__).parents[1]))

from cudlog import recognise
from cudlog.formats.datetimes import format_time
from cudlog.units import DAY_H, DAY_S, HOUR_S
from support.device import SAMPLE_RATE, START_UTC, DaemonProcess, query_database, wait_until
from support.environment import SHARED_DATA
from support.microphone import VirtualMicrophone


def read_grazing_audio(duration_s, channel_count=1):
    """Return continuous grazing, with shape (samples, channels). The channels are 200 s apart."""
    paths = sorted((SHARED_DATA / "jaw-movements" / "audios").glob("*.wav"))
    samples = np.concatenate([soundfile.read(path, dtype="int16")[0] for path in paths])
    columns = [
        np.resize(np.roll(samples, -200 * SAMPLE_RATE * index), duration_s * SAMPLE_RATE)
        for index in range(channel_count)
    ]
    return np.stack(columns, axis=1)


def read_process_counter(pid, file_name, key):
    lines = Path(f"/proc/{pid}/{file_name}").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(key))


def read_memory_mb(pid, key):
    return read_process_counter(pid, "status", key) * 1024 / 1e6


def read_cpu_s(pid):
    paths = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in paths) / 1e9


def write_config(directory, channel_count, settings=""):
    """Write a config with one animal per channel, and return the options that select it."""
    channels = "".join(f'{number} = "cow{number}"\n' for number in range(1, channel_count + 1))
    (directory / "barn.toml").write_text(f"{settings}\n[channels]\n{channels}")
    return "--config", directory / "barn.toml"


def start_pipe_daemon(directory, *options, start_utc=START_UTC, sample_rate=SAMPLE_RATE):
    pipe_options = "--stdin", "--rate", sample_rate, "--start", format_time(start_utc)
    return DaemonProcess(directory / "d.db", *pipe_options, *options)


def report_result(name, value, unit, limit):
    click.echo(f"{name}: {value:.3g} {unit} (limit {limit})")
    if value > limit:
        click.get_current_context().meta["limit_exceeded"] = True


@click.group()
@click.pass_context
def main(context):
    """Measure the daemon. Databases are written under TMPDIR."""
    context.obj = Path(context.with_resource(tempfile.TemporaryDirectory()))


@main.result_callback()
@click.pass_context
def set_exit_status(context, _):
    context.exit(int("limit_exceeded" in context.meta))


@main.command("live")
@click.option("--channels", "channel_count", default=1)
@click.option("--seconds", "duration_s", default=120)
@click.option("--audio", is_flag=True, help="Keep continuous audio and clips.")
@click.pass_obj
def measure_live_load(directory, channel_count, duration_s, audio):
    """CPU and memory at 48 kHz, including the capture process."""
    settings = "audio_mb = 10\nclips_mb = 10\nclip_every_min = 1" if audio else ""
    options = write_config(directory, channel_count, settings)
    with VirtualMicrophone(channel_count) as microphone:
        microphone.plug_in()
        microphone.play_audio(read_grazing_audio(duration_s + 40, channel_count))
        with DaemonProcess(directory / "d.db", *options, env=microphone.env) as daemon:
            daemon.wait_for_state("listening")
            time.sleep(2)
            pids = [daemon.process.pid, *daemon.child_pids]
            initial_cpu_s = np.array(list(map(read_cpu_s, pids)))
            time.sleep(duration_s)
            loads_pct = 100 * (list(map(read_cpu_s, pids)) - initial_cpu_s) / duration_s
            peaks_mb = np.array([read_memory_mb(pid, "VmHWM") for pid in pids])
            assert daemon.read_states()[1:] == ["listening"], daemon.read_states()
    click.echo(f"daemon, capture: {loads_pct.round(2)} % and {peaks_mb.round(1)} MB")
    report_result("CPU", sum(loads_pct), "% of one core", 1 if channel_count == 1 else 4)
    report_result("Peak resident memory", sum(peaks_mb), "MB", 90 if channel_count == 1 else 400)


@main.command("recovery")
@click.pass_obj
def measure_recovery(directory):
    """Time from the end of a microphone fault until audio is committed."""
    samples = read_grazing_audio(120)
    with (
        VirtualMicrophone() as microphone,
        DaemonProcess(directory / "d.db", "--device", "vmic", env=microphone.env) as daemon,
    ):

        def start_microphone():
            microphone.plug_in()
            microphone.play_audio(samples)

        def crash_capture():
            os.kill(daemon.child_pids[0], signal.SIGSEGV)

        for name, start_fault, duration_s, end_fault in (
            ("Absent at boot", lambda: None, 20, start_microphone),
            ("Unplugged", microphone.unplug, 22, start_microphone),
            ("Frozen", microphone.suspend_server, 25, microphone.resume_server),
            ("Crashed", crash_capture, 0, lambda: None),
        ):
            start_fault()
            wait_until(lambda: daemon.read_states()[-1:] not in ([], ["listening"]))
            time.sleep(duration_s)
            fault_end_s = time.monotonic()
            end_fault()
            daemon.wait_for_state("listening")
            report_result(name, time.monotonic() - fault_end_s, "s", 15)


@main.command("soak")
@click.option("--days", default=7.0)
@click.pass_obj
def measure_memory_growth(directory, days):
    """Memory growth after the first hour, with audio piped in at full speed."""
    samples, sizes_mb = read_grazing_audio(HOUR_S), []
    with start_pipe_daemon(directory) as daemon:
        for _ in range(round(DAY_H * days)):
            daemon.write_samples(samples)
            sizes_mb.append(read_memory_mb(daemon.process.pid, "VmRSS"))
        assert daemon.close_stdin() == 0
    [(count,)] = daemon.query_database("SELECT count(*) FROM movements")
    click.echo(f"{count} movements; {sizes_mb[0]:.1f} MB after 1 h, {sizes_mb[-1]:.1f} MB at last")
    report_result("Largest growth", max(sizes_mb) - sizes_mb[0], "MB", 2)
    report_result("Database", daemon.database.stat().st_size / count, "bytes per movement", 40)


@main.command("writes")
@click.option("--channels", "channel_count", default=1)
@click.option("--hours", default=2)
@click.option("--clips", is_flag=True)
@click.option("--audio", is_flag=True, help="Keep continuous audio.")
@click.option("--rate", "sample_rate", default=SAMPLE_RATE)
@click.pass_obj
def measure_disk_writes(directory, channel_count, hours, clips, audio, sample_rate):
    """Bytes that the kernel writes to disk for the daemon. TMPDIR must not be a tmpfs."""
    samples = read_grazing_audio(HOUR_S // 6, channel_count)
    if sample_rate != SAMPLE_RATE:
        samples = soxr.resample(samples, SAMPLE_RATE, sample_rate)
    settings = f"clips_mb = {100 * clips}\naudio_mb = {1000 * audio}"
    options = *write_config(directory, channel_count, settings), "--channels", channel_count
    with start_pipe_daemon(directory, *options, sample_rate=sample_rate) as daemon:
        daemon.write_samples(samples)
        initial_bytes = read_process_counter(daemon.process.pid, "io", "write_bytes")
        for _ in range(6 * hours):
            daemon.write_samples(samples)
        byte_count = read_process_counter(daemon.process.pid, "io", "write_bytes") - initial_bytes
    assert byte_count, "this file system does not count writes"
    limit_mb = 250 + audio * 2 * sample_rate * channel_count * DAY_S // 10**6  # uncompressed
    report_result("Written", byte_count / 1e6 * DAY_H / hours, "MB per day", limit_mb)


@main.command("kills")
@click.option("--count", "kill_count", default=200)
@click.pass_obj
def measure_kill_loss(directory, kill_count):
    """SIGKILL at random times, from start-up to the middle of a commit, on one database."""
    database, samples, generator = directory / "d.db", read_grazing_audio(600), random.Random(0)
    movements = recognise(samples[:, 0], SAMPLE_RATE).movements
    expected = [(round(movement.start_s * 1000), movement.kind) for movement in movements]
    previous_rows, max_loss_s, committed_run_count = [], 0, 0

    def read_rows(since_utc=0):
        sql = "SELECT round((start_utc - ?1) * 1000), kind FROM jaw_movements WHERE start_utc >= ?1"
        return sorted(query_database(database, sql, since_utc)) if database.exists() else []

    def write_seconds(daemon, written_seconds):
        with suppress(BrokenPipeError):
            for index, second in enumerate(samples.reshape(-1, SAMPLE_RATE)):
                daemon.write_samples(second)
                written_seconds.append(index)

    for run_index in range(kill_count):
        start_utc, written_seconds = START_UTC + HOUR_S * run_index, []
        kill_at_startup = run_index % 5 == 0
        with start_pipe_daemon(directory, start_utc=start_utc) as daemon:
            # Audio in the pipe has not reached the daemon, so limit the pipe to 0.1 s.
            fcntl.fcntl(daemon.process.stdin, fcntl.F_SETPIPE_SZ, 4096)
            thread = threading.Thread(target=write_seconds, args=(daemon, written_seconds))
            thread.start()
            if not kill_at_startup:
                wait_until(lambda seconds=written_seconds: len(seconds) > 3)
            time.sleep(generator.uniform(0, 0.5 if kill_at_startup else 0.2))
            rows_before_kill = read_rows(start_utc) if run_index % 2 else []
            daemon.process.kill()
            assert daemon.process.wait() == -signal.SIGKILL
            thread.join()
        if database.exists():
            assert query_database(database, "PRAGMA integrity_check") == [("ok",)]
        new_rows, all_rows = read_rows(start_utc), read_rows()
        assert new_rows == expected[: len(new_rows)], "a movement is duplicated or missing"
        assert len(new_rows) >= len(rows_before_kill), "a commit was undone"
        assert all_rows[: len(all_rows) - len(new_rows)] == previous_rows, "an earlier run changed"
        previous_rows, committed_run_count = all_rows, committed_run_count + bool(new_rows)
        if len(new_rows) < len(expected):
            max_loss_s = max(max_loss_s, len(written_seconds) - expected[len(new_rows)][0] / 1000)
    assert not list(directory.glob("*damaged*"))
    click.echo(
        f"{kill_count} kills, {committed_run_count} after a commit: "
        f"{len(previous_rows)} movements, none lost or duplicated"
    )
    report_result("Longest uncommitted audio", max_loss_s, "s", 15)


@main.command("start")
@click.option("--hours", default=14, help="Hours of chewing in today's data.")
@click.pass_obj
def measure_startup(directory, hours):
    """CPU time of `status`, on one day of one cow, and of `--help`."""
    samples = read_grazing_audio(HOUR_S)
    with start_pipe_daemon(directory, start_utc=time.time() // DAY_S * DAY_S) as daemon:
        for _ in range(hours):
            daemon.write_samples(samples)
        daemon.close_stdin()
    for arguments in (["status", "--db", daemon.database], ["--help"]):
        times_s = []
        for _ in range(10):
            initial_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            subprocess.run([sys.executable, "-m", "cudlog", *arguments], capture_output=True)
            times_s.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - initial_s)
        report_result(arguments[0], np.median(times_s), "s", 0.15)


if __name__ == "__main__":
    main()
