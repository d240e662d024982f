"""The held-out test that compares a fine-tuned bundle with its parent."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from cudlog.formats.labels import Label
from cudlog.recognition.bundle import Bundle
from cudlog_trainer.data.datasets import AudioClip
from cudlog_trainer.evaluation.evaluator import Evaluator
from cudlog_trainer.evaluation.results import EvaluationResults, build_results
from cudlog_trainer.training.provenance import select_unseen_clips

HOLDOUT_STRIDE = 4  # a quarter of the audio is held out
MIN_HELD_OUT_LABELS = 20  # a score on fewer is meaningless
MIN_F1_GAIN = 0.01  # two seeds of one recipe differ by this much in event F1
MIN_GAIN_LABELS = 2.5  # in a small test, a gain of two labels can be chance


@dataclass(frozen=True)
class FineTuningComparison:
    """The results of the parent and of the fine-tuned bundle on the same held-out clips."""

    before: EvaluationResults
    after: EvaluationResults
    clip_names: list[str]

    @property
    def is_improved(self) -> bool:
        min_gain = max(MIN_F1_GAIN, MIN_GAIN_LABELS / max(self.after["labels"], 1))
        return bool(self.after["event_f1"] - self.before["event_f1"] >= min_gain)


def split_dataset(
    clips: Sequence[AudioClip], parent: Bundle
) -> tuple[list[AudioClip], list[AudioClip]]:
    """Return (training clips, held-out clips). Only audio unseen by `parent` is held out.

    Nothing is held out if it would have fewer than MIN_HELD_OUT_LABELS labels.
    """
    unseen = [clip for clip in select_unseen_clips(clips, parent) if clip.labels]
    if len(unseen) >= HOLDOUT_STRIDE:
        held_out = unseen[HOLDOUT_STRIDE - 1 :: HOLDOUT_STRIDE]
        training = [clip for clip in clips if clip not in held_out]
    else:  # too few to hold out a complete recording, so hold out the end of each
        splits = {clip: _split_clip(clip) for clip in unseen}
        held_out = [tail for _, tail in splits.values()]
        training = [splits[clip][0] if clip in splits else clip for clip in clips]
    if sum(len(clip.labels) for clip in held_out) < MIN_HELD_OUT_LABELS:
        return list(clips), []
    return training, held_out


def compare_bundles(
    parent: Bundle, fine_tuned: Bundle, held_out: Sequence[AudioClip]
) -> FineTuningComparison:
    """Evaluate both bundles on the `held_out` clips."""

    def evaluate_bundle(bundle: Bundle) -> EvaluationResults:
        evaluator = Evaluator()
        evaluator.add_clips(bundle, held_out)
        return build_results(evaluator, "On audio held out from training")

    clip_names = [clip.name for clip in held_out]
    return FineTuningComparison(evaluate_bundle(parent), evaluate_bundle(fine_tuned), clip_names)


def _split_clip(clip: AudioClip) -> tuple[AudioClip, AudioClip]:
    """Split `clip` between two movements, before the last quarter of its labels."""
    index = len(clip.labels) * (HOLDOUT_STRIDE - 1) // HOLDOUT_STRIDE
    split_s = clip.labels[index].start_s
    offset = round(split_s * clip.sample_rate)
    # `source_clip` records the complete recording as trained on, so that `evaluate` excludes it.
    head = replace(
        clip, samples=clip.samples[:offset], labels=clip.labels[:index], source_clip=clip
    )
    tail_labels = [
        Label(start_s - split_s, end_s - split_s, kind)
        for start_s, end_s, kind in clip.labels[index:]
    ]
    return head, replace(clip, samples=clip.samples[offset:], labels=tail_labels)
