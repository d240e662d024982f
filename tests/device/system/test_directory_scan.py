import pytest

from cudlog.system.directory_scan import scan_directory


@pytest.fixture
def directory(tmp_path):
    for name in ("card/10.wav", "card/2.wav", "card/notes.doc", "card/._2.wav", "disk/3.wav"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    targets = {"linked": "../disk", "loop": ".", "copy.wav": "2.wav", "lost.wav": "missing"}
    for name, target in targets.items():
        (tmp_path / "card" / name).symlink_to(target)
    return tmp_path / "card"


def scan_recordings(directory, **options):
    return scan_directory(directory, lambda path: path.suffix == ".wav", **options)


def test_scan_follows_links_in_natural_order(directory):
    assert [path.name for path in scan_recordings(directory).paths] == ["2.wav", "10.wav", "3.wav"]


def test_scan_accounts_for_every_other_entry(directory):
    assert {path.name: reason for path, reason in scan_recordings(directory).skipped} == {
        "._2.wav": "hidden",
        "copy.wav": "duplicate link",
        "loop": "duplicate link",
        "lost.wav": "broken link",
        "notes.doc": "of another type",
    }


def test_scan_skips_deleted_files(directory):
    (directory / "$RECYCLE.BIN").mkdir()
    (directory / "$RECYCLE.BIN" / "1.wav").touch()
    assert len(scan_recordings(directory).paths) == 3


def test_message_names_skipped_subdirectory(directory):
    message = scan_recordings(directory, recursive=False).format_skipped()
    assert "1 subdirectory (linked)" in message
