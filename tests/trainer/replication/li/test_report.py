import pytest

from cudlog_trainer.replication.li.protocol import LiExperiment, LiRunResult
from cudlog_trainer.replication.li.published import TABLE_4_MODEL
from support.recognition import require_modules

require_modules("sklearn", "matplotlib")
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def rows():
    from cudlog_trainer.replication.li.report import build_score_rows

    result = LiRunResult(["bite", "chew", "chew", "chew"], ["bite", "bite", "chew", "chew"], 1)
    return list(build_score_rows({LiExperiment(*TABLE_4_MODEL, "", "clip", 30): [result]}))


def test_overall_row_is_weighted_by_clip_count(rows):
    scores = [(row["precision"], row["recall"]) for row in rows]
    assert scores == [(0.5, 1), (1, 0.667), (0.875, 0.75)]


def test_score_rows_include_published_values(rows):
    assert [row["li_f1"] for row in rows] == [0.843, 0.915, 0.881]
