"""The record of a bundle's training audio, which evaluation uses to exclude that audio."""

from collections.abc import Sequence
from typing import Any

import msgspec

from cudlog.recognition.bundle import Bundle
from cudlog.units import MINUTE_S
from cudlog_trainer.data.datasets import AudioClip, LabelledAudio, count_labels
from cudlog_trainer.training.recipe import DetectorRecipe


def build_provenance(
    labelled_clips: Sequence[AudioClip],
    noise_clips: Sequence[AudioClip],
    recipe: DetectorRecipe,
    parent: Bundle | None = None,
) -> dict[str, Any]:
    """Return the `training` object of a manifest, equal to its value after a JSON round trip."""
    return {
        "recipe": msgspec.json.decode(msgspec.json.encode(recipe)),
        "parent": parent.identity if parent else None,
        **summarise_training_audio(labelled_clips, noise_clips),
        "fingerprints": collect_fingerprints([*labelled_clips, *noise_clips], parent),
    }


def summarise_training_audio(
    labelled_clips: Sequence[AudioClip], noise_clips: Sequence[AudioClip]
) -> dict[str, Any]:
    """Return the counts and durations that a manifest records."""
    return {
        "recordings": len(labelled_clips),
        "minutes": round(sum(clip.duration_s for clip in labelled_clips) / MINUTE_S, 1),
        "labels": dict(sorted(count_labels(labelled_clips).items())),
        "noise_clips": len(noise_clips),
        "noise_minutes": round(sum(clip.duration_s for clip in noise_clips) / MINUTE_S, 1),
    }


def collect_fingerprints(clips: Sequence[AudioClip], parent: Bundle | None = None) -> list[str]:
    """Return the sorted fingerprints of `clips` and of the training audio of `parent`."""
    fingerprints = {fingerprint for clip in clips for fingerprint in clip.fingerprints}
    return sorted(fingerprints | (_get_fingerprints(parent) if parent else set()))


def select_unseen_clips[Clip: LabelledAudio](clips: Sequence[Clip], bundle: Bundle) -> list[Clip]:
    """Return the clips on which neither the detector nor the classifier was trained."""
    fingerprints = _get_fingerprints(bundle)
    return [clip for clip in clips if fingerprints.isdisjoint(clip.fingerprints)]


def _get_fingerprints(bundle: Bundle) -> set[str]:
    records = (bundle.training, bundle.training.get("classifier", {}))
    return {fingerprint for record in records for fingerprint in record.get("fingerprints", ())}
