from pathlib import Path

import numpy as np
import pytest

from cudlog.errors import DataError
from cudlog.formats.labels import Label
from cudlog_herd.bouts.behaviour import STATES
from cudlog_herd.intervals import merge_intervals
from cudlog_trainer.bouts.activity_labels import LabelMapper
from cudlog_trainer.bouts.estimates import EstimatedBouts
from cudlog_trainer.bouts.observer_comparison import build_reference, compare_with_observer
from cudlog_trainer.bouts.observer_records import ObserverRecord
from cudlog_trainer.bouts.periods import create_track_periods


def compare_labels(labels, bouts, listening=(0, 1e6), is_dated=False):
    record = ObserverRecord(Path("a.txt"), "1", list(map(Label._make, labels)), is_dated)
    estimated = EstimatedBouts(list(map(Label._make, bouts)), merge_intervals(listening))
    reference = build_reference(record, LabelMapper(), [].append)
    return compare_with_observer("1", reference, estimated, create_track_periods("day", False))


@pytest.mark.parametrize("seed", range(5))
def test_perfect_scans_agree_exactly(seed):
    rng = np.random.default_rng(seed)
    edges_s, kinds = np.append(0, rng.integers(60, 3000, 60).cumsum()), rng.choice(STATES, 60)
    times_s = np.arange(0, edges_s[-1], rng.choice([60, 300, 600]))
    times_s = times_s[(rng.random(len(times_s)) < 0.9) & (times_s % 20_000 < 15_000)]
    scans = zip(
        times_s, times_s, kinds[np.searchsorted(edges_s, times_s, "right") - 1], strict=True
    )
    comparison = compare_labels(scans, zip(edges_s, edges_s[1:], kinds, strict=False))
    assert np.trace(comparison.confusions[0][1]) == len(times_s)
    assert all(pair.reference_min == pair.estimated_min > 0 for pair in comparison.pairs)


def test_scan_represents_one_interval_at_end_of_session():
    scans = [(time_s, time_s, "ruminating") for time_s in (0, 300, 600, 9000, 9300)]
    assert compare_labels(scans, []).pairs[0].reference_min == 25


def test_scan_in_unobserved_time_is_omitted():
    scans = [(time_s, time_s, "ruminating") for time_s in (0, 300, 600)]
    assert compare_labels(scans, [], listening=(0, 400)).confusions[0][1].sum() == 2


def test_posture_does_not_make_unknown_label_idle():
    assert compare_labels([(0, 600, "lying"), (0, 240, "wk")], []).pairs[0].compared_min == 6


def test_time_between_dated_sessions_is_not_idle():
    labels = [(0, 600, "eating"), (1200, 1800, "eating"), (50_000, 50_600, "eating")]
    assert compare_labels(labels, [], is_dated=True).pairs[0].compared_min == 40


def test_points_that_mark_changes_of_state_are_rejected():
    labels = [(3**index, 3**index, STATES[index % 3]) for index in range(9)]
    with pytest.raises(DataError, match="not scan samples"):
        compare_labels(labels, [])


def test_scans_among_intervals_are_rejected():
    with pytest.raises(DataError, match="separate files"):
        compare_labels([(0, 99, "eating"), (200, 200, "cud"), (500, 500, "cud")], [])
