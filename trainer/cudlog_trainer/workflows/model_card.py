"""The model card: a Markdown description of a bundle, generated from its manifest."""

from typing import Any

from cudlog.recognition.bundle import Bundle
from cudlog_trainer.evaluation.results import format_results


def format_model_card(bundle: Bundle) -> str:
    """Return the generated part of the card, without the author's notes."""
    training, recipe = bundle.training, bundle.training["recipe"]
    sections = [
        f"# Model card: {bundle.identity}",
        "Detects jaw movements in continuous audio from a cow's forehead microphone, and\n"
        f"classifies each as one of: {', '.join(bundle.kinds)}.",
        "## Detector",
        f"- Network: full-int8 TFLite, {len(bundle.network) // 1000} kB\n"
        f"- Initial weights: {training['parent'] or 'random'}\n"
        f"- Training: {recipe['steps']} steps, seed {recipe['seed']}. "
        f"The complete recipe is in manifest.json\n{_format_training_audio(training)}",
    ]
    if classifier := bundle.classifier:
        training = training["classifier"]
        sections += [
            "## Classifier",
            "It assigns the kind of each detected movement, instead of the detector.",
            f"- Method: {classifier.method}, {len(classifier.weights) // 1000} kB\n"
            f"- Training: on the movements that the detector finds, seed "
            f"{training['recipe']['seed']}\n{_format_training_audio(training)}",
        ]
    scores = format_results(bundle.scores, "github") if bundle.scores else "Not tested."
    return "\n\n".join([*sections, "## Scores", scores]) + "\n"


def _format_training_audio(training: dict[str, Any]) -> str:
    labels = ", ".join(f"{count} {kind}" for kind, count in training["labels"].items())
    return (
        f"- Recordings: {training['recordings']}, {training['minutes']} minutes; {labels}\n"
        f"- Noise: {training['noise_clips']} clips, {training['noise_minutes']} minutes"
    )
