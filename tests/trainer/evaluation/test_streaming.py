import numpy as np
import soundfile

from cudlog import load_bundle, recognise
from cudlog_trainer.data.datasets import load_dataset
from cudlog_trainer.evaluation.streaming import recognise_dataset, recognise_noise
from support.trainer import write_dataset

BUNDLE = load_bundle("default")


def test_streamed_recording_equals_loaded_clip(tmp_path):
    directory = write_dataset(tmp_path / "farm", count=1)
    (track_path,) = directory.rglob("*.txt")
    lines = track_path.read_text().splitlines()
    end_s = lines[7].split()[0]
    track_path.write_text("\n".join([*lines[:7], f"{end_s}\t{end_s}\tend", ""]))
    (clip,), (recording,) = load_dataset(directory), recognise_dataset(directory, BUNDLE)
    assert (recording.fingerprints, recording.labels) == (clip.fingerprints, clip.labels)
    assert recording.duration_s == clip.duration_s
    assert recording.movements == recognise(clip.samples, clip.sample_rate, BUNDLE).movements


def test_silent_noise_file_is_skipped_by_name(tmp_path, capsys):
    soundfile.write(tmp_path / "zeros.wav", np.zeros(8000), 8000)
    assert recognise_noise(tmp_path, BUNDLE) == []
    assert "zeros.wav" in capsys.readouterr().err
