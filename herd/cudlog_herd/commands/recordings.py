"""cudlog recordings"""

from datetime import UTC, tzinfo
from pathlib import Path

import click

from cudlog.commands.common_options import PATH, format_option, tz_option
from cudlog.commands.console import emit_warning
from cudlog.errors import ConfigError
from cudlog.formats.datetimes import format_time, parse_zone
from cudlog.formats.table_writer import write_table
from cudlog.units import MINUTE_S
from cudlog_herd.sync.recordings import RecordingEntry, change_recordings, list_recordings

_COLUMNS = (
    *("id", "name", "animal", "start", "minutes", "jaw_movements"),
    *("device", "channel", "model", "state"),
)


@click.command("recordings")
@click.argument("database", type=PATH)
@click.option(
    "--remove",
    "removed_names",
    metavar="NAME",
    multiple=True,
    help="Withdraw this recording from all results. Nothing is deleted. Repeatable.",
)
@click.option(
    "--restore",
    "restored_names",
    metavar="NAME",
    multiple=True,
    help="Count a withdrawn or replaced recording again. Repeatable.",
)
@click.option("--animal", type=str.strip, metavar="ID", help="Only this animal's recordings.")
@click.option("--all", "list_all", is_flag=True, help="Also list those that do not count.")
@tz_option("The time zone of the list.  [default: UTC]")
@format_option()
def command(
    database: Path,
    removed_names: tuple[str, ...],
    restored_names: tuple[str, ...],
    animal: str | None,
    list_all: bool,
    tz: str | None,
    output_format: str,
) -> None:
    """List the recordings in a device or herd database, or withdraw or restore one.

    NAME is a file name, an id from the list, or a pattern such as '20260531*'. A withdrawal in a
    device database reaches the herd database with the next sync. One in the herd database is kept
    by later syncs.
    """
    zone = parse_zone(tz) if tz else UTC
    if removed_names and restored_names:
        raise ConfigError("--remove conflicts with --restore. Run them one after the other.")
    if names := removed_names or restored_names:
        changed = change_recordings(database, names, withdrawn=bool(removed_names), animal=animal)
        emit_warning(
            f"Recordings withdrawn: {len(changed):,}. --restore undoes this."
            if removed_names
            else f"Recordings restored: {len(changed):,}."
        )
        clocks = {entry.clock for entry in changed}
        entries = [entry for entry in list_recordings(database) if entry.clock in clocks]
    else:
        all_entries = list_recordings(database, animal)
        entries = [entry for entry in all_entries if list_all or entry.is_counted]
        if hidden_count := len(all_entries) - len(entries):
            emit_warning(f"Withdrawn or replaced: {hidden_count:,}. --all lists them.")
    write_table((_format_entry(entry, zone) for entry in entries), _COLUMNS, output_format)


def _format_entry(entry: RecordingEntry, zone: tzinfo) -> dict[str, object]:
    start = None if entry.start_utc is None else format_time(entry.start_utc, zone)
    minutes = round(entry.duration_ms / 1000 / MINUTE_S, 2)
    values = (entry.id, entry.name, entry.animal, start, minutes, entry.movement_count)
    details = (entry.device, entry.channel, entry.model, entry.state)
    return dict(zip(_COLUMNS, values + details, strict=True))
