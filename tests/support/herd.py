"""Device databases for the herd tests, written by the real store from simulated movements."""

from dataclasses import replace
from datetime import datetime
from functools import cache

import numpy as np

from cudlog.movements import LISTENING, Heard, JawMovement, Span
from cudlog.store import rows
from cudlog.store.recordings import (
    RecordingKey,
    RecordingSettings,
    read_recordings,
    write_recording,
)
from cudlog.store.writer import DeviceStore
from cudlog_herd.farm import read_farm
from cudlog_herd.summary.table import summarise_herd
from cudlog_herd.sync.sources import merge_sources
from cudlog_herd.timeline.source_merge import read_observations
from cudlog_trainer.simulation.timeline import KINDS, simulate_activity


def parse_utc(text):
    """Return the Unix seconds of an ISO 8601 time in UTC."""
    return datetime.fromisoformat(f"{text}+00:00").timestamp()


MAY_1 = parse_utc("2026-05-01T00:00")


@cache
def simulate_movements(activity, duration_s, seed=0):
    return simulate_activity(activity, duration_s, seed)


def simulate_recognition(start_s, duration_s, activity="idle", state=LISTENING):
    """Return the recogniser's output for one span of `activity`."""
    timeline = simulate_movements(activity, duration_s)
    columns = (timeline.start_s + start_s, timeline.duration_s, timeline.kind)
    movements = [JawMovement(*row, 0.9, -30) for row in zip(*columns, strict=True)]
    level_db = -40 if state == LISTENING else None
    return Heard(movements, [Span(start_s, start_s + duration_s, state, level_db)])


class DeviceSimulator:
    """One boot of a device. Every method returns the simulator, so that calls can be chained."""

    def __init__(
        self, path, device="pi", animal="0042", origin_utc=MAY_1, trust="network", **stream_fields
    ):
        self.path, self.elapsed_s, self.movement_count = path, 0, 0
        uid = rows.generate_uid()
        self.clock = rows.ClockRow(uid, device, rows.MICROPHONE, None, origin_utc, trust)
        stream = rows.StreamRow(animal, "test@1", tuple(KINDS), "mic")
        self.batch = rows.RowBatch(replace(stream, **stream_fields))

    def restart_stream(self, **changes):
        self.batch = rows.RowBatch(replace(self.batch.stream, uid=rows.generate_uid(), **changes))
        return self

    def log_activity(self, duration_s, activity="idle", state=LISTENING):
        result = simulate_recognition(self.elapsed_s, duration_s, activity, state)
        self.batch.add_result(result)
        self.elapsed_s += duration_s
        self.movement_count += len(result.movements)
        return self._commit()

    def set_clock_origin(self, origin_utc):
        self.clock = self.clock.replace_origin(origin_utc, rows.USER)
        return self._commit()

    def _commit(self):
        with DeviceStore(self.path) as store:
            store.commit(self.clock, [self.batch])
        return self


def store_recording(
    path, fingerprint, start_utc, result, animal="0042", model="test@1", device=None, name=None
):
    """Store a recording as `analyze --replace` does, and return `path`."""
    stream = rows.StreamRow(animal, model, tuple(KINDS), name or f"{fingerprint}.wav")
    with DeviceStore(path) as store, store.begin_transaction() as connection:
        key = RecordingKey(fingerprint, 1)
        settings = RecordingSettings(animal, device or store.device_name, start_utc, rows.USER)
        previous = next((row for row in read_recordings(connection) if row.key == key), None)
        write_recording(connection, key, stream, settings, [result], previous)
    return path


def sync_sources(herd, *paths):
    """Merge `paths`, assert that none was skipped, and return the number of new movements."""
    result = merge_sources(herd, paths)
    assert not result.errors
    return result.new_movement_count


def read_summary_rows(herd, tz="UTC", *, hourly=False, min_coverage=0.9, **settings):
    farm = read_farm(herd, tz=tz, **settings)
    return list(summarise_herd(herd, farm, hourly=hourly, min_coverage=min_coverage))


def get_column(table, name):
    return [row.get(name) for row in table]


def read_movement_starts(herd, animal="0042"):
    return np.array(read_observations(herd, animal, 0, 4e9).movements["start_s"])
