import json

import pytest

from cudlog.config import Config
from cudlog.daemon.timestamping import AudioGap
from cudlog.system.hardware import read_boot_id
from cudlog.system.uptime import get_uptime_s
from support.cli import assert_cli_error, run_cli
from support.device import (
    NETWORK_TIME,
    START,
    START_UTC,
    UNCONFIRMED_TIME,
    generate_chunks,
    get_expected_movements,
    log_events,
    query_database,
    read_movements,
)


@pytest.fixture
def config(tmp_path):
    return Config(db=tmp_path / "cow.db")


@pytest.fixture
def two_boots(config):
    """Two boots of two hours. Only the first, from START, is confirmed."""
    log_events(config, [AudioGap(7200, "absent", "")], [NETWORK_TIME], "first")
    log_events(config, [AudioGap(7200, "absent", "")], [UNCONFIRMED_TIME], "second")
    return config.db


def run_clock(path, *arguments):
    result = run_cli("clock", *arguments, "--db", path, "--format", "JSON", check=True)
    return json.loads(result.stdout)


def test_list_has_released_columns(two_boots):
    assert run_clock(two_boots)[0] == {
        "boot": 1,
        "source": "microphone",
        "start": "2026-05-31T06:00:00+00:00",
        "end": "2026-05-31T08:00:00+00:00",
        "hours": 2,
        "trust": "network",
        "animals": "",
    }


@pytest.mark.parametrize(
    "options",
    [("--start", "2026-05-31 07:00", "--tz", "Europe/Dublin"), ("--end", "2026-05-31T06:00:10Z")],
)
def test_start_or_end_moves_movements(config, options):
    log_events(config, generate_chunks(10, 30), [UNCONFIRMED_TIME], start_s=30)
    assert run_clock(config.db, 1, *options)[0]["trust"] == "user"
    assert read_movements(config.db) == get_expected_movements(10)


def test_confirm_changes_only_trust(two_boots):
    expected = run_clock(two_boots)[1] | {"trust": "user"}
    assert run_clock(two_boots, 2, "--confirm")[1] == expected


@pytest.mark.skipif(not read_boot_id(), reason="needs Linux")
def test_now_dates_current_boot(config):
    log_events(config, [AudioGap(10, "absent", "")], [UNCONFIRMED_TIME], read_boot_id())
    uptime_s = get_uptime_s()
    run_clock(config.db, "--now", START)
    [(origin_utc,)] = query_database(config.db, "SELECT origin_utc FROM clocks")
    assert START_UTC - get_uptime_s() <= origin_utc <= START_UTC - uptime_s


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((1, "--start", "2026-06-01T00:00Z"), "already has network time"),
        ((2, "--start", "2026-05-31T07:00Z"), "overlap boot 1 by 1.0 h"),
        ((2, "--start", ""), "Cannot read"),
        ((3, "--confirm"), "no boot 3"),
        (("--now", START), "Name a boot"),
        ((2,), "one of --start"),
    ],
)
def test_invalid_request_changes_nothing(two_boots, arguments, message):
    assert_cli_error(run_cli("clock", *arguments, "--db", two_boots), message)
    assert query_database(two_boots, "SELECT revision FROM clocks") == [(1,), (1,)]


def test_force_allows_overlap(two_boots):
    rows = run_clock(two_boots, 2, "--start", "2026-05-31T07:00Z", "--force")
    assert rows[1]["start"] == "2026-05-31T07:00:00+00:00"
