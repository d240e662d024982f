import shutil

import numpy as np
import pytest
import soundfile

from cudlog.errors import DataError
from cudlog.formats.labels import Label
from cudlog_trainer.data.datasets import (
    AudioClip,
    count_labels,
    load_dataset,
    load_noise,
    select_kinds,
)
from support import device


@pytest.fixture
def dataset(tmp_path):
    """Two recordings of 12 s, each with ten chews."""
    for index in range(2):
        samples = np.random.default_rng(index).normal(0, 0.1, 12 * 8000)
        soundfile.write(tmp_path / f"cow_{index}.wav", samples, 8000)
        for start_s in range(10):
            append_label(tmp_path / f"cow_{index}.txt", start_s, start_s + 0.5, "chew")
    return tmp_path


def append_label(path, start_s, end_s, kind):
    with path.open("a") as file:
        file.write(f"{start_s}\t{end_s}\t{kind}\n")


def create_labelled_clip(kinds):
    return AudioClip("cow_1", np.zeros(1, np.float32), 8000, [Label(0, 1, kind) for kind in kinds])


@pytest.mark.slow
def test_load_dataset_omits_unlabelled_end_of_public_recording(shared_data):
    clips = load_dataset(shared_data / "jaw-movements")
    durations_s = {clip.name: clip.duration_s for clip in clips}
    assert set(count_labels(clips)) == {"bite", "chew", "chew-bite"}
    assert durations_s["recording_08"] == pytest.approx(8.35, abs=0.01)
    assert durations_s["recording_13"] > 62  # its end is quiet, not unlabelled


def test_load_dataset_truncates_at_end_label(dataset):
    append_label(dataset / "cow_0.txt", 4.8, 4.8, "End")
    clip = load_dataset(dataset)[0]
    assert (clip.duration_s, len(clip.labels)) == (4.8, 5)


def test_load_dataset_expands_point_label(dataset):
    append_label(dataset / "cow_0.txt", 11, 11, "bite")
    assert load_dataset(dataset)[0].labels[-1] == (10.65, 11.35, "bite")


@pytest.mark.parametrize("name", ["labels/COW_0.TXT", "cow_0.Table.1.selections.txt"])
def test_load_dataset_finds_renamed_track(dataset, name):
    expected = load_dataset(dataset)[0].labels
    (dataset / "labels").mkdir()
    (dataset / "cow_0.txt").rename(dataset / name)
    assert load_dataset(dataset)[0].labels == expected


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda d: append_label(d / "cow_1.txt", 90, 90.5, "chew"), "past the end of cow_1.wav"),
        (lambda d: (d / "cow_1.txt").unlink(), "no label track"),
        (lambda d: (d / "cow_1.Table.1.selections.txt").touch(), "two label tracks"),
        (lambda d: shutil.copy(d / "cow_0.wav", d / "cow_1.wav"), "is a copy"),
        (lambda d: [track.write_text("") for track in d.glob("*.txt")], "all empty"),
        (shutil.rmtree, "no recordings"),
    ],
)
def test_load_dataset_rejects_invalid_directory(dataset, corrupt, message):
    corrupt(dataset)
    with pytest.raises(DataError, match=message):
        load_dataset(dataset)


def test_load_dataset_follows_links_and_counts_unused_files(dataset, tmp_path_factory):
    directory, warnings = tmp_path_factory.mktemp("linked"), []
    (directory / "farm").symlink_to(dataset)
    append_label(dataset / "cow_9.txt", 0, 1, "chew")
    assert len(load_dataset(directory, warnings.append)) == 2
    assert warnings == [f"Skipped in {directory}: 1 of another type (farm/cow_9.txt)."]


def test_load_dataset_reads_raven_table_of_several_files(dataset):
    for index in range(2):
        (dataset / f"cow_{index}.txt").unlink()
    (dataset / "trial.Table.1.selections.txt").write_text(
        "Selection\tBegin Time (s)\tEnd Time (s)\tBegin File\tFile Offset (s)\tAnnotation\n"
        "1\t1\t2\tcow_0.wav\t1\tchew\n2\t15\t16\tcow_1.wav\t3\tbite\n"
    )
    assert [clip.labels for clip in load_dataset(dataset)] == [[(1, 2, "chew")], [(3, 4, "bite")]]


def test_load_dataset_rejects_two_formats_of_one_recording(dataset):
    soundfile.write(dataset / "cow_0.ogg", *soundfile.read(dataset / "cow_0.wav"))
    with pytest.raises(DataError, match="share the label track"):
        load_dataset(dataset)


def test_load_dataset_uses_channel_with_jaw_movements(dataset):
    grazing = device.simulate_grazing(20)[: 12 * device.SAMPLE_RATE]
    soundfile.write(dataset / "cow_0.wav", np.c_[grazing * 0, grazing], device.SAMPLE_RATE)
    assert np.array_equal(load_dataset(dataset)[0].samples * 32768, grazing)


def test_load_noise_omits_and_names_silent_clips(dataset):
    soundfile.write(dataset / "cow_0.wav", np.zeros(8000), 8000)
    warnings = []
    assert [clip.name for clip in load_noise(dataset, warnings.append)] == ["cow_1.wav"]
    assert "1 silent (cow_0.wav)" in warnings[0]


def test_select_kinds_appends_new_kinds_to_known_kinds():
    clip = create_labelled_clip(10 * ["sorting", "bite", "unknown"])
    assert select_kinds([clip], ["chew"]) == ["chew", "bite", "sorting"]


@pytest.mark.parametrize(
    ("kinds", "message"),
    [
        (10 * ["chew"] + ["chwe"], "'chwe' has only 1 labels.*cow_1"),
        (["unknown"], "0 kinds"),
        (10 * list("abcdefghijklmnopq"), "17 kinds"),
    ],
)
def test_select_kinds_rejects_untrainable_labels(kinds, message):
    with pytest.raises(DataError, match=message):
        select_kinds([create_labelled_clip(kinds)])
