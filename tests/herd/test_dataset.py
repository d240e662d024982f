import importlib.util
import io
from datetime import date

import pytest

import cudlog_herd
from cudlog.errors import CudlogError
from cudlog.units import HOUR_S
from support.cli import run_cli
from support.environment import require
from support.herd import DeviceSimulator, parse_utc

pytestmark = pytest.mark.slow
ZONE = "Europe/Dublin"
COMMAND_BY_TABLE = {
    "days": ("summary", "--format", "csv"),
    "hours": ("summary", "--format", "csv", "--by", "hour"),
    **{name: ("export", name) for name in ("bouts", "meals", "boluses", "movements")},
    "alerts": ("export", "alerts", "--format", "csv"),
}


@pytest.fixture(scope="module")
def pandas():
    require(importlib.util.find_spec("pandas"), "needs the stats extra")
    return importlib.import_module("pandas")


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    """A device database with rumination before a clock change, and grazing after it."""
    path = tmp_path_factory.mktemp("dataset") / "pi.db"
    device = DeviceSimulator(path, origin_utc=parse_utc("2026-10-25T00:00"))
    device.log_activity(600, "rumination").log_activity(HOUR_S).log_activity(600, "grazing")
    return path


@pytest.fixture(scope="module")
def dataset(pandas, path):
    with cudlog_herd.open_dataset(path, tz=ZONE) as dataset:
        yield dataset


@pytest.mark.parametrize("table", COMMAND_BY_TABLE)
def test_frame_equals_command_output(pandas, path, dataset, table):
    output = run_cli(*COMMAND_BY_TABLE[table], path, "--tz", ZONE, check=True).stdout
    expected = pandas.read_csv(io.StringIO(output), dtype={"animal": str})
    frame = getattr(dataset, f"read_{table}")()
    assert list(frame) == list(expected)
    assert list(frame["start"]) == list(pandas.to_datetime(expected["start"], utc=True))
    columns = ["animal", *frame.select_dtypes("number")]
    pandas.testing.assert_frame_equal(frame[columns], expected[columns], check_dtype=False)


def test_hours_keep_offsets_across_clock_change(dataset):
    starts = [start.isoformat() for start in dataset.read_hours()["start"]]
    assert starts == ["2026-10-25T01:00:00+01:00", "2026-10-25T01:00:00+00:00"]


@pytest.mark.parametrize("table", ["days", "meals"])
def test_empty_frame_has_column_types(dataset, table):
    frame = getattr(dataset, f"read_{table}")(end=date(2026, 10, 1))
    assert (len(frame), str(frame["start"].dt.tz), frame["animal"].dtype) == (0, ZONE, "str")


def test_filter_selects_events_by_start(dataset):
    bouts = dataset.read_bouts(animals="0042", start="2026-10-25T00:30Z")
    assert list(bouts["kind"]) == ["eating"]


@pytest.mark.parametrize("animals", [42, [42], [], "42"])
def test_invalid_animal_is_rejected(dataset, animals):
    with pytest.raises(CudlogError, match=r"0042|leading zeros"):
        dataset.read_days(animals=animals)


def test_value_of_date_column_selects_whole_day(dataset):
    day = dataset.read_days()["date"].max()
    assert len(dataset.read_bouts(start=day, end=day)) == 2
