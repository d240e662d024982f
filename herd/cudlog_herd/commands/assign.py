"""cudlog assign"""

import dataclasses
import math
from datetime import UTC, tzinfo
from pathlib import Path
from typing import Any

import click

from cudlog.commands.common_options import format_option, tz_option
from cudlog.commands.console import emit_warning
from cudlog.errors import ConfigError
from cudlog.formats.datetimes import parse_time
from cudlog.formats.table_writer import write_table
from cudlog.formats.text import format_name_list
from cudlog_herd.commands.options import check_row_options, herd_option, row_options
from cudlog_herd.farm import read_farm
from cudlog_herd.store.assignment_csv import (
    ASSIGNMENT_COLUMNS,
    format_assignment_row,
    read_assignments,
)
from cudlog_herd.store.assignments import (
    MAX_CHANNEL,
    Assignment,
    change_assignments,
    count_labelled_recordings,
    find_assignment,
    find_names_without_data,
    list_assignments,
)
from cudlog_herd.store.database import open_herd


@click.command("assign")
@herd_option
@click.option("--device", metavar="NAME", help="The name in `cudlog status` and `cudlog sync`.")
@click.option(
    "--channel", type=click.IntRange(1, MAX_CHANNEL), help="For a device with several channels."
)
@click.option("--animal", metavar="ID", help="The animal's ID, with any leading zeros.")
@click.option("--from", "start", metavar="TIME", help="The start. A date alone means 00:00.")
@click.option(
    "--to", "end", metavar="TIME", help="The end. A date alone means 00:00, and '' means no end."
)
@click.option(
    "--exclude", metavar="REASON", help="Treat this time of the device or animal as missing."
)
@row_options("Add the rows of a table: device, animal, from, and optionally to, channel, excluded.")
@click.option("--second-device", is_flag=True, help="Allow two devices on one animal at once.")
@tz_option()
@format_option()
def command(
    herd_path: Path,
    change_id: int | None,
    remove_ids: tuple[int, ...],
    csv_path: Path | None,
    replace: bool,
    second_device: bool,
    tz: str | None,
    output_format: str,
    **options: Any,
) -> None:
    """Record which animal wore which device, or a time to exclude. Then list all rows.

    A row overrides the animal that the device logged, for both past and future data. Assigning the
    computer that analysed a recording does not override its --animal.

    \b
      cudlog assign --herd herd.db --device pi-07 --animal 0042 --from '2026-05-01 09:30'
      cudlog assign --herd herd.db --change 1 --to '2026-05-20 16:00'
      cudlog assign --herd herd.db --animal 0042 --exclude 'halter on a hook' \\
          --from '2026-05-03 06:00' --to '2026-05-03 11:00'
    """
    options = {name: value for name, value in options.items() if value is not None}
    check_row_options(bool(options), change_id, csv_path, replace=replace)
    with open_herd(herd_path, create=bool(options or csv_path)) as herd:
        zone = read_farm(herd, tz=tz).zone
        fields = _parse_fields(options, zone)
        added, removed = [], [find_assignment(herd, row_id) for row_id in remove_ids]
        if csv_path:
            added = read_assignments(csv_path, zone)
            removed += list_assignments(herd) if replace else []
        elif change_id is not None:
            removed.append(find_assignment(herd, change_id))
            added = [dataclasses.replace(removed[-1], **fields)]
        elif fields:
            if "start_s" not in fields:
                raise ConfigError("A new row needs --from. Give its start time.")
            added = [Assignment(**fields)]
        zone = zone or UTC
        if added or removed:
            change_assignments(herd, added, removed, allow_second_device=second_device, zone=zone)
        rows = (format_assignment_row(row, zone) for row in list_assignments(herd))
        write_table(rows, ASSIGNMENT_COLUMNS, output_format)
        if names := find_names_without_data(herd, added):
            emit_warning(f"No data has been synced from {', '.join(names)}. Check the spelling.")
        if added and (counts := count_labelled_recordings(herd, added)):
            names = [f"{count} of animal {animal}" for animal, count in counts.items()]
            emit_warning(
                f"Recordings with their own --animal keep it: {format_name_list(names)}. "
                "To change one, run `cudlog analyze --replace --animal ID`, then sync."
            )


def _parse_fields(options: dict[str, Any], zone: tzinfo | None) -> dict[str, Any]:
    """Convert the options that were given to fields of Assignment."""
    fields: dict[str, Any] = {
        name: options[name].strip() or None for name in ("device", "animal") if name in options
    }
    if "device" in options or "channel" in options:
        fields["channel"] = options.get("channel")
    if "exclude" in options:
        fields["exclusion_reason"] = options["exclude"].strip()
    if "start" in options:
        fields["start_s"] = parse_time(options["start"], zone).timestamp()
    if "end" in options:
        end = options["end"]
        fields["end_s"] = parse_time(end, zone).timestamp() if end else math.inf
    return fields
