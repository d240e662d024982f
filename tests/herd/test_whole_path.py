"""A short run of benchmarks/whole_path.py, with the shipped models."""

import pytest

from benchmarks import whole_path
from cudlog_trainer.simulation.signals import SAMPLE_RATE

pytestmark = pytest.mark.slow


def test_spliced_audio_gives_expert_minutes(shared_data, tmp_path):
    rumination, grazing = (
        [label for label in whole_path.read_expert_track(shared_data, name) if label.end_s < 590]
        for name in ("rumination", "grazing")
    )
    clip = whole_path.load_source_clips(shared_data)[0]
    samples = whole_path.splice_activities(clip, rumination, grazing, rumination_gain_db=-10)
    totals = whole_path.summarise_audio(samples, clip.sample_rate, tmp_path)
    expected = [whole_path.compute_span_min(track) for track in (rumination, grazing)]
    estimated = [totals["heard_rumination_min"], totals["heard_eating_min"]]
    assert estimated == pytest.approx(expected, rel=0.05)


def test_noise_gives_no_bout(shared_data, tmp_path):
    samples = whole_path.concatenate_noise(shared_data)
    totals = whole_path.summarise_audio(samples, SAMPLE_RATE, tmp_path)
    assert (totals["rumination_bouts"], totals["eating_bouts"]) == (0, 0)
