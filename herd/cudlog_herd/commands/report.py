"""cudlog report"""

import time
from pathlib import Path

import click

from cudlog.commands.common_options import PATH, replace_option
from cudlog.commands.console import emit_message
from cudlog.formats.datetimes import parse_time
from cudlog_herd.commands.options import farm_options
from cudlog_herd.farm import read_farm
from cudlog_herd.report.output_file import check_report_path, write_report
from cudlog_herd.report.render import render_report
from cudlog_herd.report.view_model import DEFAULT_DAY_COUNT, build_report_view
from cudlog_herd.sync.open_database import open_database


@click.command("report")
@click.argument("database", metavar="DB", type=PATH)
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    type=PATH,
    default="report.html",
    show_default=True,
    help="The HTML file, or - for standard output. An earlier report is overwritten.",
)
@replace_option("Replace a file that is not a cudlog report. It is kept as NAME.bak.")
@farm_options
@click.option(
    "--days",
    "day_count",
    type=click.IntRange(1, 120),
    metavar="N",
    default=DEFAULT_DAY_COUNT,
    show_default=True,
    help="The number of days to show before today.",
)
@click.option("--at", metavar="TIME", help="Report on a past time, such as 2026-05-31T05:00.")
@click.option("--title", metavar="TEXT", help="The name of the farm or the herd.")
def command(
    database: Path,
    output: Path,
    replace: bool,
    day_count: int,
    at: str | None,
    title: str | None,
    **overrides: str | None,
) -> None:
    """Write the morning report as one HTML page, and print its alerts.

    DB is a herd or a device database. The page shows the cows that need attention, then the herd
    and each cow's days. It works offline, on a phone and on paper.
    """
    now_s, to_stdout = time.time(), str(output) == "-"
    if not to_stdout:
        check_report_path(output, replace=replace, input_paths=[database])
    with open_database(database) as herd:
        farm = read_farm(herd, **overrides)
        at_s = parse_time(at, farm.zone).timestamp() if at else None
        view = build_report_view(herd, farm, now_s, at_s, day_count)
    html = render_report(view, title, database.name)
    if to_stdout:
        click.echo(html)
        return
    write_report(html, output, replace=replace)
    for line in (*view.assessment.alerts, view.assessment.format_totals(), f"Wrote {output}"):
        emit_message(str(line))
