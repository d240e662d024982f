from pathlib import Path

import pytest

from cudlog.audio.discovery import find_recordings, sort_numbered_files
from support.audio import encode_audio


def create_files(directory, *names):
    paths = [directory / name for name in names]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        path.touch()
    return paths


def test_find_recordings_sorts_naturally(tmp_path):
    names = "day/part.wav", "day/Part2.WAV", "day/part10.flac", "z.Mp3"
    expected = create_files(tmp_path, *names)
    assert find_recordings([tmp_path]) == expected


def test_find_recordings_counts_hidden_or_non_audio_files(tmp_path):
    create_files(tmp_path, "._z.Mp3", "z.txt", ".Trashes/a.wav")
    expected, warnings = create_files(tmp_path, "a.wav"), []
    assert find_recordings([tmp_path], warnings.append) == expected
    assert "2 hidden" in warnings[0]
    assert "z.txt" in warnings[0]


def test_find_recordings_lists_each_file_once(tmp_path):
    expected = create_files(tmp_path, "day/a.wav")
    assert find_recordings([tmp_path, tmp_path / "day/../day/a.wav"]) == expected


def test_find_recordings_follows_cyclic_links_once(tmp_path):
    create_files(tmp_path, "disk/a.wav")
    (tmp_path / "archive").mkdir()
    (tmp_path / "archive/may").symlink_to(tmp_path / "disk")
    (tmp_path / "disk/back").symlink_to(tmp_path / "archive")
    assert find_recordings([tmp_path / "archive"]) == [tmp_path / "archive/may/a.wav"]


def test_find_recordings_reports_broken_link(tmp_path):
    expected, errors = create_files(tmp_path, "a.wav"), []
    (tmp_path / "card").symlink_to(tmp_path / "unmounted")
    assert find_recordings([tmp_path], on_error=errors.append) == expected
    assert "card (broken link)" in errors[0]


def test_find_recordings_skips_video_without_audio_but_not_damaged_video(tmp_path):
    path = encode_audio(tmp_path / "a.mp4", "alac", has_video=True)
    content = path.read_bytes()
    path.write_bytes(content[:1000])
    (tmp_path / "b.mp4").write_bytes(content.replace(b"trak", b"free", 1))  # the audio track
    assert find_recordings([tmp_path]) == [path]


@pytest.mark.parametrize(
    ("names", "expected"),
    [("p1 p10 p2", "p1 p2 p10"), ("p02 p01", "p02 p01"), ("b10 a2", "b10 a2")],
)
def test_sort_numbered_files_corrects_only_glob_order(names, expected):
    assert sort_numbered_files([*map(Path, names.split())]) == [*map(Path, expected.split())]
