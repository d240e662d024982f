"""cudlog push"""

from pathlib import Path

import click

from cudlog.commands.console import emit_message, emit_warning
from cudlog.commands.options import config_option, db_option
from cudlog.config import SYSTEM_CONFIG_PATH, load_config
from cudlog.errors import ConfigError
from cudlog_herd.commands.options import ssh_config_option
from cudlog_herd.sync.destinations import DirectoryDestination, parse_destination


@click.command("push")
@click.argument("destination", required=False)
@config_option
@db_option
@ssh_config_option
@click.option("--if-configured", is_flag=True, help="With no destination, do nothing and exit 0.")
def command(
    destination: str | None,
    config_path: Path | None,
    db: Path | None,
    ssh_config: Path | None,
    if_configured: bool,
) -> None:
    """Send the device's data that the destination does not have yet.

    DESTINATION is a directory, user@host:directory or sftp://user@host:port/directory; the default
    is push_to in the config. A server's host key must be known, and the login must need no
    password. Logging continues.

    A push also writes the device's status record, confirms an unconfirmed clock from a server,
    fetches a new deployment, and sends clips if push_clips is set.
    """
    config = load_config(config_path, db=db)
    if not (destination_text := destination or config.push_to):
        if if_configured:
            return
        raise ConfigError("No destination is set. Give DESTINATION, or set push_to in the config.")
    # Imported on use: it loads NumPy, and the timer also runs on devices with no destination.
    from cudlog_herd.fleet.device_push import push_device

    target = parse_destination(destination_text, ssh_config)
    # A missing push_to directory means an absent USB stick, and creating it would fill the SD card.
    if destination and isinstance(target, DirectoryDestination) and config.db.is_file():
        target.path.mkdir(parents=True, exist_ok=True)
    outcome = push_device(config, config_path or SYSTEM_CONFIG_PATH, target)
    result = outcome.parcels
    click.echo(
        f"Parcels sent: {result.parcel_count:,} ({result.size_bytes / 1000:,.0f} kB)."
        if result.parcel_count
        else "Nothing new to send."
    )
    if result.damaged_count:
        click.echo(f"Damaged parcels sent again: {result.damaged_count:,}.")
    if outcome.clip_file_count:
        click.echo(f"Clip files sent: {outcome.clip_file_count:,}.")
    if outcome.is_clock_confirmed:
        click.echo("The server's time confirmed this boot's clock.")
    if outcome.deployment:
        emit_message(str(outcome.deployment))
    for warning in filter(None, [outcome.clock_error, *outcome.warnings]):
        emit_warning(warning)
    if outcome.errors:
        raise outcome.errors[0]
