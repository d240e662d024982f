import pytest

from support.cli import assert_cli_error, run_cli
from support.fleet import ScratchDevice
from support.herd import DeviceSimulator


@pytest.fixture
def run_push(tmp_path):
    DeviceSimulator(tmp_path / "a.db").log_activity(60)

    def run(*options, push_to=None):
        config_path = tmp_path / "cudlog.toml"
        config_path.write_text("db = 'a.db'\n" + (f"push_to = '{push_to}'" if push_to else ""))
        return run_cli("push", "--config", config_path, *options)

    return run


def test_push_without_destination_fails(run_push):
    assert_cli_error(run_push(), "push_to")


def test_push_if_configured_without_destination_does_nothing(run_push):
    result = run_push("--if-configured")
    assert (result.returncode, result.stdout) == (0, "")


def test_push_does_not_create_configured_directory(run_push, tmp_path):
    assert_cli_error(run_push(push_to=tmp_path / "usb"), "Mount")


def test_push_sends_to_configured_directory(run_push, tmp_path):
    (tmp_path / "usb").mkdir()
    assert "Parcels sent: 1" in run_push(push_to=tmp_path / "usb").stdout


def test_push_creates_directory_given_as_argument(run_push, tmp_path):
    assert "Parcels sent: 1" in run_push(tmp_path / "usb").stdout


def test_push_reports_nothing_new(run_push, tmp_path):
    run_push(tmp_path / "usb")
    assert run_push(tmp_path / "usb").stdout == "Nothing new to send.\n"


@pytest.mark.parametrize(("setting", "expected_count"), [("", 0), ("push_clips = true", 1)])
def test_clips_are_sent_once_and_only_with_setting(tmp_path, setting, expected_count):
    device = ScratchDevice(tmp_path).start()
    device.config_path.write_text(device.config_path.read_text() + setting)
    (directory := device.config.get_directory("clips")).mkdir()
    (directory / "000001-0042-20260501T000000Z-sample.flac").write_bytes(b"audio")
    device.push()
    assert len(list(device.inbox.glob("cudlog-cow01/clips/*.flac"))) == expected_count
    assert "Clip" not in device.push().stdout
