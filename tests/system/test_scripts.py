"""The shell scripts, with fake programs in place of downloads."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cudlog.config import load_config
from support.environment import ROOT, require
from support.herd import DeviceSimulator

require(sys.platform == "linux", "needs Linux")

REAL_PYTHON = os.path.realpath(sys.executable)
# Its "virtual environments" run the code under test, because pip would take a minute.
FAKE_PYTHON = f"""
case "$1 $2" in
"-I -c") realpath "$0" ;;
"-m venv") mkdir "$3/bin" && ln -s "$0" "$3/bin/python" ;;
"-m pip")
    [ -z "$FAIL_PIP" ] || exit 1
    echo "$@" >"${{0%python}}pip-arguments"
    printf '#!/bin/sh\\nexec "%s" -m cudlog "$@"\\n' "{sys.executable}" >"${{0%python}}cudlog"
    chmod +x "${{0%python}}cudlog" ;;
*) exec "{sys.executable}" "$@" ;;
esac
"""


def write_program(path, shell_code):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{shell_code}\n")
    path.chmod(0o755)
    return path


def run_obtain_python(tmp_path, *directories, **environment):
    """Run with a PATH that has only `directories` and `cat`."""
    (tmp_path / "cat").symlink_to(shutil.which("cat"))
    path = os.pathsep.join(map(str, [*directories, tmp_path]))
    return subprocess.run(
        ["/bin/sh", "-euc", '. "$checkout/scripts/environment.sh"; obtain_python'],
        env={"checkout": ROOT, "PATH": path, **environment},
        capture_output=True,
        text=True,
    )


def test_obtain_python_skips_failing_shim(tmp_path):
    shim = write_program(tmp_path / "shims/python3.14", "exit 127")
    python = write_program(tmp_path / "my bin/python3.14", f'exec "{REAL_PYTHON}" "$@"')
    assert run_obtain_python(tmp_path, shim.parent, python.parent).stdout == f"{REAL_PYTHON}\n"


def test_obtain_python_falls_back_to_uv(tmp_path):
    write_program(tmp_path / "uv", f'[ "$2" != find ] || echo "{REAL_PYTHON}"')
    assert run_obtain_python(tmp_path).stdout == f"{REAL_PYTHON}\n"


def test_obtain_python_reports_failed_download(tmp_path):
    write_program(tmp_path / "uv", '[ "$1" = --version ]')
    result = run_obtain_python(tmp_path)
    assert (result.returncode, "uv cannot download Python 3.14" in result.stderr) == (1, True)


def test_obtain_python_rejects_unsuitable_python_variable(tmp_path):
    result = run_obtain_python(tmp_path, PYTHON="/bin/false")
    assert (result.returncode, "PYTHON=/bin/false is not" in result.stderr) == (1, True)


class StagedDevice:
    """The file system of a device, as `install-device --root` writes it."""

    def __init__(self, directory):
        require(importlib.util.find_spec("pyaudio"), "needs PyAudio")
        self.root = directory / "sd card"
        self.config_path = self.root / "etc/cudlog/cudlog.toml"
        self._python = write_program(directory / "python", FAKE_PYTHON)

    def run_installer(self, *options, **environment):
        return subprocess.run(
            [ROOT / "scripts/install-device", "--root", self.root, *options],
            env=os.environ | {"PYTHON": self._python} | environment,
            capture_output=True,
            text=True,
        )

    def list_releases(self):
        return set(self.root.glob("opt/cudlog/release-*"))

    @property
    def active_release(self):
        return (self.root / "usr/local/bin/cudlog").resolve(strict=True).parents[1]


@pytest.fixture
def installed_device(tmp_path):
    device = StagedDevice(tmp_path)
    result = device.run_installer()
    assert result.returncode == 0, result.stderr
    return device


@pytest.mark.parametrize(
    ("program", "shell_code", "message"),
    [
        ("uname", "echo armv7l", "64-bit armv7l"),
        ("getconf", "echo 32", "32-bit"),
        ("getconf", '[ "$1" = LONG_BIT ] && echo 64 || echo glibc 2.31', "glibc is 2.31"),
        ("getconf", '[ "$1" = LONG_BIT ] && echo 64', "glibc is missing"),
    ],
)
def test_installer_rejects_platform_before_any_change(tmp_path, program, shell_code, message):
    directory = write_program(tmp_path / "bin" / program, shell_code).parent
    device = StagedDevice(tmp_path)
    result = device.run_installer(PATH=f"{directory}:{os.environ['PATH']}")
    assert (result.returncode, message in result.stderr, device.root.exists()) == (1, True, False)


@pytest.mark.slow
def test_installer_writes_valid_config(installed_device):
    assert load_config(installed_device.config_path).db == Path("/var/lib/cudlog/cudlog.db")


@pytest.mark.slow
def test_installer_writes_systemd_files(installed_device):
    directory = installed_device.root / "etc/systemd"
    assert {str(path.relative_to(directory)) for path in directory.glob("*/*")} == {
        "journald.conf.d/cudlog.conf",
        "system.conf.d/cudlog.conf",
        "system/cudlog-deploy.path",
        "system/cudlog-deploy.service",
        "system/cudlog-provision.service",
        "system/cudlog-shutdown.path",
        "system/cudlog-shutdown.service",
        "system/cudlog-push.service",
        "system/cudlog-push.timer",
        "system/cudlog.service",
    }


@pytest.mark.slow
def test_upgrade_keeps_user_files(installed_device):
    database_path = installed_device.root / "var/lib/cudlog/cudlog.db"
    database_path.parent.mkdir(parents=True)
    contents = {installed_device.config_path: 'animal = "0042"', database_path: "data"}
    for path, text in contents.items():
        path.write_text(text)
    assert installed_device.run_installer().returncode == 0
    assert {path: path.read_text() for path in contents} == contents


@pytest.mark.slow
def test_upgrade_keeps_only_previous_release(installed_device):
    previous_release = installed_device.active_release
    (installed_device.root / "opt/cudlog/release-older").mkdir()
    installed_device.run_installer(PYTHON="")  # it must reuse the current release's Python
    assert installed_device.list_releases() - {installed_device.active_release} == {
        previous_release
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("config_text", "environment"),
    [("", {"FAIL_PIP": "1"}), ("unknown_key = 1", {}), ('model = "missing"', {})],
)
def test_failed_upgrade_keeps_current_release(installed_device, config_text, environment):
    release = installed_device.active_release
    installed_device.config_path.write_text(config_text)
    assert installed_device.run_installer(**environment).returncode != 0
    assert installed_device.list_releases() == {installed_device.active_release} == {release}


@pytest.fixture
def upgraded_device(installed_device, tmp_path):
    """A device with a database, after an upgrade from a directory of wheels."""
    DeviceSimulator(installed_device.config_path.with_name("a.db")).log_activity(60)
    installed_device.config_path.write_text('db = "a.db"')
    (tmp_path / "cudlog-9-py3-none-any.whl").touch()
    assert installed_device.run_installer("--wheels", tmp_path).returncode == 0
    return installed_device


@pytest.mark.slow
def test_offline_upgrade_can_be_rolled_back(upgraded_device, tmp_path):
    release = upgraded_device.active_release
    arguments = (release / "bin/pip-arguments").read_text()
    assert arguments.endswith(
        f"--no-index --find-links {tmp_path} {tmp_path}/cudlog-9-py3-none-any.whl[mic]\n"
    )
    assert upgraded_device.run_installer("--rollback").returncode == 0
    assert upgraded_device.list_releases() - {upgraded_device.active_release} == {release}


@pytest.mark.slow
def test_rollback_refuses_release_that_cannot_open_database(upgraded_device):
    release = upgraded_device.active_release
    write_program(upgraded_device.root / "opt/cudlog/previous/bin/cudlog", '[ "$1" != clock ]')
    assert "cannot open the database" in upgraded_device.run_installer("--rollback").stderr
    assert upgraded_device.active_release == release


def test_prepare_image_deletes_only_what_must_differ(tmp_path):
    kept = {
        "etc/cudlog/cudlog.toml",
        "etc/systemd/system/cudlog-provision.service",
        "etc/machine-id",
    }
    kept |= {"var/lib/cudlog/cudlog-models/current", "boot/firmware/config.txt"}
    deleted = {"etc/ssh/ssh_host_rsa_key", "boot/firmware/network-config"}
    names = "cudlog.db", "cudlog.db.cudlog-name", ".ssh/id_ed25519", "cudlog-audio/a.flac"
    for name in kept | deleted | {f"var/lib/cudlog/{name}" for name in names}:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("#")
    subprocess.run(
        [ROOT / "scripts/prepare-image", "--delete-data", "--root", tmp_path], check=True
    )
    assert {
        str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*") if path.is_file()
    } == kept
