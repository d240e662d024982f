"""cudlog fleet"""

import time
from pathlib import Path

import click

from cudlog.commands.common_options import format_option, tz_option
from cudlog.commands.console import emit_message
from cudlog.formats.datetimes import parse_time
from cudlog.formats.table_writer import write_table
from cudlog_herd.commands.options import herd_option
from cudlog_herd.farm import read_farm
from cudlog_herd.fleet.overview import BRIEF_COLUMNS, FLEET_COLUMNS, list_fleet_rows
from cudlog_herd.store.database import open_herd


@click.command("fleet")
@herd_option
@click.option("--at", metavar="TIME", help="Show the state at this time.  [default: now]")
@tz_option()
@format_option()
def command(herd_path: Path, at: str | None, tz: str | None, output_format: str) -> None:
    """Show each device's state, and which devices need a visit and why.

    The state is from the status record of the device's last push, so run sync first. The formats
    csv and json have every field of that record.
    """
    with open_herd(herd_path) as herd:
        farm, now_s = read_farm(herd, tz=tz), time.time()
        at_s = parse_time(at, farm.zone).timestamp() if at else now_s
        rows = list_fleet_rows(herd, farm, at_s, now_s)
    if output_format != "table":
        write_table(rows, FLEET_COLUMNS, output_format)
        return
    write_table(rows, BRIEF_COLUMNS, output_format)
    visit_count = sum(bool(row["needs_visit"]) for row in rows)
    click.echo(f"\nDevices: {len(rows)}. Need a visit: {visit_count}.")
    for row in rows:
        if details := [str(row[key]) for key in ("reason", "advice", "notes") if row[key]]:
            emit_message(f"{row['device']}: {' '.join(details)}")
