import json

import numpy as np
import pytest
import soundfile

from cudlog.diagnostics.benchmark import generate_benchmark_audio
from support.cli import assert_cli_error, run_cli


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("bench")


@pytest.fixture(scope="module")
def result(directory):
    output = run_cli("bench", "--seconds", 30, "--folder", directory, "--json", check=True)
    return json.loads(output.stdout)


def test_json_has_released_keys(result):
    expected = "model rate audio_s jaw_movements cpu_ms_per_s worst_buffer_ms peak_memory_mb"
    assert " ".join(result) == expected
    stages = ["resample, filter, mel", "levelling", "gate, network", "store", "total"]
    assert list(result["cpu_ms_per_s"]) == stages


def test_total_is_sum_of_stages(result):
    *stages, total = result["cpu_ms_per_s"].values()
    assert min(*stages, result["worst_buffer_ms"]) > 0
    assert total == pytest.approx(sum(stages), abs=0.001)


def test_synthetic_audio_contains_movements(result):
    assert (result["audio_s"], result["rate"]) == (30, 48_000)
    assert result["jaw_movements"] > 25  # otherwise the classifier and the store are not timed


@pytest.mark.usefixtures("result")
def test_temporary_database_is_deleted(directory):
    assert not list(directory.iterdir())


@pytest.mark.parametrize("buffer_s", [0.05, 10])
def test_bench_times_recording(tmp_path, buffer_s):
    samples = np.concatenate(list(generate_benchmark_audio(1.5, 16_000)))
    soundfile.write(tmp_path / "a.flac", samples, 16_000)
    output = run_cli("bench", tmp_path / "a.flac", "--buffer", buffer_s, check=True)
    assert "1.5 s of recorded audio at 16000 Hz" in output.stdout


def test_missing_recording_is_error(tmp_path):
    assert_cli_error(run_cli("bench", tmp_path / "missing.wav"), "missing.wav")
