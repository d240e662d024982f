"""Bundles that combine an existing detector with a newly trained classifier."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from cudlog.recognition.bundle import Bundle, Classifier, ClassifierMethod
from cudlog_trainer.data.datasets import AudioClip
from cudlog_trainer.training.provenance import collect_fingerprints, summarise_training_audio


@dataclass(frozen=True)
class ClassifierRecipe:
    """The settings of a classifier's training. The field names are manifest keys."""

    method: ClassifierMethod
    seed: int = 0
    steps: int | None = None
    """None selects the method's default."""


def get_classifier_recipe(bundle: Bundle) -> ClassifierRecipe:
    """Return the recipe with which the classifier of `bundle` was trained."""
    return msgspec.convert(bundle.training["classifier"]["recipe"], ClassifierRecipe)


def build_classifier_provenance(
    detector: Bundle,
    labelled_clips: Sequence[AudioClip],
    noise_clips: Sequence[AudioClip],
    recipe: ClassifierRecipe,
) -> dict[str, Any]:
    """Return a manifest's `training` section: the detector's, plus the key "classifier"."""
    provenance = {
        "recipe": msgspec.to_builtins(recipe),
        "detector": hashlib.sha256(detector.network).hexdigest(),
        **summarise_training_audio(labelled_clips, noise_clips),
        "fingerprints": collect_fingerprints([*labelled_clips, *noise_clips]),
    }
    return {**detector.training, "classifier": provenance}


def remove_classifier(bundle: Bundle) -> Bundle:
    """Return a copy for detection only: its `kinds` may not match the detector's outputs."""
    training = {key: value for key, value in bundle.training.items() if key != "classifier"}
    return replace(bundle, classifier=None, training=training)


def train_classifier(
    name: str,
    labelled_clips: Sequence[AudioClip],
    noise_clips: Sequence[AudioClip],
    kinds: Sequence[str],
    recipe: ClassifierRecipe,
    detector: Bundle,
) -> Bundle:
    """Return `detector` with a new classifier of `kinds`.

    Raises DataError if `detector` detects too few of the labelled movements of a kind.
    """
    # These modules need the `train` extra, and only the neural methods need TensorFlow.
    from cudlog_trainer.training.classifiers.dataset import ClassifierDataset

    dataset = ClassifierDataset(detector, labelled_clips, noise_clips, kinds, recipe.seed)
    if recipe.method.is_neural:
        from cudlog_trainer.training.classifiers.export import export_tflite
        from cudlog_trainer.training.classifiers.neural import train_network

        weights = export_tflite(train_network(recipe.method, dataset, recipe.steps))
    else:
        from cudlog_trainer.training.classifiers.svm import train_svm

        weights = train_svm(recipe.method, dataset, recipe.steps).to_bytes()
    return replace(
        detector,
        name=name,
        kinds=tuple(kinds),
        classifier=Classifier(recipe.method, weights),
        training=build_classifier_provenance(detector, labelled_clips, noise_clips, recipe),
        scores={},
    )
