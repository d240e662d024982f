import pytest

from cudlog.config import Config
from cudlog.daemon.battery_monitor import BatteryMonitor
from support.device import write_power_supply


@pytest.fixture
def is_shutdown_requested(tmp_path, monkeypatch):
    """Return a function that polls a gauge every 10 s, with one of `readings` each time."""
    monkeypatch.setenv("RUNTIME_DIRECTORY", str(tmp_path))

    def poll_readings(readings, attribute="capacity", status="Discharging", shutdown_pct=5):
        monitor = BatteryMonitor(Config(sysfs=tmp_path, shutdown_pct=shutdown_pct))
        for index, reading in enumerate(readings):
            write_power_supply(tmp_path, status=status, **{attribute: reading})
            monitor.poll_gauge(10 * index)
        return (tmp_path / "shutdown-request").exists()

    return poll_readings


@pytest.mark.parametrize(
    ("readings", "expected"),
    [
        pytest.param([6] * 3 + [5] * 7, True, id="critical for a minute"),
        pytest.param([4] * 3 + [3] * 7, True, id="critical at boot and falling"),
        pytest.param([6] * 3 + [5] * 6, False, id="critical for under a minute"),
        pytest.param([50, 0] * 10, False, id="single bad readings"),
        pytest.param([0] * 20, False, id="stuck at zero"),
        pytest.param([100] + [0] * 20, False, id="stuck after one reading"),
        pytest.param([50] * 3 + [""] * 10, False, id="unreadable"),
    ],
)
def test_shutdown_needs_persistent_fall(is_shutdown_requested, readings, expected):
    assert is_shutdown_requested(readings) == expected


@pytest.mark.parametrize("status", ["Charging", "Not charging", "Full"])
def test_external_power_prevents_shutdown(is_shutdown_requested, status):
    assert not is_shutdown_requested([50] * 3 + [1] * 10, status=status)


def test_gauge_without_percentage_uses_level(is_shutdown_requested):
    assert is_shutdown_requested(["Low"] * 3 + ["Critical"] * 7, "capacity_level")


def test_shutdown_can_be_disabled(is_shutdown_requested):
    assert not is_shutdown_requested([50] * 3 + [0] * 10, shutdown_pct=0)


def test_daemon_outside_service_only_warns(is_shutdown_requested, monkeypatch, caplog):
    monkeypatch.delenv("RUNTIME_DIRECTORY")
    assert not is_shutdown_requested([50] * 3 + [0] * 10)
    assert caplog.text.count("The battery is critical") == 1
