import numpy as np

from cudlog.units import HOUR_S
from cudlog_herd.intervals import intersect_intervals, is_in_intervals, merge_intervals
from cudlog_herd.store.assignments import Assignment, change_assignments
from cudlog_herd.timeline.source_merge import read_observations
from support.herd import (
    MAY_1,
    DeviceSimulator,
    read_summary_rows,
    simulate_recognition,
    store_recording,
    sync_sources,
)
from support.timeline import log_device, simulate_bouts


def test_assigned_device_beats_earlier_source(herd, tmp_path):
    store_recording(tmp_path / "a.db", "file", MAY_1 - 60, simulate_recognition(0, 660))
    device = DeviceSimulator(tmp_path / "b.db", "pi-b", None).log_activity(600, "grazing")
    sync_sources(herd, tmp_path / "a.db", device.path)
    change_assignments(herd, [Assignment("pi-b", animal="0042")])
    row = read_summary_rows(herd)[-1]
    assert (row["devices"], row["jaw_movements"]) == ("pi-b", device.movement_count)


def test_overlapping_sources_with_random_gaps_count_once(herd):
    cow, rng = simulate_bouts((0, 1, "grazing")), np.random.default_rng(0)
    observed = [np.sort(rng.choice(HOUR_S, 20, replace=False)).reshape(-1, 2) for _ in range(2)]
    for device, intervals in zip("ab", observed, strict=True):
        log_device(herd, cow, HOUR_S, gaps=np.r_[0, intervals.ravel(), HOUR_S], device=device)
    result = read_observations(herd, "0042", MAY_1, MAY_1 + HOUR_S)
    assert np.array_equal(result.listening - MAY_1, merge_intervals(*observed))
    assert np.array_equal(result.doubled - MAY_1, intersect_intervals(*observed))
    starts_s = result.movements["start_s"] - MAY_1
    assert np.diff(starts_s).min() > 0.1
    # At most one movement is cut at the end of each interval.
    assert 0 <= is_in_intervals(merge_intervals(*observed), cow.start_s).sum() - len(starts_s) <= 20
