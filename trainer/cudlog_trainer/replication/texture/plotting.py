"""The plot of a genetic search: its error by generation, and the selected features."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from cudlog_trainer.replication.texture.published import SELECTED_FEATURES
from cudlog_trainer.training.classifiers.feature_selection import FeatureSelection

SELECTED_COLOUR, REJECTED_COLOUR, PUBLISHED_COLOUR = "#2b7a78", "0.75", "#d98324"


def plot_selection(selection: FeatureSelection, names: Sequence[str], split: str) -> Figure:
    """Return the figure for a search among the features `names`."""
    figure = Figure(figsize=(12, 7), dpi=90, layout="constrained")
    figure.suptitle(
        f"The search selected {selection.selected.sum()} of {len(names)} features, "
        f"on the training subset of a split by {split}"
    )
    loss_axes, feature_axes = figure.subplots(1, 2)
    loss_axes.plot(selection.mean_losses, color=REJECTED_COLOUR, label="Population mean")
    loss_axes.plot(selection.best_losses, color=SELECTED_COLOUR, label="Best")
    loss_axes.set(xlabel="Generation", ylabel="Cross-validated KNN error")
    loss_axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    loss_axes.yaxis.set_major_formatter(PercentFormatter(1))
    loss_axes.legend()

    rows = np.arange(len(names))
    for mask, colour, label in (
        (selection.selected, SELECTED_COLOUR, "Selected"),
        (~selection.selected, REJECTED_COLOUR, "Not selected"),
    ):
        feature_axes.barh(
            rows[mask], selection.feature_frequencies[mask], color=colour, label=label
        )
    paper_rows = rows[np.isin(names, SELECTED_FEATURES)]
    feature_axes.plot(
        [1.04] * len(paper_rows), paper_rows, "D", color=PUBLISHED_COLOUR, label="Published"
    )
    feature_axes.set_yticks(rows, names, fontsize=9)
    feature_axes.set(xlabel="Frequency in the last generation", ylim=(len(names), -1))
    feature_axes.xaxis.set_major_formatter(PercentFormatter(1))
    feature_axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False)
    for axes in (loss_axes, feature_axes):
        axes.spines[["top", "right"]].set_visible(False)
    return figure
