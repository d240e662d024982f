from concurrent.futures import ThreadPoolExecutor

import pytest

from cudlog.config import Config
from cudlog.daemon.timestamping import AudioGap
from cudlog.store.clock_correction import WallClock, receive_clock_request, set_boot_time
from cudlog.store.rows import ClockRow
from support.device import (
    NETWORK_TIME,
    START_UTC,
    UNCONFIRMED_TIME,
    generate_chunks,
    get_expected_movements,
    log_events,
    query_database,
    read_movements,
    wait_until,
)


@pytest.fixture
def config(tmp_path):
    return Config(db=tmp_path / "cow.db")


def test_clock_step_moves_only_current_boot(config):
    log_events(config, generate_chunks(10), [UNCONFIRMED_TIME], "earlier boot")
    earlier_movements = read_movements(config.db)
    log_events(config, generate_chunks(35), [UNCONFIRMED_TIME, UNCONFIRMED_TIME, NETWORK_TIME])
    assert read_movements(config.db) == earlier_movements + get_expected_movements(35)
    rows = query_database(config.db, "SELECT trust, revision > 1 FROM clocks")
    assert rows == [("unconfirmed", 0), ("network", 1)]


def test_clock_step_moves_earlier_run_of_same_boot(config):
    log_events(config, generate_chunks(10), [UNCONFIRMED_TIME])
    log_events(config, [AudioGap(60, "absent", "")], [NETWORK_TIME], start_s=50)
    assert read_movements(config.db) == get_expected_movements(10)


@pytest.mark.parametrize(
    ("wall_clocks", "trust"),
    [
        ([NETWORK_TIME, UNCONFIRMED_TIME], "network"),
        ([UNCONFIRMED_TIME, WallClock(START_UTC, "unconfirmed")], "unconfirmed"),
        ([WallClock(5.0, "hardware"), NETWORK_TIME], "network"),
        ([NETWORK_TIME, WallClock(START_UTC + 0.01, "network")], "network"),
    ],
)
def test_boot_keeps_origin_with_highest_trust(config, wall_clocks, trust):
    log_events(config, [AudioGap(10, "absent", "")], wall_clocks)
    assert query_database(config.db, "SELECT origin_utc, trust FROM clocks") == [(START_UTC, trust)]


def test_running_daemon_stores_requested_time(config):
    def generate_events():
        yield AudioGap(10, "absent", "")
        with ThreadPoolExecutor() as executor:
            future = executor.submit(set_boot_time, config.db, 1, "start", START_UTC)
            wait_until(config.db.with_name("cow.db.cudlog-clock").exists)
            yield AudioGap(20, "absent", "")
            future.result()

    log_events(config, generate_events(), [UNCONFIRMED_TIME])
    assert query_database(config.db, "SELECT origin_utc, trust FROM clocks") == [
        (START_UTC, "user")
    ]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            b'{"uid": "u", "device": "pi", "source": "stdin", "fingerprint": null,'
            b' "origin_utc": 5, "trust": "user", "revision": 2}',
            ClockRow("u", "pi", "stdin", None, 5.0, "user", 2),
        ),
        (b"", None),
        (b'{"uid": 1}', None),
        (b'{"uid": "\xff"}', None),
    ],
)
def test_request_file_is_validated(config, content, expected):
    config.db.with_name("cow.db.cudlog-clock").write_bytes(content)
    with receive_clock_request(config.db) as clock:
        assert clock == expected
