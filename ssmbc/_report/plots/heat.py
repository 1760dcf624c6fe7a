"""Heat maps: relevance, and a confusion matrix."""

import numpy as np
import pandas as pd

from ssmbc._data.labels import Markers
from ssmbc._describe.contrast import is_shifted
from ssmbc._describe.directions import MOST_FEATURES, telling_features
from ssmbc._describe.profile import RELEVANT_FROM
from ssmbc._report.plots.curves import find_order, plot_curves
from ssmbc._report.plots.figure import Axes, axes_for, finish
from ssmbc._report.plots.fitted import Fitted
from ssmbc._report.plots.style import INK, finish_grid, mark_classes, names_of, shades
from ssmbc._typing import Floats, Ints

FEWEST_FEATURES = 10
MOST_COUNTED_CLASSES = 30


def plot_relevance(fit: Fitted, ax: "Axes | None", features: Markers) -> Axes:
    """Classes × features. A sign says whether the class's mean on a relevant one is above or below the rest's."""
    if features is None and (order := find_order(fit.data)):
        return plot_curves(fit, ax, order)
    shown = _choose_features(fit) if features is None else fit.find_features(features)
    relevance, effect = fit.profile.relevance[:, shown], fit.profile.effect[:, shown]
    ax = _draw_cells(relevance, names_of(fit.classes), fit.feature_names(shown), ax, 0.2, "Relevance")
    sizes = np.bincount(fit.assigned, minlength=len(fit.classes))[:, None]
    has_direction = is_shifted(fit.profile.effect, np.minimum(sizes, len(fit.assigned) - sizes))
    is_signed = (relevance >= RELEVANT_FROM) & (has_direction & ~fit.data.design.is_categorical)[:, shown]
    for marker, is_marked in (("+", effect > 0), ("_", effect < 0)):
        ax.plot(*np.nonzero(is_signed & is_marked)[::-1], marker, color="white", markersize=7, markeredgewidth=1.3)
    mark_classes(ax, map(fit.is_new, range(len(fit.classes))))
    ax.set_xlabel(f"Feature{fit.scope(len(shown))}\n+ above the rest, − below")
    return finish(ax)


def plot_confusion(confusion: pd.DataFrame, ax: "Axes | None") -> Axes:
    """Counts of labels × predictions, shaded by their share of the label's rows."""
    counts = confusion.to_numpy()
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ax = _draw_cells(shares, names_of(confusion.index), names_of(confusion.columns), ax, 0.36, "Share of the label")
    for row, column in np.argwhere((counts > 0) & (len(counts) <= MOST_COUNTED_CLASSES)):
        color = "white" if shares[row, column] > 0.5 else INK
        ax.text(column, row, str(counts[row, column]), ha="center", va="center", color=color, fontsize="small")
    ax.set(xlabel="Predicted", ylabel="Label")
    return finish(ax)


def _choose_features(fit: Fitted) -> Ints:
    """All of a narrow table in its order. Of a wide one the most relevant, grouped by the class that they suit best."""
    profile = fit.profile
    if profile.relevance.shape[1] <= MOST_FEATURES:
        return np.arange(profile.relevance.shape[1])
    shown = telling_features(profile, FEWEST_FEATURES)
    strength = (np.abs(profile.effect) * profile.relevance)[:, shown]
    return shown[np.lexsort((strength.argmax(axis=0), profile.relevance[:, shown].max(axis=0) <= 0.5))]


def _draw_cells(
    values: Floats, rows: list[str], columns: list[str], ax: "Axes | None", cell: float, meaning: str
) -> Axes:
    """Values from 0 to 1, in cells about ``cell`` inches wide."""
    width = max(cell * len(columns), min(2.5 * cell * len(columns), 3))
    height = max(cell * len(rows), min(0.4 * len(rows), 2.4), 1)
    ax = axes_for(ax, width, height)
    image = ax.imshow(values, cmap=shades(), vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    ax.hlines(np.arange(0.5, len(rows) - 1), -0.5, len(columns) - 0.5, color="white", linewidth=1)
    ax.vlines(np.arange(0.5, len(columns) - 1), -0.5, len(rows) - 0.5, color="white", linewidth=1)
    finish_grid(ax, image, rows, columns, (width, height), meaning)
    return ax
