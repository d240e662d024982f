from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cudlog.errors import OutputError
from cudlog.system.output_files import check_output_file, open_output_file


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "track.txt"
    path.write_text("edited")
    return path


def write_output(path, text, **options):
    with open_output_file(path, **options) as temporary_path:
        temporary_path.write_text(text)


def read_directory(directory):
    return {path.name: path.read_text() for path in directory.iterdir()}


def test_different_file_is_not_replaced_by_default(path):
    with pytest.raises(OutputError, match="--replace"):
        write_output(path, "new")
    assert read_directory(path.parent) == {"track.txt": "edited"}


@pytest.mark.parametrize("replace", [False, True])
def test_equal_content_makes_no_backup(path, replace):
    write_output(path, "edited", replace=replace)
    assert read_directory(path.parent) == {"track.txt": "edited"}


def test_generated_file_is_replaced_without_backup(path):
    write_output(path, "new", is_generated=lambda _: True)
    assert read_directory(path.parent) == {"track.txt": "new"}


def test_replace_numbers_backups(path):
    write_output(path, "second", replace=True)
    write_output(path, "third", replace=True)
    expected = {"track.txt.bak": "edited", "track.txt.2.bak": "second", "track.txt": "third"}
    assert read_directory(path.parent) == expected


def test_input_is_rejected_as_output(path):
    with pytest.raises(OutputError, match="also an input"):
        check_output_file(path, replace=True, input_paths=[path.parent / "." / path.name])


def test_directory_is_rejected_as_output(tmp_path):
    with pytest.raises(OutputError, match="not a regular file"):
        check_output_file(tmp_path, replace=True)


def test_path_below_file_is_rejected(path):
    with pytest.raises(OutputError, match="not a directory"):
        check_output_file(path / "labels" / "a.txt")


@given(st.lists(st.tuples(st.sampled_from("abc"), st.booleans()), max_size=6))
def test_no_sequence_of_writes_loses_content(writes):
    with TemporaryDirectory() as directory:
        written = set()
        for text, replace in writes:
            with suppress(OutputError):
                write_output(Path(directory, "track.txt"), text, replace=replace)
                written.add(text)
        assert set(read_directory(Path(directory)).values()) == written
