"""Options of the commands that read a device config."""

import click

from cudlog.commands.common_options import PATH
from cudlog.config import SYSTEM_CONFIG_PATH

config_option = click.option(
    "--config",
    "config_path",
    type=PATH,
    metavar="FILE",
    help=f"TOML settings.  [default: {SYSTEM_CONFIG_PATH.as_posix()}, if it exists]",
)
db_option = click.option(
    "--db", type=PATH, metavar="FILE", help="The device database.  [default: cudlog.db]"
)
device_option = click.option(
    "--device",
    metavar="NAME",
    help="The audio input: its name, words from it, or its address.  "
    "[default: the only USB input, or the only sound card]",
)
active_model_option = click.option(
    "--model", metavar="NAME|PATH", help="The model bundle.  [default: the one in service]"
)
