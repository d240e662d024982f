"""The `evaluate` workflow: score a bundle on unseen audio, or cross-validate its recipe."""

import tempfile
from collections.abc import Callable
from copy import replace
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cudlog.commands.console import emit_warning
from cudlog.errors import ConfigError, DataError
from cudlog.recognition.bundle import Bundle
from cudlog.system.output_files import check_output_directory
from cudlog_trainer.data.datasets import AudioClip, load_dataset, load_labelled_clip, load_noise
from cudlog_trainer.data.factors import read_recording_factors
from cudlog_trainer.data.plot_files import check_plot_path, save_figure
from cudlog_trainer.evaluation.cross_farm import CROSS_FARM_GROUP
from cudlog_trainer.evaluation.evaluator import Evaluator
from cudlog_trainer.evaluation.results import EvaluationResults, build_results
from cudlog_trainer.evaluation.streaming import recognise_dataset, recognise_noise
from cudlog_trainer.training.classifiers.bundles import (
    ClassifierRecipe,
    get_classifier_recipe,
    remove_classifier,
)
from cudlog_trainer.training.provenance import select_unseen_clips
from cudlog_trainer.training.recipe import DetectorRecipe, read_recipe
from cudlog_trainer.workflows.bundle_output import save_scores
from cudlog_trainer.workflows.cross_validation import FOLD_COUNT, cross_validate

if TYPE_CHECKING:
    from cudlog_trainer.evaluation.conditions import Conditions

type ConditionsFactory = Callable[[list[AudioClip], list[AudioClip]], Conditions]
"""Takes noise clips of categories that were trained on, and of categories that were not."""

# No fold trains on these, so they test generalisation to four dissimilar types of noise.
UNSEEN_NOISE_CATEGORIES = ("aircraft", "dog", "insects", "water")


@dataclass(frozen=True)
class CrossValidationOptions:
    """`steps` and `seed` override the recipe: the classifier's if the bundle has one."""

    steps: int | None = None
    seed: int | None = None
    folds_directory: Path | None = None
    job_count: int | None = None
    forage_table: Path | None = None
    """Gives each recording's `species`. One more model is trained without each species."""


def evaluate_model(
    bundle: Bundle,
    dataset_directory: Path,
    *,
    noise_directory: Path | None = None,
    cross_validation: CrossValidationOptions | None = None,
    conditions_plot_path: Path | None = None,
    daylong_directory: Path | None = None,
    store_scores: bool = False,
    overwrite: bool = False,
) -> tuple[EvaluationResults, list[str]]:
    """Return the results, and warnings about excluded audio. All outputs are checked first.

    With `conditions_plot_path`, also score the test conditions and plot them. With `store_scores`,
    write the results to the bundle. Raises DataError if no labelled recording is unseen.
    """
    create_conditions = None
    if store_scores:
        check_output_directory(bundle.directory)
    if conditions_plot_path:
        check_plot_path(conditions_plot_path, replace=overwrite)
        # These need SciPy and Matplotlib, from the train extra.
        from cudlog_trainer.evaluation.conditions import build_conditions, load_daylong_data
        from cudlog_trainer.evaluation.conditions_plot import draw_conditions

        create_conditions = partial(build_conditions, daylong=load_daylong_data(daylong_directory))
    inputs = bundle, dataset_directory, noise_directory, create_conditions
    if cross_validation:
        results, warnings = _evaluate_recipe(*inputs, cross_validation, overwrite), list[str]()
    else:
        results, warnings = _evaluate_bundle(*inputs)
    if store_scores:
        save_scores(bundle, results)
    if conditions_plot_path:
        save_figure(draw_conditions(results), conditions_plot_path, replace=overwrite)
    return results, warnings


def _evaluate_bundle(
    bundle: Bundle,
    dataset_directory: Path,
    noise_directory: Path | None,
    create_conditions: ConditionsFactory | None,
) -> tuple[EvaluationResults, list[str]]:
    """Score `bundle` on the audio that it was not trained on. Only conditions load any audio."""
    recordings = recognise_dataset(dataset_directory, bundle)
    noise = recognise_noise(noise_directory, bundle) if noise_directory else []
    unseen, unseen_noise = (select_unseen_clips(items, bundle) for items in (recordings, noise))
    if not any(recording.labels for recording in unseen):
        raise DataError(
            f"{bundle.name} was trained on these recordings, so they cannot test it. "
            "Give other recordings, or add --cross-validate."
        )
    warnings = [
        f"Excluded {total - remaining} of {total} {noun}: {bundle.name} was trained on them."
        for noun, total, remaining in (
            ("recordings", len(recordings), len(unseen)),
            ("noise clips", len(noise), len(unseen_noise)),
        )
        if remaining < total
    ]
    evaluator = Evaluator()
    evaluator.add_recordings(unseen, unseen_noise)
    if create_conditions:  # the files are read again, and their warnings have been emitted
        noise_clips = load_noise(noise_directory, lambda _: None) if noise_directory else []
        noise_clips = select_unseen_clips(noise_clips, bundle)
        paths = [(item.path, item.track_path) for item in unseen if item.track_path]
        clips = (load_labelled_clip(*pair, lambda _: None) for pair in paths)
        evaluator.add_conditions(bundle, clips, create_conditions(noise_clips, []))
        evaluator.add_noise_streams(bundle, noise_clips, seed=0)
    return build_results(evaluator, f"{bundle.identity} on audio it was not trained on"), warnings


def _evaluate_recipe(
    bundle: Bundle,
    dataset_directory: Path,
    noise_directory: Path | None,
    create_conditions: ConditionsFactory | None,
    options: CrossValidationOptions,
    overwrite: bool,
) -> EvaluationResults:
    clips = load_dataset(dataset_directory)
    noise_clips = load_noise(noise_directory) if noise_directory else []
    forages = _read_forages(options.forage_table, clips) if options.forage_table else []
    detector, classifier = _select_recipes(bundle, clips, options)
    unseen_categories = () if isinstance(detector, Bundle) else UNSEEN_NOISE_CATEGORIES
    unseen_noise = [clip for clip in noise_clips if clip.category in unseen_categories]
    evaluator = Evaluator()
    with tempfile.TemporaryDirectory() as temporary_directory:
        train_folds = partial(
            cross_validate,
            clips,
            noise_clips,
            detector,
            options.folds_directory or Path(temporary_directory),
            classifier=classifier,
            unseen_categories=unseen_categories,
            job_count=options.job_count,
            overwrite=overwrite,
        )
        for index, fold in enumerate(train_folds()):
            evaluator.add_clips(fold.bundle, fold.labelled_clips, fold.noise_clips)
            if create_conditions:
                seen_noise = [clip for clip in fold.noise_clips if clip not in unseen_noise]
                conditions = create_conditions(seen_noise, unseen_noise)
                evaluator.add_conditions(fold.bundle, fold.labelled_clips, conditions)
                evaluator.add_noise_streams(fold.bundle, fold.noise_clips, seed=index)
        if forages:
            for forage, fold in zip(
                sorted(set(forages)), train_folds(forages=forages), strict=True
            ):
                key = CROSS_FARM_GROUP, f"unseen forage: {forage}"
                evaluator.add_conditions(fold.bundle, fold.labelled_clips, {key: lambda c, _: c})
    method = f"Cross-validated by recording, {FOLD_COUNT} folds"
    return build_results(evaluator, method, unseen_categories)


def _read_forages(path: Path, clips: list[AudioClip]) -> list[str]:
    """Return the `species` of each clip, from a table with a `recording` column."""
    _, cells = read_recording_factors(path, ("species",), emit_warning)
    forage_by_name = {Path(name).stem: forage for name, (forage,) in cells.items()}
    forage_by_name |= {name: forage for name, (forage,) in cells.items()}
    if missing_names := [clip.name for clip in clips if clip.name not in forage_by_name]:
        raise DataError(f"--forages {path} has no row for {missing_names[0]}. Add one.")
    forages = [forage_by_name[clip.name] for clip in clips]
    if len(set(forages)) < 2:
        raise DataError(f"--forages {path} has only the species {forages[0]!r}. Give two or more.")
    return forages


def _select_recipes(
    bundle: Bundle, clips: list[AudioClip], options: CrossValidationOptions
) -> tuple[DetectorRecipe | Bundle, ClassifierRecipe | None]:
    """Return the detector and the classifier recipe for `cross_validate`."""
    values = {"steps": options.steps, "seed": options.seed}
    overrides: dict[str, Any] = {key: value for key, value in values.items() if value is not None}
    classifier = replace(get_classifier_recipe(bundle), **overrides) if bundle.classifier else None
    if classifier and select_unseen_clips(clips, remove_classifier(bundle)) == clips:
        return remove_classifier(bundle), classifier
    if parent := bundle.training["parent"]:
        raise ConfigError(
            f"{bundle.name} was adapted from {parent}, so its recipe cannot be cross-validated. "
            "Score it on new recordings, without --cross-validate."
        )
    return replace(read_recipe(bundle), **({} if classifier else overrides)), classifier
