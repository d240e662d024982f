"""A deployment from `cudlog deploy`, through `cudlog push`, to its trial on the device."""

import dataclasses
import os
import shutil

import msgspec
import pytest

from cudlog.recognition.bundle import load_bundle, save_bundle
from cudlog.recognition.installation import load_active_bundle
from cudlog_herd.fleet.activation import DaemonService, activate_pending_deployment
from cudlog_herd.fleet.deployment import MAX_DEPLOYMENT_BYTES, Deployment, sign_deployment
from cudlog_herd.fleet.openssh import create_key_file
from support.cli import assert_cli_error
from support.fleet import ScratchDevice

pytestmark = pytest.mark.slow
LATE_SERIAL = 9_000_000_000


class SimulatedService(DaemonService):
    """In place of systemd. The daemon reads the config when it starts, and needs the only input."""

    def __init__(self, device, *, is_plugged_in=True, sleep=lambda _: None):
        super().__init__(device.config, sleep)
        self.device, self.is_plugged_in, self.process_id = device, is_plugged_in, 1

    def read_state(self):
        is_found = self.is_plugged_in and self._config.device is None
        return "listening" if is_found else "waiting for microphone"

    def read_process_id(self):
        self.process_id += self._config.sample_rate == 8000  # this rate makes it crash repeatedly
        return self.process_id

    def restart(self):
        self._config, self.process_id = self.device.config, self.process_id + 1
        return self.process_id - 1


@pytest.fixture
def device(tmp_path):
    return ScratchDevice(tmp_path).start()


@pytest.fixture
def model_path(tmp_path):
    bundle = load_bundle("default")
    decoding = msgspec.structs.replace(bundle.decoding, temperature=1.2345)
    save_bundle(dataclasses.replace(bundle, name="adapted", decoding=decoding), tmp_path / "model")
    return tmp_path / "model"


def receive_deployment(device, **options):
    device.push()
    return activate_pending_deployment(device.config_path, SimulatedService(device, **options))


def find_deployment(device):
    [path] = device.inbox.glob(f"cudlog-{device.name}/*.deployment")
    return path


def read_state_files(device):
    paths = device.database_path.parent.glob("cudlog-*/*")
    return {path: path.read_bytes() for path in paths}


def test_device_that_missed_deployments_gets_all_changes(device, model_path):
    device.deploy("--model", model_path, "--set", "audio_mb=5")
    device.deploy("--set", "push_clips=true")
    assert receive_deployment(device).outcome == "applied"
    config = device.config
    assert (load_active_bundle(config).name, config.audio_mb, config.push_clips) == (
        "adapted",
        5,
        True,
    )


def test_empty_value_restores_card_setting(device):
    for assignment in ("clip_every_min=5", "clip_every_min="):
        device.deploy("--set", assignment)
        receive_deployment(device)
    assert device.config.clip_every_min == 60


def test_deployment_is_applied_once(device):
    device.deploy("--set", "audio_mb=5")
    receive_deployment(device)
    assert receive_deployment(device) is None


def test_name_selects_devices(device, tmp_path):
    other = ScratchDevice(tmp_path, "cow02").start()
    device.deploy("--set", "audio_mb=5", "--name", "cow02")
    assert (receive_deployment(device), receive_deployment(other).outcome) == (None, "applied")


def test_later_card_gets_only_latest_deployment(device, tmp_path):
    other = ScratchDevice(tmp_path, "cow02")
    other.provision()
    device.deploy("--set", "audio_mb=5")
    shutil.copytree(device.inbox, tmp_path / "earlier")
    device.deploy("--set", "audio_mb=6")
    other.start()
    other.inbox = tmp_path / "earlier"
    assert receive_deployment(other) is None
    other.deploy()
    receive_deployment(other)
    assert other.config.audio_mb == 6


def test_failed_trial_restores_model_and_settings(device, model_path):
    device.deploy("--set", "audio_mb=5")
    receive_deployment(device)
    expected = device.config
    device.deploy("--model", model_path, "--set", "device=Missing")
    assert receive_deployment(device).outcome == "rolled back"
    assert (device.config, load_active_bundle(expected).name) == (expected, "default")
    assert receive_deployment(device) is None


def test_daemon_that_keeps_restarting_is_rolled_back(device):
    device.deploy("--set", "rate=8000")
    assert receive_deployment(device).outcome == "rolled back"


def test_trial_without_microphone_is_repeated(device):
    device.deploy("--set", "audio_mb=5")
    assert receive_deployment(device, is_plugged_in=False).outcome == "pending"
    assert device.config.audio_mb == 0
    assert receive_deployment(device).outcome == "applied"


@pytest.mark.parametrize(("cut_count", "expected_mb"), [(1, 5), (2, 0)])
def test_power_cut_during_trial_is_resolved_at_next_boot(device, cut_count, expected_mb):
    def cut_power(_):
        raise SystemExit

    device.deploy("--set", "audio_mb=5")
    for _ in range(cut_count):
        with pytest.raises(SystemExit):
            receive_deployment(device, sleep=cut_power)
    receive_deployment(device)
    assert device.config.audio_mb == expected_mb


@pytest.mark.parametrize("key", ["push_to=host:x", "db=a.db", "model=/tmp", "shutdown_pct=50"])
def test_key_that_could_disconnect_device_is_refused(device, key):
    assert_cli_error(device.deploy("--set", key), "cannot be deployed")


def test_failed_publication_is_not_recorded(device):
    device.inbox.rmdir()
    assert_cli_error(device.deploy("--set", "audio_mb=5"), "cow01")
    assert_cli_error(device.deploy(), "nothing to deploy")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("forged", "did not sign"),
        ("altered", "did not sign"),
        ("truncated", "incomplete"),
        ("empty", "incomplete"),
        ("oversized", "larger than"),
        ("replayed", "earlier deployment"),
        ("other device", "signed for cow02"),
        ("forbidden key", "cannot be deployed"),
        ("path in model", "invalid file name"),
    ],
)
def test_invalid_file_changes_nothing(device, tmp_path, fault, message):
    device.deploy("--set", "audio_mb=5")
    receive_deployment(device)
    key_path, replayed = device.fleet_path / "signing_key", find_deployment(device).read_bytes()
    if fault == "forged":
        create_key_file(key_path := tmp_path / "other-key")
    content = sign_deployment(
        Deployment(
            "cow02" if fault == "other device" else "cow01",
            LATE_SERIAL,
            {"push_to": "host:x"} if fault == "forbidden key" else {"audio_mb": 6},
            {"../manifest.json": b""} if fault == "path in model" else {},
        ),
        key_path,
    )
    contents = {"altered": content.replace(b":6}", b":7}"), "truncated": content[:-1]}
    path = find_deployment(device).with_stem(str(LATE_SERIAL))
    path.write_bytes((contents | {"empty": b"", "replayed": replayed}).get(fault, content))
    if fault == "oversized":
        os.truncate(path, MAX_DEPLOYMENT_BYTES + 1)
    expected = read_state_files(device)
    assert message in device.push().stdout
    assert read_state_files(device) == expected


def test_forged_file_does_not_hide_authentic_one(device):
    device.deploy("--set", "audio_mb=5")
    find_deployment(device).with_stem(str(LATE_SERIAL)).write_text("forged")
    assert receive_deployment(device).outcome == "applied"
