"""cudlog clock"""

from datetime import UTC, tzinfo
from pathlib import Path

import click

from cudlog.commands import options
from cudlog.commands.common_options import PATH, format_option, tz_option
from cudlog.commands.console import emit_warning
from cudlog.config import load_config
from cudlog.errors import ConfigError, DataError
from cudlog.formats.datetimes import format_time, parse_time, parse_zone
from cudlog.formats.table_writer import write_table
from cudlog.formats.text import escape_control_characters
from cudlog.store.clock_correction import Boot, read_boots, set_boot_time
from cudlog.units import HOUR_S

_COLUMNS = ("boot", "source", "start", "end", "hours", "trust", "animals")


@click.command("clock")
@click.argument("boot", type=int, required=False)
@click.option("--start", metavar="TIME", help="When BOOT began to log: the battery was connected.")
@click.option("--end", metavar="TIME", help="When BOOT stopped logging: the battery was removed.")
@click.option("--now", metavar="TIME", help="The true time, to date the boot that is running.")
@click.option("--confirm", is_flag=True, help="BOOT's times are correct as they are listed.")
@click.option(
    "--csv",
    "csv_path",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Date every unconfirmed boot from a table of battery changes: device, time.",
)
@click.option("--herd", "herd_path", metavar="FILE", type=PATH, help="Use a herd database.")
@tz_option("The time zone of the list, and of a TIME that has no offset.")
@click.option("--force", is_flag=True, help="Move confirmed times, or overlap another boot.")
@options.config_option
@options.db_option
@format_option()
def command(
    boot: int | None,
    start: str | None,
    end: str | None,
    now: str | None,
    confirm: bool,
    csv_path: Path | None,
    herd_path: Path | None,
    tz: str | None,
    force: bool,
    config_path: Path | None,
    db: Path | None,
    output_format: str,
) -> None:
    """List a device's boots, or date those whose time is unconfirmed.

    All of a boot's movements move together, and the next sync transfers the change to the herd
    database. The daemon may keep running.

    \b
    cudlog clock
    cudlog clock 3 --start "2026-05-31 06:40" --tz Europe/Dublin
    cudlog clock --herd herd.db --csv battery-changes.csv
    ssh cow42 sudo cudlog clock --now "$(date -u +%FT%TZ)"
    """
    zone, problems = parse_zone(tz) if tz else None, list[str]()
    times = [text for text in (start, end, now) if text is not None]
    has_request = bool(times or confirm or boot is not None)
    if (has_request and (csv_path or herd_path)) or (herd_path and (db or config_path)):
        raise ConfigError("--csv and --herd take no BOOT or time, and --herd takes no --db.")
    if herd_path:
        boots, zone, problems = _date_herd(herd_path, csv_path, tz, force)
    else:
        path = load_config(config_path, db=db).db
        if csv_path:
            from cudlog_herd.fleet.battery_changes import date_device_boots  # loads NumPy

            problems = date_device_boots(path, csv_path, zone, force=force)
        elif has_request:
            if len(times) + confirm != 1 or (boot is None) != (now is not None):
                raise ConfigError(
                    "Give a BOOT with one of --start, --end and --confirm, or --now alone."
                )
            time_utc = parse_time(times[0], zone).timestamp() if times else None
            set_boot_time(
                path, boot, "start" if start else "end" if end else "now", time_utc, force=force
            )
        boots = read_boots(path)
    columns = ["device", *_COLUMNS] if herd_path else list(_COLUMNS)
    if herd_path or any(item.dated_by for item in boots):
        columns.append("dated_by")
    write_table([_format_boot(item, zone or UTC) for item in boots], columns, output_format)
    for problem in problems[:-1]:
        emit_warning(problem)
    if problems:
        raise DataError(escape_control_characters(problems[-1]))


def _date_herd(
    herd_path: Path, csv_path: Path | None, tz: str | None, force: bool
) -> tuple[list[Boot], tzinfo | None, list[str]]:
    # Imported on use: they load NumPy, which would delay --now.
    from cudlog_herd.farm import read_farm
    from cudlog_herd.fleet.battery_changes import date_herd_boots
    from cudlog_herd.store.boots import read_herd_boots
    from cudlog_herd.store.database import open_herd

    with open_herd(herd_path) as herd:
        zone = read_farm(herd, tz=tz).zone
        problems = date_herd_boots(herd, csv_path, zone, force=force) if csv_path else []
        return [boot for boots in read_herd_boots(herd).values() for boot in boots], zone, problems


def _format_boot(boot: Boot, zone: tzinfo) -> dict[str, object]:
    clock = boot.clock
    times = [
        None if clock.origin_utc is None else format_time(clock.origin_utc + time_s, zone)
        for time_s in (boot.start_s, boot.end_s)
    ]
    hours = round((boot.end_s - boot.start_s) / HOUR_S, 2)
    values = (boot.number or None, clock.source, *times, hours, clock.trust, boot.animals)
    row = dict(zip(_COLUMNS, values, strict=True))
    return {**row, "device": clock.device, "dated_by": boot.dated_by}
