"""cudlog export"""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

import click

from cudlog.commands.common_options import PATH, format_option, replace_option
from cudlog.commands.console import emit_warning
from cudlog.formats.table_writer import write_table
from cudlog.system.output_files import check_output_directory
from cudlog_herd.commands.messages import emit_durations, emit_omitted_data
from cudlog_herd.commands.options import farm_options
from cudlog_herd.export import events, icar
from cudlog_herd.export.alerts import ALERT_COLUMNS, format_alert_row, select_alerts
from cudlog_herd.export.column_writer import write_column_batches
from cudlog_herd.export.label_files import TRACK_COLUMNS, write_label_tracks
from cudlog_herd.export.selection import ExportSelection, create_selection
from cudlog_herd.farm import read_farm
from cudlog_herd.sync.open_database import open_database

_scheme_option = click.option(
    "--scheme",
    metavar="NAME",
    default="local.cudlog",
    show_default=True,
    help="The ICAR scheme of your animal IDs, such as eu.bovine or std.iso.11785.",
)


def _add_selection_options(function: Callable[..., None]) -> Callable[..., None]:
    for option in (
        farm_options,
        click.option("--to", "end", metavar="TIME", help="The last day, or a time."),
        click.option("--from", "start", metavar="TIME", help="The first day, or a time."),
        click.option(
            "--animal", "animals", metavar="ID", multiple=True, help="Only this animal. Repeatable."
        ),
        click.argument("database", metavar="DB", type=PATH),
    ):
        function = option(function)
    return function


def _add_event_options(function: Callable[..., None]) -> Callable[..., None]:
    for option in (
        replace_option("Replace tracks that hold other labels. Each is kept as NAME.bak."),
        click.option(
            "--labels",
            "label_directory",
            metavar="DIR",
            type=PATH,
            help="Write an Audacity track for each animal, timed from --from or its first data.",
        ),
        format_option("csv", "json"),
    ):
        function = option(function)
    return _add_selection_options(function)


@contextmanager
def _open_selection(
    database: Path, animals: tuple[str, ...], start: str | None, end: str | None, **overrides: Any
) -> Iterator[ExportSelection]:
    with open_database(database) as herd:
        yield create_selection(herd, read_farm(herd, **overrides), animals, start, end)
        emit_omitted_data(herd)


@click.group("export")
def command() -> None:
    """Write movements, bouts, meals, boluses, summaries or alerts for other programs.

    DB is a herd or a device database. Only dated time is exported, after assignments and
    exclusions. A date in --from or --to means that complete farm day.
    """


@command.command("movements")
@_add_event_options
def export_movements(**options: Any) -> None:
    """Every jaw movement, as CSV, JSON or label tracks."""
    _export_events(events.MOVEMENTS, **options)


@command.command("bouts")
@_add_event_options
def export_bouts(**options: Any) -> None:
    """Rumination and eating bouts, as CSV, JSON or label tracks."""
    _export_events(events.BOUTS, **options)


@command.command("meals")
@_add_event_options
def export_meals(**options: Any) -> None:
    """Meals, as CSV, JSON or label tracks."""
    _export_events(events.MEALS, **options)


@command.command("boluses")
@_add_event_options
def export_boluses(**options: Any) -> None:
    """Rumination boluses, as CSV, JSON or label tracks."""
    _export_events(events.BOLUSES, **options)


def _export_events(
    table: events.EventTable,
    output_format: str,
    label_directory: Path | None,
    replace: bool,
    **options: Any,
) -> None:
    if label_directory:
        check_output_directory(label_directory)
    with _open_selection(**options) as selection:
        if label_directory:
            tracks = write_label_tracks(selection, table, label_directory, replace)
            write_table(tracks, TRACK_COLUMNS, output_format)
        else:
            batches = table.iter_herd_batches(selection)
            first_batch = list(islice(batches, 1))  # a missing bout model raises before the header
            write_column_batches(
                chain(first_batch, batches), table.columns, output_format, sys.stdout
            )
        emit_durations(
            "Omitted, because the halter seemed to be off",
            selection.halter_off_minutes,
            "Check the halter and the cow.",
        )


@command.command("summaries")
@_add_selection_options
@click.option("--by", type=click.Choice(("day", "hour")), default="day", show_default=True)
@_scheme_option
def export_summaries(by: str, scheme: str, **options: Any) -> None:
    """Rumination and eating time, as ICAR ADE JSON. For CSV, see `cudlog summary`."""
    with _open_selection(**options) as selection:
        resources = icar.create_observation_summaries(selection, scheme, by == "hour", time.time())
        icar.write_collection(resources, sys.stdout)


@command.command("alerts")
@_add_selection_options
@format_option("icar", "csv", "json")
@_scheme_option
def export_alerts(output_format: str, scheme: str, **options: Any) -> None:
    """The active alerts, as ICAR ADE JSON, CSV or JSON. --from adds those that ended since then."""
    now_s = time.time()
    with _open_selection(**options) as selection:
        alerts, assessment = select_alerts(selection, now_s)
        if output_format == "icar":
            resources = (
                icar.create_attention_event(alert, scheme, now_s)
                for alert in alerts
                if alert.animal
            )
            icar.write_collection(resources, sys.stdout)
            for alert in alerts:
                if not alert.animal:
                    emit_warning(f"Not exported, as an ICAR event needs an animal: {alert}")
        else:
            rows = (format_alert_row(alert, selection.farm.require_zone()) for alert in alerts)
            write_table(rows, ALERT_COLUMNS, output_format)
        emit_warning(assessment.format_totals())
