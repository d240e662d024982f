import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from cudlog import recognise
from cudlog_herd.store.database import open_temporary_herd
from support.farms import count_bites, export_movements, simulate_parts, summarise_recordings
from support.timeline import read_days_timeline


def test_alternating_activities_are_separated(herd, tmp_path):
    result = simulate_parts(*[("rumination", 60, -12), ("grazing", 30)] * 8)
    row = summarise_recordings(herd, tmp_path, result)
    assert (row["heard_rumination_min"], row["heard_eating_min"]) == pytest.approx((8, 4), abs=0.6)


def test_single_noisy_run_does_not_split_rumination(herd, tmp_path):
    result = simulate_parts(("rumination", 600, -12), ("grazing", 15), ("rumination", 600, -12))
    row = summarise_recordings(herd, tmp_path, result)
    assert (row["rumination_bouts"], row["eating_bouts"]) == (1, 0)


def test_single_short_recording_counts_its_bites(herd, tmp_path):
    result = simulate_parts(("grazing", 30))
    assert summarise_recordings(herd, tmp_path, result)["eating_bites"] == count_bites(result)


@pytest.mark.slow
@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["grazing", "barn", "rumination", "idle"]),
            st.sampled_from([1, 20, 60, 300]),
            st.sampled_from([0, -12, -25]),
        ),
        min_size=1,
        max_size=8,
    ),
    st.integers(1, 8),
)
def test_bouts_and_counts_are_consistent(tmp_path_factory, parts, split_index):
    recordings = [
        simulate_parts(*group, missed_fraction=0.4)
        for group in (parts[:split_index], parts[split_index:])
        if group
    ]
    with open_temporary_herd() as herd:
        row = summarise_recordings(herd, tmp_path_factory.mktemp("data"), *recordings, gap_s=5)
        bouts = read_days_timeline(herd, 0, 1).bouts
        assert row["jaw_movements"] == len(export_movements(herd))
    assert (np.diff(np.column_stack((bouts["start_s"], bouts["end_s"])).ravel()) >= 0).all()


@pytest.mark.slow
def test_second_farm_grazing_alone_keeps_its_bites(herd, tmp_path, shared_data):
    result = recognise(*soundfile.read(shared_data / "second-farm/grazing.flac"))
    assert summarise_recordings(herd, tmp_path, result)["eating_bites"] == count_bites(result)
