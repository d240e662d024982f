"""The status and the result of an adaptation, and the directories of adapted bundles."""

import re
from pathlib import Path
from typing import Literal

import msgspec

RESULT_FILE_NAME = "adaptation.json"
DIRECTORY_PREFIX = "adapted-"


class ModelScores(msgspec.Struct, frozen=True):
    event_f1: float
    detection_f1: float
    bite_count_ratio: float | None
    """None if no bite was labelled."""


class UsageCommand(msgspec.Struct, frozen=True):
    purpose: str
    command: str


class AdaptationResult(msgspec.Struct, frozen=True):
    """`before` and `after` are the scores of the two models on the held-out excerpts."""

    bundle_path: str
    model: str
    parent_model: str
    before: ModelScores
    after: ModelScores
    training_excerpt_count: int
    training_label_count: int
    held_out_excerpt_count: int
    held_out_label_count: int
    is_improved: bool
    commands: list[UsageCommand]
    """Empty unless `is_improved`."""


class AdaptationStatus(msgspec.Struct, frozen=True):
    state: Literal["running", "done", "failed", "cancelled"]
    fraction: float
    message: str
    result: AdaptationResult | None = None


def get_models_directory(herd_path: Path) -> Path:
    return herd_path.absolute().with_name(f"{herd_path.stem}-models")


def list_adapted_directories(herd_path: Path) -> dict[int, Path]:
    """Return the numbered bundle directories of a herd database, newest first."""
    paths = get_models_directory(herd_path).glob(f"{DIRECTORY_PREFIX}*")
    matches = ((re.fullmatch(f"{DIRECTORY_PREFIX}([0-9]+)", path.name), path) for path in paths)
    return dict(sorted(((int(match[1]), path) for match, path in matches if match), reverse=True))
