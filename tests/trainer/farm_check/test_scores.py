import pytest

from cudlog.formats.labels import Label
from cudlog.movements import JawMovement
from cudlog_herd.store.excerpts import AnswerRow, ExcerptRow
from cudlog_trainer.farm_check.estimation import ScoreInterval
from cudlog_trainer.farm_check.records import ExcerptRecord, Sample, pair_excerpt_events
from cudlog_trainer.farm_check.sampling import order_animals
from cudlog_trainer.farm_check.scores import find_shortfall

NARROW = ScoreInterval(0.95, 0.9, 1)


def create_records(animals, idle_share=0.0):
    sample = Sample("eating", {"eating": 1 - idle_share, "idle": idle_share}, "", [], "eating", [])
    answers = [AnswerRow("eating", "[]", True, "technician", 0)]
    return [ExcerptRecord(ExcerptRow(0, name, 0, 10, "", 0, answers), sample) for name in animals]


@pytest.mark.parametrize(
    ("records", "bite_ratio", "expected"),
    [
        (create_records("abc" * 6), NARROW, "18 of at least 20"),
        (create_records("ab" * 10), NARROW, "from 2 of 9 animals"),
        (create_records("abc" * 7, 0.4), NARROW, "activities has too few"),
        (create_records("abc" * 7), None, "No answer defines the bite-count ratio"),
        (create_records("abc" * 7), ScoreInterval(1, 0.6, 1.4), "0.80 wide"),
        (create_records("abc" * 7), ScoreInterval(0.4, 0.1, 0.7), "enough"),
        (create_records("abc" * 7), NARROW, "enough"),
    ],
)
def test_rule_names_what_is_missing(records, bite_ratio, expected):
    assert expected in (find_shortfall(records, (NARROW, bite_ratio, NARROW), 9) or "enough")


def test_animal_that_can_fill_sparse_stratum_is_drawn_first():
    records = create_records("ab" * 3) + create_records("c" * 6, idle_share=0.4)
    assert order_animals(list("abc"), records[1:]) == list("abc")
    assert order_animals(list("abc"), records) == list("cab")


def test_movement_outside_excerpt_can_match_but_is_not_false():
    movements = [JawMovement(start_s, 0.4, "chew", 1, 0) for start_s in (-0.3, 5, 10)]
    pairs = pair_excerpt_events([Label(-0.2, 0.4, "bite")], movements, 10)
    assert [pair[:2] for pair in pairs] == [("bite", "chew"), (None, "chew")]
