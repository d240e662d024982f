"""cudlog evaluate"""

import json
from pathlib import Path

import click

from cudlog.commands.common_options import PATH, format_option, model_option, replace_option
from cudlog.commands.console import emit_warning
from cudlog.errors import ConfigError
from cudlog.recognition.bundle import load_bundle
from cudlog_trainer.evaluation.results import format_results
from cudlog_trainer.workflows.model_evaluation import CrossValidationOptions, evaluate_model


@click.command()
@click.argument("dataset", type=PATH)
@model_option()
@click.option("--noise", type=PATH, help="Audio without chewing, one subdirectory per category.")
@click.option("--no-noise", is_flag=True, help="Cross-validate without recorded noise.")
@click.option("--cross-validate", is_flag=True, help="Score the model's recipe: train five times.")
@click.option("--steps", type=click.IntRange(1, 1_000_000), help="Override the recipe's steps.")
@click.option("--seed", type=click.IntRange(0, 2**31), help="Override the recipe's seed.")
@click.option("--folds-in", type=PATH, help="Store the five models here, and reuse them.")
@click.option("--jobs", type=click.IntRange(1), help="Parallel folds.  [default: cores, up to 3]")
@click.option("--conditions", is_flag=True, help="Also score with simulated noise and microphones.")
@click.option("--daylong", type=PATH, help="The data of Martinez-Rau et al., for --conditions.")
@click.option("--forages", type=PATH, help="A table of recording and species: hold out each.")
@click.option("--plot", type=PATH, help="The plot of --conditions.  [default: conditions.png]")
@click.option("--save-scores", is_flag=True, help="Store the scores in the model and its card.")
@replace_option("Replace an existing plot or outdated folds. They are kept as NAME.bak.")
@format_option("table", "json")
def command(
    dataset: Path,
    model: str,
    noise: Path | None,
    no_noise: bool,
    cross_validate: bool,
    steps: int | None,
    seed: int | None,
    folds_in: Path | None,
    jobs: int | None,
    conditions: bool,
    daylong: Path | None,
    forages: Path | None,
    plot: Path | None,
    save_scores: bool,
    replace: bool,
    output_format: str,
) -> None:
    """Score a model on DATASET, a directory of recordings and their label tracks.

    Audio that the model was trained on is excluded. To score on that audio, use --cross-validate.
    """
    if not cross_validate and (steps, seed, folds_in) != (None, None, None):
        raise ConfigError("--steps, --seed and --folds-in need --cross-validate. Add it.")
    if save_scores and (steps, seed) != (None, None):
        raise ConfigError("--steps and --seed score a different recipe. Remove --save-scores.")
    if not conditions and (daylong or plot):
        raise ConfigError("--daylong and --plot need --conditions. Add it.")
    if forages and not (conditions and cross_validate):
        raise ConfigError("--forages needs --conditions and --cross-validate. Add them.")
    if cross_validate and (noise is not None) == no_noise:
        raise ConfigError("--cross-validate trains models. Give either --noise DIR or --no-noise.")
    plot_path = (plot or Path("conditions.png")) if conditions else None
    options = CrossValidationOptions(steps, seed, folds_in, jobs, forages)
    results, warnings = evaluate_model(
        load_bundle(model),
        dataset,
        noise_directory=noise,
        cross_validation=options if cross_validate else None,
        conditions_plot_path=plot_path,
        daylong_directory=daylong,
        store_scores=save_scores,
        overwrite=replace,
    )
    as_json = output_format == "json"
    click.echo(json.dumps(results, indent=1) if as_json else format_results(results))
    for warning in warnings:
        emit_warning(warning)
    if plot_path:
        emit_warning(f"Wrote the plot of the conditions to {plot_path}.")
