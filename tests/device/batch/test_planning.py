from pathlib import Path

import pytest

from cudlog.batch.execution import run_batch
from cudlog.batch.options import BatchOptions
from cudlog.batch.planning import plan_batch
from cudlog.recognition.bundle import load_bundle
from support.audio import write_grazing


@pytest.mark.parametrize(
    ("overrides", "expects_analysis"),
    [
        ({}, False),
        ({"animal": "8"}, False),  # a conflict, which is reported without an analysis
        ({"replace": True}, False),
        ({"replace": True, "animal": "8"}, True),
        ({"label_directory": Path("out")}, True),
    ],
)
def test_stored_recording_is_analysed_only_if_output_needs_it(
    tmp_path, monkeypatch, overrides, expects_analysis
):
    monkeypatch.chdir(tmp_path)
    paths = [write_grazing("a.wav", duration_s=5)]
    options = {"bundle": load_bundle("default"), "database_path": Path("cow.db")}
    list(run_batch(plan_batch(paths, BatchOptions(**options))))
    progress_s = []
    list(run_batch(plan_batch(paths, BatchOptions(**options, **overrides)), progress_s.append))
    assert progress_s == ([5] if expects_analysis else [])
