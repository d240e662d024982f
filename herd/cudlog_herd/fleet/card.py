"""The files that `cudlog provision` writes to a card's FAT partition, for its first boot."""

import re

import msgspec

from cudlog.errors import ConfigError

CARD_DIRECTORY_NAME = "cudlog"
IDENTITY_FILE_NAME = "identity.json"
CONFIG_FILE_NAME = "cudlog.toml"
KEY_FILE_NAME = "id_ed25519"
"""Written last and deleted last: its presence means that the files are still to be applied."""
ERROR_FILE_NAME = "error.txt"
# Valid as a host name, and with its prefix as a Linux account name of at most 32 characters.
_NAME_PATTERN = re.compile(r"[a-z0-9](?:[a-z0-9-]{0,23}[a-z0-9])?")


class CardIdentity(msgspec.Struct, frozen=True):
    name: str
    public_key: str
    allowed_signers: str
    known_hosts: str
    last_serial: int
    """The device refuses deployments up to this serial number, which are superseded."""


def check_device_name(name: str) -> None:
    if not _NAME_PATTERN.fullmatch(name):
        raise ConfigError(
            f"--name is {name[:80]!r}. Give at most 25 lower-case letters, digits and inner "
            "hyphens, such as cow07."
        )
