"""cudlog episodes"""

import re
import time
from pathlib import Path

import click

from cudlog.commands.common_options import format_option, tz_option
from cudlog.commands.console import emit_warning
from cudlog.errors import ConfigError
from cudlog.formats.datetimes import parse_time
from cudlog.formats.table_writer import write_table
from cudlog_herd.alerts import closing
from cudlog_herd.alerts.assessment import RECENT_CLOSURE_S, assess_herd
from cudlog_herd.commands.options import herd_option
from cudlog_herd.farm import read_farm
from cudlog_herd.store.database import open_herd
from cudlog_herd.store.episode_closures import Closure, ClosureReason


class _ReasonChoice(click.Choice[str]):
    """Also accepts in-heat and new_normal, which need no quotes."""

    def normalize_choice(self, choice: object, ctx: click.Context | None) -> str:
        return re.sub("[-_]", " ", super().normalize_choice(str(choice), ctx))


_REASONS = [reason.value for reason in ClosureReason if reason != ClosureReason.LEFT]


@click.command("episodes")
@herd_option
@click.option(
    "--close", metavar="ID", multiple=True, help="Close this animal's episode; repeatable."
)
@click.option(
    "--close-group",
    metavar="NAME",
    multiple=True,
    help=f"Close this group's episode. The animals without a group are '{closing.WHOLE_HERD}'.",
)
@click.option(
    "--reason",
    type=_ReasonChoice(_REASONS, case_sensitive=False),
    help="Why it is closed. Calved and new normal also reset the baseline.",
)
@click.option("--note", metavar="TEXT", help="A note to store with the closure.")
@click.option("--reopen", metavar="ID", multiple=True, help="Undo this animal's latest closure.")
@click.option("--reopen-group", metavar="NAME", multiple=True, help="The same, for a group.")
@click.option("--at", metavar="TIME", help="Close and list at this past time, instead of now.")
@click.option(
    "--from", "start", metavar="TIME", help="List those that ended since then. Default: 7 days."
)
@tz_option()
@format_option()
def command(
    herd_path: Path,
    close: tuple[str, ...],
    close_group: tuple[str, ...],
    reason: str | None,
    note: str | None,
    reopen: tuple[str, ...],
    reopen_group: tuple[str, ...],
    at: str | None,
    start: str | None,
    tz: str | None,
    output_format: str,
) -> None:
    """List the episodes of reduced chewing, or close one with a reason.

    An episode keeps a cow on the morning report until it recovers or is closed.

    \b
      cudlog episodes --herd herd.db
      cudlog episodes --herd herd.db --close 0042 --reason treated --note 'ketosis'
      cudlog episodes --herd herd.db --close-group Fresh --reason new-normal
      cudlog episodes --herd herd.db --reopen 0042
    """
    is_closing, is_reopening = bool(close or close_group), bool(reopen or reopen_group)
    if is_closing and not reason:
        raise ConfigError(f"Closing needs --reason. Give one of: {', '.join(_REASONS)}.")
    if (reason or note) and not is_closing:
        raise ConfigError("--reason and --note need --close or --close-group. Give the ID or name.")
    if is_closing and is_reopening:
        raise ConfigError("--close and --reopen cannot be combined. Run them separately.")
    now_s = time.time()
    with open_herd(herd_path) as herd:
        farm = read_farm(herd, tz=tz)
        zone = farm.require_zone()
        at_s = parse_time(at, zone).timestamp() if at else now_s
        since_s = farm.parse_range(start, None)[0] if start else min(at_s, now_s) - RECENT_CLOSURE_S
        subjects = closing.list_subjects(herd, farm, close + reopen, close_group + reopen_group)
        if reason:
            closure = Closure(at_s, ClosureReason(reason), note=note)
            closing.close_episodes(herd, farm, subjects, closure, now_s)
        elif is_reopening:
            closing.reopen_episodes(herd, subjects, now_s)
        assessment = assess_herd(herd, farm, min(at_s, now_s), now_s, since_s)
    write_table(closing.iter_episode_rows(assessment, zone), closing.EPISODE_COLUMNS, output_format)
    emit_warning(assessment.format_totals())
