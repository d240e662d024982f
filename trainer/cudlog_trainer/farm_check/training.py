"""Fine-tuning on a farm's answered excerpts, and the comparison on excerpts that are held out."""

from collections import Counter
from collections.abc import Callable, Sequence
from copy import replace
from dataclasses import dataclass

import numpy as np

from cudlog.arrays import Float32Array
from cudlog.errors import DataError
from cudlog.formats.labels import Label
from cudlog.recognition.bundle import Bundle
from cudlog.recognition.recogniser import recognise
from cudlog_herd.audio_catalogue.segments import list_audio_segments, read_audio
from cudlog_herd.intervals import merge_intervals
from cudlog_herd.store.database import HerdConnection
from cudlog_trainer.data.datasets import AudioClip, select_kinds
from cudlog_trainer.evaluation.evaluator import Evaluator
from cudlog_trainer.evaluation.metrics import EventPair
from cudlog_trainer.evaluation.results import EvaluationResults, build_results
from cudlog_trainer.farm_check.records import (
    ExcerptRecord,
    decode_labels,
    list_records,
    pair_excerpt_events,
)
from cudlog_trainer.training.provenance import select_unseen_clips
from cudlog_trainer.training.recipe import create_fine_tuning_recipe
from cudlog_trainer.workflows.fine_tuning import HOLDOUT_STRIDE, MIN_HELD_OUT_LABELS

SAMPLE_RATE = 16_000
CONTEXT_S = 10.0  # on each side: the recogniser's normalisation and its network use about this much
MIN_TRAINING_LABELS = 40
MIN_HELD_OUT_EXCERPTS = 2
_TOLERANCE_S = 0.05


@dataclass(frozen=True)
class LabelledExcerpt:
    clip: AudioClip
    context: Float32Array
    """The clip's samples, with the adjacent audio."""
    offset_s: float
    """The start of the clip in `context`."""


def list_labelled_records(herd: HerdConnection) -> list[tuple[ExcerptRecord, list[Label]]]:
    """Return the excerpts that have labels and still have audio, with their latest labels.

    They are ordered by stratum, so that a stride takes excerpts from each.
    """
    return [
        (record, labels)
        for record in sorted(list_records(herd), key=lambda record: record.sample.stratum)
        if (labels := decode_labels(record.latest_answer)) is not None
        and _find_context(herd, record)
    ]


def select_held_out(label_counts: Sequence[int], is_unseen: Sequence[bool]) -> set[int]:
    """Return the indices of a quarter of the excerpts, or more if they have too few labels.

    Excerpts without movements are held out too, to count false events. Raises DataError if too few
    labels remain on either side.
    """
    unseen = [index for index, is_new in enumerate(is_unseen) if is_new]
    labelled = [index for index in unseen if label_counts[index]]
    empty = [index for index in unseen if not label_counts[index]]
    for stride in range(HOLDOUT_STRIDE, 1, -1):
        selected = labelled[stride - 1 :: stride]
        count = sum(label_counts[index] for index in selected)
        if (
            len(selected) >= MIN_HELD_OUT_EXCERPTS
            and MIN_HELD_OUT_LABELS <= count <= sum(label_counts) - MIN_TRAINING_LABELS
        ):
            return {*selected, *empty[stride - 1 :: stride]}
    new_count = sum(label_counts[index] for index in labelled)
    noun = "excerpt" if len(labelled) == 1 else "excerpts"
    raise DataError(
        f"The answers have {new_count} labels in {len(labelled)} {noun} that the model was not "
        f"trained on. Adaptation needs {MIN_TRAINING_LABELS} labels to train on and "
        f"{MIN_HELD_OUT_LABELS} in other excerpts to test on. Answer more excerpts."
    )


def load_excerpts(
    herd: HerdConnection, parent: Bundle
) -> tuple[list[LabelledExcerpt], list[LabelledExcerpt]]:
    """Return the training excerpts, and held-out ones that `parent` was not trained on."""
    excerpts = [_load_excerpt(herd, *item) for item in list_labelled_records(herd)]
    clips = [excerpt.clip for excerpt in excerpts]
    unseen = set(select_unseen_clips(clips, parent))
    indices = select_held_out([len(c.labels) for c in clips], [c in unseen for c in clips])
    return (
        [excerpt for index, excerpt in enumerate(excerpts) if index not in indices],
        [excerpt for index, excerpt in enumerate(excerpts) if index in indices],
    )


def find_usual_model(herd: HerdConnection) -> str | None:
    """Return the model that recognised most of the latest excerpt of each animal."""
    latest = {record.row.animal: record.sample.model for record in list_records(herd)}
    return next((model for model, _ in Counter(latest.values()).most_common(1)), None)


def fine_tune_bundle(
    parent: Bundle,
    excerpts: Sequence[LabelledExcerpt],
    on_progress: Callable[[float], object],
    steps: int | None = None,
) -> Bundle:
    """Excerpts without movements are the farm's noise. `on_progress` receives 0 to 1."""
    from cudlog_trainer.training.detector.fit import train_detector  # needs TensorFlow

    clips = [excerpt.clip for excerpt in excerpts if excerpt.clip.labels]
    noise = [item.clip for item in excerpts if not item.clip.labels and np.ptp(item.clip.samples)]
    recipe = create_fine_tuning_recipe(parent)
    recipe = replace(recipe, steps=steps or recipe.steps)
    return train_detector(
        "adapted",
        clips,
        noise,
        select_kinds(clips, parent.kinds),
        recipe,
        parent,
        on_step=lambda step_count: on_progress(step_count / recipe.steps),
    )


def evaluate_excerpts(
    bundle: Bundle, excerpts: Sequence[LabelledExcerpt]
) -> tuple[EvaluationResults, list[EventPair]]:
    """Recognise each excerpt within its context, and return the results and all event pairs."""
    evaluator = Evaluator()
    for excerpt in excerpts:
        movements = [
            replace(movement, start_s=movement.start_s - excerpt.offset_s)
            for movement in recognise(excerpt.context, SAMPLE_RATE, bundle).movements
        ]
        clip = excerpt.clip
        evaluator.clean_pairs.append(pair_excerpt_events(clip.labels, movements, clip.duration_s))
    results = build_results(evaluator, "On this farm's excerpts, held out from training")
    return results, [pair for pairs in evaluator.clean_pairs for pair in pairs]


def _find_context(herd: HerdConnection, record: ExcerptRecord) -> tuple[float, float] | None:
    """Return the continuous audio around the excerpt, or None if its own audio is incomplete."""
    row = record.row
    segments = list_audio_segments(herd, row.animal, row.start_s - CONTEXT_S, row.end_s + CONTEXT_S)
    bounds_s = [(item.start_s - _TOLERANCE_S, item.end_s + _TOLERANCE_S) for item in segments]
    for start_s, end_s in merge_intervals(bounds_s).tolist():
        if start_s <= row.start_s and row.end_s <= end_s:
            return min(start_s + _TOLERANCE_S, row.start_s), max(end_s - _TOLERANCE_S, row.end_s)
    return None


def _load_excerpt(
    herd: HerdConnection, record: ExcerptRecord, labels: list[Label]
) -> LabelledExcerpt:
    row = record.row
    start_s, end_s = _find_context(herd, record) or (row.start_s, row.end_s)
    # The clip is read alone, so that its fingerprint does not depend on the adjacent audio.
    samples = read_audio(herd, row.animal, row.start_s, row.end_s, SAMPLE_RATE)
    clip = AudioClip(f"excerpt {row.id}", samples, SAMPLE_RATE, labels, category="farm")
    context = read_audio(herd, row.animal, start_s, end_s, SAMPLE_RATE)
    return LabelledExcerpt(clip, context, row.start_s - start_s)
