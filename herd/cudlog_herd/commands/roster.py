"""cudlog roster"""

from pathlib import Path

import click

from cudlog.commands.common_options import format_option, tz_option
from cudlog.commands.console import emit_warning
from cudlog.formats.table_writer import write_table
from cudlog_herd.commands.options import check_row_options, herd_option, row_options
from cudlog_herd.farm import read_farm
from cudlog_herd.roster.editing import (
    change_roster,
    edit_roster_row,
    find_roster_row,
    list_roster_warnings,
)
from cudlog_herd.roster.table import (
    ROSTER_COLUMNS,
    format_roster_row,
    parse_roster_options,
    read_roster_table,
)
from cudlog_herd.store.database import open_herd
from cudlog_herd.store.roster import list_roster_rows


@click.command("roster")
@herd_option
@click.option("--animal", metavar="ID", help="The animal's ID, with any leading zeros.")
@click.option("--group", metavar="NAME", help="The animal's group, or the group to configure.")
@click.option("--from", "from", metavar="DATE", help="The first farm day.  [default: all days]")
@click.option("--to", metavar="DATE", help="The last farm day.  [default: until a later row]")
@click.option("--left", metavar="DATE", help="The day or time from which the animal has no data.")
@click.option(
    "--feeding", metavar="TIMETABLE", help="The group's feed: barn, or 06:00=barn,10:30=pasture."
)
@click.option("--day-start", metavar="HH:MM", help="The local time at which its day starts.")
@row_options("Add the rows of a table, whose columns are named like these options.")
@tz_option()
@format_option()
def command(
    herd_path: Path,
    change_id: int | None,
    remove_ids: tuple[int, ...],
    csv_path: Path | None,
    replace: bool,
    tz: str | None,
    output_format: str,
    **options: str | None,
) -> None:
    """Record an animal's group, the day it left, or a group's routine. Then list all rows.

    No data is changed, so removing a row undoes it.

    \b
      cudlog roster --herd herd.db --animal 0042 --group fresh --from 2026-05-01
      cudlog roster --herd herd.db --group fresh --feeding barn --day-start 06:00
      cudlog roster --herd herd.db --animal 0042 --left 2026-09-14
    """
    texts = {name: text.strip() for name, text in options.items() if text is not None}
    check_row_options(bool(texts), change_id, csv_path, replace=replace)
    with open_herd(herd_path, create=bool(texts or csv_path)) as herd:
        farm = read_farm(herd, tz=tz)
        added, removed = [], [find_roster_row(herd, row_id) for row_id in remove_ids]
        if csv_path:
            added = read_roster_table(csv_path, farm.zone, emit_warning)
            removed += list_roster_rows(herd) if replace else []
        elif change_id is not None:
            removed.append(find_roster_row(herd, change_id))
            added = edit_roster_row(removed[-1], texts, farm)
        elif texts:
            added = parse_roster_options(texts, farm.zone)
        if added or removed:
            change_roster(herd, farm, added, removed)
            farm = read_farm(herd, tz=tz)
        rows = (format_roster_row(row, farm) for row in list_roster_rows(herd))
        write_table(rows, ROSTER_COLUMNS, output_format)
        for warning in list_roster_warnings(herd, farm, added):
            emit_warning(warning)
