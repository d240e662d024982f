"""The child process of an adaptation. It writes each AdaptationStatus as a line of JSON.

If its parent has ended, the next write fails, and that ends this process.
"""

import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import replace
from itertools import count
from pathlib import Path

import msgspec

from cudlog.errors import ConfigError, CudlogError, ModelError
from cudlog.recognition.bundle import Bundle, load_bundle
from cudlog_herd.store.database import open_herd
from cudlog_trainer.evaluation.metrics import EventPair
from cudlog_trainer.evaluation.results import EvaluationResults
from cudlog_trainer.farm_check.adaptation_results import (
    DIRECTORY_PREFIX,
    RESULT_FILE_NAME,
    AdaptationResult,
    AdaptationStatus,
    ModelScores,
    UsageCommand,
    get_models_directory,
    list_adapted_directories,
)
from cudlog_trainer.farm_check.scores import count_bites
from cudlog_trainer.farm_check.training import (
    evaluate_excerpts,
    find_usual_model,
    fine_tune_bundle,
    load_excerpts,
)
from cudlog_trainer.workflows.bundle_output import write_bundle
from cudlog_trainer.workflows.fine_tuning import FineTuningComparison

_TRAINING_START, _TRAINING_END = 0.1, 0.9  # as fractions of the job


class AdaptationRequest(msgspec.Struct, frozen=True):
    herd_path: str
    output_directory: str | None = None
    parent_model: str | None = None
    steps: int | None = None


def adapt_model(
    request: AdaptationRequest, on_status: Callable[[AdaptationStatus], object]
) -> AdaptationStatus:
    """Fine-tune, compare and write a bundle. Nothing is written before the comparison has ended."""

    def report_progress(fraction: float, message: str) -> None:
        on_status(AdaptationStatus("running", round(fraction, 3), message))

    def report_training(fraction: float) -> None:
        message = "Training." if fraction < 1 else "Converting the model."
        report_progress(_TRAINING_START + fraction * (_TRAINING_END - _TRAINING_START), message)

    herd_path = Path(request.herd_path)
    report_progress(0.01, "Reading the labelled audio.")
    with open_herd(herd_path) as herd:
        usual_model = find_usual_model(herd)
        parent = _load_parent(herd_path, request.parent_model, usual_model)
        training, held_out = load_excerpts(herd, parent)
    report_progress(0.03, "Preparing the training examples.")
    bundle = fine_tune_bundle(parent, training, report_training, request.steps)
    report_progress(0.97, "Comparing the two models.")
    before, after = (evaluate_excerpts(item, held_out) for item in (parent, bundle))
    is_improved = FineTuningComparison(before[0], after[0], []).is_improved
    directory = _create_directory(herd_path, request.output_directory)
    bundle = replace(bundle, name=directory.name, scores=after[0])
    write_bundle(bundle, directory, overwrite=False)
    result = AdaptationResult(
        str(directory),
        bundle.identity,
        parent.identity,
        _summarise_scores(*before),
        _summarise_scores(*after),
        len(training),
        sum(len(excerpt.clip.labels) for excerpt in training),
        len(held_out),
        sum(len(excerpt.clip.labels) for excerpt in held_out),
        is_improved,
        _list_commands(directory) if is_improved else [],
    )
    message = f"The new model is better than {parent.identity}."
    if not is_improved:
        message = f"The new model is no better than {parent.identity}. Answer more excerpts."
    if parent.identity != usual_model:
        message += f" It was not compared with {usual_model}, which recognised the excerpts."
    status = AdaptationStatus("done", 1.0, message, result)
    with (directory / RESULT_FILE_NAME).open("xb") as file:
        file.write(msgspec.json.format(msgspec.json.encode(status)) + b"\n")
    return status


def _load_parent(herd_path: Path, parent_model: str | None, usual_model: str | None) -> Bundle:
    """Return `parent_model`, or else the adapted bundle that is in use, or else the default."""
    for directory in () if parent_model else list_adapted_directories(herd_path).values():
        with suppress(ModelError):
            if (bundle := load_bundle(directory)).identity == usual_model:
                return bundle
    bundle = load_bundle(parent_model or "default")
    if bundle.classifier:
        raise ConfigError(f"{parent_model} has a classifier, which cannot be adapted. Use default.")
    return bundle


def _create_directory(herd_path: Path, output_directory: str | None) -> Path:
    if output_directory:
        return Path(output_directory)
    numbers = count(max(list_adapted_directories(herd_path), default=0) + 1)
    while True:
        directory = get_models_directory(herd_path) / f"{DIRECTORY_PREFIX}{next(numbers)}"
        directory.parent.mkdir(exist_ok=True)
        with suppress(FileExistsError):  # another job has just created it
            directory.mkdir()
            return directory


def _summarise_scores(results: EvaluationResults, pairs: Sequence[EventPair]) -> ModelScores:
    estimated_count, reference_count = count_bites(pairs)
    ratio = estimated_count / reference_count if reference_count else None
    return ModelScores(results["event_f1"], results["detection_f1"], ratio)


def _list_commands(directory: Path) -> list[UsageCommand]:
    path = (subprocess.list2cmdline if os.name == "nt" else shlex.join)([str(directory)])
    return [
        UsageCommand("Send it to the devices", f"cudlog deploy INBOX --fleet FLEET --model {path}"),
        UsageCommand(
            "Analyse recordings again, then sync",
            f"cudlog analyze RECORDINGS --db DATABASE --replace --model {path}",
        ),
    ]


def _write_status(status: AdaptationStatus) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(status) + b"\n")
    sys.stdout.buffer.flush()


def main() -> None:
    request = msgspec.json.decode(sys.argv[1], type=AdaptationRequest)
    try:
        _write_status(adapt_model(request, _write_status))
    except (CudlogError, OSError) as error:
        _write_status(AdaptationStatus("failed", 0.0, str(error)))


if __name__ == "__main__":
    main()
