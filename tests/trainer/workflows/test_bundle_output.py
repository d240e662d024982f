from dataclasses import replace

import pytest

from cudlog import load_bundle
from cudlog.errors import OutputError
from cudlog.recognition.bundle import list_shipped_bundles
from cudlog_trainer.workflows.bundle_output import save_scores, write_bundle

NOTES = "\n## Notes\n\nTrained in the north barn.\n"


@pytest.fixture
def directory(tmp_path):
    """A bundle named `default`, whose card has notes."""
    write_bundle(load_bundle("default"), tmp_path / "model", overwrite=False)
    card = tmp_path / "model" / "MODEL_CARD.md"
    card.write_text(card.read_text() + NOTES)
    return tmp_path / "model"


@pytest.fixture
def new_bundle():
    return replace(load_bundle("default"), name="new")


def test_write_bundle_rejects_existing_bundle(directory, new_bundle):
    with pytest.raises(OutputError, match="--replace"):
        write_bundle(new_bundle, directory, overwrite=False)


def test_write_bundle_backs_up_replaced_bundle(directory, new_bundle):
    write_bundle(new_bundle, directory, overwrite=True)
    assert load_bundle(directory).name == "new"
    assert load_bundle(directory.with_suffix(".bak")).name == "default"


def test_write_bundle_preserves_notes(directory, new_bundle):
    write_bundle(new_bundle, directory, overwrite=True)
    assert (directory / "MODEL_CARD.md").read_text().endswith(NOTES)


def test_write_bundle_does_not_move_other_files(directory, new_bundle):
    (directory / "cow.txt").touch()
    write_bundle(new_bundle, directory, overwrite=True)
    assert {"cow.txt", "manifest.json.bak"} < {path.name for path in directory.iterdir()}


def test_write_bundle_does_not_move_working_directory(directory, new_bundle, monkeypatch):
    monkeypatch.chdir(directory)
    write_bundle(new_bundle, directory, overwrite=True)
    assert load_bundle(".").name == "new"


def test_save_scores_preserves_notes(directory):
    save_scores(load_bundle(directory), {})
    assert (directory / "MODEL_CARD.md").read_text().endswith("Not tested.\n" + NOTES)
    assert not list(directory.glob("*.bak"))


def test_save_scores_backs_up_edited_card(directory):
    (directory / "MODEL_CARD.md").write_text("Edited")
    save_scores(load_bundle(directory), {})
    assert (directory / "MODEL_CARD.md.bak").read_text() == "Edited"


@pytest.mark.parametrize("name", list_shipped_bundles())
def test_shipped_card_matches_manifest(name, tmp_path):
    bundle = load_bundle(name)
    write_bundle(bundle, tmp_path, overwrite=False)
    expected = (tmp_path / "MODEL_CARD.md").read_text() + "\n## Notes\n"
    assert (bundle.directory / "MODEL_CARD.md").read_text().startswith(expected)
