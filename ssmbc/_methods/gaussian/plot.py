"""A criterion of each covariance model, by the number of classes."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from ssmbc._report.plots import style
from ssmbc._report.plots.figure import axes_for, finish

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_TICKS = 20


def plot_criteria(table: pd.DataFrame, name: str, chosen: tuple[int, str], ax: "Axes | None") -> "Axes":
    """A line for each column, with gaps at singular fits, and a ring around the ``chosen`` count and model."""
    ax = axes_for(ax, 5.4, 3.8)
    lines = []
    for position, (model, values) in enumerate(table.items()):
        look: dict[str, Any] = {"color": style.color_of(position), "marker": style.marker_of(position), "markersize": 4}
        lines += ax.plot(table.index, values.to_numpy(), linewidth=1.2, label=model, **look)
    ax.scatter(chosen[0], table.at[chosen], s=200, facecolors="none", edgecolors=style.INK, zorder=3)
    ax.set_xticks(table.index[:: -(-len(table) // MOST_TICKS)])
    ax.set(xlabel="Classes", ylabel=f"{name} (lower is better)")
    ax.ticklabel_format(axis="y", useOffset=False)
    ax.margins(0.06)
    style.add_legend(ax, lines, list(table.columns))
    return finish(ax)
