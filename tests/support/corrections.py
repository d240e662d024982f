"""Editing animal 0042 as the review page does. Reads cover 30 days from the day before MAY_1."""

from cudlog.units import DAY_S
from cudlog_herd.corrections.editing import apply_correction
from cudlog_herd.corrections.edits import BoutSpan
from cudlog_herd.farm import read_farm
from cudlog_herd.timeline.reader import read_movements
from support.herd import MAY_1
from support.timeline import read_days_timeline

NOW_S = MAY_1 + 30 * DAY_S


def correct(herd, edit, animal="0042"):
    return apply_correction(herd, read_farm(herd, tz="UTC"), animal, edit, "technician", NOW_S)


def list_bouts(herd, animal="0042"):
    rows = read_days_timeline(herd, -1, 29, animal).bouts[["start_s", "end_s", "rumination"]]
    return [
        BoutSpan(round(start_s, 3), round(end_s, 3), "rumination" if is_rumination else "eating")
        for start_s, end_s, is_rumination in rows.tolist()
    ]


def list_movements(herd, start_s=MAY_1 - DAY_S, end_s=NOW_S - DAY_S):
    """Return (start, kind) pairs."""
    observations = read_movements(herd, read_days_timeline(herd, -1, 29), start_s, end_s)
    rows = observations.movements[["start_s", "kind"]].tolist()
    return [(time_s, observations.kinds[kind]) for time_s, kind in rows]
