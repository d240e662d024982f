import pytest

from cudlog.errors import CudlogError
from cudlog.units import DAY_S, HOUR_S
from cudlog_herd.calibration.weighings import Weighing, read_weighings
from cudlog_herd.farm import read_farm
from support.herd import MAY_1


@pytest.fixture
def read_csv_text(herd, tmp_path):
    def read(text):
        path = tmp_path / "weighed.csv"
        path.write_text(text)
        return read_weighings(path, read_farm(herd, tz="UTC", day_start="05:00"))

    return read


def test_read_weighings_treats_date_as_farm_day(read_csv_text):
    start_s = MAY_1 + 5 * HOUR_S
    weighings = read_csv_text("cow,date,feed,DMI\n007,2026-05-01,Hay,16\n007,2026-05-02,Hay,\n")
    assert weighings == [Weighing("hay", "007", start_s, start_s + DAY_S, 16, 2)]


@pytest.mark.parametrize(
    ("cells", "expected_h"),
    [
        ("2026-05-01,2026-05-02", (5, 53)),
        ("2026-05-01,2026-05-01", (5, 29)),
        ("2026-05-01 00:00,2026-05-02 00:00", (0, 24)),
    ],
)
def test_read_weighings_includes_day_of_date_only_end(read_csv_text, cells, expected_h):
    [weighing] = read_csv_text(f"animal,feed,start,end,dmi\n7,hay,{cells},16\n")
    assert [weighing.start_s, weighing.end_s] == [MAY_1 + HOUR_S * hour for hour in expected_h]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("7,,2026-05-01,2026-05-02,16", "line 2.*--feed"),
        ("7,hay,2026-05-01,2026-05-02,18000", "18000.*kilograms"),
        ("7,hay,2026-05-02,2026-05-01,16", "0 days"),
        ("7,hay,2026-05-01 06:00,2026-05-02,16", "'end' is only the date"),
        ("7,hay,,,16", "no time"),
        ("7,hay,2026-05-01,2026-05-02,", "no value"),
        ("7,hay,2026-05-01,2026-05-03,16\n7,hay,2026-05-02,2026-05-04,16", "2 and 3.*overlap"),
    ],
)
def test_read_weighings_rejects_invalid_rows(read_csv_text, rows, message):
    with pytest.raises(CudlogError, match=message):
        read_csv_text(f"animal,feed,start,end,dry_matter_kg\n{rows}\n")


def test_read_weighings_dates_clock_times(read_csv_text):
    [weighing] = read_csv_text("cow,feed,date,start,end,dmi\n7,hay,2026-05-01,9:00,3:00 PM,4\n")
    assert (weighing.start_s, weighing.end_s) == (MAY_1 + 9 * HOUR_S, MAY_1 + 15 * HOUR_S)
