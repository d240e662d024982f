"""Rendering of a ReportView as HTML."""

import math
import re
import shlex
from datetime import datetime, tzinfo
from functools import partial

from jinja2 import Environment, PackageLoader, StrictUndefined

from cudlog.formats.text import format_name_list
from cudlog.units import DAY_S
from cudlog_herd.alerts import messages
from cudlog_herd.alerts.drops import ACTIVITIES, MIN_BASELINE_DAYS
from cudlog_herd.alerts.equipment import STALE_AFTER_S
from cudlog_herd.report import day_table, headline, strips
from cudlog_herd.report.tasks import group_tasks
from cudlog_herd.report.view_model import ReportView

# Such as "4 h 06 min", "9 dB" and "Sat 2 Jan".
_QUANTITY = re.compile(r"\d+ h \d\d min|\d+ (h|min|days|dB)\b|[A-Z][a-z]{2} \d+ [A-Z][a-z]{2}")
_MAX_WEEKDAY_AGE_S = 5 * DAY_S  # an older weekday name could be mistaken for this week's


def render_report(view: ReportView, title: str | None = None, herd_name: str = "herd.db") -> str:
    """Return the complete page, with its styles, script and images inline.

    `herd_name` is the database in the commands that the page suggests.
    """
    environment = Environment(
        loader=PackageLoader("cudlog_herd.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["finite"] = math.isfinite
    environment.filters |= {
        "format_age": messages.format_age,
        "format_change": messages.format_change,
        "format_day": messages.format_day,
        "format_headline": headline.format_headline,
        "format_lower_bound": day_table.format_lower_bound,
        "format_minutes": messages.format_minutes,
        "format_name_list": format_name_list,
        "format_since": partial(_format_since, requested_s=view.requested_s, zone=view.zone),
        "format_time": partial(messages.format_local_time, zone=view.zone),
        "format_total": day_table.format_total,
        "group_tasks": group_tasks,
        "list_totals": headline.list_totals,
        "prevent_breaks": _prevent_breaks,
        "quote_argument": shlex.quote,
        "render_day_rows": day_table.render_day_rows,
        "to_datetime": partial(datetime.fromtimestamp, tz=view.zone),
    }
    return environment.get_template("report.html").render(
        view=view,
        title=title,
        herd_name=herd_name,
        activities=ACTIVITIES,
        frames={},
        min_baseline_days=MIN_BASELINE_DAYS,
        stale_after_s=STALE_AFTER_S,
        strip_colours=strips.COLOURS,
    )


def _prevent_breaks(text: str) -> str:
    return _QUANTITY.sub(lambda match: match[0].replace(" ", "\N{NO-BREAK SPACE}"), text)


def _format_since(start_s: float, requested_s: float, zone: tzinfo) -> str:
    """Format a recent time as "Sat 05:00", and an older one as "2 Jan"."""
    start = datetime.fromtimestamp(start_s, zone)
    is_recent = requested_s - start_s < _MAX_WEEKDAY_AGE_S
    return f"{start:%a %H:%M}" if is_recent else f"{start.day} {start:%b}"
