"""A plot of the cell means under both models, beside the mean of each recording."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cudlog_trainer.data.plot_files import save_figure
from cudlog_trainer.forage.analysis import MeasureAnalysis
from cudlog_trainer.forage.study import MEASURES
from cudlog_trainer.statistics.design_matrices import compute_group_means
from cudlog_trainer.statistics.inference import SIGNIFICANCE_LEVEL

_AXIS_LABELS = {"amplitude": "Amplitude (fraction of full scale)", "duration": "Duration (s)"}
# The legend label, horizontal offset in cells, marker and colour of each model.
_STYLE_BY_MODEL = {
    "mixed": ("Mixed model", -0.08, "o", "tab:blue"),
    "paper": ("Paper's analysis", 0.24, "s", "tab:orange"),
}


def plot_means(analyses: Sequence[MeasureAnalysis], path: Path, *, replace: bool = False) -> None:
    """Write one row of panels per kind to `path`, under the overwrite rule of `save_figure`."""
    row_count = len(analyses) // len(MEASURES)
    panel_width = max(5, 1.1 * len(analyses[0].cells))
    with rc_context({"text.parse_math": False}):  # a level's name may contain $
        size = (panel_width * len(MEASURES), 0.8 + 3 * row_count)
        figure = Figure(size, dpi=120, layout="constrained")
        legend: dict[str, Artist] = {}
        for index, analysis in enumerate(analyses, 1):
            axes = figure.add_subplot(row_count, len(MEASURES), index)
            _draw_panel(axes, analysis)
            handles, labels = axes.get_legend_handles_labels()
            legend.update(zip(labels, handles, strict=True))
        figure.legend(legend.values(), list(legend), loc="outside lower center", ncols=3)
        figure.suptitle(
            "Mean ± SEM. Within a model, means that share no letter differ "
            f"(p ≤ {SIGNIFICANCE_LEVEL})",
            fontsize="medium",
        )
        save_figure(figure, path, replace=replace)


def _draw_panel(axes: Axes, analysis: MeasureAnalysis) -> None:
    positions = np.arange(len(analysis.cells))
    recording_means = compute_group_means(analysis.values, analysis.recording_indices)
    cells = compute_group_means(analysis.cell_indices.astype(float), analysis.recording_indices)
    jitter = np.random.default_rng(0).uniform(-0.06, 0.06, len(cells))
    axes.scatter(
        cells - 0.27 + jitter, recording_means, s=10, color="0.7", label="One recording's mean"
    )
    for model, fit in analysis.fits.items():
        if not fit:
            continue
        label, offset, marker, colour = _STYLE_BY_MODEL[model]
        estimates = fit.estimate_means(analysis.terms[-1])
        means = [estimate.mean for estimate in estimates]
        sems = [estimate.sem for estimate in estimates]
        axes.errorbar(
            positions + offset, means, sems, fmt=marker, ms=4, capsize=3, color=colour, label=label
        )
        for index, estimate in enumerate(estimates):
            top = (index + offset, estimate.mean + estimate.sem)
            axes.annotate(
                estimate.letters, top, (0, 3), textcoords="offset points", ha="center", color=colour
            )
    axes.set_xticks(positions, ["\n".join(cell) for cell in analysis.cells])
    axes.set(title=analysis.kind.capitalize(), ylabel=_AXIS_LABELS[analysis.measure])
    axes.set(xlim=(-0.55, len(positions) - 0.5), ymargin=0.12)
    axes.spines[["top", "right"]].set_visible(False)
