import numpy as np
import pytest
import soundfile

from cudlog import recognise
from cudlog.formats.labels import read_track
from cudlog.movements import Heard
from cudlog.units import DAY_S
from cudlog_trainer.evaluation.metrics import compute_scores, pair_events
from support.farms import (
    START_S,
    change_movements,
    count_bites,
    export_movements,
    simulate_parts,
    summarise_recordings,
)
from support.herd import DeviceSimulator, read_summary_rows, store_recording, sync_sources

GRAZING, RUMINATION = ("grazing", 600), ("rumination", 600, -10)
SHORT_GRAZING, SHORT_RUMINATION = ("grazing", 40), ("rumination", 60, -10)


@pytest.mark.parametrize(
    "parts",
    [
        pytest.param((GRAZING, ("idle", 60), RUMINATION), id="bouts"),
        pytest.param((SHORT_RUMINATION, SHORT_GRAZING), id="rumination first"),
        pytest.param((SHORT_GRAZING, SHORT_RUMINATION), id="grazing first"),
        pytest.param((SHORT_RUMINATION, SHORT_GRAZING) * 8, id="repeated"),
    ],
)
def test_missed_bites_are_counted(herd, tmp_path, parts):
    row = summarise_recordings(herd, tmp_path, simulate_parts(*parts, missed_fraction=0.5))
    assert row["eating_bites"] == pytest.approx(count_bites(simulate_parts(*parts)), rel=0.1)


def test_reference_applies_across_recordings_and_gains(herd, tmp_path):
    grazing = simulate_parts(SHORT_GRAZING, missed_fraction=0.5, gain_db=-20)
    row = summarise_recordings(
        herd, tmp_path, grazing, simulate_parts(SHORT_RUMINATION), gap_s=7200
    )
    assert row["eating_bites"] == pytest.approx(count_bites(simulate_parts(SHORT_GRAZING)), rel=0.1)


def test_later_recording_of_next_day_is_reference(herd, tmp_path):
    grazing = simulate_parts(GRAZING, missed_fraction=0.5)
    assert summarise_recordings(herd, tmp_path, grazing)["eating_bites"] == count_bites(grazing)
    rumination = simulate_parts(SHORT_RUMINATION)
    sync_sources(herd, store_recording(tmp_path / "b.db", "b", START_S + DAY_S, rumination))
    expected = count_bites(simulate_parts(GRAZING))
    assert read_summary_rows(herd)[0]["eating_bites"] == pytest.approx(expected, rel=0.1)


def test_export_agrees_with_summary(herd, tmp_path):
    result = simulate_parts(GRAZING, RUMINATION, missed_fraction=0.5)
    row = summarise_recordings(herd, tmp_path, result)
    exported_count = count_bites(Heard(export_movements(herd)))
    assert exported_count == row["n_bite"] + row["n_chew_bite"] > 1.8 * count_bites(result)


@pytest.mark.parametrize(
    "result",
    [
        pytest.param(simulate_parts(GRAZING, RUMINATION), id="correct kinds"),
        pytest.param(simulate_parts(GRAZING, missed_fraction=0.5), id="no rumination"),
        pytest.param(
            change_movements(
                simulate_parts(GRAZING, RUMINATION, missed_fraction=0.5), spectral_ratio_db=None
            ),
            id="format 1",
        ),
    ],
)
def test_kinds_are_kept(herd, tmp_path, result):
    summarise_recordings(herd, tmp_path, result)
    assert [row.kind for row in export_movements(herd)] == [row.kind for row in result.movements]


def test_unrepresentative_reference_changes_nothing(herd, tmp_path):
    grazing = simulate_parts(GRAZING)
    rumination = change_movements(simulate_parts(RUMINATION), spectral_ratio_db=12)
    row = summarise_recordings(herd, tmp_path, grazing, rumination)
    assert row["eating_bites"] == count_bites(grazing)


def test_other_device_is_not_a_reference(herd, tmp_path):
    grazing = simulate_parts(GRAZING, missed_fraction=0.5)
    path = store_recording(tmp_path / "a.db", "a", START_S, grazing, device="a")
    store_recording(path, "b", START_S + 3600, simulate_parts(RUMINATION), device="b")
    sync_sources(herd, path)
    assert read_summary_rows(herd)[0]["eating_bites"] == count_bites(grazing)


def test_model_with_other_kinds_is_not_corrected(herd, tmp_path):
    result = simulate_parts(GRAZING, RUMINATION, missed_fraction=0.5)
    device = DeviceSimulator(tmp_path / "a.db", kinds=("bite", "chew", "chew-bite", "sorting"))
    device.batch.add_result(result)
    device.elapsed_s = 1200
    sync_sources(herd, device.log_activity(60).path)
    assert count_bites(Heard(export_movements(herd))) == count_bites(result)


@pytest.mark.slow
@pytest.mark.parametrize("repeat_count", [1, 4])
def test_second_farm_meets_targets(herd, tmp_path, shared_data, repeat_count):
    grazing, rate = soundfile.read(shared_data / "second-farm/grazing.flac")
    rumination, _ = soundfile.read(shared_data / "second-farm/rumination.flac")
    labels = read_track(shared_data / "second-farm/grazing.txt")
    audio = np.tile(np.append(grazing, rumination), repeat_count)
    row = summarise_recordings(herd, tmp_path, recognise(audio, rate))
    movements = [row for row in export_movements(herd) if row.end_s < len(grazing) / rate + 0.3]
    assert row["eating_bites"] == pytest.approx(26 * repeat_count, rel=0.1)
    assert compute_scores([pair_events(labels, movements)]).event_f1 >= 0.8
