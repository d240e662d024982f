"""The bar chart of scores under each test condition."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

SEEN_COLOUR, UNSEEN_COLOUR = "#2b7a78", "#d98324"


def draw_conditions(results: Mapping[str, Any]) -> Figure:
    """Draw the `conditions` and `idle` tables of `build_results`."""
    figure = Figure(figsize=(16, 9), dpi=90, layout="constrained")
    figure.suptitle(f"{results['method']}. Orange: excluded from all training.", parse_math=False)
    f1_axes, bite_axes, noise_axes = figure.subplots(1, 3)
    rows = results["conditions"]
    names = [f"{row['group']}, {row['condition']}" for row in rows]
    _draw_bars(f1_axes, names, [row["event_f1"] for row in rows], "Event F1", "%.3f")
    f1_axes.set_xlim(0, 1.1)
    # Rumination has no bites to count, so it has no bar.
    errors = [row.get("bite_count_error", math.nan) for row in rows]
    _draw_bars(bite_axes, names, errors, "Bite count error", "%.3f")
    bite_axes.tick_params(labelleft=False)
    bite_axes.set(xlim=(0, None), ylim=f1_axes.get_ylim())
    rows = results["idle"]
    names = [row["noise"] for row in rows]
    label = f"False events per minute of noise ({rows[-1]['bouts']} false bouts)"
    _draw_bars(noise_axes, names, [row["per_min"] for row in rows], label, "%.2f")
    noise_axes.set_xlim(left=0)
    return figure


def _draw_bars(
    axes: Axes, names: Sequence[str], values: Sequence[float], label: str, number_format: str
) -> None:
    colours = [UNSEEN_COLOUR if "unseen" in name else SEEN_COLOUR for name in names]
    bars = axes.barh(range(len(names)), values, color=colours)
    axes.bar_label(bars, fmt=number_format, padding=3, fontsize=9)
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set_xlabel(label)
    axes.margins(x=0.12, y=0.02)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
