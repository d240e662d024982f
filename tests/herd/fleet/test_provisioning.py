import shutil
import subprocess

import pytest

from cudlog.config import read_settings
from cudlog_herd.fleet.directory import FleetDirectory
from cudlog_herd.fleet.openssh import create_key_file
from support.cli import assert_cli_error, run_cli
from support.fleet import ScratchDevice

pytestmark = pytest.mark.slow


@pytest.fixture
def device(tmp_path):
    return ScratchDevice(tmp_path)


def read_card_file(device, name):
    return (device.boot_directory / "cudlog" / name).read_bytes()


def read_server_key(device):
    return FleetDirectory(device.fleet_path).read_device_key(device.name)


def test_server_gets_public_key_of_each_card(device, tmp_path):
    other = ScratchDevice(tmp_path, "cow02")
    for item in (device, other):
        item.provision()
        key_path = item.boot_directory / "cudlog/id_ed25519"
        output = subprocess.check_output(["ssh-keygen", "-yf", key_path], text=True)
        assert output.strip() == read_server_key(item)
    assert read_server_key(device) != read_server_key(other)


def test_each_private_key_is_stored_once(device, tmp_path):
    device.provision()
    paths = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert {path for path in paths if b"PRIVATE KEY" in path.read_bytes()} == {
        device.fleet_path / "signing_key",
        device.boot_directory / "cudlog/id_ed25519",
    }


def test_later_card_gets_server_and_shared_settings(device, tmp_path):
    host_key = create_key_file(tmp_path / "host")
    device.provision("--server", "Office-PC:2222", "--host-key", tmp_path / "host.pub")
    (device.fleet_path / "cudlog.toml").write_text("audio_mb = 10\nclips_mb = 5\n")
    other = ScratchDevice(tmp_path, "cow02")
    other.provision("--set", "clips_mb=7", "--set", 'animal=0042 "ö" \\')
    assert read_settings(other.boot_directory / "cudlog/cudlog.toml") == {
        "audio_mb": 10,
        "clips_mb": 7,
        "animal": '0042 "ö" \\',
        "push_to": "sftp://cudlog-cow02@office-pc:2222/",
    }
    assert f"[office-pc]:2222 {host_key}".encode() in read_card_file(other, "identity.json")


def test_repeated_command_keeps_key(device):
    device.provision()
    expected = read_card_file(device, "id_ed25519")
    assert device.provision("--set", "audio_mb=5").returncode == 0
    assert read_card_file(device, "id_ed25519") == expected


def test_card_keeps_its_name_without_replace(device):
    device.provision()
    assert_cli_error(device.provision(name="cow02"), "already cow01")


def test_name_of_another_card_needs_replace(device, tmp_path):
    device.provision()
    previous_key, other = read_server_key(device), ScratchDevice(tmp_path, "cow02")
    assert_cli_error(other.provision(name="cow01"), "already has cow01")
    other.provision("--replace", name="cow01")
    assert (device.fleet_path / "server/revoked_keys").read_text() == f"{previous_key}\n"


def test_revoke_affects_one_device(device, tmp_path):
    other = ScratchDevice(tmp_path, "cow02")
    device.provision()
    other.provision()
    run_cli("provision", "--fleet", device.fleet_path, "--name", "cow01", "--revoke", check=True)
    assert (read_server_key(device), bool(read_server_key(other))) == (None, True)


def test_lost_signing_key_is_not_replaced(device):
    device.provision()
    (device.fleet_path / "signing_key").unlink()
    assert_cli_error(device.provision(), "Restore it")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--name", "../cow"), "--name is"),
        (("--name", "cow01\n"), "--name is"),
        (("--name", "c" * 26), "at most 25"),
        (("--set", "audio=5"), "Did you mean 'audio_mb'"),
        (("--set", "audio_mb"), "KEY=VALUE"),
        (("--set", "db=/tmp/a.db"), "Remove it"),
        (("--server", "office-pc"), "together"),
        (("--server", "-oProxyCommand=x", "--host-key", __file__), "HOST:PORT"),
        (("--server", "office-pc", "--host-key", __file__), "not an SSH public key"),
    ],
)
def test_invalid_option_writes_nothing(device, options, message):
    assert_cli_error(device.provision(*options), message)
    assert (device.fleet_path.exists(), list(device.boot_directory.iterdir())) == (False, [])


def test_fleet_directory_on_card_is_refused(device):
    assert_cli_error(device.provision("--fleet", device.boot_directory / "fleet"), "signing key")


def test_missing_card_is_not_created(device):
    shutil.rmtree(device.boot_directory)
    assert_cli_error(device.provision(), "Insert the card")
