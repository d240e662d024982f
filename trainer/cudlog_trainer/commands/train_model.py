"""cudlog train"""

from pathlib import Path

import click

from cudlog.commands.common_options import PATH, replace_option
from cudlog.commands.console import emit_message
from cudlog.errors import ConfigError
from cudlog.formats.table_writer import write_table
from cudlog.recognition.bundle import ClassifierMethod
from cudlog_trainer.workflows.fine_tuning import FineTuningComparison
from cudlog_trainer.workflows.model_training import train_model


@click.command()
@click.argument("dataset", type=PATH)
@click.option("--noise", type=PATH, help="A directory of audio without chewing.")
@click.option("--no-noise", is_flag=True, help="Use no recorded noise. Expect more false events.")
@click.option("--out", type=PATH, default="model", show_default=True, help="The bundle to write.")
@replace_option("Replace the bundle in --out. The old one is kept as NAME.bak.")
@click.option(
    "--from", "parent_model", metavar="NAME|PATH", help="Adapt this model, such as default."
)
@click.option(
    "--classifier",
    type=click.Choice(ClassifierMethod, case_sensitive=False),
    help="Train a published classifier for the detector of --from.",
)
@click.option("--steps", type=click.IntRange(1, 1_000_000), help="The number of training steps.")
@click.option("--seed", type=click.IntRange(0, 2**31), default=0, show_default=True)
def command(
    dataset: Path,
    noise: Path | None,
    no_noise: bool,
    out: Path,
    replace: bool,
    parent_model: str | None,
    classifier: ClassifierMethod | None,
    steps: int | None,
    seed: int,
) -> None:
    """Train a model on DATASET, a directory of recordings and their label tracks.

    With --from, a few minutes of labels are enough. A quarter of them is held out to compare the
    new model with the old one. With --classifier, the detector of --from (or of the default model)
    is not changed.
    """
    if (noise is not None) == no_noise:
        raise ConfigError(
            "Give either --noise DIR or --no-noise. A model trained without noise detects wind "
            "and footsteps as chewing. docs/training.md names a public source of noise."
        )
    bundle, comparison = train_model(
        dataset,
        out,
        noise_directory=noise,
        parent_model=parent_model,
        classifier_method=classifier,
        steps=steps,
        seed=seed,
        overwrite=replace,
    )
    emit_message(f"Wrote {bundle.identity} to {out}. Its kinds: {', '.join(bundle.kinds)}.")
    if comparison:
        _print_comparison(comparison, out)
    elif parent_model and not classifier:
        emit_message(
            f"The model is untested: {dataset} has too few labels that are new to {parent_model} "
            "to hold any out. Label more audio before you use it."
        )


def _print_comparison(comparison: FineTuningComparison, output_directory: Path) -> None:
    before, after = comparison.before, comparison.after
    emit_message(f"On {after['labels']} labels held out from {', '.join(comparison.clip_names)}:")
    rows = [
        {"measure": name, "before": round(before[key], 3), "after": round(after[key], 3)}
        for name, key in (("event F1", "event_f1"), ("detection F1", "detection_f1"))
    ]
    click.echo()
    write_table(rows, ("measure", "before", "after"))
    click.echo()
    if comparison.is_improved:
        emit_message(f"The new model is better. Use it with --model {output_directory}.")
    else:
        emit_message("The new model is no better. Keep the old one, or label more audio.")
