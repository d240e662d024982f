"""Measure commands on many one-minute recordings, and the waits that a large sync causes.

    python tests/benchmarks/sync_scale.py recordings [--count 14400]
    python tests/benchmarks/sync_scale.py waits [--count 600]

The first prints CPU time. The second prints wall time, since a wait for a lock uses no CPU.
"""

import argparse
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
from herd_scale import START_S, measure_cpu_s, simulate_recognised_day, write_device_database

from cudlog.movements import LISTENING, Heard, Span
from cudlog.store import rows
from cudlog.store.recordings import RecordingKey, RecordingSettings, write_recording
from cudlog.store.writer import DeviceStore
from cudlog_herd.store.database import open_herd
from cudlog_herd.sync.device_reader import DeviceReader
from cudlog_herd.sync.parcels import format_parcel_name
from cudlog_trainer.simulation.timeline import KINDS

PROBES = {
    "reader": "SELECT count(*) FROM settings",
    "writer": "INSERT OR REPLACE INTO settings (name, value) VALUES ('feeding', 'pasture')",
}


def measure_recordings(directory, count):
    device, herd, inbox = directory / "device.db", directory / "herd.db", directory / "inbox"
    minutes = [Heard([], [Span(0, 60, LISTENING, -40)]) for _ in range(1440)]
    for movement in simulate_recognised_day().movements:
        minute, start_s = divmod(movement.start_s, 60)
        minutes[int(minute)].movements.append(replace(movement, start_s=start_s))
    with DeviceStore(device) as store, store.begin_transaction() as connection:
        for index in range(count):
            stream = rows.StreamRow(None, "default@00000000", tuple(KINDS), f"{index}.wav")
            settings = RecordingSettings("0042", "zoom", START_S + 60 * index, rows.USER)
            key = RecordingKey(rows.generate_uid(), 1)
            write_recording(connection, key, stream, settings, [minutes[index % 1440]])
    for name, arguments in {
        "clock": ("clock", "--db", device),
        "recordings, device": ("recordings", device),
        "push": ("push", inbox, "--db", device),
        "push, nothing new": ("push", inbox, "--db", device),
        "sync": ("sync", inbox, "--herd", herd),
        "sync, nothing new": ("sync", inbox, "--herd", herd),
        "recordings, herd": ("recordings", herd),
        "recordings --remove": ("recordings", herd, "--remove", "7.wav"),
        "summary, device": ("summary", device, "--tz", "UTC"),
    }.items():
        print(f"{name:<25}{measure_cpu_s(*arguments):6.1f} CPU s", flush=True)


def measure_waits(directory, cow_count):
    path = write_device_database(directory / "device.db", START_S, simulate_recognised_day())
    with closing(DeviceReader(path)) as reader:
        parcel = reader.read_parcel(next(iter(reader.list_blocks().values())).uid, 0)
    inbox, herd_path = directory / "inbox", directory / "herd.db"
    inbox.mkdir()
    for cow in map(str, range(cow_count)):
        stream = msgspec.structs.replace(parcel.stream, clock=cow, device=cow, animal=cow)
        copy = replace(parcel, stream=stream)
        (inbox / format_parcel_name(copy.version)).write_bytes(copy.to_bytes())
    measure_cpu_s("farm", "--herd", herd_path, "--tz=UTC")

    def probe_database(name, statement):
        waits_s = []
        with open_herd(herd_path) as herd:
            while sync.poll() is None:
                start_s = time.monotonic()
                herd.execute(statement).fetchall()
                waits_s.append(time.monotonic() - start_s)
                time.sleep(0.2)
        median_s, max_s = np.percentile(waits_s, [50, 100])
        print(f"{name}: {len(waits_s)} calls, median {median_s:.3f} s, longest {max_s:.3f} s")

    command = [sys.executable, "-m", "cudlog", "sync", inbox, "--herd", herd_path]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as sync:
        threads = [threading.Thread(target=probe_database, args=item) for item in PROBES.items()]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["recordings", "waits"])
    parser.add_argument("--count", type=int)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        if options.measure == "recordings":
            measure_recordings(Path(temporary_directory), options.count or 14_400)
        else:
            measure_waits(Path(temporary_directory), options.count or 600)
