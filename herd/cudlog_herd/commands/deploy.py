"""cudlog deploy"""

from pathlib import Path

import click

from cudlog.commands.console import emit_warning
from cudlog.errors import OutputError
from cudlog.formats.table_writer import write_table
from cudlog.formats.text import format_name_list
from cudlog_herd.commands.options import fleet_option, set_option, ssh_config_option
from cudlog_herd.fleet.publishing import publish_deployments
from cudlog_herd.fleet.settings import format_config, parse_assignments
from cudlog_herd.sync.destinations import parse_destination

_COLUMNS = ("device", "serial", "model", "settings")


@click.command("deploy")
@click.argument("inbox")
@fleet_option
@click.option("--model", metavar="NAME|PATH", help="The model bundle to put into service.")
@set_option("A config key to change; repeatable. An empty VALUE restores the card's own.")
@click.option("--name", "names", multiple=True, help="Only this device; repeatable.")
@ssh_config_option
def command(
    inbox: str,
    fleet_path: Path,
    model: str | None,
    assignments: tuple[str, ...],
    names: tuple[str, ...],
    ssh_config: Path | None,
) -> None:
    """Sign a model or a setting, and leave it in the inbox for the provisioned devices.

    INBOX is a directory or user@host:directory. Each device fetches its deployment at its next
    push, tries it, and rolls it back unless it listens again. cudlog fleet shows the result.
    Without --model and --set, the latest deployments are written again.
    """
    destination, settings = parse_destination(inbox, ssh_config), parse_assignments(assignments)
    publications = publish_deployments(fleet_path, destination, names, settings, model)
    rows = [
        (item.name, item.serial, item.model, ", ".join(format_config(item.settings).splitlines()))
        for item in publications
        if not item.error
    ]
    if rows:
        write_table([dict(zip(_COLUMNS, row, strict=True)) for row in rows], _COLUMNS)
    for error in dict.fromkeys(item.error for item in publications if item.error):
        emit_warning(error)
    if failed_names := [item.name for item in publications if item.error]:
        raise OutputError(
            f"Nothing was written for {format_name_list(failed_names)}. Check INBOX, run "
            "install-server if these devices are new, and repeat the command."
        )
