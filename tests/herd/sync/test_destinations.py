import getpass
import os
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

from cudlog.errors import ConfigError
from cudlog.store.clock_correction import read_boots
from cudlog.store.identity import save_provisioned_name
from cudlog.system.hardware import read_boot_id
from cudlog.system.uptime import get_uptime_s
from cudlog_herd.sync.destinations import DirectoryDestination, SftpDestination, parse_destination
from support.cli import assert_cli_error, run_cli
from support.environment import require
from support.fleet import ScratchDevice, simulate_boot
from support.herd import DeviceSimulator, sync_sources


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cow@farm.local:inbox", SftpDestination("cow@farm.local", "inbox", [])),
        ("farm:~/in box", SftpDestination("farm", "in box", [])),
        ("farm:", SftpDestination("farm", ".", [])),
        ("sftp://cow@[::1]:2222/srv/in", SftpDestination("cow@[::1]", "/srv/in", ["-P", "2222"])),
        ("E:\\cudlog", DirectoryDestination(Path("E:\\cudlog"))),
        ("/media/a:b", DirectoryDestination(Path("/media/a:b"))),
        ("-oProxyCommand=x:y", DirectoryDestination(Path("-oProxyCommand=x:y"))),
    ],
)
def test_parse_destination_accepts_valid_text(text, expected):
    assert parse_destination(text) == expected


@pytest.mark.parametrize("text", ["https://farm/inbox", "farm:a\nrm b", " "])
def test_parse_destination_rejects_invalid_text(text):
    with pytest.raises(ConfigError, match="user@host:directory"):
        parse_destination(text)


@pytest.fixture
def sshd(tmp_path):
    """An SFTP-only server on loopback. `ssh_config` in `tmp_path` trusts its host key."""
    program = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
    require(program and shutil.which("sftp"), "needs OpenSSH's server and client")
    with suppress(OSError):
        Path("/run/sshd").mkdir(exist_ok=True)  # sshd requires it when run as root
    for key in ("host", "device"):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", tmp_path / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (tmp_path / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {tmp_path}/host\nPidFile none\nStrictModes no\n"
        f"AuthorizedKeysFile {tmp_path}/authorized_keys\nSubsystem sftp internal-sftp\n"
    )
    key = (tmp_path / "device.pub").read_text()
    (tmp_path / "authorized_keys").write_text(f'restrict,command="internal-sftp" {key}')
    (tmp_path / "known_hosts").write_text(
        f"[127.0.0.1]:{port} {(tmp_path / 'host.pub').read_text()}"
    )
    (tmp_path / "ssh_config").write_text(
        f"Port {port}\nUser {getpass.getuser()}\nIdentityFile {tmp_path}/device\n"
        f"IdentityAgent none\nUserKnownHostsFile {tmp_path}/known_hosts\n"
        "StrictHostKeyChecking no\n"  # push must override this
    )
    log_path = tmp_path / "sshd.log"
    log_path.touch()
    with subprocess.Popen(
        [program, "-D", "-f", tmp_path / "sshd_config", "-E", log_path]
    ) as server:
        try:
            while "listening" not in log_path.read_text():
                assert server.poll() is None, log_path.read_text()
                time.sleep(0.05)
            yield server
        finally:
            server.terminate()


@pytest.fixture
def device(tmp_path):
    return DeviceSimulator(tmp_path / "a.db").log_activity(300, "grazing")


@pytest.fixture
def inbox(tmp_path):
    path = tmp_path / 'the farm\'s "in" box #1 [*] $HOME \\ ö'
    path.mkdir()
    return path


@pytest.fixture
def run_push(sshd, device, inbox, tmp_path):
    options = ("--db", device.path, "--ssh-config", tmp_path / "ssh_config")
    return lambda prefix="127.0.0.1:": run_cli("push", f"{prefix}{inbox}", *options)


@pytest.mark.slow
def test_sftp_push_keeps_only_latest_parcel(run_push, herd, device, inbox):
    assert "Parcels sent: 1" in run_push().stdout
    assert "Nothing new" in run_push().stdout
    device.log_activity(300, "rumination")
    run_push("sftp://127.0.0.1")
    assert len(list(inbox.glob("*/*.parcel"))) == 1
    assert sync_sources(herd, inbox) == device.movement_count


@pytest.mark.slow
def test_sftp_push_replaces_damaged_parcel(run_push, inbox):
    run_push()
    [path] = inbox.glob("*/*.parcel")
    expected = path.read_bytes()
    path.write_bytes(expected[:-9] + bytes(9))
    assert "sent again: 1" in run_push().stdout
    assert path.read_bytes() == expected


@pytest.mark.slow
def test_sftp_push_reports_missing_directory(run_push, inbox):
    inbox.rmdir()
    assert_cli_error(run_push(), "Create the directory")


@pytest.mark.slow
def test_sftp_push_to_stopped_server_leaves_database_unmodified(run_push, sshd, device):
    sshd.terminate()
    sshd.wait()
    expected = device.path.read_bytes()
    assert_cli_error(run_push(), "Connection refused")
    assert device.path.read_bytes() == expected


@pytest.mark.slow
@pytest.mark.parametrize("entry", ["", "{host} {other_key}"], ids=["unknown", "changed"])
def test_sftp_push_rejects_untrusted_host_key(run_push, inbox, tmp_path, entry):
    known_hosts = tmp_path / "known_hosts"
    host, other_key = known_hosts.read_text().split()[0], (tmp_path / "device.pub").read_text()
    known_hosts.write_text(entry.format(host=host, other_key=other_key))
    assert_cli_error(run_push(), "host key")
    assert not list(inbox.iterdir())


@pytest.mark.slow
def test_only_server_confirms_clock(run_push, device, inbox):
    save_provisioned_name(device.path, "pi")
    simulate_boot(device.path, 60, 1e9, "unconfirmed", fingerprint=read_boot_id())
    run_cli("push", inbox, "--db", device.path, check=True)
    assert read_boots(device.path)[-1].confirmed_origin_utc is None
    run_push()
    expected = pytest.approx(time.time() - get_uptime_s(), abs=16)
    assert read_boots(device.path)[-1].confirmed_origin_utc == expected


@pytest.mark.slow
def test_provisioned_device_names_data_of_earlier_name(run_push, device, inbox):
    save_provisioned_name(device.path, "cow01")
    assert "logged as pi is not pushed" in run_push().stderr
    assert [path.name for path in inbox.glob("*/*")] == ["cudlog-status.json"]


@pytest.mark.slow
def test_deploy_writes_inside_chroot_over_sftp(sshd, tmp_path):
    device = ScratchDevice(tmp_path)
    device.provision()
    (directory := device.inbox / "cudlog-cow01/cudlog-cow01").mkdir(parents=True)
    directory.with_name("cudlog-device.txt").write_text("cow01\n")
    (directory / "1.deployment").touch()
    device.inbox = f"127.0.0.1:{device.inbox}"
    result = device.deploy("--set", "audio_mb=5", "--ssh-config", tmp_path / "ssh_config")
    [path] = directory.iterdir()
    assert f" {path.stem} " in result.stdout
