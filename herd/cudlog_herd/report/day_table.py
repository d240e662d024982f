"""The rows of an animal's table of days. A template loop would take several times as long."""

import math
from functools import cache

from markupsafe import Markup

from cudlog.units import DAY_S, HOUR_S
from cudlog_herd.alerts.messages import format_day
from cudlog_herd.report.animal_days import OBSERVED_COLUMNS, TOTAL_COLUMNS, AnimalDays

_format_day = cache(format_day)  # every animal has the same days


def render_day_rows(days: AnimalDays) -> Markup:
    """Return HTML that contains no user text. The style sheet draws the strip in the empty cell."""
    columns = (days.metrics[name].tolist() for name in TOTAL_COLUMNS + OBSERVED_COLUMNS)
    values, edges_s = list(zip(*columns, strict=True)), days.periods.edges_s.tolist()
    rows = []
    for index in days.row_indices:
        rumination, eating, chews, low_kg, high_kg, heard_rumination, heard_eating = values[index]
        length_s = edges_s[index + 1] - edges_s[index]
        rows.append(
            f"<tr><th>{_format_day(days.periods.dates[index])}"
            f"{'' if length_s == DAY_S else f' ({length_s / HOUR_S:.3g} h)'}<td>"
            f"<td>{format_total(rumination) or format_lower_bound(heard_rumination)}"
            f"<td>{format_total(eating) or format_lower_bound(heard_eating)}"
            f"<td>{'' if math.isnan(chews) else round(chews)}"
            f"<td>{'' if math.isnan(low_kg) else f'{round(low_kg)}\N{EN DASH}{round(high_kg)}'}"
        )
    return Markup("".join(rows))


def format_total(minutes: float) -> str:
    """Format a duration as "7:05", and NaN as ""."""
    return "" if math.isnan(minutes) else _format_whole_minutes(round(minutes))


def format_lower_bound(minutes: float) -> str:
    return f"\N{GREATER-THAN OR EQUAL TO}{format_total(minutes)}" if minutes >= 1 else ""


@cache
def _format_whole_minutes(minutes: int) -> str:
    return f"{minutes // 60}:{minutes % 60:02}"
