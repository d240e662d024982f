import pytest

from cudlog.units import HOUR_S
from support.herd import get_column, read_summary_rows
from support.timeline import convert_hours, log_device, simulate_bouts

COW = simulate_bouts((20, 22, "rumination"), (23, 25, "grazing"))


@pytest.mark.parametrize(("gap_min", "expected_count"), [(3, 1), (25, 1), (45, 2)])
@pytest.mark.parametrize("gap_start_h", [23.3, 23.98], ids=["before midnight", "across midnight"])
def test_bout_and_meal_continue_across_short_gap(herd, gap_min, expected_count, gap_start_h):
    gaps = convert_hours(*((start_h, start_h + gap_min / 60) for start_h in (20.5, gap_start_h)))
    log_device(herd, COW, 26 * HOUR_S, gaps=[(0, 19 * HOUR_S), *gaps])
    rows = read_summary_rows(herd)
    for name in ("rumination_bouts", "eating_bouts", "meals"):
        assert sum(get_column(rows, name)) == expected_count


def test_meal_length_includes_its_breaks_and_gaps(herd):
    cow = simulate_bouts((1, 2, "grazing"), (2.25, 3, "grazing"))
    log_device(herd, cow, 4 * HOUR_S, gaps=convert_hours((1.2, 1.6)))
    assert read_summary_rows(herd)[0]["meal_length_min"] == pytest.approx(120, abs=0.5)
