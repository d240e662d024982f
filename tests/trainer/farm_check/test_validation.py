import math
from dataclasses import replace

import pytest

from cudlog.errors import ConfigError
from cudlog.formats.labels import Label
from cudlog.movements import BITING_KINDS
from cudlog_herd.corrections import edits
from cudlog_trainer.farm_check import excerpts
from cudlog_trainer.farm_check.scores import compute_farm_scores
from support.cli import run_cli
from support.corrections import correct, list_bouts
from support.herd import MAY_1, DeviceSimulator, sync_sources

pytestmark = pytest.mark.slow


def copy_estimate(farm, convert_kind=str):
    """Answer every excerpt with the model's own output, read in a transaction that is undone."""
    for excerpt in iter(farm.draw_excerpt, None):
        farm.herd.execute("BEGIN")
        revealed = excerpts.reveal_excerpt(farm.herd, excerpt.id, 0)
        farm.herd.execute("ROLLBACK")
        labels = [
            Label(row.start_s, row.start_s + row.duration_s, convert_kind(row.kind))
            for row in revealed.movements
        ]
        excerpts.save_answer(farm.herd, excerpt.id, revealed.activity, labels, "technician", 0)
    return compute_farm_scores(farm.herd)


def test_excerpts_cover_all_audio_once(farm):
    drawn = farm.answer_excerpts()
    assert sorted((row.animal, row.start_s - MAY_1) for row in drawn) == [
        *(("1", start_s) for start_s in range(0, 90, 10)),
        *(("2", start_s) for start_s in range(0, 30, 10)),
    ]
    assert sorted(row.animal for row in drawn[:6]) == list("111222")


def test_excluded_time_is_not_drawn(farm):
    correct(farm.herd, edits.ExcludeSpan(MAY_1, MAY_1 + 30, "vet"), "2")
    assert {row.animal for row in farm.answer_excerpts()} == {"1"}


def test_unanswered_excerpt_is_offered_again_without_kinds(farm):
    excerpt = farm.draw_excerpt()
    assert farm.draw_excerpt() == excerpt
    assert {excerpt.activity, *(row.kind for row in excerpt.movements)} == {None}


def test_agreeing_answers_score_one_with_interval(farm):
    scores = copy_estimate(farm)
    for score in (scores.detection_f1, scores.bite_count_ratio, scores.activity_agreement):
        assert score.low < 0.95 < score.value == pytest.approx(1)
    assert (scores.excerpt_count, scores.animal_count, scores.is_enough) == (12, 2, False)


def test_missed_bites_lower_ratio(farm):
    scores = copy_estimate(farm, lambda _: "bite")
    kinds = [row.kind for item in excerpts.list_excerpts(farm.herd) for row in item.movements]
    expected = sum(kind in BITING_KINDS for kind in kinds) / len(kinds)
    assert scores.bite_count_ratio.value == pytest.approx(expected, abs=0.05)


def test_corrections_do_not_change_what_is_scored(farm):
    [bout] = list_bouts(farm.herd, "1")
    correct(farm.herd, edits.DeleteBout(bout), "1")
    correct(farm.herd, edits.AddMovement(MAY_1 + 75, "bite"), "1")
    drawn = {row.start_s - MAY_1: row for row in farm.answer_excerpts() if row.animal == "1"}
    assert (drawn[20].activity, drawn[70].movements) == (bout.activity, [])


def test_answer_after_reveal_is_not_scored(farm):
    excerpt = excerpts.reveal_excerpt(farm.herd, farm.draw_excerpt().id, 0)
    assert not farm.answer_excerpt(excerpt).answer.is_blind
    scores = compute_farm_scores(farm.herd)
    assert (scores.excerpt_count, scores.unblinded_count, scores.detection_f1) == (0, 1, None)


def test_revised_answer_does_not_replace_blind_score(farm):
    drawn = farm.answer_excerpts(4)
    before = compute_farm_scores(farm.herd)
    for excerpt in drawn:
        excerpts.save_answer(farm.herd, excerpt.id, "idle", [], "technician", 1)
    assert compute_farm_scores(farm.herd) == before


def test_answer_after_withdrawal_is_not_blind(farm):
    [excerpt] = farm.answer_excerpts(1)
    assert excerpts.withdraw_answers(farm.herd, excerpt.id, 1).answer is None
    assert not farm.answer_excerpt(excerpt).answer.is_blind


def test_skipped_excerpt_is_counted_and_not_offered_again(farm):
    skipped = excerpts.skip_excerpt(farm.herd, farm.draw_excerpt().id, "technician", 0)
    assert farm.draw_excerpt().id != skipped.id
    assert compute_farm_scores(farm.herd).skipped_count == 1


def test_invalid_label_is_refused(farm):
    excerpt = farm.draw_excerpt()
    valid = Label(excerpt.start_s, excerpt.start_s + 0.3, "chew")
    for changes in ({"kind": "burp"}, {"start_s": math.nan}, {"start_s": 1, "end_s": 1.3}):
        with pytest.raises(ConfigError, match="label"):
            excerpts.save_answer(
                farm.herd, excerpt.id, None, [valid._replace(**changes)], "technician", 0
            )
    assert farm.draw_excerpt() == excerpt


def test_answer_follows_redated_recording(farm):
    excerpt = next(row for row in farm.answer_excerpts(2) if row.animal == "2")
    options = "--db", "pc.db", "--replace", "--start", "2026-05-01T01:00Z"
    run_cli("analyze", "2.wav", *options, cwd=farm.path.parent, check=True)
    sync_sources(farm.herd, farm.path.with_name("pc.db"))
    moved = excerpts.read_excerpt(farm.herd, excerpt.id)
    assert moved.start_s == excerpt.start_s + 3600
    assert replace(moved.answer, labels=None) == replace(excerpt.answer, labels=None)
    assert moved.answer.labels[0].start_s == pytest.approx(excerpt.answer.labels[0].start_s + 3600)


def test_later_data_without_audio_does_not_end_sampling(farm, tmp_path):
    device = DeviceSimulator(tmp_path / "pi.db", animal="2", origin_utc=MAY_1 + 3600)
    sync_sources(farm.herd, device.log_activity(60).path)
    assert len(farm.answer_excerpts()) == 12


def test_answers_about_replaced_model_are_not_scored(farm):
    farm.answer_excerpts(4)
    farm.herd.execute("UPDATE streams SET model = 'adapted@1' WHERE animal = '2'")
    scores = compute_farm_scores(farm.herd)
    assert (scores.excerpt_count, scores.superseded_count) == (2, 2)
