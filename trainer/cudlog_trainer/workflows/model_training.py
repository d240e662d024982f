"""The `train` workflow: from a data set directory to a stored bundle."""

from copy import replace
from pathlib import Path

from cudlog.errors import ConfigError
from cudlog.recognition.bundle import Bundle, ClassifierMethod, load_bundle
from cudlog_trainer.data.datasets import load_dataset, load_noise, select_kinds
from cudlog_trainer.training.classifiers.bundles import ClassifierRecipe, train_classifier
from cudlog_trainer.training.recipe import DetectorRecipe, create_fine_tuning_recipe
from cudlog_trainer.workflows.bundle_output import check_bundle_directory, write_bundle
from cudlog_trainer.workflows.fine_tuning import (
    FineTuningComparison,
    compare_bundles,
    split_dataset,
)


def train_model(
    dataset_directory: Path,
    output_directory: Path,
    *,
    noise_directory: Path | None = None,
    parent_model: str | None = None,
    classifier_method: ClassifierMethod | None = None,
    steps: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> tuple[Bundle, FineTuningComparison | None]:
    """Train a bundle, and write it to `output_directory`.

    With `classifier_method`, train a classifier for the detector of `parent_model` or of the
    default model. With only `parent_model`, fine-tune it; the comparison is then returned if
    enough audio could be held out. Otherwise train a detector from random weights.
    """
    check_bundle_directory(output_directory, overwrite=overwrite)
    parent = load_bundle(parent_model) if parent_model else None
    if parent and parent.classifier and not classifier_method:
        raise ConfigError(
            f"--from {parent_model} has a classifier, which cannot be adapted. Give --from "
            f"default, or train a new one with --classifier {parent.classifier.method}."
        )
    clips = load_dataset(dataset_directory)
    noise_clips = load_noise(noise_directory) if noise_directory else []
    name, comparison = output_directory.resolve().name, None
    if classifier_method:
        bundle = train_classifier(
            name,
            clips,
            noise_clips,
            select_kinds(clips),
            ClassifierRecipe(classifier_method, seed, steps),
            parent or load_bundle("default"),
        )
    else:
        kinds = select_kinds(clips, parent.kinds if parent else ())
        clips, held_out = split_dataset(clips, parent) if parent else (clips, [])
        recipe = create_fine_tuning_recipe(parent) if parent else DetectorRecipe()
        recipe = replace(recipe, seed=seed, steps=steps or recipe.steps)

        from cudlog_trainer.training.detector.fit import train_detector  # needs TensorFlow

        bundle = train_detector(name, clips, noise_clips, kinds, recipe, parent)
        if parent and held_out:
            comparison = compare_bundles(parent, bundle, held_out)
            bundle = replace(bundle, scores=comparison.after)
    write_bundle(bundle, output_directory, overwrite=overwrite)
    return bundle, comparison
