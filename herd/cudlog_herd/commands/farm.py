"""cudlog farm"""

from pathlib import Path

import click

from cudlog.commands.console import emit_message
from cudlog.errors import ModelError
from cudlog.formats.text import format_name_list
from cudlog.store.connection import begin_transaction
from cudlog.units import MINUTE_S
from cudlog_herd.commands.options import farm_options, herd_option
from cudlog_herd.farm import Farm, delete_coefficients, read_farm, save_farm_settings
from cudlog_herd.intake import barn
from cudlog_herd.intake.estimation import BARN, DEFAULT_COEFFICIENTS
from cudlog_herd.store.database import open_herd


@click.command("farm")
@herd_option
@farm_options
@click.option(
    "--forget-coefficients",
    metavar="FEED",
    help="Delete the coefficients that `cudlog calibrate` stored for a feed.",
)
def command(herd_path: Path, forget_coefficients: str | None, **settings: str | None) -> None:
    """Store any settings that are given, then show all of the farm's settings.

    Summaries and reports apply them to all days, including past ones. An empty value, such as
    --feeding '', restores the default. A bout model is copied into the herd database.
    """
    has_settings = any(value is not None for value in settings.values())
    with open_herd(herd_path, create=has_settings) as herd:
        if has_settings or forget_coefficients:
            with begin_transaction(herd):
                save_farm_settings(herd, **settings)
                if forget_coefficients:
                    delete_coefficients(herd, forget_coefficients)
        farm = read_farm(herd)
    for name, value in _list_settings(farm):
        emit_message(f"{name:<16}{value}")


def _list_settings(farm: Farm) -> list[tuple[str, object]]:
    try:
        bout_model = farm.bout_model.identity
    except ModelError as error:
        bout_model = str(error)
    no_feeding = "not set, so intake is blank: give --feeding"
    if farm.scheduled_feeds:
        no_feeding = "set only in `cudlog roster`"
    rows: list[tuple[str, object]] = [
        ("Time zone", farm.zone or "not set: give --tz"),
        ("Day start", f"{farm.day_start:%H:%M}"),
        ("Feeding", farm.timetable or no_feeding),
        ("Meal criterion", f"{farm.meal_criterion_s / MINUTE_S:g} min"),
        ("Bout model", bout_model),
    ]
    if farm.roster.groups:
        groups = format_name_list(farm.roster.groups)
        rows.append(("Groups", f"{groups}: `cudlog roster` lists their own settings"))
    for feed in dict.fromkeys([*farm.coefficients, *farm.scheduled_feeds]):
        missing = f"{feed}: no coefficients, so intake is blank until `cudlog calibrate` fits them"
        coefficients = farm.coefficients.get(feed, missing)
        if coefficients is DEFAULT_COEFFICIENTS[BARN]:
            rows.append(("Intake", f"{barn.DESCRIPTION}, if fed all day"))
            coefficients = f"{coefficients}, if fed for a part of the day"
        rows.append(("Intake", coefficients))
    return rows
