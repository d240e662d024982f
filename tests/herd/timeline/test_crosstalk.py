from dataclasses import replace
from operator import attrgetter

import pytest

from cudlog.movements import Heard
from cudlog.store import rows
from cudlog.store.recordings import RecordingKey, RecordingSettings, write_recording
from cudlog.store.writer import DeviceStore
from cudlog_trainer.simulation.timeline import KINDS
from support.farms import START_S, simulate_parts
from support.herd import get_column, read_summary_rows, sync_sources

CLOCK = rows.ClockRow("barn-clock", "barn", rows.MICROPHONE, None, START_S, rows.NETWORK)
CHEWING, IDLE = ("rumination", 600), ("idle", 600)


def simulate_channels(first_parts, second_parts, crosstalk_db=-8, second_gain_db=0):
    """Return two channels that each hear their own cow, and the other cow more quietly."""

    def simulate_channel(own_index, gain_db):
        results = [
            simulate_parts(
                *parts, seed=index, gain_db=gain_db + crosstalk_db * (index != own_index)
            )
            for index, parts in enumerate((first_parts, second_parts))
        ]
        delayed = [
            replace(row, start_s=row.start_s + 0.02) for row in results[1 - own_index].movements
        ]
        movements = sorted(results[own_index].movements + delayed, key=attrgetter("start_s"))
        return Heard(movements, results[own_index].spans)

    return simulate_channel(0, 0), simulate_channel(1, second_gain_db)


def log_channel(path, channel, result, animal=None):
    batch = rows.RowBatch(
        rows.StreamRow(animal or f"cow{channel}", "test@1", tuple(KINDS), "mic", channel)
    )
    batch.add_result(result)
    with DeviceStore(path) as store:
        store.commit(CLOCK, [batch])
    return path


def count_movements(herd, tmp_path, results, animal=None):
    for channel, result in enumerate(results, 1):
        log_channel(tmp_path / "barn.db", channel, result, animal)
    sync_sources(herd, tmp_path / "barn.db")
    return get_column(read_summary_rows(herd), "jaw_movements")


def count_own_movements(*cows):
    return [len(simulate_parts(*parts, seed=index).movements) for index, parts in enumerate(cows)]


@pytest.mark.parametrize("gain_db", [0, 20, -20])
@pytest.mark.parametrize(
    "cows",
    [
        pytest.param(((CHEWING, IDLE, IDLE), (IDLE, IDLE, CHEWING)), id="in turn"),
        pytest.param(((CHEWING, IDLE), (IDLE, IDLE)), id="one idle"),
    ],
)
def test_movement_belongs_to_relatively_loudest_channel(herd, tmp_path, cows, gain_db):
    results = simulate_channels(*cows, -10, gain_db)
    assert count_movements(herd, tmp_path, results) == count_own_movements(*cows)


def test_simultaneous_cows_keep_own_movements(herd, tmp_path):
    cows = [(CHEWING, IDLE)] * 2
    counts = count_movements(herd, tmp_path, simulate_channels(*cows))
    assert counts == pytest.approx(count_own_movements(*cows), rel=0.05)


def test_chance_coincidences_are_kept(herd, tmp_path):
    results = simulate_parts(CHEWING), simulate_parts(CHEWING, seed=1, gain_db=-10)
    assert count_movements(herd, tmp_path, results) == [len(row.movements) for row in results]


def test_second_microphone_on_same_cow_is_not_crosstalk(herd, tmp_path):
    results = simulate_parts(CHEWING, gain_db=-10), simulate_parts(CHEWING)
    assert count_movements(herd, tmp_path, results, "0042") == [len(results[0].movements)]


def test_later_channel_invalidates_cached_day(herd, tmp_path):
    loud, faint = simulate_channels((CHEWING, IDLE), (IDLE, IDLE))
    sync_sources(herd, log_channel(tmp_path / "a.db", 2, faint))
    assert get_column(read_summary_rows(herd), "jaw_movements") == [len(faint.movements)]
    sync_sources(herd, log_channel(tmp_path / "b.db", 1, loud))
    assert get_column(read_summary_rows(herd), "jaw_movements") == [len(loud.movements), 0]


def test_channels_of_one_file_are_compared(herd, tmp_path):
    results = simulate_channels((CHEWING, IDLE), (IDLE, IDLE))
    with DeviceStore(tmp_path / "a.db") as store, store.begin_transaction() as connection:
        for channel, result in enumerate(results, 1):
            stream = rows.StreamRow(None, "test@1", tuple(KINDS), "barn.wav", channel)
            settings = RecordingSettings(f"cow{channel}", "barn", START_S, rows.USER)
            write_recording(connection, RecordingKey("hash", channel), stream, settings, [result])
    sync_sources(herd, tmp_path / "a.db")
    assert get_column(read_summary_rows(herd), "jaw_movements") == [len(results[0].movements), 0]
