"""Times and names of the herds in tests/herd/report/conftest.py."""

from functools import cache

from cudlog_herd.farm import read_farm
from cudlog_herd.report.view_model import build_report_view
from cudlog_herd.store.database import open_herd
from support.herd import parse_utc

START_S = int(parse_utc("2025-10-21T00:00"))
NOW_S = int(parse_utc("2025-10-28T06:00"))
MARKUP_ID = "<img src=x>'"
MARKUP_GROUP = "</table><img src=x>"


@cache
def read_view(herd_path, now_s=NOW_S, requested_s=None):
    with open_herd(herd_path) as herd:
        return build_report_view(herd, read_farm(herd), now_s, requested_s)
