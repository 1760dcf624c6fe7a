"""The fitted density of a feature over its histogram."""

from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ssmbc._data.labels import Markers
from ssmbc._describe.directions import rank_features, tame_range
from ssmbc._describe.profile import RELEVANT_FROM
from ssmbc._numerics.sampling import stratified_sample
from ssmbc._report.plots import style
from ssmbc._report.plots.curves import find_order
from ssmbc._report.plots.figure import Axes, Figure, axes_for, finish, new_panels
from ssmbc._report.plots.fitted import Fitted
from ssmbc._typing import Bools, Floats, Ints

FEWEST_PANELS, MOST_PANELS, PANELS_PER_ROW = 6, 12, 3
MOST_BARS = 10  # numbers with no more distinct values get bars, as do so many of the commonest categories
N_BINS = 600
MOST_ROWS, FEWEST_ROWS_PER_CLASS = 20_000, 2_000  # with more rows, a curve hardly changes
SIMULATED_ROWS = 50_000  # fewer leave ripples in a curve
FEW_CLASSES = 7  # of more, only those that stand apart on a feature are drawn
FAINT, MOST_TICKS = 0.05, 100  # a curve below this share of the panel gets a tick for each row, up to so many
PALE = "#D8D8D8"
DATA, FITTED = -2, -1
OTHER_NAMES = {DATA: "all rows", FITTED: "fitted, all classes"}


class Observations(NamedTuple):
    """Real or simulated rows on the features that are shown."""

    values: Floats
    classes: Ints
    weight: Floats

    def column(self, at: int, low: float, high: float) -> "Observations":
        """The rows whose value of one feature is in this range, with weights that sum to one."""
        kept = (self.values[:, at] >= low) & (self.values[:, at] <= high)
        return Observations(self.values[kept, at], self.classes[kept], self.weight[kept] / self.weight[kept].sum())


def plot_density(fit: Fitted, ax: "Axes | None", features: Markers) -> "Axes | Figure":
    """A panel for each feature. A hard method has no density, so its curves are its classes' rows, smoothed."""
    if features is None:
        n_relevant = np.count_nonzero(fit.profile.relevance.max(axis=0) >= RELEVANT_FROM)
        n_panels = min(np.clip(len(fit.classes), FEWEST_PANELS, MOST_PANELS), max(n_relevant, 1))
        shown = rank_features(fit.profile)[: n_panels if ax is None else 1]
        shown = np.sort(shown) if find_order(fit.data) else shown
    else:
        shown = fit.find_features(features, most=None if ax is None else 1)
    if ax is not None or len(shown) == 1:
        panels = [axes_for(ax, 4.6, 3.2)]
    else:
        panels = new_panels(len(shown), 2 if len(shown) in (2, 4) else PANELS_PER_ROW, 2.3, 1.4)
    rows = stratified_sample(fit.assigned, MOST_ROWS, FEWEST_ROWS_PER_CLASS)
    assigned = fit.assigned[rows]
    # A small class is sampled more densely, so each of its rows stands for fewer.
    weight = np.bincount(fit.assigned)[assigned] / np.bincount(assigned)[assigned]
    data = Observations(fit.data.X[np.ix_(rows, shown)], assigned, weight)
    fitted = data if fit.sample is None else _simulate(fit, shown)

    drawn: set[int] = set()
    for at, (panel, j, name) in enumerate(zip(panels, shown, fit.feature_names(shown), strict=True)):
        reach = tame_range(fit.profile, j)
        drawn |= _draw_feature(fit, j, data.column(at, *reach), fitted.column(at, *reach), panel)
        panel.set_xlabel(name, fontsize="small", **style.PLAIN_TEXT)
    codes, names = sorted(drawn, key=lambda code: (code < 0, code)), style.names_of(fit.classes)
    handles = [panels[0].plot([], [], **_line_of(fit, code))[0] for code in codes]
    owner: Any = panels[0] if len(panels) == 1 else panels[0].figure
    style.add_legend(owner, handles, [OTHER_NAMES.get(code) or names[code] for code in codes])
    return finish(owner)


def _simulate(fit: Fitted, shown: Ints) -> Observations:
    X, classes = fit.simulate(shown, SIMULATED_ROWS)
    return Observations(X, classes, np.ones(len(X)))


def _draw_feature(fit: Fitted, j: int, data: Observations, fitted: Observations, ax: Axes) -> set[int]:
    """Draw one panel, and return what is in it."""
    if not len(data.values):  # a feature that a query lacks
        return set()
    apart = np.flatnonzero((fit.profile.relevance[:, j] >= RELEVANT_FROM) | (len(fit.classes) <= FEW_CLASSES))
    codes, levels = np.intersect1d(apart, fitted.classes).tolist(), fit.data.design.features[j].levels
    if levels is None and len(np.unique(data.values)) > MOST_BARS:
        _draw_curves(fit, codes, data, fitted, ax)
    else:
        _draw_bars(fit, codes, data, fitted, ax, levels)
    return {DATA, *codes, *([] if fit.sample is None else [FITTED])}


def _draw_curves(fit: Fitted, codes: list[int], data: Observations, fitted: Observations, ax: Axes) -> None:
    """A histogram, with each class's part of the density over it."""
    step = float(np.median(np.diff(np.unique(data.values))))  # of rounded values, which must not beat against the bins
    low, high = data.values.min() - step / 2, data.values.max() + step / 2
    width = step * np.ceil((high - low) / np.clip(np.sqrt(len(data.values)) * 1.5, 10, 60) / step)
    edges = low + width * np.arange(np.ceil((high - low) / width) + 1)
    heights = np.histogram(data.values, edges, weights=data.weight)[0] / width
    ax.stairs(heights, edges, fill=True, color=PALE, linewidth=0)

    edges = np.linspace(low - (high - low) / 6, high + (high - low) / 6, N_BINS + 1)
    grid, present = (edges[:-1] + edges[1:]) / 2, np.unique(fitted.classes).tolist()
    parts = {code: _smooth(fitted, fitted.classes == code, edges, step) for code in present}
    if fit.sample is not None:
        ax.plot(grid, sum(parts.values()), zorder=3, **_line_of(fit, FITTED))
    for code in codes:
        density, line = parts[code], _line_of(fit, code)
        held = np.flatnonzero(density >= 1e-3 * density.max())
        span = slice(held[0], held[-1] + 1)
        ax.plot(grid[span], density[span], markevery=[int(density[span].argmax())], **line)
        if density.max() < FAINT * heights.max():
            ticks = data.values[data.classes == code][:MOST_TICKS]
            ax.vlines(ticks, 0, 2 * FAINT * heights.max(), color=line["color"], linewidth=0.6)
    top = min(ax.get_ylim()[1], 2 * heights.max())  # a point mass is a spike of any height
    ax.set(ylabel="Density", yticks=[], ylim=(0, top), xlim=(low - (high - low) / 12, high + (high - low) / 12))


def _draw_bars(fit: Fitted, codes: list[int], data: Observations, fitted: Observations, ax: Axes, levels: Any) -> None:
    """A bar for each value, in which the classes lie on top of each other, and a dash at its fitted share."""
    distinct, counts = np.unique(data.values, return_counts=True)
    kept = distinct[np.sort(np.argsort(-counts, kind="stable")[:MOST_BARS])]
    is_at, places, bottom = data.values == kept[:, None], np.arange(len(kept)), np.zeros(len(kept))
    ax.bar(places, is_at @ data.weight, color=PALE)
    for code in codes:
        heights, line = is_at @ (data.weight * (data.classes == code)), _line_of(fit, code)
        ax.bar(places[heights > 0], heights[heights > 0], bottom=bottom[heights > 0], color=line["color"])
        if "marker" in line:
            ax.plot(heights.argmax(), (bottom + heights / 2)[heights.argmax()], markeredgecolor="white", **line)
        bottom += heights
    if fit.sample is not None:
        nearest = np.searchsorted((distinct[:-1] + distinct[1:]) / 2, fitted.values)
        shares = np.bincount(nearest, fitted.weight, len(distinct))[np.searchsorted(distinct, kept)]
        ax.hlines(shares, places - 0.45, places + 0.45, **_line_of(fit, FITTED))
    ticks = style.names_of((f"{value:g}" if levels is None else levels[int(value)] for value in kept), 16)
    style.set_names(ax.xaxis, ticks, **style.slant(ticks, 2.3 / len(ticks)))
    ax.set_ylabel("Share")


def _smooth(rows: Observations, is_member: Bools, edges: Floats, step: float) -> Floats:
    """A binned kernel density of some rows, with Silverman's bandwidth. Its area is their share."""
    values, width = rows.values[is_member], edges[1] - edges[0]
    lower, upper = np.quantile(values, [0.16, 0.84])
    bandwidth = max(1.06 * (upper - lower) / 2 * len(values) ** -0.2, 0.7 * step, width)
    mass = np.histogram(values, edges, weights=rows.weight[is_member])[0]
    return gaussian_filter1d(mass, bandwidth / width, mode="constant") / width


def _line_of(fit: Fitted, code: int) -> dict:
    if code == DATA:
        return {"color": PALE, "linewidth": 7, "solid_capstyle": "butt"}
    if code == FITTED:
        return {"color": style.INK, "linewidth": 0.9}
    line = {"color": style.color_of(code), "linewidth": 1.8, "linestyle": style.dashes(fit.is_new(code))}
    if len(fit.classes) > style.CLASSES_PER_MARKER:
        line |= {"marker": style.marker_of(code, fit.is_new(code)), "markersize": 5}
    return line
