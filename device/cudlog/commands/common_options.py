"""Options that the commands of all three packages share."""

from collections.abc import Callable
from pathlib import Path

import click

from cudlog.formats.table_writer import TABLE_FORMATS

type OptionDecorator = Callable[[Callable[..., None]], Callable[..., None]]

PATH = click.Path(path_type=Path, readable=False)


def format_option(*formats: str) -> OptionDecorator:
    """`--format`, passed as `output_format`. The default is the first of `formats`.

    Without arguments, the choices are table, csv and json. Letter case is ignored.
    """
    choices = formats or TABLE_FORMATS
    return click.option(
        "--format",
        "output_format",
        type=click.Choice(choices, case_sensitive=False),
        default=choices[0],
        show_default=True,
    )


def replace_option(
    help_text: str = "Replace an existing output. The old one is kept as NAME.bak.",
) -> OptionDecorator:
    """`--replace`, for the overwrite rule of `cudlog.system.output_files`."""
    return click.option("--replace", is_flag=True, help=help_text)


def tz_option(help_text: str = "The farm's time zone, such as Europe/Dublin.") -> OptionDecorator:
    """`--tz`, passed as text."""
    return click.option("--tz", metavar="ZONE", help=help_text)


def model_option(help_text: str = "The model bundle.") -> OptionDecorator:
    """`--model` for commands that read no device config. The default is the shipped bundle."""
    return click.option(
        "--model", default="default", show_default=True, metavar="NAME|PATH", help=help_text
    )


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
