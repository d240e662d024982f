"""Writing a bundle and its model card under the overwrite rule."""

from dataclasses import replace
from pathlib import Path

from cudlog.recognition.bundle import (
    DETECTOR_FILE_NAME,
    MANIFEST_FILE_NAME,
    Bundle,
    ClassifierMethod,
    save_bundle,
)
from cudlog.system.output_files import check_output_directory, create_exists_error, move_to_backup
from cudlog_trainer.evaluation.results import EvaluationResults
from cudlog_trainer.workflows.model_card import format_model_card

CARD_FILE_NAME = "MODEL_CARD.md"
NOTES_HEADING = "\n## Notes\n"  # the text from here on is the author's, and is always preserved
_BUNDLE_FILE_NAMES = {MANIFEST_FILE_NAME, DETECTOR_FILE_NAME, CARD_FILE_NAME} | {
    method.file_name for method in ClassifierMethod
}


def check_bundle_directory(directory: Path, *, overwrite: bool) -> None:
    """Raise OutputError if `write_bundle` would. Call it before training."""
    check_output_directory(directory)
    if _list_bundle_files(directory) and not overwrite:
        raise create_exists_error(directory)


def write_bundle(bundle: Bundle, directory: Path, *, overwrite: bool) -> None:
    """Write `bundle` and its card. With `overwrite`, an existing bundle is moved to a backup."""
    check_bundle_directory(directory, overwrite=overwrite)
    _, notes = _read_card(directory)
    paths = _list_bundle_files(directory)
    # The working directory, and a directory with other content such as a data set, must not move.
    if paths and paths == set(directory.iterdir()) and not directory.samefile("."):
        paths = {directory}
    for path in paths:
        move_to_backup(path)
    _save_with_card(bundle, directory, notes)


def save_scores(bundle: Bundle, scores: EvaluationResults) -> None:
    """Store `scores` in the bundle's manifest and card. A card with edits is backed up."""
    generated_text, notes = _read_card(bundle.directory)
    if generated_text not in ("", format_model_card(bundle)):
        move_to_backup(bundle.directory / CARD_FILE_NAME)
    _save_with_card(replace(bundle, scores=scores), bundle.directory, notes)


def _list_bundle_files(directory: Path) -> set[Path]:
    return {directory / name for name in _BUNDLE_FILE_NAMES if (directory / name).exists()}


def _read_card(directory: Path) -> tuple[str, str]:
    """Return the generated text and the notes section. Each is empty if it is absent."""
    path = directory / CARD_FILE_NAME
    text = path.read_text("utf-8", errors="replace") if path.is_file() else ""
    generated_text, heading, notes = text.partition(NOTES_HEADING)
    return generated_text, heading + notes


def _save_with_card(bundle: Bundle, directory: Path, notes: str) -> None:
    save_bundle(bundle, directory)
    (directory / CARD_FILE_NAME).write_text(format_model_card(bundle) + notes, "utf-8")
