"""Simulated cows with known totals, under random faults, read through every output."""

import json
from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from cudlog.formats.labels import Label
from cudlog.units import DAY_S, HOUR_S
from cudlog_herd.farm import read_farm, save_farm_settings
from cudlog_herd.intervals import compute_bin_durations, merge_intervals
from cudlog_herd.report.view_model import build_report_view
from cudlog_herd.store.assignments import Assignment, change_assignments
from cudlog_herd.store.database import open_herd
from cudlog_herd.summary.table import summarise_herd
from cudlog_trainer.simulation.herd import simulate_cow_days
from cudlog_trainer.simulation.timeline import simulate_schedule
from support.cli import parse_csv_output, run_cli
from support.timeline import create_duty_cycle, log_device

pytestmark = pytest.mark.slow

DAY_COUNT = 4
# The second or third day lasts 25 or 23 hours, or 23.5 in Lord Howe.
CLOCK_CHANGES = (
    ("Europe/Dublin", "2026-10-23T00:00+01:00", "00:00"),
    ("America/Chicago", "2026-03-06T05:10-06:00", "05:10"),
    ("Australia/Lord_Howe", "2026-10-02T00:00+10:30", "00:00"),
)
DUTY_CYCLES_S = ((60, 60), (55, 60), (60, 60), (60, 300))
ACTIVITIES = {"rumination_min": "rumination", "eating_min": "grazing"}


class Scenario(NamedTuple):
    path: Path
    min_coverage: float
    days: list
    edges_s: np.ndarray
    truth: dict
    """The true intervals of each total."""
    off: np.ndarray
    missing: np.ndarray
    """The gaps, apart from the duty cycle."""

    def run_cli(self, *arguments):
        return run_cli(*arguments, self.path, "--format", "csv", check=True)

    def sum_minutes(self, intervals):
        return compute_bin_durations(intervals, self.edges_s) / 60

    def sum_rows(self, rows, get_value):
        """Return the total of exported `rows` in each day."""
        starts_s = [float(row["start_utc"]) for row in rows]
        return np.histogram(starts_s, self.edges_s, weights=list(map(get_value, rows)))[0].tolist()


@pytest.fixture(scope="module", params=range(4))
def scenario(request, tmp_path_factory):
    seed = request.param
    rng, duration_s = np.random.default_rng(seed), DAY_COUNT * DAY_S
    zone, start, day_start = CLOCK_CHANGES[seed % len(CLOCK_CHANGES)]
    origin_s = datetime.fromisoformat(start).timestamp()
    days = simulate_cow_days("0042", int(origin_s), int(origin_s) + duration_s, rng)
    bouts = [Label(start - origin_s, end - origin_s, kind) for start, end, kind in days.bouts]
    cow = simulate_schedule(bouts, rng)
    gap_starts_s = rng.integers(0, duration_s, 10)
    missing = merge_intervals(np.c_[gap_starts_s, gap_starts_s + rng.integers(5, 2400, 10)])
    on_s, period_s = DUTY_CYCLES_S[seed % len(DUTY_CYCLES_S)]
    gaps = merge_intervals(missing, create_duty_cycle(on_s, period_s, duration_s))
    off_s = rng.integers(DAY_S, DAY_S + 12 * HOUR_S)
    off = merge_intervals((off_s, off_s + rng.integers(5 * HOUR_S, 14 * HOUR_S)))
    swap_s = int(rng.integers(5 * DAY_S // 2, duration_s - DAY_S // 2))
    neighbour_db = -22 if seed % 2 else None

    path = tmp_path_factory.mktemp("properties") / "herd.db"
    min_coverage = 0.9 * on_s / period_s
    with open_herd(path, create=True) as herd:
        save_farm_settings(herd, tz=zone, day_start=day_start, feeding="pasture")
        # The old device still logs the cow's ID after the swap.
        old = {"silent_cow": [*off, (swap_s, duration_s)], "neighbour_db": neighbour_db}
        new = {"gaps": [*gaps, (0, swap_s)], "gain_db": -15, "animal": None}
        log_device(herd, cow, duration_s, gaps=gaps, origin_s=origin_s, device="old", **old)
        log_device(herd, cow, duration_s, origin_s=origin_s, device="new", **new)
        change_assignments(herd, [Assignment("new", animal="0042", start_s=origin_s + swap_s)])
        days = list(summarise_herd(herd, read_farm(herd), ["0042"], min_coverage=min_coverage))
    edges_s = origin_s + 60 * np.cumsum([0, *(day["period_min"] for day in days)])
    truth = {
        name: origin_s + merge_intervals([bout[:2] for bout in bouts if bout.kind == kind])
        for name, kind in ACTIVITIES.items()
    }
    missing = merge_intervals(missing, (duration_s, np.inf))
    missing[-1, 1] = duration_s + 2 * DAY_S
    return Scenario(path, min_coverage, days, edges_s, truth, origin_s + off, origin_s + missing)


def list_values(rows, name):
    return np.array([np.nan if row[name] in (None, "") else row[name] for row in rows], float)


@pytest.mark.parametrize("name", ACTIVITIES)
def test_totals_are_within_tolerance_or_blank(scenario, name):
    totals, truth = list_values(scenario.days, name), scenario.sum_minutes(scenario.truth[name])
    # The activity in a long gap is unknown, so the tolerance grows with its duration.
    tolerances = 0.06 * truth + 0.5 * scenario.sum_minutes(scenario.missing)
    assert not np.any(abs(totals - truth) > tolerances)
    assert np.isfinite(totals).sum() >= 2


def test_only_days_with_missing_time_are_blank(scenario):
    missing_min = scenario.sum_minutes(merge_intervals(scenario.missing, scenario.off))
    fractions = missing_min / list_values(scenario.days, "period_min")
    is_blank = np.isnan(list_values(scenario.days, "rumination_min"))
    assert is_blank[fractions > 0.12].all()
    assert not is_blank[fractions < 0.08].any()
    assert [bool(day["blank_reason"]) for day in scenario.days] == is_blank.tolist()


def test_hours_add_up_to_days(scenario):
    with open_herd(scenario.path) as herd:
        rows = list(summarise_herd(herd, read_farm(herd), ["0042"], hourly=True))
    for name in ("listened_min", "halter_off_min", "heard_eating_min", "jaw_movements", "meals"):
        totals = Counter()
        for row in rows:
            totals[row["date"]] += row[name] or 0
        expected = [day[name] or 0 for day in scenario.days]
        assert list(totals.values()) == pytest.approx(expected, abs=0.13)


def test_single_day_equals_its_row_in_whole_range(scenario):
    with open_herd(scenario.path) as herd:
        farm = read_farm(herd)
        for expected in scenario.days:
            day = datetime.fromisoformat(expected["date"]).date()
            rows = summarise_herd(
                herd, farm, ["0042"], day, day, min_coverage=scenario.min_coverage
            )
            assert list(rows) == [expected]


def test_exported_bouts_agree(scenario):
    rows = parse_csv_output(scenario.run_cli("export", "bouts", "--animal", "0042"))
    for kind in ("rumination", "eating"):
        selected = [row for row in rows if row["kind"] == kind]
        times_s = np.c_[list_values(selected, "start_utc"), list_values(selected, "duration_s")]
        minutes = scenario.sum_minutes(merge_intervals(times_s.cumsum(axis=1)))
        expected = [day[f"heard_{kind}_min"] or 0 for day in scenario.days]
        assert minutes.tolist() == pytest.approx(expected, abs=0.02)
        counts = scenario.sum_rows(selected, lambda row: 1 - int(row["resumed"]))
        assert counts == [day[f"{kind}_bouts"] or 0 for day in scenario.days]


def test_exported_movements_agree(scenario):
    day = max(scenario.days, key=lambda day: day["halter_off_min"])
    options = "--animal", "0042", "--from", day["date"], "--to", day["date"]
    lines = scenario.run_cli("export", "movements", *options).stdout.splitlines()
    assert len(lines) - 1 == day["jaw_movements"]


def test_icar_summaries_agree(scenario):
    result = run_cli("export", "summaries", scenario.path, check=True)
    [resource] = json.loads(result.stdout)["member"]
    values = [statistic.get("value") for statistic in resource["statistics"]]
    expected = [
        day[name] if day["coverage"] >= 0.9 else None
        for day in scenario.days
        for name in ACTIVITIES
    ]
    assert values == expected


def test_trial_days_agree(scenario):
    design_path = scenario.path.with_name("design.csv")
    first, last = scenario.days[1]["date"], scenario.days[-1]["date"]
    design_path.write_text(f"animal,period,treatment,start,end\n0042,1,A,{first},{last}\n")
    options = "--design", design_path, "--min-coverage", str(scenario.min_coverage)
    rows = parse_csv_output(scenario.run_cli("summary", *options))
    for name in (*ACTIVITIES, "intake_kg"):
        np.testing.assert_equal(list_values(rows, name), list_values(scenario.days[1:], name))


def test_report_agrees(scenario):
    with open_herd(scenario.path) as herd:
        view = build_report_view(herd, read_farm(herd), scenario.edges_s[-1])
    days = view.days_by_animal["0042"]
    dates = [day.isoformat() for day in days.periods.dates]
    for name in ACTIVITIES:
        values = days.metrics[name][[dates.index(day["date"]) for day in scenario.days]]
        expected = list_values(scenario.days, name)
        expected[list_values(scenario.days, "coverage") < 0.9] = np.nan
        np.testing.assert_allclose(values, expected, atol=0.006)


def test_halter_alert_agrees(scenario):
    options = "--from", scenario.days[0]["date"], "--to", scenario.days[-1]["date"]
    rows = parse_csv_output(scenario.run_cli("export", "alerts", *options))
    [alert] = [row for row in rows if row["kind"] == "halter"]
    times_s = [datetime.fromisoformat(alert[name]).timestamp() for name in ("start", "end")]
    assert times_s == pytest.approx(scenario.off[0].tolist(), abs=HOUR_S / 2)
