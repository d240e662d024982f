"""The `cudlog replicate` commands."""

from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import click

from cudlog.commands.common_options import PATH, format_option, replace_option
from cudlog.commands.console import emit_warning
from cudlog.errors import ConfigError
from cudlog.formats.table_writer import write_table
from cudlog.recognition.bundle import ClassifierMethod
from cudlog_trainer.data.datasets import load_dataset
from cudlog_trainer.data.plot_files import check_plot_path, save_figure
from cudlog_trainer.replication.li.published import (
    DATA_VARIANTS,
    PARAMETER_COUNTS,
    TABLE_4,
    TABLE_4_MODEL,
)

_SEED_RANGE = click.IntRange(0, 2**31)
_ITERATION_RANGE = click.IntRange(1, 10_000)
_dataset_argument = click.argument("dataset_directory", metavar="DATASET", type=PATH)
_split_option = click.option(
    "--split",
    type=click.Choice(("clip", "recording")),
    default="clip",
    show_default=True,
    help="The paper splits by clip. A split by recording better predicts field accuracy.",
)
_LI_PARAMETERS = (
    _dataset_argument,
    click.option(
        "--out",
        "output_directory",
        metavar="DIR",
        type=PATH,
        default="li-results",
        show_default=True,
        help="The directory for tables, confusion matrices and cached runs.",
    ),
    replace_option("Replace output files that were edited. Each is kept as NAME.bak."),
    _split_option,
    click.option(
        "--seed",
        "seeds",
        type=_SEED_RANGE,
        multiple=True,
        default=[0],
        show_default=True,
        help="Sets the split and the initial weights. Repeat it to pool several runs.",
    ),
    click.option("--epochs", "epoch_count", type=_ITERATION_RANGE, default=30, show_default=True),
    format_option(),
)


def _add_li_parameters(function: Callable[..., None]) -> Callable[..., None]:
    for add_parameter in reversed(_LI_PARAMETERS):
        function = add_parameter(function)
    return function


@click.group("replicate")
def command() -> None:
    """Repeat the experiments of the two published methods, on clips cut at the labels."""


@command.command("li-table3")
@click.option(
    "--model",
    "methods",
    type=click.Choice(list(PARAMETER_COUNTS), case_sensitive=False),
    multiple=True,
    help="Run only this network; repeatable.",
)
@click.option(
    "--data",
    "data_variants",
    type=click.Choice(DATA_VARIANTS),
    multiple=True,
    help="Run only this column; repeatable.",
)
@_add_li_parameters
def replicate_li_table_3(
    methods: Sequence[ClassifierMethod], data_variants: Sequence[str], **options: Any
) -> None:
    """Table 3 of Li et al. 2021: three networks, on four variants of the data.

    DATASET is a directory of recordings and their label tracks. Columns that start with li_ are
    the published values. Finished runs are cached: repeat the command to resume it.
    """
    models = list(product(methods or PARAMETER_COUNTS, data_variants or DATA_VARIANTS))
    _print_li_table(models, **options)


@command.command("li-table4")
@click.option(
    "--factors",
    "factors_path",
    metavar="CSV",
    type=PATH,
    help="Lists each recording's levels.  [default: factors.csv or features.csv in DATASET]",
)
@click.option(
    "--factor",
    "factors",
    metavar="COLUMN",
    multiple=True,
    help="Use this factor; repeatable.  [default: species and height]",
)
@_add_li_parameters
def replicate_li_table_4(factors: Sequence[str], **options: Any) -> None:
    """Table 4 of Li et al. 2021: the BiLSTM classifies both the movement and the forage.

    DATASET is a directory of recordings and their label tracks. Columns that start with li_ are
    the published values. Finished runs are cached: repeat the command to resume it.
    """
    _print_li_table([TABLE_4_MODEL], factors=factors or list(TABLE_4), **options)
    emit_warning("The li_ values are as printed. The paper seems to swap chew and chew-bite.")


def _print_li_table(
    models: Sequence[tuple[ClassifierMethod, str]], output_format: str, split: str, **options: Any
) -> None:
    from cudlog_trainer.replication.li.tables import replicate_table  # needs the `train` extra

    rows, path = replicate_table(models, emit_warning=emit_warning, split=split, **options)
    write_table(rows, list(rows[0]), output_format)
    emit_warning(f"Split by {split}; the paper splits by clip. Wrote {path} and its confusions.")


@command.command("texture")
@_dataset_argument
@_split_option
@click.option(
    "--features",
    "feature_set",
    type=click.Choice(("search", "published", "all")),
    default="search",
    show_default=True,
    help="The features that the genetic search selects, the paper's five, or all 32.",
)
@click.option(
    "--plot",
    "plot_path",
    metavar="FILE",
    type=PATH,
    help="Plot the search as PNG, SVG or PDF.  [default: selection-by-<split>.png]",
)
@replace_option()
@click.option(
    "--generations", "generation_count", type=_ITERATION_RANGE, default=300, show_default=True
)
@click.option("--seed", type=_SEED_RANGE, default=0, show_default=True)
@format_option()
def replicate_texture(
    dataset_directory: Path,
    split: str,
    feature_set: str,
    plot_path: Path | None,
    replace: bool,
    generation_count: int,
    seed: int,
    output_format: str,
) -> None:
    """Table 2 of Abdanan Mehdizadeh et al. 2023: six classifiers on texture features.

    DATASET is a directory of recordings and their label tracks. Two-thirds of it are for feature
    selection and training, and one-third is for testing. Columns that start with paper_ are the
    published values.
    """
    if feature_set == "search":
        plot_path = plot_path or Path(f"selection-by-{split}.png")
        check_plot_path(plot_path, replace=replace)
    elif plot_path:
        raise ConfigError(f"--features {feature_set} runs no search to plot. Remove --plot.")

    # These modules need the `train` extra.
    from cudlog_trainer.replication.texture.experiment import run_texture_experiment
    from cudlog_trainer.replication.texture.plotting import plot_selection

    recordings = load_dataset(dataset_directory)
    result = run_texture_experiment(recordings, split, feature_set, generation_count, seed)
    write_table(result.rows, list(result.rows[0]), output_format)
    emit_warning(f"Features: {', '.join(result.selected_names)}.")
    emit_warning(f"Split by {split}. The paper's values are by clip, on other cows, for 4 kinds.")
    if result.selection and plot_path:
        figure = plot_selection(result.selection, result.feature_names, split)
        save_figure(figure, plot_path, replace=replace)
        emit_warning(f"Plotted the search in {plot_path}.")
