import pytest

from cudlog.errors import DataError
from cudlog.store.clock_correction import read_boots
from cudlog.system.hardware import read_boot_id
from cudlog.system.uptime import get_uptime_s
from cudlog.units import DAY_S, HOUR_S
from cudlog_herd.fleet.server_time import confirm_current_boot
from support.environment import require
from support.fleet import simulate_boot
from support.herd import MAY_1, get_column, read_summary_rows, sync_sources

require(read_boot_id(), "needs Linux")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.db"


def log_current_boot(path, trust="unconfirmed"):
    simulate_boot(path, 60, MAY_1 - 30 * DAY_S, trust, fingerprint=read_boot_id())


def test_confirmed_boot_is_dated_in_herd(path, herd):
    log_current_boot(path)
    assert confirm_current_boot(path, MAY_1, "office", MAY_1)
    sync_sources(herd, path)
    assert get_column(read_summary_rows(herd), "date") == ["2026-05-01"]


def test_source_is_recorded_under_released_trust(path):
    log_current_boot(path)
    confirm_current_boot(path, MAY_1, "office", MAY_1)
    [boot] = read_boots(path)
    assert (boot.clock.trust, boot.dated_by) == ("network", "server office")


@pytest.mark.parametrize("trust", ["hardware", "user", "network"])
def test_confirmed_clock_is_kept(path, trust):
    log_current_boot(path, trust)
    assert not confirm_current_boot(path, MAY_1, "office", MAY_1)


@pytest.mark.parametrize(
    ("offset_s", "message"),
    [
        (-2 * DAY_S - get_uptime_s(), "before cudlog was installed"),
        (3 * HOUR_S, "too early for the confirmed time of boot 1"),
        (402 * DAY_S, "over 400 days"),
    ],
    ids=["past", "overlap", "future"],
)
def test_implausible_time_is_refused(path, offset_s, message):
    simulate_boot(path, 2 * HOUR_S, MAY_1)
    simulate_boot(path, 2 * HOUR_S, 0.0, "unconfirmed")
    log_current_boot(path)
    with pytest.raises(DataError, match=message):
        confirm_current_boot(path, MAY_1 + offset_s, "office", MAY_1)
    assert read_boots(path)[-1].clock.trust == "unconfirmed"
