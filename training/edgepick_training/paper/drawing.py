"""Draws a table's rows as panels of lines, each with its confidence band."""

from collections.abc import Sequence
from io import BytesIO
from itertools import cycle
from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edgepick_simulator.scoring.evaluation import BOUND
from edgepick_training.paper.tables import BEST_RULE, Row

# Okabe and Ito's colours, which the colour-blind can tell apart.
LEARNER_COLOURS = ("#0072B2", "#D55E00", "#E69F00", "#56B4E9")
BASELINE_STYLES = {
    "local": ("#777777", "--"),
    "edge": ("#777777", "-."),
    "default": ("#009E73", "--"),
    BEST_RULE: ("#CC79A7", "--"),
    BOUND: ("#000000", ":"),
}
MOST_TICKS = 6


class Panel(NamedTuple):
    measure: str
    title: str
    unit: str
    scale: float = 1.0
    without: tuple[str, ...] = ()  # policies that would dwarf the rest
    near_bound: bool = False  # shows only the rewards around the best rule's


def _draw_panel(axes: Axes, panel: Panel, rows: Sequence[Row]) -> None:
    rows = [row for row in rows if row.measure == panel.measure and row.policy not in panel.without]
    places, colours = sorted({float(row.at) for row in rows}), cycle(LEARNER_COLOURS)
    means = {}
    for policy in dict.fromkeys(row.policy for row in rows):
        at, mean, margin = np.array([(r.at, r.mean, r.margin) for r in rows if r.policy == policy]).T
        mean, margin = mean * panel.scale, margin * panel.scale
        colour, dashes = BASELINE_STYLES.get(policy) or (next(colours), "-")
        marker = "o" if len(places) <= MOST_TICKS else ""
        axes.plot(at, mean, color=colour, linestyle=dashes, marker=marker, markersize=3, label=policy)
        axes.fill_between(at, mean - margin, mean + margin, color=colour, alpha=0.15, linewidth=0)
        means[policy] = mean
    if panel.near_bound:
        top, gap = means[BOUND][0], means[BOUND][0] - means[BEST_RULE][0]
        axes.set_ylim(top - 2.5 * gap, top + 0.25 * gap)
    else:  # one stray seed's band would otherwise flatten every line
        low, high = np.min(list(means.values())), np.max(list(means.values()))
        room = 0.08 * (high - low) or 1.0
        axes.set_ylim(low - room, high + room)
    if len(places) <= MOST_TICKS:
        axes.set_xticks(places)
    axes.set_title(panel.title, fontsize="medium")
    axes.set_ylabel(panel.unit)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)


def draw(title: str, across: str, panels: Sequence[Panel], rows: Sequence[Row]) -> bytes:
    """A PNG."""
    figure = Figure(figsize=(3.7 * len(panels), 4.2), dpi=110, layout="constrained")
    legend: dict[str, Artist] = {}
    for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        _draw_panel(axes, panel, rows)
        axes.set_xlabel(across)
        legend |= {str(line.get_label()): line for line in axes.lines}
    figure.suptitle(title)
    figure.legend(handles=legend.values(), loc="outside lower center", ncols=len(legend), frameon=False)
    picture = BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()
