"""Results as table rows and confusion matrices, with the published values. Seeds are pooled."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from sklearn.metrics import ConfusionMatrixDisplay

from cudlog_trainer.evaluation.metrics import EventPair, EventScores, compute_scores
from cudlog_trainer.replication.li.protocol import LiExperiment, LiRunResult
from cudlog_trainer.replication.li.published import (
    DATA_VARIANTS,
    MS_PER_S,
    OVERALL,
    get_published_scores,
)

type LiResults = Mapping[LiExperiment, Sequence[LiRunResult]]
type TableRow = dict[str, object]

METRICS = ("precision", "recall", "f1")


def build_score_rows(results: LiResults) -> Iterator[TableRow]:
    """Yield a row per class, then their mean, weighted by test clips as in the paper."""
    for experiment, runs in results.items():
        classes = _pool_runs(runs).kinds
        counts = [scores.labels for scores in classes.values()]
        values = [[getattr(scores, metric) for metric in METRICS] for scores in classes.values()]
        for class_name, count, class_values in zip(classes, counts, values, strict=True):
            yield _build_score_row(experiment, class_name, count, class_values)
        overall = np.average(values, axis=0, weights=counts).tolist()
        yield _build_score_row(experiment, OVERALL, sum(counts), overall) | {
            "ms_per_s": round(float(np.mean([run.ms_per_s for run in runs])), 1),
            "li_ms_per_s": MS_PER_S[experiment.method],
        }


def build_confusion_rows(results: LiResults) -> Iterator[TableRow]:
    """Yield a row per cell of each experiment's confusion matrix."""
    for experiment, runs in results.items():
        for reference, counts in _count_confusions(runs).items():
            for estimated, count in counts.items():
                cell = {"labelled": reference, "predicted": estimated, "clips": count}
                yield _build_key_columns(experiment) | cell


@rc_context({"text.parse_math": False})  # a class name may contain "$"
def plot_confusions(results: LiResults) -> Figure:
    """Return a figure with one row-normalised confusion matrix per experiment."""
    confusions = {experiment: _count_confusions(runs) for experiment, runs in results.items()}
    column_count = min(len(DATA_VARIANTS), len(confusions))
    row_count = math.ceil(len(confusions) / column_count)
    panel_inches = 1.7 + 0.7 * max(map(len, confusions.values()))
    size_inches = (column_count * panel_inches, row_count * panel_inches)
    figure = Figure(figsize=size_inches, dpi=90, layout="constrained")
    figure.suptitle(f"Fraction of each row, split by {next(iter(results)).split}")
    for index, (experiment, confusion) in enumerate(confusions.items(), 1):
        counts = np.array([list(row.values()) for row in confusion.values()])
        axes = figure.add_subplot(row_count, column_count, index)
        fractions = counts / counts.sum(axis=1, keepdims=True)
        ConfusionMatrixDisplay(fractions, display_labels=list(confusion)).plot(
            ax=axes,
            cmap="Blues",
            values_format=".2f",
            colorbar=False,
            xticks_rotation="vertical" if experiment.factor else "horizontal",
            im_kw={"vmin": 0, "vmax": 1},
        )
        axes.set(title=experiment.title, xlabel="Predicted", ylabel="Labelled")
    return figure


def _build_score_row(
    experiment: LiExperiment, class_name: str, clip_count: int, values: Sequence[float]
) -> TableRow:
    published = get_published_scores(
        experiment.method, experiment.data_variant, experiment.factor, class_name
    )
    return {
        **_build_key_columns(experiment),
        "class": class_name,
        "clips": clip_count,
        **{metric: round(value, 3) for metric, value in zip(METRICS, values, strict=True)},
        **{f"li_{metric}": value for metric, value in zip(METRICS, published, strict=True)},
        "ms_per_s": None,
        "li_ms_per_s": None,
    }


def _build_key_columns(experiment: LiExperiment) -> TableRow:
    if experiment.factor:
        return {"model": experiment.method.value, "factor": experiment.factor}
    return {"model": experiment.method.value, "data": experiment.data_variant}


def _pool_runs(runs: Sequence[LiRunResult]) -> EventScores:
    return compute_scores(
        list(map(EventPair, run.reference, run.estimated, strict=True)) for run in runs
    )


def _count_confusions(runs: Sequence[LiRunResult]) -> dict[str, dict[str, int]]:
    scores = _pool_runs(runs)
    return {
        row: {column: scores.confusion[row][column] for column in scores.kinds}
        for row in scores.kinds
    }
