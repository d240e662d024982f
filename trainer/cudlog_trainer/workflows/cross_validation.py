"""Cross-validation by recording: a bundle for each fold, with the audio held out from it."""

import multiprocessing
import os
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

from cudlog.errors import ConfigError, DataError, ModelError
from cudlog.recognition.bundle import Bundle, load_bundle
from cudlog_trainer.data.datasets import AudioClip, select_kinds
from cudlog_trainer.training.classifiers.bundles import (
    ClassifierRecipe,
    build_classifier_provenance,
    train_classifier,
)
from cudlog_trainer.training.provenance import build_provenance, select_unseen_clips
from cudlog_trainer.training.recipe import DetectorRecipe
from cudlog_trainer.workflows.bundle_output import check_bundle_directory, write_bundle

FOLD_COUNT = 5
MAX_DEFAULT_JOBS = 3  # each worker needs 2.5 GB of memory


@dataclass(frozen=True)
class HeldOutSet:
    """A bundle, with audio on which it was not trained."""

    bundle: Bundle
    labelled_clips: list[AudioClip]
    noise_clips: list[AudioClip]


@dataclass(frozen=True)
class _TrainingJob:
    """The work that remains for one fold. A `detector` that is a Bundle is already trained."""

    labelled_clips: list[AudioClip]
    noise_clips: list[AudioClip]
    detector: DetectorRecipe | Bundle
    detector_directory: Path
    classifier: ClassifierRecipe | None


def cross_validate(
    labelled_clips: Sequence[AudioClip],
    noise_clips: Sequence[AudioClip],
    detector: DetectorRecipe | Bundle,
    directory: Path,
    *,
    classifier: ClassifierRecipe | None = None,
    unseen_categories: Collection[str] = (),
    forages: Sequence[str] = (),
    job_count: int | None = None,
    overwrite: bool = False,
) -> Iterator[HeldOutSet]:
    """Train a bundle for each fold, or reuse the one in `directory` if its inputs were the same.

    Clips are assigned to folds in rotation, so each is tested once. No fold trains on noise of
    `unseen_categories`. If `detector` is a Bundle, which must not have been trained on
    `labelled_clips`, each fold trains only `classifier`. Without `overwrite`, raises OutputError
    before any training if `directory` contains a fold that had other inputs.

    With `forages`, which has the forage of each labelled clip, each fold instead holds out one
    forage, in sorted order, and no noise.
    """
    if len(labelled_clips) < FOLD_COUNT:
        raise DataError(
            f"Cross-validation needs {FOLD_COUNT} recordings, not {len(labelled_clips)}. Add more."
        )
    kinds = select_kinds(labelled_clips)
    plans = []
    folds = _split_folds(labelled_clips, noise_clips, forages)
    for name, test_clips, test_noise in folds:
        noise = [
            c for c in noise_clips if c not in test_noise and c.category not in unseen_categories
        ]
        clips = [clip for clip in labelled_clips if clip not in test_clips]
        plans.append(_plan_fold(clips, noise, detector, directory / name, classifier, overwrite))
    job_count = job_count or min(os.process_cpu_count() or 1, MAX_DEFAULT_JOBS)
    # TensorFlow is not fork-safe. The executor starts no process until a job is submitted.
    executor = ProcessPoolExecutor(job_count, multiprocessing.get_context("spawn"))
    try:
        tasks = [
            plan if isinstance(plan, Bundle) else executor.submit(_run_job, plan, kinds, overwrite)
            for plan in plans
        ]
        for (_, test_clips, test_noise), task in zip(folds, tasks, strict=True):
            bundle = task if isinstance(task, Bundle) else task.result()
            yield HeldOutSet(bundle, test_clips, select_unseen_clips(test_noise, bundle))
    except BrokenExecutor as error:
        raise ConfigError(
            f"A training process was terminated with --jobs {job_count}, probably for lack of "
            "memory. Each job needs 2.5 GB: lower --jobs, or free some memory."
        ) from error
    finally:
        executor.shutdown(cancel_futures=True)


def _split_folds(
    clips: Sequence[AudioClip], noise_clips: Sequence[AudioClip], forages: Sequence[str]
) -> list[tuple[str, list[AudioClip], list[AudioClip]]]:
    """Return the directory name, the test clips and the test noise of each fold."""
    if forages:
        return [
            (f"forage-{number}", list(compress(clips, [item == forage for item in forages])), [])
            for number, forage in enumerate(sorted(set(forages)), 1)
        ]
    return [
        (f"fold-{index + 1}", list(clips[index::FOLD_COUNT]), list(noise_clips[index::FOLD_COUNT]))
        for index in range(FOLD_COUNT)
    ]


def _plan_fold(
    labelled_clips: list[AudioClip],
    noise_clips: list[AudioClip],
    detector: DetectorRecipe | Bundle,
    directory: Path,
    classifier: ClassifierRecipe | None,
    overwrite: bool,
) -> Bundle | _TrainingJob:
    """Return the fold's stored bundle if it is reusable, or else a job with checked outputs."""
    if isinstance(detector, DetectorRecipe):
        provenance = build_provenance(labelled_clips, noise_clips, detector)
        detector = _load_matching_bundle(directory, provenance) or detector
    if isinstance(detector, DetectorRecipe):
        check_bundle_directory(directory, overwrite=overwrite)
    elif not classifier:
        return detector
    if classifier:
        classifier_directory = _get_classifier_directory(directory, classifier)
        if isinstance(detector, Bundle) and (
            bundle := _load_matching_bundle(
                classifier_directory,
                build_classifier_provenance(detector, labelled_clips, noise_clips, classifier),
            )
        ):
            return bundle
        check_bundle_directory(classifier_directory, overwrite=overwrite)
    return _TrainingJob(labelled_clips, noise_clips, detector, directory, classifier)


def _run_job(job: _TrainingJob, kinds: list[str], overwrite: bool) -> Bundle:
    data = job.labelled_clips, job.noise_clips, kinds
    bundle, directory = job.detector, job.detector_directory
    if isinstance(bundle, DetectorRecipe):
        from cudlog_trainer.training.detector.fit import train_detector  # needs TensorFlow

        bundle = train_detector(directory.name, *data, bundle)
        write_bundle(bundle, directory, overwrite=overwrite)
    if job.classifier:
        directory = _get_classifier_directory(directory, job.classifier)
        bundle = train_classifier(directory.name, *data, job.classifier, bundle)
        write_bundle(bundle, directory, overwrite=overwrite)
    return load_bundle(directory)


def _get_classifier_directory(detector_directory: Path, classifier: ClassifierRecipe) -> Path:
    return detector_directory.with_name(f"{detector_directory.name}-{classifier.method}")


def _load_matching_bundle(directory: Path, provenance: dict[str, Any]) -> Bundle | None:
    with suppress(ModelError):  # absent or damaged
        if (bundle := load_bundle(directory)).training == provenance:
            return bundle
    return None
