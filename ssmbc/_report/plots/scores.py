"""The scores of several methods over repeats or folds."""

import numpy as np
import pandas as pd

from ssmbc._report.plots import style
from ssmbc._report.plots.figure import Axes, axes_for, finish


def plot_scores(scores: pd.DataFrame, means: pd.Series, title: str, ax: "Axes | None") -> Axes:
    """A faint point for each run, and a large one for their mean.

    ``scores`` has the columns ``row``, ``series`` and ``score``. ``means`` is indexed by (row, series), from the top of
    the plot down. Each series has a color, and those that share a row lie side by side.
    """
    rows, series = means.index.get_level_values(0).unique(), scores["series"].unique().tolist()
    row_names, names = style.names_of(rows, 48), style.names_of(series)
    most_per_row = means.groupby(level=0).size().max()
    ax = axes_for(ax, 4.6, max(len(rows) * (0.1 + 0.17 * most_per_row), 1.6))
    runs = dict(list(scores.groupby(["row", "series"])["score"]))
    for at, row in enumerate(rows):
        if at % 2:
            ax.axhspan(at - 0.5, at + 0.5, color=style.GRAY, alpha=0.15, linewidth=0)
        for place, name in enumerate(sorted(means[row].index, key=series.index)):
            code, values, mean = series.index(name), runs[row, name], means[row][name]
            y = at + 0.8 * ((place + 0.5) / len(means[row]) - 0.5)
            color, marker = style.color_of(code), style.marker_of(code)
            ax.scatter(values, np.full(len(values), y), 14, color, marker=marker, alpha=0.4, linewidths=0)
            ax.scatter(mean, y, 55, color, marker=marker, edgecolors="black", zorder=3)
    style.set_names(ax.yaxis, row_names, fontsize="small")
    ax.set(xlabel=title, ylim=(len(rows) - 0.5, -0.5))
    ax.grid(axis="x", color=style.GRAY, alpha=0.4)
    handles = [style.key(style.marker_of(at), style.color_of(at)) for at in range(len(names))]
    style.add_legend(ax, handles, names)
    return finish(ax)
