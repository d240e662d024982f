import numpy as np
import pytest

from cudlog.errors import DataError
from cudlog.formats.labels import Label
from cudlog_trainer.data.datasets import AudioClip
from cudlog_trainer.data.segments import SEGMENT_SAMPLE_RATE, extract_segments


def create_recording(kinds):
    labels = [Label(index, index + 1, kind) for index, kind in enumerate(kinds)]
    return AudioClip("cow", np.zeros(8000 * len(kinds), np.float32), 8000, labels)


def test_extract_segments_resamples_each_label_of_known_kind():
    segments = extract_segments([create_recording(["bite", "chew", "unknown"] * 10)])
    assert [segment.kind for segment in segments] == ["bite", "chew"] * 10
    assert {len(segment.samples) for segment in segments} == {SEGMENT_SAMPLE_RATE}


def test_extract_segments_rejects_single_kind():
    with pytest.raises(DataError, match="two kinds"):
        extract_segments([create_recording(["chew"] * 10)])


def test_extract_segments_rejects_rare_kind():
    with pytest.raises(DataError, match="'lick' has only 3"):
        extract_segments([create_recording(["chew"] * 10 + ["lick"] * 3)])
