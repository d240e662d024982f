"""The shipped classifier bundles, through the recogniser and the device commands."""

import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cudlog import load_bundle, recognise
from cudlog.recognition.bundle import ClassifierMethod
from support.cli import run_cli, run_cli_process
from support.device import query_database
from support.recognition import (
    SAMPLE_RATE,
    recognise_in_chunks,
    score_agreement,
    simulate_grazing_audio,
)

GRAZING, _ = simulate_grazing_audio(12)
SAMPLES = np.concatenate([GRAZING, np.zeros(3 * SAMPLE_RATE, np.int16), GRAZING[: 5 * SAMPLE_RATE]])


@pytest.fixture(scope="module", params=list(ClassifierMethod))
def bundle(request):
    return load_bundle(request.param)


def test_classifier_keeps_default_detections(bundle):
    estimated, reference = (
        [(item.start_s, item.end_s) for item in recognise(SAMPLES, SAMPLE_RATE, model).movements]
        for model in (bundle, "default")
    )
    assert len(reference) > 15
    assert estimated == reference
    assert bundle.kinds == ("bite", "chew", "chew-bite")


@settings(max_examples=10)
@given(fractions=st.lists(st.floats(0, 1), max_size=30), count=st.integers(0, len(SAMPLES)))
def test_classification_is_independent_of_chunking(bundle, fractions, count):
    results = recognise_in_chunks(SAMPLES[:count], SAMPLE_RATE, bundle, fractions)
    assert results.movements == recognise(SAMPLES[:count], SAMPLE_RATE, bundle).movements


def test_classification_is_robust_to_low_gain_with_dc_offset(bundle):
    samples = GRAZING / 32768
    reference = recognise(samples, SAMPLE_RATE, bundle)
    estimated = recognise(samples * 0.05 + 0.2, SAMPLE_RATE, bundle)
    assert score_agreement(reference, estimated).event_f1 > 0.85


@pytest.mark.slow
def test_shipped_classifiers_import_no_extra():
    code = (
        "import sys, cudlog\n"
        "for name in sys.argv[1:]: cudlog.Recogniser(22050, name)\n"
        "print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", code, *ClassifierMethod], text=True)
    assert not {"scipy", "skimage", "sklearn", "tensorflow", "keras"} & set(modules.split())


@pytest.mark.slow
def test_daemon_logs_classifier_kinds(bundle, tmp_path):
    database = tmp_path / "cow.db"
    options = ("--stdin", "--rate", SAMPLE_RATE, "--model", bundle.name)
    run_cli_process("run", "--db", database, *options, input=SAMPLES.tobytes(), check=True)
    rows = query_database(database, "SELECT kind FROM jaw_movements ORDER BY start_utc")
    assert rows == [(item.kind,) for item in recognise(SAMPLES, SAMPLE_RATE, bundle).movements]


@pytest.mark.slow
def test_models_command_lists_every_classifier(tmp_path):
    result = run_cli("models", "--db", tmp_path / "cow.db", "--format", "json", check=True)
    rows = {row["name"]: row for row in json.loads(result.stdout)}
    assert set(rows) == {"default", *ClassifierMethod}
    assert all(row["event_f1"] > 0.8 and row["cpu_ms_per_s"] > 0 for row in rows.values())
    assert rows["default"]["kb"] < rows["svm"]["kb"] < rows["default"]["kb"] + 200
