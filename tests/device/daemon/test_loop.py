from copy import replace

import pytest

from cudlog.config import Config
from cudlog.daemon.loop import MemoryLimitError
from cudlog.daemon.timestamping import AudioChunk, AudioGap
from support.device import (
    SAMPLE_RATE,
    generate_chunks,
    get_expected_movements,
    log_events,
    query_database,
    read_movements,
)


@pytest.fixture
def config(tmp_path):
    return Config(db=tmp_path / "cow.db")


def test_spans_cover_clock_across_gaps(config):
    gaps = [AudioGap(20, "frozen", ""), AudioGap(150, "absent", "")]
    log_events(config, [*generate_chunks(10, 2), *gaps, *generate_chunks(10, 155)])
    assert query_database(config.db, "SELECT start_ms / 1000, end_ms / 1000, state FROM spans") == [
        (0, 2, "starting"),
        (2, 12, "listening"),
        (12, 20, "frozen"),
        (20, 80, "absent"),
        (80, 140, "absent"),
        (140, 155, "absent"),
        (155, 165, "listening"),
    ]


def test_recognition_error_keeps_committed_rows(config):
    with pytest.raises(ValueError, match="multiple of element size"):
        log_events(config, [*generate_chunks(10), AudioChunk(b"odd", SAMPLE_RATE, 1, "mic", 0)])
    assert read_movements(config.db)


def test_memory_limit_stops_daemon_after_final_commit(config):
    with pytest.raises(MemoryLimitError, match="max_memory_mb is 1"):
        log_events(replace(config, max_memory_mb=1), [*generate_chunks(10)] * 2)
    assert read_movements(config.db) == get_expected_movements(10)


@pytest.mark.parametrize("max_memory_mb", [0, 100_000])
def test_daemon_continues_within_memory_limit(config, max_memory_mb):
    log_events(replace(config, max_memory_mb=max_memory_mb), generate_chunks(35))
    assert read_movements(config.db) == get_expected_movements(35)


def test_missing_led_does_not_stop_logging(config, caplog):
    log_events(replace(config, led="missing"), generate_chunks(10))
    assert "Cannot drive the LED" in caplog.text
    assert read_movements(config.db) == get_expected_movements(10)
