import pytest

from cudlog.system.atomic_write import write_atomically


def test_interrupted_write_leaves_only_previous_file(tmp_path):
    path = tmp_path / "track.txt"
    path.write_text("previous")

    def write_partially():
        with write_atomically(path) as temporary_path:
            temporary_path.write_text("partial")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_partially()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["previous"]


def test_os_error_names_final_path(tmp_path):
    path = tmp_path / "missing" / "track.txt"
    with pytest.raises(FileNotFoundError) as raised, write_atomically(path) as temporary_path:
        temporary_path.write_text("new")
    assert raised.value.filename == str(path)
