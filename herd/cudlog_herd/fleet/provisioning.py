"""Writing one device's name, settings and key to a card, and revoking a key."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from cudlog.errors import ConfigError, OutputError
from cudlog.formats.text import format_name_list
from cudlog.system.atomic_write import write_durably
from cudlog.system.output_files import check_output_directory
from cudlog_herd.fleet import card, openssh
from cudlog_herd.fleet.directory import FleetDirectory, FleetServer
from cudlog_herd.fleet.publishing import read_last_superseded_serial
from cudlog_herd.fleet.settings import format_config

_SERVER_FILE_NAME = "server.json"


def provision_card(
    boot_directory: Path,
    fleet_path: Path,
    name: str,
    settings: Mapping[str, object],
    server: FleetServer | None = None,
    *,
    replace: bool = False,
) -> list[str]:
    """Write the card, and register its public key in the fleet directory. Return warnings.

    A card that has not booted since it got `name` keeps its key. Unless `replace` is set, raises
    OutputError if another card has `name`, or if this card has another name. `server` is stored
    for later cards.
    """
    card.check_device_name(name)
    _check_directories(boot_directory, fleet_path)
    directory, fleet = boot_directory / card.CARD_DIRECTORY_NAME, FleetDirectory(fleet_path)
    settings = {**fleet.read_shared_settings(), **settings}
    if "db" in settings:
        raise ConfigError(f"db is {str(settings['db'])!r}. Remove it: the units fix its path.")
    previous, registered_key = _read_identity(directory), fleet.read_device_key(name)
    is_same_card = previous is not None and previous.public_key == registered_key
    if not replace and previous and previous.name != name:
        raise OutputError(
            f"The card in {boot_directory} is already {previous.name}. Insert another card, "
            "or add --replace."
        )
    if not replace and registered_key and not (is_same_card and _has_key(directory)):
        raise OutputError(
            f"The fleet already has {name}. Give another --name, or add --replace, which "
            "revokes its present key."
        )

    fleet = FleetDirectory.open(fleet_path, create=True)
    if server:
        fleet.write_json(_SERVER_FILE_NAME, server)
    server = server or fleet.read_json(_SERVER_FILE_NAME, FleetServer)
    if server and not settings.get("push_to"):
        settings["push_to"] = server.format_destination(name)
    if registered_key and is_same_card and _has_key(directory) and not replace:
        keys = openssh.KeyPair((directory / card.KEY_FILE_NAME).read_bytes(), registered_key)
    else:
        keys = openssh.generate_key_pair()
    identity = card.CardIdentity(
        name,
        keys.public_key,
        openssh.format_allowed_signers(openssh.read_public_key(fleet.path / "signing_key.pub")),
        server.format_known_host() if server else "",
        read_last_superseded_serial(fleet, name),
    )
    _write_card(directory, identity, format_config(settings), keys.private_key)
    fleet.write_device_key(name, keys.public_key)

    warnings = {
        f"{boot_directory} has no cmdline.txt, so it may not be a Raspberry Pi's boot partition.": (
            not (boot_directory / "cmdline.txt").exists()
        ),
        "The fleet has no server, so this device will not push. To set one, run this command "
        "again with --server and --host-key.": not settings.get("push_to"),
    }
    return [text for text, applies in warnings.items() if applies]


def revoke_device(fleet_path: Path, name: str) -> None:
    fleet = FleetDirectory.open(fleet_path)
    if name not in (names := fleet.list_names()):
        raise ConfigError(f"--name is {name!r}. Give one of: {format_name_list(names)}.")
    fleet.write_device_key(name, None)


def _check_directories(boot_directory: Path, fleet_path: Path) -> None:
    if not boot_directory.is_dir():
        raise OutputError(f"There is no directory {boot_directory}. Insert the card, and mount it.")
    if fleet_path.resolve().is_relative_to(boot_directory.resolve()):
        raise ConfigError(
            f"--fleet is {fleet_path}, which would put the signing key on the card. "
            "Give a directory on this computer."
        )
    check_output_directory(boot_directory / card.CARD_DIRECTORY_NAME)
    check_output_directory(fleet_path)


def _read_identity(directory: Path) -> card.CardIdentity | None:
    with suppress(FileNotFoundError, ValueError, msgspec.DecodeError):
        content = (directory / card.IDENTITY_FILE_NAME).read_bytes()
        return msgspec.json.decode(content, type=card.CardIdentity)
    return None


def _has_key(directory: Path) -> bool:
    return (directory / card.KEY_FILE_NAME).is_file()


def _write_card(
    directory: Path, identity: card.CardIdentity, config_text: str, private_key: bytes
) -> None:
    directory.mkdir(exist_ok=True)
    for file_name in (card.KEY_FILE_NAME, card.ERROR_FILE_NAME):
        (directory / file_name).unlink(missing_ok=True)
    identity_json = msgspec.json.format(msgspec.json.encode(identity))
    write_durably(directory / card.IDENTITY_FILE_NAME, identity_json)
    write_durably(directory / card.CONFIG_FILE_NAME, config_text.encode())
    write_durably(directory / card.KEY_FILE_NAME, private_key, mode=0o600)
