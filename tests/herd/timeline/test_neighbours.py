from dataclasses import replace

import numpy as np
import pytest

from cudlog import recognise
from cudlog.movements import Heard
from cudlog.units import DAY_S
from cudlog_trainer.data.datasets import load_dataset
from cudlog_trainer.simulation.splicing import generate_background, splice_movements
from cudlog_trainer.simulation.timeline import simulate_activity
from support.farms import export_movements, simulate_parts, summarise_recordings
from support.herd import get_column, read_summary_rows
from support.timeline import convert_hours, log_device, simulate_bouts

REST = "idle", 120
OWN = ("grazing", 600), REST, ("rumination", 600, -18)


def get_minutes(row):
    return row["heard_eating_min"], row["heard_rumination_min"]


@pytest.mark.parametrize("rest", [(), (REST,)], ids=["adjacent", "after rest"])
@pytest.mark.parametrize("neighbour", [("grazing", 900, -20), ("rumination", 900, -38)], ids=str)
def test_neighbour_adds_no_minutes(herd, tmp_path, neighbour, rest):
    row = summarise_recordings(herd, tmp_path, simulate_parts(*OWN, *rest, neighbour))
    assert (*get_minutes(row), row["neighbour_min"]) == pytest.approx((10, 10, 15), abs=0.5)


def test_neighbour_is_not_exported(herd, tmp_path):
    summarise_recordings(herd, tmp_path, simulate_parts(*OWN, REST, ("grazing", 300, -30)))
    assert len(export_movements(herd)) == len(simulate_parts(*OWN).movements)


@pytest.mark.parametrize(
    ("own", "neighbour", "expected"),
    [
        ("grazing", ("rumination", 600, -30), (10, 0)),
        ("rumination", ("grazing", 600, -25), (0, 10)),
    ],
)
def test_other_activity_is_reference(herd, tmp_path, own, neighbour, expected):
    row = summarise_recordings(herd, tmp_path, simulate_parts((own, 600), REST, neighbour))
    assert get_minutes(row) == pytest.approx(expected, abs=0.3)


@pytest.mark.parametrize(
    "changes",
    [{"confidence": 0.5}, {"energy_db": -12}, {"confidence": 0.8, "spectral_ratio_db": 0}],
    ids=["rain", "hum", "birds"],
)
def test_noise_does_not_set_own_level(herd, tmp_path, changes):
    result = simulate_parts(("rumination", 300, 20), ("rumination", 600))
    noisy = [replace(row, **changes) if row.start_s < 300 else row for row in result.movements]
    assert summarise_recordings(herd, tmp_path, Heard(noisy, result.spans))["neighbour_min"] == 0


@pytest.mark.parametrize("gains_db", [(0, -20), (-20, 0), (0, -20, 0)], ids=str)
def test_gain_change_between_recordings_keeps_everything(herd, tmp_path, gains_db):
    results = [simulate_parts(REST, *OWN, REST, gain_db=gain_db) for gain_db in gains_db]
    row = summarise_recordings(herd, tmp_path, *results)
    assert row["jaw_movements"] == sum(len(result.movements) for result in results)


def test_neighbour_in_own_file_is_removed(herd, tmp_path):
    own, neighbour = (simulate_parts(REST, ("rumination", 600, db), REST) for db in (0, -25))
    row = summarise_recordings(herd, tmp_path, own, neighbour, own)
    assert get_minutes(row) == pytest.approx((0, 20), abs=0.4)


@pytest.mark.parametrize("activity", ["grazing", "rumination"])
def test_earlier_days_are_reference(herd, activity):
    cow = simulate_bouts(*((hour + 0.2, hour + 0.7, activity) for hour in (2, 4, 6, 32)))
    log_device(herd, cow, 1.4 * DAY_S, silent_cow=convert_hours((32, 33)), neighbour_db=-20)
    rows = read_summary_rows(herd)
    assert get_minutes(rows[1]) == (0, 0)
    assert get_column(rows, "neighbour_min") == pytest.approx([0, 30], abs=2)


@pytest.mark.slow
@pytest.mark.parametrize("activity", ["grazing", "rumination"])
def test_real_neighbour_adds_no_minutes(herd, tmp_path, shared_data, activity):
    clip, rng = load_dataset(shared_data / "jaw-movements")[3], np.random.default_rng(0)
    own, neighbour = (
        splice_movements(clip, simulate_activity(activity, 240, rng).to_labels(), 240, rng, gain_db)
        for gain_db in (0, -20)
    )
    audio = np.concatenate((own, generate_background(clip, 120, rng), neighbour))
    row = summarise_recordings(herd, tmp_path, recognise(audio, clip.sample_rate))
    assert sum(get_minutes(row)) == pytest.approx(4, abs=0.2)
