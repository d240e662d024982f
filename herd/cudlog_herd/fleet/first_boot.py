"""Usage: python -m cudlog_herd.fleet.first_boot ROOT

Applies the files of `cudlog provision` to the system under ROOT. cudlog-provision.service runs it
as root. Every step can be repeated, and the key leaves the FAT partition last, so the next boot
completes a run that a power cut interrupted.
"""

import os
import re
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from cudlog.config import Config, read_settings
from cudlog.errors import CudlogError
from cudlog.store.identity import save_provisioned_name
from cudlog.system.atomic_write import write_durably
from cudlog_herd.fleet import card, openssh
from cudlog_herd.fleet.deployment_state import ALLOWED_SIGNERS_FILE_NAME, reset_deployments
from cudlog_herd.fleet.settings import format_config

_CONFIG_HEADER = "# Written at first boot, from image.toml and the settings of cudlog provision.\n"


def apply_card(root: Path) -> None:
    """Raises CudlogError, OSError or ValueError, after writing the message to the card."""
    directory = root / "boot/firmware" / card.CARD_DIRECTORY_NAME
    key_path = directory / card.KEY_FILE_NAME
    try:
        if key_path.exists():
            if (private_key := key_path.read_bytes()).strip(b"\0"):  # else it was being erased
                _install_files(root, directory, private_key)
            _erase_file(key_path)
            (directory / card.ERROR_FILE_NAME).unlink(missing_ok=True)
    except (CudlogError, OSError, ValueError, msgspec.DecodeError) as error:
        write_durably(directory / card.ERROR_FILE_NAME, f"{error}\n".encode())
        raise
    finally:
        if (root / "etc/ssh").is_dir():
            openssh.run_keygen("-A", "-f", root)  # creates only the missing host keys


def _install_files(root: Path, directory: Path, private_key: bytes) -> None:
    identity_json = (directory / card.IDENTITY_FILE_NAME).read_bytes()
    identity = msgspec.json.decode(identity_json, type=card.CardIdentity)
    card.check_device_name(identity.name)
    config_directory, state_directory = root / "etc/cudlog", root / "var/lib/cudlog"
    config_path, image_path = config_directory / "cudlog.toml", config_directory / "image.toml"
    if not image_path.exists():
        write_durably(image_path, config_path.read_bytes())
    settings = read_settings(directory / card.CONFIG_FILE_NAME)
    image_settings = read_settings(image_path)
    if settings.get("animal") or settings.get("channels"):
        image_settings |= {"animal": None, "channels": None}

    config = Config(db=state_directory / "cudlog.db")
    with _act_as_owner(state_directory):
        ssh_directory = state_directory / ".ssh"
        ssh_directory.mkdir(mode=0o700, exist_ok=True)
        write_durably(ssh_directory / "id_ed25519", private_key, mode=0o600)
        write_durably(ssh_directory / "id_ed25519.pub", f"{identity.public_key}\n".encode())
        if identity.known_hosts:
            write_durably(ssh_directory / "known_hosts", identity.known_hosts.encode())
        save_provisioned_name(config.db, identity.name)
        reset_deployments(config, identity.last_serial)
    write_durably(config_directory / ALLOWED_SIGNERS_FILE_NAME, identity.allowed_signers.encode())
    write_durably(config_path, (_CONFIG_HEADER + format_config(image_settings | settings)).encode())
    _set_host_name(root, identity.name)
    for path in root.glob("etc/ssh/ssh_host_*_key*"):  # a clone has those of its original
        path.unlink()
    os.sync()


@contextmanager
def _act_as_owner(directory: Path) -> Iterator[None]:
    """Write as the service's user, so that a link in its directory cannot redirect root."""
    status, user_id, group_id = directory.stat(), os.geteuid(), os.getegid()
    os.setegid(status.st_gid)
    os.seteuid(status.st_uid)
    try:
        yield
    finally:
        os.seteuid(user_id)
        os.setegid(group_id)


def _set_host_name(root: Path, name: str) -> None:
    write_durably(root / "etc/hostname", f"{name}\n".encode())
    hosts_path = root / "etc/hosts"
    hosts = re.sub(r"(?m)^127\.0\.1\.1\s.*\n?", "", hosts_path.read_text()).rstrip("\n")
    write_durably(hosts_path, f"{hosts}\n127.0.1.1\t{name}\n".encode())
    if root == Path("/"):
        socket.sethostname(name)


def _erase_file(path: Path) -> None:
    """Overwrite the file first, because FAT keeps the content of a deleted file."""
    with path.open("r+b") as file:
        file.write(bytes(path.stat().st_size))
        file.flush()
        os.fsync(file.fileno())
    path.unlink()
    os.sync()


if __name__ == "__main__":
    [root_text] = sys.argv[1:]
    try:
        apply_card(Path(root_text))
    except (CudlogError, OSError, ValueError, msgspec.DecodeError) as error:
        sys.exit(f"The card's settings were not applied: {error}")
