import pytest

from cudlog.store.identity import save_provisioned_name
from cudlog.units import HOUR_S
from support.cli import assert_cli_error, parse_csv_output, run_cli
from support.fleet import simulate_boot
from support.herd import get_column

pytestmark = pytest.mark.slow
TABLE = "device,time\npi,2026-05-01 07:00\npi,2026-05-03 07:00\n"
STARTS = ["2026-05-01T07:00:00+01:00", "2026-05-03T07:00:00+01:00"]


@pytest.fixture
def path(tmp_path):
    """Two unconfirmed boots, whose wrong times are in reverse order."""
    for origin_utc in (2e9, 1e9):
        simulate_boot(tmp_path / "a.db", HOUR_S, origin_utc, "unconfirmed")
    return tmp_path / "a.db"


@pytest.fixture
def run_clock(tmp_path):
    def run_with_table(text, *options):
        (table_path := tmp_path / "changes.csv").write_text(text)
        return run_cli("clock", "--csv", table_path, "--tz=Europe/Dublin", "--format=csv", *options)

    return run_with_table


@pytest.mark.parametrize(
    "text",
    [
        TABLE + "other,2026-05-02 07:00\n",
        "Time\n2026-05-01 07:00\n2026-05-03 07:00\n",
        "Halter;Date;Time\npi;01.05.2026;07:00\npi;03.05.2026;07:00\n",
    ],
)
def test_table_dates_device_database(path, run_clock, text):
    rows = parse_csv_output(run_clock(text, "--db", path))
    assert get_column(rows, "start") == STARTS
    assert get_column(rows, "dated_by") == ["table changes.csv"] * 2


def test_table_dates_pushed_boots_in_herd(path, run_clock, herd_path, tmp_path):
    save_provisioned_name(path, "pi")
    run_cli("push", tmp_path / "stick", "--db", path, check=True)
    run_cli("sync", tmp_path / "stick", "--herd", herd_path, check=True)
    run_clock(TABLE, "--herd", herd_path)
    run_cli("sync", tmp_path / "stick", path, "--herd", herd_path, check=True)
    rows = parse_csv_output(run_cli("summary", herd_path, "--tz", "UTC", "--format", "csv"))
    assert [row["date"] for row in rows if float(row["listened_min"])] == [
        "2026-05-01",
        "2026-05-03",
    ]


def test_only_force_corrects_earlier_table(path, run_clock, herd_path):
    run_cli("sync", path, "--herd", herd_path, check=True)
    run_clock(wrong_table := TABLE.replace("05-0", "06-0"), "--herd", herd_path)
    expected = run_clock(wrong_table, "--herd", herd_path).stdout
    assert run_clock(TABLE, "--herd", herd_path).stdout == expected
    rows = parse_csv_output(run_clock(TABLE, "--herd", herd_path, "--force"))
    assert get_column(rows, "start") == STARTS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE.replace("03 07:00", "03"), "line 3: '2026-05-03' has no time of day"),
        (TABLE.replace("2026-05-03", "2062-05-03"), "implausible"),
        (TABLE.replace("pi", "cow"), "no row for a device"),
        (TABLE + "pi,2026-05-05 07:00\n", "not dated: 1, 2. Changes in their period: 3"),
    ],
)
def test_invalid_table_dates_nothing(path, run_clock, text, message):
    assert_cli_error(run_clock(text, "--db", path), message)
    assert run_cli("clock", "--db", path).stdout.count("unconfirmed") == 2
