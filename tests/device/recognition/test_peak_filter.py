import pytest

from cudlog import load_bundle
from cudlog.recognition.peak_filter import PeakFilter
from support.environment import RELEASED_DATA

JAW_CYCLE_S = 0.75
CHEW_HEIGHT, FAINT_HEIGHT = 0.72, 0.1


def accept_peaks(heights, model="default"):
    """Return whether each peak is accepted, a jaw cycle apart. A height of None is a pause."""
    peak_filter = PeakFilter(load_bundle(model).decoding)
    return [
        peak_filter.accept_peak(JAW_CYCLE_S * index, height)
        for index, height in enumerate(heights, 1)
        if height
    ]


def test_high_peak_is_accepted_in_isolation():
    assert accept_peaks([None] * 100 + [CHEW_HEIGHT]) == [True]


def test_doubtful_peaks_at_jaw_rate_are_never_accepted():
    assert not any(accept_peaks([0.35] * 1000))


@pytest.mark.parametrize(("pause_s", "expected"), [(0, True), (7.5, True), (60, False)])
def test_faint_peak_is_accepted_only_soon_after_chewing(pause_s, expected):
    pause = [None] * round(pause_s / JAW_CYCLE_S)
    assert accept_peaks([CHEW_HEIGHT] * 50 + pause + [FAINT_HEIGHT])[-1] == expected


@pytest.mark.parametrize(("idle_count", "expected"), [(0, True), (100, False)])
def test_threshold_falls_sooner_at_start_of_stream(idle_count, expected):
    assert accept_peaks([None] * idle_count + [CHEW_HEIGHT] * 2 + [0.4])[-1] == expected


def test_format_2_threshold_falls_in_one_step():
    accepted = accept_peaks([0.5] * 10, RELEASED_DATA / "0.2.0/bundles/default")
    assert accepted == [False] * 9 + [True]
