from dataclasses import replace

import pytest

from cudlog.store.recordings import (
    RecordingKey,
    RecordingSettings,
    read_recordings,
    update_settings,
    write_recording,
)
from cudlog.store.withdrawals import store_withdrawal
from cudlog.store.writer import DeviceStore
from support.device import STREAM, query_database, simulate_minute

KEY = RecordingKey("hash", 2)
SETTINGS = RecordingSettings("0042", "zoom", 1000.0, "user")
OTHER_SETTINGS = replace(SETTINGS, animal="7", start_utc=None)
MOVEMENTS_QUERY = "SELECT animal, min(start_utc), count(*) FROM jaw_movements"


@pytest.fixture
def store(tmp_path):
    with DeviceStore(tmp_path / "cow.db") as store:
        yield store


@pytest.fixture
def recording(store):
    with store.begin_transaction() as connection:
        return write_recording(connection, KEY, STREAM, SETTINGS, map(simulate_minute, (0, 1)))


def test_read_recordings_returns_written_values(store, recording):
    with store.begin_transaction() as connection:
        [stored] = read_recordings(connection)
    assert (stored.key, stored.settings, stored.duration_ms) == (KEY, SETTINGS, 120_000)


def test_replacement_is_next_revision_of_same_clock(store, recording):
    with store.begin_transaction() as connection:
        write_recording(connection, KEY, STREAM, OTHER_SETTINGS, [], recording)
    query = "SELECT uid, revision > ?, trust FROM clocks"
    rows = query_database(store.path, query, recording.revision)
    assert rows == [(recording.clock.uid, 1, "unconfirmed")]


def test_replacement_deletes_previous_rows(store, recording):
    with store.begin_transaction() as connection:
        write_recording(connection, KEY, STREAM, OTHER_SETTINGS, [simulate_minute(0)], recording)
    assert query_database(store.path, MOVEMENTS_QUERY) == [("7", None, 80)]


def test_interrupted_replacement_keeps_previous_rows(store, recording):
    def interrupt_results():
        yield simulate_minute(3)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), store.begin_transaction() as connection:
        write_recording(connection, KEY, STREAM, OTHER_SETTINGS, interrupt_results(), recording)
    assert query_database(store.path, MOVEMENTS_QUERY) == [("0042", 1000.0, 160)]


def test_update_settings_keeps_movements(store, recording):
    with store.begin_transaction() as connection:
        update_settings(connection, recording, OTHER_SETTINGS)
    assert query_database(store.path, MOVEMENTS_QUERY) == [("7", None, 160)]


def test_view_omits_recording_while_it_is_withdrawn(store, recording):
    for withdrawn, expected_count in ((True, 0), (False, 160)):
        with store.begin_transaction() as connection:
            store_withdrawal(connection, recording.clock.uid, withdrawn)
        assert query_database(store.path, MOVEMENTS_QUERY)[0][2] == expected_count
