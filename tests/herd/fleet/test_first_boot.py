import os

import pytest

from cudlog.errors import ConfigError
from cudlog.store.identity import resolve_device_name
from cudlog_herd.fleet.first_boot import apply_card
from support.fleet import ScratchDevice

pytestmark = pytest.mark.slow


@pytest.fixture
def device(tmp_path):
    device = ScratchDevice(tmp_path)
    device.provision("--set", "audio_mb=5")
    return device


@pytest.fixture
def key_path(device):
    return device.boot_directory / "cudlog/id_ed25519"


def test_card_settings_extend_image_settings(device):
    apply_card(device.root)
    assert (device.config.led, device.config.audio_mb) == ("ACT", 5)


def test_second_provisioning_discards_first_settings(device):
    apply_card(device.root)
    device.provision("--replace")
    apply_card(device.root)
    assert (device.config.led, device.config.audio_mb) == ("ACT", 0)


def test_name_applies_on_any_board(device):
    apply_card(device.root)
    assert resolve_device_name(device.database_path, "a3c91f07", "image") == "cow01"
    assert (device.root / "etc/hosts").read_text() == "127.0.0.1 localhost\n127.0.1.1\tcow01\n"


def test_key_moves_and_is_overwritten(device, key_path, tmp_path):
    expected = key_path.read_bytes()
    os.link(key_path, tmp_path / "same-blocks")
    apply_card(device.root)
    installed_path = device.database_path.parent / ".ssh/id_ed25519"
    assert (installed_path.read_bytes(), installed_path.stat().st_mode & 0o77) == (expected, 0)
    assert not key_path.exists()
    assert (tmp_path / "same-blocks").read_bytes() == bytes(len(expected))


def test_power_cut_during_erasure_keeps_installed_key(device, key_path):
    expected = key_path.read_bytes()
    apply_card(device.root)
    key_path.write_bytes(bytes(len(expected)))
    apply_card(device.root)
    assert (device.database_path.parent / ".ssh/id_ed25519").read_bytes() == expected


def test_host_keys_of_image_are_replaced(device):
    (host_key_path := device.root / "etc/ssh/ssh_host_ed25519_key").parent.mkdir()
    host_key_path.write_text("shared by all clones")
    apply_card(device.root)
    assert "PRIVATE KEY" in host_key_path.read_text()


def test_invalid_config_is_reported_on_card(device, key_path):
    expected = device.config_path.read_text()
    key_path.with_name("cudlog.toml").write_text("audio_mb = -1")
    with pytest.raises(ConfigError):
        apply_card(device.root)
    assert "audio_mb is -1" in key_path.with_name("error.txt").read_text()
    assert device.config_path.read_text() == expected
