"""Options that several herd commands share."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import click

from cudlog.commands.common_options import replace_option, tz_option
from cudlog.errors import ConfigError

type _Decorator = Callable[[Callable[..., None]], Callable[..., None]]

herd_option = click.option(
    "--herd",
    "herd_path",
    required=True,
    envvar="CUDLOG_HERD",
    show_envvar=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The herd database.",
)
fleet_option = click.option(
    "--fleet",
    "fleet_path",
    required=True,
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="The fleet directory, which has the shared settings and the signing key.",
)
ssh_config_option = click.option(
    "--ssh-config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="An OpenSSH config to use instead of ~/.ssh/config.",
)


def set_option(help_text: str) -> _Decorator:
    return click.option("--set", "assignments", metavar="KEY=VALUE", multiple=True, help=help_text)


def farm_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add an option for each keyword of `read_farm`."""
    options = (
        tz_option(),
        click.option("--day-start", metavar="HH:MM", help="The local time at which a day starts."),
        click.option(
            "--feeding",
            metavar="TIMETABLE",
            help="The feed, for intake: pasture, barn, or 06:00=barn,10:30=pasture.",
        ),
        click.option(
            "--meal-criterion", metavar="MINUTES", help="The pause in eating that ends a meal."
        ),
        click.option("--bout-model", metavar="FILE", help="A model from `cudlog train bouts`."),
    )
    return _add_options(options, command)


def row_options(csv_help: str) -> _Decorator:
    """Add the options that edit, remove and import rows. Validate them with `check_row_options`."""
    csv_type = click.Path(exists=True, dir_okay=False, path_type=Path)
    options = (
        click.option(
            "--change", "change_id", metavar="ROW", type=int, help="Edit this existing row."
        ),
        click.option(
            "--remove",
            "remove_ids",
            metavar="ROW",
            type=int,
            multiple=True,
            help="Delete it; repeatable.",
        ),
        click.option("--csv", "csv_path", type=csv_type, help=csv_help),
        replace_option("Delete every row that is not in --csv."),
    )
    return partial(_add_options, options)


def check_row_options(
    has_fields: bool, change_id: int | None, csv_path: Path | None, *, replace: bool
) -> None:
    if csv_path and (has_fields or change_id is not None):
        raise ConfigError("--csv sets every field. Run --change or other options separately.")
    if replace and not csv_path:
        raise ConfigError("--replace needs --csv. To correct one row, use --change.")


def _add_options(
    options: Sequence[_Decorator], command: Callable[..., None]
) -> Callable[..., None]:
    for option in reversed(options):
        command = option(command)
    return command
