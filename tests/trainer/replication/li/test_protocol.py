from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cudlog.errors import DataError
from cudlog_trainer.data.segments import LabelledSegment
from cudlog_trainer.replication.li.protocol import TEST, UNUSED, LiExperiment, split_segments
from cudlog_trainer.replication.li.published import TABLE_4_MODEL


def create_segments(count_by_kind, recording_count=10):
    kinds = Counter(count_by_kind).elements()
    return [
        LabelledSegment(np.zeros(1), index % recording_count, kind, {})
        for index, kind in enumerate(kinds)
    ]


EXPERIMENT = LiExperiment(*TABLE_4_MODEL, factor="", split="clip", epoch_count=30)
SEGMENTS = create_segments({"bite": 50, "chew": 200})
SEEDS = st.integers(0, 2**31)


@given(SEEDS)
def test_split_by_clip_is_70_10_20_within_class(seed):
    assert np.bincount(split_segments(SEGMENTS, EXPERIMENT, seed)[:50]).tolist() == [35, 5, 10]


@given(SEEDS)
def test_balanced_split_uses_count_of_rarest_class(seed):
    subsets = split_segments(SEGMENTS, replace(EXPERIMENT, data_variant="original-balanced"), seed)
    assert [sum(part != UNUSED) for part in np.split(subsets, [50])] == [50, 50]


@given(SEEDS)
def test_split_by_recording_assigns_whole_recordings(seed):
    subsets = split_segments(SEGMENTS, replace(EXPERIMENT, split="recording"), seed).reshape(-1, 10)
    assert (subsets == subsets[0]).all()
    assert sum(subsets[0] == TEST) == 2


def test_split_by_recording_rejects_kind_in_one_recording():
    segments = create_segments({"chew": 50}) + create_segments({"sorting": 20}, recording_count=1)
    with pytest.raises(DataError, match="'sorting' is not in both"):
        split_segments(segments, replace(EXPERIMENT, split="recording"), 0)
