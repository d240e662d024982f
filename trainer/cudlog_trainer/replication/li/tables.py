"""Replication of the paper's Tables 3 and 4, from a data set to the output files."""

import filecmp
import shutil
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from cudlog.errors import DataError
from cudlog.formats.table_writer import write_table
from cudlog.recognition.bundle import ClassifierMethod
from cudlog.system.output_files import check_output_file, open_output_file
from cudlog_trainer.data.datasets import load_dataset
from cudlog_trainer.data.factors import WarningCallback
from cudlog_trainer.data.plot_files import check_plot_path, save_figure
from cudlog_trainer.data.segments import extract_segments
from cudlog_trainer.replication.li.protocol import (
    LiExperiment,
    check_factor_counts,
    read_factor_levels,
)
from cudlog_trainer.replication.li.report import (
    TableRow,
    build_confusion_rows,
    build_score_rows,
    plot_confusions,
)
from cudlog_trainer.replication.li.runs import run_experiments

CACHE_DIRECTORY_NAME = "li-runs"


def replicate_table(
    models: Sequence[tuple[ClassifierMethod, str]],
    dataset_directory: Path,
    output_directory: Path,
    emit_warning: WarningCallback,
    *,
    split: str,
    seeds: Sequence[int],
    epoch_count: int,
    replace: bool,
    factors: Sequence[str] = (),
    factors_path: Path | None = None,
) -> tuple[list[TableRow], Path]:
    """Run each (method, data variant) in `models`, and write the scores and confusion matrices.

    With `factors` this is Table 4, and otherwise Table 3. Returns the score rows and their path.
    """
    stem = f"table{4 if factors else 3}-by-{split}"
    scores_path = output_directory / f"{stem}.csv"
    confusion_path = output_directory / f"{stem}-confusion.csv"
    plot_path = confusion_path.with_suffix(".png")
    for path in (scores_path, confusion_path):
        check_output_file(path, replace=replace, is_generated=_is_unedited_table)
    check_plot_path(plot_path, replace=replace)

    recordings = load_dataset(dataset_directory)
    levels = []
    if factors:
        factors_path = factors_path or _find_factors_file(dataset_directory)
        levels = read_factor_levels(recordings, factors_path, factors, emit_warning)
        factors = list(levels[0])  # with normalised names
    segments = extract_segments(recordings, levels)
    for factor in factors:
        check_factor_counts(segments, factor)
    experiments = [
        LiExperiment(method, data_variant, factor, split, epoch_count)
        for (method, data_variant), factor in product(models, factors or [""])
    ]
    cache_directory = output_directory / CACHE_DIRECTORY_NAME
    results = run_experiments(segments, experiments, seeds, cache_directory, emit_warning)

    score_rows = list(build_score_rows(results))
    _save_table(score_rows, scores_path, replace)
    _save_table(list(build_confusion_rows(results)), confusion_path, replace)
    save_figure(plot_confusions(results), plot_path, replace=replace)
    return score_rows, scores_path


def _find_factors_file(directory: Path) -> Path:
    for path in (directory / "factors.csv", directory / "features.csv"):
        if path.exists():
            return path
    raise DataError(
        f"There is no factors.csv or features.csv in {directory}. Add one with a row for each "
        "recording, under a header such as: recording,species,height"
    )


def _save_table(rows: Sequence[TableRow], path: Path, replace: bool) -> None:
    """Write a CSV file, and a copy in the cache by which later edits are detected."""
    with (
        open_output_file(path, replace=replace, is_generated=_is_unedited_table) as temporary_path,
        temporary_path.open("w", encoding="utf-8", newline="") as file,
    ):
        write_table(rows, list(rows[0]), "csv", file)
    shutil.copyfile(path, path.parent / CACHE_DIRECTORY_NAME / path.name)


def _is_unedited_table(path: Path) -> bool:
    copy_path = path.parent / CACHE_DIRECTORY_NAME / path.name
    return copy_path.is_file() and filecmp.cmp(path, copy_path, shallow=False)
