"""cudlog provision"""

from pathlib import Path

import click

from cudlog.commands.common_options import PATH, replace_option
from cudlog.commands.console import emit_message, emit_warning
from cudlog.errors import ConfigError
from cudlog_herd.commands.options import fleet_option, set_option
from cudlog_herd.fleet.directory import FleetDirectory, parse_server
from cudlog_herd.fleet.provisioning import provision_card, revoke_device
from cudlog_herd.fleet.settings import parse_assignments


@click.command("provision")
@click.argument("boot_directory", type=PATH, required=False)
@fleet_option
@click.option("--name", required=True, help="The device's name, such as cow07.")
@click.option("--server", metavar="HOST[:PORT]", help="The SSH server. It is kept for later cards.")
@click.option(
    "--host-key",
    "host_key_path",
    type=PATH,
    metavar="FILE",
    help="A copy of the server's /etc/ssh/ssh_host_ed25519_key.pub.",
)
@set_option("A config key for this card only; repeatable.")
@replace_option("Reuse a name or a card. The name's previous key is revoked.")
@click.option("--revoke", is_flag=True, help="Revoke the key of a lost device. It needs no card.")
def command(
    boot_directory: Path | None,
    fleet_path: Path,
    name: str,
    server: str | None,
    host_key_path: Path | None,
    assignments: tuple[str, ...],
    replace: bool,
    revoke: bool,
) -> None:
    """Write a device's name, settings and own push key to its SD card.

    BOOT_DIRECTORY is the card's mounted FAT partition, such as E:\\ or /Volumes/bootfs. The device
    applies the files at its next boot, and erases the key from that partition. The fleet directory
    is created on first use. Its subdirectory `server` has the server's SSH configuration.
    """
    if revoke and not (boot_directory or server or host_key_path or assignments or replace):
        revoke_device(fleet_path, name)
        emit_message(f"The key of {name} is marked as revoked. It works until the next step.")
    elif boot_directory and not revoke:
        settings, fleet_server = parse_assignments(assignments), parse_server(server, host_key_path)
        for warning in provision_card(
            boot_directory, fleet_path, name, settings, fleet_server, replace=replace
        ):
            emit_warning(warning)
        emit_message(f"The card is {name}. Eject it, and write that name on the device.")
    else:
        raise ConfigError("Give BOOT_DIRECTORY, or --revoke with only --fleet and --name.")
    emit_message(
        f"Next, copy {FleetDirectory(fleet_path).server_directory} to the server, and run there: "
        "sudo sh server/install-server $USER"
    )
