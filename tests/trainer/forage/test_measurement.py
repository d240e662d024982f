import shutil
from itertools import product

import numpy as np
import pytest
import soundfile

from cudlog.formats.labels import Label, write_track
from support.cli import assert_cli_error, run_cli
from support.forage import run_forage_stats

pytestmark = pytest.mark.slow


def write_study(directory, gain=1.0, offset=0.0, sample_rate=16_000, noise_sd=1e-4):
    """Write labelled 510 Hz bursts, whose amplitude and seconds are 0.4 on rye, 0.2 on clover."""
    rng, lines = np.random.default_rng(0), ["Recording,Sward"]
    directory.mkdir(exist_ok=True)
    times_s = np.arange(18 * sample_rate) / sample_rate
    starts_s = (1, 8, 16.1)  # at 16 kHz, the last burst spans two blocks of the reader
    for (sward, size), index in product({"rye": 0.4, "clover": 0.2}.items(), range(2)):
        samples = rng.normal(0, noise_sd, len(times_s))
        for start_s in starts_s:
            is_burst = (times_s > start_s + 0.2) & (times_s < start_s + 0.2 + size)
            samples[is_burst] += size * np.sin(2 * np.pi * 510 * times_s[is_burst])
        name = f"{sward}{index}"
        soundfile.write(directory / f"{name}.wav", gain * samples + offset, sample_rate)
        labels = [Label(start_s, start_s + 0.9, "bite") for start_s in starts_s]
        write_track(directory / f"{name}.txt", labels)
        lines.append(f"{name.upper()}.wav,{sward}")
    (directory / "factors.csv").write_text("\n".join(lines))
    return directory


def test_measure_study_agrees_with_published_features(shared_data):
    import pandas as pd

    directory = shared_data / "jaw-movements"
    features = directory / "features.csv"
    estimated = run_forage_stats(directory, "--factors", features, "--rows", "movements")
    reference = pd.read_csv(features)
    reference = reference[reference.recording.isin(estimated.recording)].reset_index()
    assert list(estimated.kind) == list(reference.event)
    for measure in ("amplitude", "duration"):
        assert estimated[measure].corr(reference[measure]) > 0.96
        assert estimated[measure].mean() == pytest.approx(reference[measure].mean(), rel=0.03)


def test_measure_study_recovers_known_bursts(tmp_path):
    means = run_forage_stats(write_study(tmp_path)).set_index(["measure", "sward"])["mean"]
    assert list(means["amplitude"]) == pytest.approx([0.4, 0.2], rel=0.1)
    assert list(means["duration"]) == pytest.approx([0.5, 0.3], abs=0.03)  # smoothing adds 0.1 s


def test_measured_movements_can_be_read_back(tmp_path):
    result = run_cli("forage-stats", write_study(tmp_path), "--rows=movements", "--format=csv")
    (tmp_path / "measured.csv").write_text(result.stdout)
    expected = list(run_forage_stats(tmp_path)["mean"])
    actual = list(run_forage_stats(tmp_path / "measured.csv")["mean"])
    assert actual == pytest.approx(expected, rel=1e-4)


def test_measure_study_uses_given_threshold(tmp_path):
    movements = run_forage_stats(write_study(tmp_path), "--threshold", 0.9, "--rows", "movements")
    assert not movements.duration.any()


@pytest.mark.parametrize("setting", [{"gain": 0.02}, {"offset": 0.3}, {"sample_rate": 44_100}])
def test_measure_study_is_invariant_to_recorder_setting(tmp_path, setting):
    reference = run_forage_stats(write_study(tmp_path / "a"), "--rows", "movements")
    changed = run_forage_stats(write_study(tmp_path / "b", **setting), "--rows", "movements")
    assert list(changed.duration) == pytest.approx(list(reference.duration), abs=0.011)
    expected = list(reference.amplitude * setting.get("gain", 1))
    assert list(changed.amplitude) == pytest.approx(expected, rel=0.02)


def test_measure_study_warns_of_noise_above_threshold(tmp_path):
    result = run_cli("forage-stats", write_study(tmp_path, noise_sd=0.15), check=True)
    assert "seldom falls below the threshold" in result.stderr


def test_measure_study_names_unmatched_recordings(tmp_path):
    factors = write_study(tmp_path) / "factors.csv"
    factors.write_text(factors.read_text().replace("RYE1", "rye9"))
    warnings = run_cli("forage-stats", tmp_path, check=True).stderr
    assert "no such recording: rye9.wav" in warnings
    assert "does not list them: rye1.wav" in warnings


@pytest.mark.parametrize(
    ("copy_name", "message"),
    [("rye1.wav", "is a copy of"), ("may/rye0.wav", "Put its directory before its name")],
)
def test_measure_study_rejects_copied_recording(tmp_path, copy_name, message):
    (write_study(tmp_path) / "may").mkdir()
    shutil.copy(tmp_path / "rye0.wav", tmp_path / copy_name)
    assert_cli_error(run_cli("forage-stats", tmp_path), message)
