import numpy as np
import pytest

from cudlog import load_bundle
from cudlog.formats.labels import Label
from cudlog_trainer.data.datasets import AudioClip
from cudlog_trainer.workflows.fine_tuning import FineTuningComparison, split_dataset


def create_clips(clip_count, label_count):
    """Each clip has one label per second."""
    labels = [Label(start_s, start_s + 0.5, "chew") for start_s in range(label_count)]
    samples = np.zeros(100 * label_count, np.float32)
    return [AudioClip(f"cow_{index}", samples + index, 100, labels) for index in range(clip_count)]


def test_split_dataset_holds_out_every_fourth_recording():
    clips = create_clips(8, 10)
    assert split_dataset(clips, load_bundle("default")) == (clips[:3] + clips[4:7], clips[3::4])


def test_split_dataset_holds_out_end_of_single_recording():
    (head,), (tail,) = split_dataset(create_clips(1, 80), load_bundle("default"))
    assert (head.duration_s, tail.duration_s) == (60, 20)
    assert tail.labels == head.labels[:20]


def test_split_dataset_holds_out_nothing_from_few_labels():
    clips = create_clips(1, 76)
    assert split_dataset(clips, load_bundle("default")) == (clips, [])


@pytest.mark.parametrize(
    ("label_count", "gain", "expected"),
    [(1000, 0.02, True), (1000, 0.005, False), (100, 0.02, False), (0, 0, False)],
)
def test_comparison_requires_gain_above_chance(label_count, gain, expected):
    after = {"event_f1": 0.5 + gain, "labels": label_count}
    assert FineTuningComparison({"event_f1": 0.5}, after, []).is_improved is expected
