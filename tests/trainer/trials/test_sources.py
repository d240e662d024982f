from datetime import time

import pytest

from cudlog_herd.corrections import edits
from cudlog_herd.corrections.editing import undo_correction
from cudlog_herd.store.database import open_herd
from cudlog_trainer.trials.layout import infer_layout
from cudlog_trainer.trials.methods import _describe_measurement
from cudlog_trainer.trials.records import TrialOptions
from cudlog_trainer.trials.sources import HerdOptions, load_trial
from support.cli import run_cli
from support.corrections import correct, list_bouts
from support.herd import MAY_1, DeviceSimulator

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    """Two groups of two cows, on one treatment each. Only cow 0 has a device."""
    directory = tmp_path_factory.mktemp("trial")
    herd, design = directory / "herd.db", directory / "design.csv"
    DeviceSimulator(directory / "pi.db", animal="0").log_activity(600, "grazing")
    run_cli("farm", "--herd", herd, "--tz=UTC", "--feeding=07:30=pasture", check=True)
    run_cli("sync", directory / "pi.db", "--herd", herd, check=True)
    lines = ["animal,period,treatment,start,end,milk_kg"]
    for cow, name in enumerate("AABB"):
        arguments = (f"--animal={cow}", f"--group={name}", "--from=2026-05-01")
        run_cli("roster", "--herd", herd, *arguments, check=True)
        lines.append(f"{cow},1,{name},2026-05-01,2026-05-01,2{cow}")
    with open_herd(herd) as connection:
        for offset_s in (100, 200, 300):
            edit = edits.ExcludeSpan(MAY_1 + offset_s, MAY_1 + offset_s + 5, "vet")
            correction = correct(connection, edit, "0")
        undo_correction(connection, correction.id, "technician", 0)
        correct(connection, edits.SplitBout(list_bouts(connection, "0")[0], MAY_1 + 50), "0")
    design.write_text("\n".join(lines))
    return load_trial(herd, TrialOptions(), HerdOptions(design, min_coverage=0))


def test_roster_group_that_received_treatment_is_unit(trial):
    assert infer_layout(trial[0], TrialOptions()).unit == "group"


def test_cow_without_data_has_only_values_of_design(trial):
    first, second, *_ = trial[0].records
    assert {"milk_kg", "eating_min"} <= set(first.values)
    assert second.values == {"milk_kg": 21}


def test_diurnal_profile_starts_at_feeding_time_of_timetable(trial):
    assert trial[1].profiles.origins == {("feeding", time(7, 30))}


def test_methods_count_corrections_in_force(trial):
    expected = (
        "The measurement days had 3 manual corrections: 1 bout split and 2 intervals excluded."
    )
    assert expected in _describe_measurement(trial[1])
