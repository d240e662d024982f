"""Static checks of the systemd units. scripts/test-system runs them."""

import re
import shutil
import subprocess

import pytest

from support.environment import ROOT, require

require(shutil.which("systemd-analyze"), "needs systemd-analyze")

UNIT_DIRECTORY = ROOT / "systemd"
LOGGER_UNIT = UNIT_DIRECTORY / "cudlog.service"
MAX_EXPOSURE_LEVEL = 3


def run_systemd_analyze(*arguments):
    return subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True)


def read_logger_settings():
    return dict(re.findall(r"^(\w+)=(.*)", LOGGER_UNIT.read_text(), re.MULTILINE))


@pytest.mark.parametrize("unit_name", sorted(path.name for path in UNIT_DIRECTORY.glob("cudlog*")))
def test_unit_verifies_without_warnings(unit_name):
    result = run_systemd_analyze("verify", "--recursive-errors=no", UNIT_DIRECTORY / unit_name)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")


def test_logger_is_sandboxed():
    report = run_systemd_analyze("security", "--offline=true", LOGGER_UNIT).stdout
    assert float(re.search(r"exposure level for \S+: (\S+)", report)[1]) <= MAX_EXPOSURE_LEVEL


def test_logger_restarts_without_limit():
    expected = {"Restart": "always", "StartLimitIntervalSec": "0"}
    assert expected.items() <= read_logger_settings().items()


def test_logger_is_supervised():
    settings = read_logger_settings()
    assert settings["Type"] == "notify"
    assert {"WatchdogSec", "MemoryMax"} <= settings.keys()


def test_logger_can_open_sound_card_without_login():
    expected = {
        "WantedBy": "multi-user.target",
        "User": "cudlog",
        "SupplementaryGroups": "audio",
        "DeviceAllow": "char-alsa rw",
    }
    assert expected.items() <= read_logger_settings().items()


def test_logger_omits_incompatible_sandbox_settings():
    incompatible = {"PrivateDevices", "ProtectClock", "ProtectKernelTunables", "ProcSubset"}
    assert not incompatible & read_logger_settings().keys()


def test_deployment_is_tried_without_root():
    lines = (UNIT_DIRECTORY / "cudlog-deploy.service").read_text().splitlines()
    assert {"User=cudlog", "NoNewPrivileges=yes", "CapabilityBoundingSet="} <= set(lines)
