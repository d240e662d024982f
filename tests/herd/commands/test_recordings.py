import pytest

from support.audio import write_grazing
from support.cli import assert_cli_error, parse_csv_output, run_cli


@pytest.fixture(autouse=True)
def analyse_card(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_grazing("card/20260501T090000Z.wav", duration_s=6)
    write_grazing("card/undated.wav", duration_s=3)
    run_analyze("card", "--animal", "0042")


def run_analyze(*arguments):
    return run_cli("analyze", *arguments, "--db", "cow.db", check=True)


def list_rows(*arguments):
    return parse_csv_output(run_cli("recordings", *arguments, "--format", "csv"))


def test_recordings_lists_same_rows_for_device_and_herd():
    run_cli("sync", "cow.db", "--herd", "herd.db", check=True)
    rows = list_rows("cow.db")
    assert [(row["name"], row["start"][:16], row["minutes"]) for row in rows] == [
        ("20260501T090000Z.wav", "2026-05-01T09:00", "0.1"),
        ("undated.wav", "", "0.05"),
    ]
    assert list_rows("herd.db") == rows


def test_recordings_lists_withdrawn_only_with_all():
    assert [row["state"] for row in list_rows("cow.db", "--remove", "undated.wav")] == ["withdrawn"]
    assert [row["state"] for row in list_rows("cow.db")] == ["counted"]
    assert [row["state"] for row in list_rows("cow.db", "--all")] == ["counted", "withdrawn"]


@pytest.mark.parametrize("options", [(), ("--animal", "7", "--replace")])
def test_batch_leaves_recording_withdrawn(options):
    list_rows("cow.db", "--remove", "undated.wav")
    assert "Still withdrawn: undated.wav" in run_analyze("card", *options).stderr
    assert len(list_rows("cow.db")) == 1


@pytest.mark.parametrize("options", [("--replace",), ("--animal", "7")])
def test_single_file_analysed_again_is_restored(options):
    list_rows("cow.db", "--remove", "undated.wav")
    run_analyze("card/undated.wav", *options)
    assert len(list_rows("cow.db")) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("absent.db",), "not a cudlog"),
        (("cow.db", "--remove", ""), "No recording"),
        (("cow.db", "--animal", "42"), "leading zeros"),
        (("cow.db", "--remove", "a", "--restore", "b"), "conflicts"),
    ],
)
def test_recordings_rejects_invalid_arguments(arguments, message):
    assert_cli_error(run_cli("recordings", *arguments), message)
