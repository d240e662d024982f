import pytest

from cudlog.units import DAY_S, HOUR_S
from cudlog_herd.report.headline import format_headline, list_totals
from support.report import NOW_S, START_S, read_view

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("requested_s", "expected"),
    [
        (START_S - DAY_S, ["No cows at this time"]),
        (
            START_S + HOUR_S,
            ["Logging has begun", "Alerts about chewing start on Fri 24 Oct, 19:00"],
        ),
        (START_S + 5 * DAY_S, ["No cow needs attention", "5 of 5 cows assessed"]),
        (NOW_S, ["The whole herd is chewing less", "5 of 5 cows assessed"]),
        (
            NOW_S + 3 * DAY_S + HOUR_S,
            ["No data for 3 days", "0 of 5 cows assessed", "5 device faults"],
        ),
    ],
)
def test_headline_describes_requested_time(dropping_herd_path, requested_s, expected):
    view = read_view(dropping_herd_path, NOW_S + 100 * DAY_S, requested_s)
    assert [format_headline(view), *list_totals(view)] == expected


def test_headline_counts_each_ill_cow_once(farm_path):
    assert format_headline(read_view(farm_path)) == "3 cows to look at"


def test_stale_headline_keeps_ill_cows(farm_path):
    view = read_view(farm_path, NOW_S + 3 * DAY_S + HOUR_S)
    assert format_headline(view) == "No data for 3 days, and 3 cows to look at"


def test_first_day_headline_keeps_device_faults(farm_path):
    view = read_view(farm_path, NOW_S, START_S + DAY_S)
    assert format_headline(view).startswith("Logging has begun, with ")


def test_device_fault_prevents_all_clear(farm_path):
    view = read_view(farm_path, NOW_S, NOW_S - 2 * DAY_S)
    assert format_headline(view).endswith(" to check")
