"""The diurnal figure and the residual plots. Draw and save them inside `rc_context(STYLE)`."""

import textwrap
from collections import defaultdict
from itertools import cycle
from math import ceil
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy import special

from cudlog.arrays import Float64Array
from cudlog_trainer.trials.analysis import MeasureResult
from cudlog_trainer.trials.layout import TrialLayout
from cudlog_trainer.trials.sources import DiurnalProfiles

STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a treatment's name may contain $
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,  # journals ask for embedded TrueType fonts
}
# The Okabe-Ito colours. Markers and dashes keep the curves distinct in greyscale.
_COLOURS = ("#000000", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_MARKERS, _DASHES = "os^Dv<>PXph*", ("-", "--", "-.", ":")


def draw_diurnal_figure(layout: TrialLayout, profiles: DiurnalProfiles) -> Figure:
    """Draw eating and rumination in each hour: the mean of the experimental units, and its SE."""
    figure = Figure((6.9, 5.2), layout="constrained")  # the width of two columns, in inches
    panels = figure.subplots(2, sharex=True)
    profiles_by_unit: dict[str, dict[str, list[Float64Array]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for record in layout.records:
        profile = profiles.by_cow_period[record.animal, record.period]
        profiles_by_unit[record.treatment][record.levels[layout.unit]].append(profile)
    offsets_h = np.linspace(-0.03, 0.03, len(layout.treatments)) * len(layout.treatments)
    styles = zip(layout.treatments, offsets_h, cycle(_COLOURS), _MARKERS, cycle(_DASHES))
    for treatment, offset_h, colour, marker, dashes in styles:
        units = profiles_by_unit[treatment].values()
        unit_means = np.ma.stack([np.ma.masked_invalid(unit).mean(0) for unit in units])
        counts = np.ma.masked_less(unit_means.count(0), 2)
        errors = np.ma.sqrt(unit_means.var(0) / (counts - 1)).filled(0)
        for axes, mean, error in zip(panels, unit_means.mean(0), errors, strict=True):
            hours = np.arange(24) + 0.5 + offset_h
            axes.errorbar(
                *(hours, mean.filled(np.nan), error),
                color=colour,
                marker=marker,
                ls=dashes,
                ms=3.5,
                lw=1.1,
                elinewidth=0.6,
            )
    for axes, letter, activity in zip(panels, "AB", ("Eating", "Rumination"), strict=True):
        axes.set(ylabel=f"{activity}, min/h", xlim=(0, 24), xticks=range(0, 25, 2), ylim=(0, None))
        axes.set_title(letter, loc="left", fontweight="bold")
    panels[-1].set_xlabel(f"Time since {describe_origin(profiles)}, h")
    names = [textwrap.fill(name, 28) for name in layout.treatments]
    # Explicit labels, because a legend omits those that start with an underscore.
    legend = figure.legend(
        panels[0].containers,
        ["treatment"] * len(names),
        loc="outside upper center",
        ncols=min(len(names), 4 if max(map(len, names)) < 16 else 3),
        frameon=False,
        handlelength=3,
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)
    figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
    figure.set_layout_engine(None)  # otherwise each saved file repeats the layout
    return figure


def describe_origin(profiles: DiurnalProfiles) -> str:
    """Return a phrase such as "feeding (06:00)"."""
    events = " or ".join(sorted({event for event, _ in profiles.origins}))
    times = {f"{origin:%H:%M}" for _, origin in profiles.origins}
    return f"{events} ({times.pop()})" if len(times) == 1 else events


def draw_residual_figure(results: list[MeasureResult]) -> Figure:
    """Draw each measure's residuals against its fitted values, and against normal quantiles."""
    column_count = 2 * min(len(results), 3)
    row_count = ceil(2 * len(results) / column_count)
    width, height = 2.5 * column_count + 0.5, 2.3 * row_count
    figure = Figure((width, height))
    # Fixed margins, because the automatic layout of 30 panels takes seconds.
    figure.subplots_adjust(0.8 / width, 0.5 / height, 1 - 0.15 / width, 1 - 0.3 / height, 0.35, 0.6)
    for index, result in enumerate(results):
        spread, normality = (
            figure.add_subplot(row_count, column_count, 2 * index + number) for number in (1, 2)
        )
        residuals = result.residuals
        spread.plot(result.fitted_values, residuals, ".", color=_COLOURS[1])
        spread.axhline(0, color="0.5", lw=0.8)
        spread.set(xlabel="Fitted value", ylabel="Residual")
        label = textwrap.shorten(result.label, 50)
        spread.set_title(label, loc="left", fontsize="medium", fontweight="bold", y=1.02)
        quantiles = special.ndtri((np.arange(len(residuals)) + 0.5) / len(residuals))
        normality.plot(quantiles, np.sort(residuals), ".", color=_COLOURS[1])
        normality.axline((0, 0), slope=residuals.std(), color="0.5", lw=0.8)
        normality.set(xlabel="Normal quantile")
        normality.set_title("", y=1)  # a fixed position is not recomputed
        for axes in (spread, normality):
            axes.locator_params(nbins=4)
            axes.xaxis.set_label_coords(0.5, -0.19)
            axes.yaxis.set_label_coords(-0.24, 0.5)
    return figure
