"""The fleet directory: shared settings, the signing key, and the server's configuration.

It has no device's private key. That exists only on the device's card.
"""

import re
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any, Self

import msgspec
from natsort import natsorted

from cudlog.config import read_settings
from cudlog.errors import ConfigError
from cudlog.system.atomic_write import write_durably
from cudlog_herd.fleet import openssh
from cudlog_herd.formats.inbox import DIRECTORY_PREFIX

_SERVER_PATTERN = re.compile(r"(\w[\w.-]+|\[[0-9a-f:]+\])(?::(\d{1,5}))?", re.ASCII)
_SSH_PORT, _MAX_PORT = 22, 65535
_SHARED_CONFIG = b"""\
# The settings that `cudlog provision` writes to each new card. docs/device.md lists the keys.
# To change devices that are already in use, run `cudlog deploy`.

# audio_mb = 8000
# clips_mb = 500
# push_clips = true
"""


class FleetServer(msgspec.Struct, frozen=True):
    host: str
    port: int
    host_key: str

    def format_known_host(self) -> str:
        host = self.host.strip("[]")
        return f"{host if self.port == _SSH_PORT else f'[{host}]:{self.port}'} {self.host_key}\n"

    def format_destination(self, name: str) -> str:
        return f"sftp://{DIRECTORY_PREFIX}{name}@{self.host}:{self.port}/"


def parse_server(address: str | None, host_key_path: Path | None) -> FleetServer | None:
    """Parse HOST or HOST:PORT. Return None if neither argument is given."""
    if address is None and host_key_path is None:
        return None
    if address is None or host_key_path is None:
        raise ConfigError(
            "Give --server and --host-key together. The host key is the server's "
            "/etc/ssh/ssh_host_ed25519_key.pub."
        )
    match = _SERVER_PATTERN.fullmatch(address.strip().lower())
    if not match or not 0 < int(match[2] or _SSH_PORT) <= _MAX_PORT:
        raise ConfigError(f"--server is {address!r}. Give HOST or HOST:PORT, without an account.")
    return FleetServer(match[1], int(match[2] or _SSH_PORT), openssh.read_public_key(host_key_path))


@dataclass(frozen=True)
class FleetDirectory:
    path: Path

    @classmethod
    def open(cls, path: Path, *, create: bool = False) -> Self:
        """Raises ConfigError if `path` has no signing key, unless `create` starts a new fleet."""
        fleet = cls(path)
        if not fleet.signing_key_path.is_file():
            if fleet.list_names():
                raise ConfigError(f"{fleet.signing_key_path} is missing. Restore it from a backup.")
            if not create:
                raise ConfigError(
                    f"--fleet is {path}, which is not a fleet directory. Check the path."
                )
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not fleet.config_path.exists():
                write_durably(fleet.config_path, _SHARED_CONFIG)
            openssh.create_key_file(fleet.signing_key_path)
        return fleet

    @property
    def signing_key_path(self) -> Path:
        return self.path / "signing_key"

    @property
    def config_path(self) -> Path:
        return self.path / "cudlog.toml"

    @property
    def server_directory(self) -> Path:
        return self.path / "server"

    def read_shared_settings(self) -> dict[str, Any]:
        settings = read_settings(self.config_path) if self.config_path.exists() else {}
        if settings.get("animal") or settings.get("channels"):
            raise ConfigError(
                f"{self.config_path} sets an animal, which every card would log. Remove it, and "
                "use cudlog assign or --set animal=ID."
            )
        return settings

    def read_json[T](self, file_name: str, value_type: type[T]) -> T | None:
        try:
            return msgspec.json.decode((self.path / file_name).read_bytes(), type=value_type)
        except FileNotFoundError:
            return None
        except (ValueError, msgspec.DecodeError) as error:
            raise ConfigError(
                f"{self.path / file_name} is damaged ({error}). Restore it from a backup."
            ) from error

    def write_json(self, file_name: str, value: object) -> None:
        write_durably(self.path / file_name, msgspec.json.format(msgspec.json.encode(value)))

    def list_names(self) -> list[str]:
        """Return the name of every device, including revoked ones."""
        paths = self.server_directory.glob(f"keys/{DIRECTORY_PREFIX}*")
        return natsorted(path.name.removeprefix(DIRECTORY_PREFIX) for path in paths)

    def read_device_key(self, name: str) -> str | None:
        """Return the device's public key, or None if it has none or is revoked."""
        path = self._get_key_path(name)
        key = path.read_text("ascii", "replace").strip() if path.is_file() else None
        return None if key in self._read_revoked_keys() else key

    def write_device_key(self, name: str, public_key: str | None) -> None:
        """Revoke the device's previous key. With None, the device is left without a valid key."""
        revoked_keys = self._read_revoked_keys()
        if (previous_key := self.read_device_key(name)) not in (None, public_key):
            revoked_keys.append(str(previous_key))
        (self.server_directory / "keys").mkdir(parents=True, exist_ok=True)
        for file_name in ("install-server", "sshd.conf"):
            content = resources.files(__package__).joinpath("server", file_name).read_bytes()
            # Git on Windows may have converted the line ends.
            write_durably(self.server_directory / file_name, content.replace(b"\r\n", b"\n"))
        revoked_text = "".join(f"{key}\n" for key in revoked_keys)
        write_durably(self.server_directory / "revoked_keys", revoked_text.encode())
        if public_key:
            write_durably(self._get_key_path(name), f"{public_key}\n".encode())

    def _get_key_path(self, name: str) -> Path:
        return self.server_directory / "keys" / f"{DIRECTORY_PREFIX}{name}"

    def _read_revoked_keys(self) -> list[str]:
        path = self.server_directory / "revoked_keys"
        return path.read_text("ascii", "replace").splitlines() if path.exists() else []
