"""Bland-Altman plots."""

import numpy as np
from matplotlib.figure import Figure

from cudlog_trainer.bouts.agreement import BoutComparison, group_pairs
from cudlog_trainer.bouts.agreement_statistics import estimate_limits, estimate_mean

COLOUR_COUNT = 10  # in Matplotlib's cycle; a legend of more animals would be ambiguous
MARKERS = "os^vD<>p"  # open and distinct, because scan samples give coincident points
# Of the bias and the limits: the line, and the position of its interval, so that none overlap.
LINE_STYLES = (("-", 0.94), ("--", 0.98), ("--", 0.96))


def plot_agreement(comparison: BoutComparison) -> Figure:
    """Return a figure with one panel per activity. An animal has one colour in all panels."""
    panels = {activity: pairs for activity, pairs in group_pairs(comparison).items() if pairs}
    animals = sorted({pair.animal for pair in comparison.pairs})
    figure = Figure((6 * len(panels), 4.5), dpi=120, layout="constrained")
    handles = {}
    for index, (activity, minutes_by_animal) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(1, len(panels), index, title=activity.capitalize())
        differences = []
        for animal, minutes in minutes_by_animal.items():
            colour = f"C{animals.index(animal) % COLOUR_COUNT}"
            differences.append(minutes[:, 1] - minutes[:, 0])
            means = minutes[:, :2].mean(axis=1)
            marker = MARKERS[animals.index(animal) % len(MARKERS)]
            handles[animal] = axes.scatter(
                means, differences[-1], s=30, marker=marker, facecolors="none", edgecolors=colour
            )
        axes.margins(x=0.15)
        lines = (estimate_mean(differences), *estimate_limits(differences))
        transform = axes.get_yaxis_transform()
        for (value, low, high), (style, x_fraction) in zip(lines, LINE_STYLES, strict=True):
            if np.isfinite(value):
                axes.axhline(value, color="black", linewidth=1, linestyle=style)
                axes.text(1.01, value, f"{value:.1f}", va="center", transform=transform)
            if np.isfinite(low):
                positions = [x_fraction] * 2
                axes.plot(positions, (low, high), "_-", color="black", transform=transform)
        axes.set(xlabel="Mean of the two (min)", ylabel="cudlog minus reference (min)")
    if len(animals) <= COLOUR_COUNT:
        labels = [animal.replace("$", r"\$") for animal in handles]  # "$" would start math text
        figure.legend(handles.values(), labels, title="Animal", loc="outside right center")
    title = "Bias (solid) and 95% limits of agreement (dashed)"
    suffix = ", with 95% confidence intervals (bars)" if len(animals) > 1 else ""
    figure.suptitle(title + suffix, fontsize="medium", wrap=True)
    return figure
