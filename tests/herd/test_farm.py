"""Group schedules, and the stored bout model in a herd database that version 0.1.0 wrote."""

import shutil
import sqlite3
from contextlib import closing
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from cudlog.units import DAY_S, HOUR_S
from cudlog_herd.bouts import load_bout_model
from cudlog_herd.farm import read_farm, save_farm_settings
from cudlog_herd.store.database import open_temporary_herd
from cudlog_herd.store.roster import RosterRow, write_roster_row
from support.cli import assert_cli_error, run_cli
from support.environment import RELEASED_DATA
from support.herd import MAY_1, DeviceSimulator, read_movement_starts, read_summary_rows

RELEASE = RELEASED_DATA / "0.1.0"
# Renamed, because the released file equals the shipped model.
MODEL_JSON = (RELEASE / "bout-model.json").read_text().replace('"name": "pasture"', '"name": "own"')
IDENTITY = "own@21ccf851"


@pytest.fixture
def herd_path(tmp_path):
    return Path(shutil.copy(RELEASE / "herd.db", tmp_path))


@pytest.fixture
def model_path(tmp_path):
    path = tmp_path / "own.json"
    path.write_text(MODEL_JSON)
    return path


@pytest.fixture
def lost_model_path(herd, tmp_path):
    store_path_only(herd, tmp_path / "lost.json")
    return tmp_path / "lost.json"


def store_path_only(herd, path):
    """Execute the statement of `cudlog farm --bout-model` in 0.1.0."""
    herd.execute("REPLACE INTO settings VALUES (?, ?)", ("bout_model", str(path)))


def test_saved_bout_model_survives_deletion_of_file(herd, model_path):
    save_farm_settings(herd, bout_model=str(model_path))
    model_path.unlink()
    assert read_summary_rows(herd)[0]["bout_model"] == IDENTITY


def test_saving_same_path_again_stores_new_content(herd, model_path):
    save_farm_settings(herd, bout_model=str(model_path))
    model_path.write_text(MODEL_JSON.replace('"own"', '"new-own"'))
    assert read_farm(herd).bout_model.identity == IDENTITY
    save_farm_settings(herd, bout_model=str(model_path))
    assert read_farm(herd).bout_model.identity == f"new-{IDENTITY}"


def test_bout_model_override_is_not_stored(herd, model_path):
    assert read_farm(herd, bout_model=str(model_path)).bout_model.identity == IDENTITY
    assert read_farm(herd).bout_model is load_bout_model()


def test_read_farm_imports_model_from_stored_path(herd, model_path):
    store_path_only(herd, model_path)
    read_farm(herd)
    model_path.unlink()
    assert read_farm(herd).bout_model.identity == IDENTITY


def test_read_farm_does_not_import_invalid_file(herd, lost_model_path):
    lost_model_path.write_text("{}")
    read_farm(herd)
    lost_model_path.write_text(MODEL_JSON)
    assert read_farm(herd).bout_model.identity == IDENTITY


def test_read_only_database_uses_model_from_stored_path(herd, herd_path, model_path):
    store_path_only(herd, model_path)
    with closing(sqlite3.connect(f"{herd_path.as_uri()}?mode=ro", uri=True)) as read_only:
        assert read_summary_rows(read_only)[0]["bout_model"] == IDENTITY


def test_stored_model_is_ignored_after_release_changes_path(herd, herd_path, model_path, tmp_path):
    save_farm_settings(herd, bout_model=str(model_path))
    store_path_only(herd, tmp_path / "other.json")
    assert_cli_error(run_cli("summary", herd_path), "other.json")


@pytest.mark.parametrize("command", ["farm", "assign", "farm --tz UTC"])
def test_commands_without_bouts_work_with_lost_model(herd_path, lost_model_path, command):
    assert run_cli(*command.split(), "--herd", herd_path).returncode == 0


def test_sync_merges_with_lost_model(herd, herd_path, lost_model_path, tmp_path):
    device = DeviceSimulator(tmp_path / "a.db", animal="new").log_activity(60, "grazing")
    result = run_cli("sync", device.path, "--herd", herd_path, check=True)
    assert str(lost_model_path) in result.stderr
    assert len(read_movement_starts(herd, "new")) == device.movement_count


def test_summary_reports_lost_model(herd_path, lost_model_path):
    assert_cli_error(run_cli("summary", herd_path), str(lost_model_path), "farm --bout-model")


def test_farm_command_replaces_lost_model(herd_path, lost_model_path, model_path):
    assert IDENTITY in run_cli("farm", "--herd", herd_path, "--bout-model", model_path).stdout


def test_farm_command_resets_lost_model(herd, herd_path, lost_model_path):
    run_cli("farm", "--herd", herd_path, "--bout-model", "", check=True)
    assert read_farm(herd).bout_model is load_bout_model()


@pytest.fixture
def read_grouped_farm(tmp_path):
    """Animals 1 and 2 move from group a to b on 3 May. Group b goes out to pasture on 5 May."""
    rows = [
        RosterRow(None, "a", feeding="hay"),
        RosterRow(None, "b", day_start="06:00"),
        RosterRow(None, "b", date(2026, 5, 5), feeding="pasture"),
        *(RosterRow(animal, "a") for animal in "12"),
        *(RosterRow(animal, "b", date(2026, 5, 3), date(2026, 5, 5)) for animal in "12"),
    ]
    with open_temporary_herd() as herd:
        save_farm_settings(herd, tz="UTC", feeding="barn")
        for row in rows:
            write_roster_row(herd, row)
        yield partial(read_farm, herd)


def list_feeds(farm):
    """Return the feed at 03:00 on each day from 1 to 6 May."""
    indices = farm.get_feed_indices(int(MAY_1) + 3 * HOUR_S + DAY_S * np.arange(6))
    return " ".join(farm.feeds[index] for index in indices)


def test_get_group_at_follows_dated_rows(read_grouped_farm):
    times_s = MAY_1 + 12 * HOUR_S + DAY_S * np.arange(6)
    assert [read_grouped_farm().get_group_at("1", time_s) for time_s in times_s] == list("aabbba")


def test_select_animal_applies_timetable_of_each_farm_day(read_grouped_farm):
    assert list_feeds(read_grouped_farm().select_animal("1")) == "hay hay hay barn barn hay"


def test_select_animal_changes_length_of_day_before_move(read_grouped_farm):
    farm = read_grouped_farm().select_animal("1")
    starts_s = [farm.get_day_start_s(date(2026, 5, day)) for day in range(1, 8)]
    assert (np.diff(starts_s) / HOUR_S).tolist() == [24, 30, 24, 24, 18, 24]


def test_select_animal_shares_farm_of_same_schedule(read_grouped_farm):
    farm = read_grouped_farm()
    assert farm.select_animal("1") is farm.select_animal("2")
    assert farm.select_animal("ungrouped") is farm


def test_feeding_option_overrides_groups(read_grouped_farm):
    assert read_grouped_farm(feeding="clover").select_animal("1").feeds == ("clover",)


@pytest.mark.parametrize(
    ("feeding", "treatment", "expected"),
    [("Silage", "hay", "silage"), (None, " Hay", "hay"), (None, "+10% control", "barn")],
)
def test_select_diet_prefers_feed_to_treatment(read_grouped_farm, feeding, treatment, expected):
    farm = read_grouped_farm().select_diet(feeding, treatment)
    assert farm.feeds == farm.select_animal("ungrouped").feeds == (expected,)
