import sys
from pathlib import Path

import pytest

from cudlog.errors import DataError, OutputError
from cudlog.recognition.bundle import load_bundle
from cudlog_trainer.farm_check.adaptation import (
    check_adaptation,
    read_last_status,
    start_adaptation,
)
from cudlog_trainer.farm_check.adaptation_process import AdaptationRequest, adapt_model
from cudlog_trainer.farm_check.training import load_excerpts, select_held_out


def test_held_out_excerpts_are_unseen_and_include_idle_ones():
    label_counts, is_unseen = [12] * 12 + [0] * 4, [False] * 4 + [True] * 12
    assert select_held_out(label_counts, is_unseen) == {7, 11, 15}


def test_too_few_labels_are_refused():
    with pytest.raises(DataError, match="48 labels in 4 excerpts"):
        select_held_out([12] * 4, [True] * 4)


@pytest.mark.slow
def test_missing_tensorflow_names_extra(farm, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    assert "'.[train]'" in check_adaptation(farm.herd)


@pytest.mark.slow
def test_occupied_directory_is_refused(farm):
    farm.answer_excerpts()
    with pytest.raises(OutputError, match="not empty"):
        start_adaptation(farm.path, farm.path.parent)


@pytest.mark.slow
def test_cancelled_job_leaves_no_file(farm):
    farm.answer_excerpts()
    job = start_adaptation(farm.path)
    job.cancel()
    assert job.get_status().state == "cancelled"
    assert not farm.path.with_name("herd-models").exists()


@pytest.mark.slow
def test_failed_job_has_message(farm):
    farm.answer_excerpts()
    status = start_adaptation(farm.path, parent_model="absent").wait()
    assert (status.state, status.message[:26]) == ("failed", "There is no model 'absent'")


@pytest.mark.slow
def test_job_writes_new_bundle_and_compares_on_other_excerpts(farm):
    count = len(farm.answer_excerpts())
    notes = farm.path.with_name("herd-models") / "adapted-1" / "notes.txt"
    notes.parent.mkdir(parents=True)
    notes.touch()
    progress = []
    status = adapt_model(AdaptationRequest(str(farm.path), steps=2), progress.append)
    assert [row.fraction for row in progress] == [0.01, 0.03, 0.5, 0.9, 0.97]
    assert (status.state, status) == ("done", read_last_status(farm.path)), status.message
    result, bundle = status.result, load_bundle(status.result.bundle_path)
    assert (Path(result.bundle_path).name, bundle.identity) == ("adapted-2", result.model)
    assert result.training_excerpt_count + result.held_out_excerpt_count == count
    assert result.before.detection_f1 > 0.8
    with pytest.raises(DataError, match=f"{result.held_out_label_count} labels in 2 excerpts"):
        load_excerpts(farm.herd, bundle)
