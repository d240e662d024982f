import pytest
from hypothesis import given
from hypothesis import strategies as st

from cudlog import JawMovement
from cudlog.formats.labels import Label
from cudlog_trainer.evaluation.metrics import EventPair, compute_scores, pair_events

LABELS = [Label(0, 1, "bite"), Label(1, 2, "chew"), Label(2, 3, "chew"), Label(3, 4, "chew-bite")]


def create_movement(midpoint_s, kind):
    return JawMovement(midpoint_s - 0.3, 0.6, kind, 1.0, -30)


def score_events(labels, *predictions):
    """Each prediction is (midpoint in seconds, kind)."""
    return compute_scores([pair_events(labels, [create_movement(*p) for p in predictions])])


@pytest.mark.parametrize("labels", [[], LABELS])
def test_scores_are_zero_without_predictions(labels):
    scores = score_events(labels)
    assert (scores.event_f1, scores.detection_f1) == (0, 0)


def test_scores_are_perfect_for_exact_predictions():
    scores = score_events(LABELS, *((label.start_s + 0.5, label.kind) for label in LABELS))
    assert (scores.event_f1, scores.detection_f1) == (1, 1)
    assert (scores.calibration_error, scores.bite_count_error) == (0, 0)


def test_scores_match_worked_example():
    scores = score_events(
        LABELS, (0.5, "bite"), (1.1, "chew"), (1.6, "bite"), (3.5, "chew-bite"), (9, "chew")
    )
    # The chew at 1 to 2 s matches the nearer prediction, although the other has the correct kind.
    assert scores.confusion["chew"] == {"bite": 1, "chew": 0, "chew-bite": 0, "none": 1}
    assert scores.confusion["none"]["chew"] == 2
    assert scores.event_f1 == pytest.approx(2 * 2 / (4 + 5))
    assert scores.detection_f1 == pytest.approx(2 * 3 / (4 + 5))
    assert (scores.kinds["bite"].precision, scores.kinds["bite"].recall) == (0.5, 1)
    assert scores.bite_count_error == 0.5
    assert scores.calibration_error == pytest.approx(1 - 2 / 5)


def test_overlapping_labels_do_not_share_prediction():
    labels = [Label(0, 1, "chew"), Label(0.4, 1.4, "chew")]
    pairs = pair_events(labels, [create_movement(0.7, "chew")])
    assert pairs == [EventPair("chew", "chew", 1.0), EventPair("chew", None)]


def test_label_of_unknown_kind_counts_only_in_detection():
    labels = [Label(0, 1, "unknown"), Label(1, 2, "chew")]
    scores = score_events(labels, (0.5, "bite"), (1.5, "chew"))
    assert (scores.labels, scores.event_f1, scores.detection_f1) == (1, 1, 1)


@given(st.lists(st.tuples(st.floats(0, 5), st.sampled_from(["bite", "chew"]))))
def test_scores_count_each_event_once(predictions):
    scores = score_events(LABELS, *predictions)
    assert (scores.labels, scores.predictions) == (len(LABELS), len(predictions))
    assert 0 <= scores.event_f1 <= scores.detection_f1 <= 1
