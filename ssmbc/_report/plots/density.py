"""Each class's distribution on a feature, against the background."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ssmbc._data.labels import Markers
from ssmbc._data.thinning import thin_rows
from ssmbc._describe.directions import rank_features, tame_range
from ssmbc._describe.profile import RELEVANT_FROM
from ssmbc._report.plots import style
from ssmbc._report.plots.curves import find_order
from ssmbc._report.plots.figure import axes_for, finish, new_panels
from ssmbc._report.plots.fitted import Fitted
from ssmbc._typing import Floats, Ints

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FEWEST_PANELS, MOST_PANELS, PANELS_PER_ROW = 6, 12, 3
MOST_BARS = 10  # numbers with no more distinct values get bars, as do so many of the commonest categories
N_BINS = 600
MOST_ROWS, FEWEST_ROWS_PER_CLASS = 20_000, 2_000  # with more rows, a curve hardly changes
BACKGROUND = -1


def plot_density(fit: Fitted, ax: "Axes | None", features: Markers) -> "Axes | Figure":
    """A panel for each feature. A class that stands apart on it has a curve, and the others are pooled in gray."""
    if features is None:
        n_relevant = np.count_nonzero(fit.profile.relevance.max(axis=0) >= RELEVANT_FROM)
        n_panels = min(np.clip(len(fit.classes), FEWEST_PANELS, MOST_PANELS), max(n_relevant, 1))
        shown = rank_features(fit.profile)[: n_panels if ax is None else 1]
        shown = np.sort(shown) if find_order(fit.data) else shown
    else:
        shown = fit.find_features(features, most=None if ax is None else 1)
    names = [*style.names_of(fit.classes), "background"]
    if ax is not None or len(shown) == 1:
        panels = [axes_for(ax, 4.6, 3.2)]
    else:
        panels = new_panels(len(shown), 2 if len(shown) in (2, 4) else PANELS_PER_ROW, 2.3, 1.4)
    rows = thin_rows(fit.assigned, MOST_ROWS, FEWEST_ROWS_PER_CLASS)
    assigned = fit.assigned[rows]
    # A small class is sampled more densely, so each of its rows stands for fewer.
    shares = fit.posterior[rows] * (np.bincount(fit.assigned)[assigned] / np.bincount(assigned)[assigned])[:, None]

    drawn: set[int] = set()
    for panel, j, name in zip(panels, shown, fit.feature_names(shown), strict=True):
        drawn |= _draw_feature(fit, j, rows, shares, panel)
        panel.set_xlabel(name, fontsize="small", **style.PLAIN_TEXT)
    codes = sorted(drawn, key=lambda code: code % len(names))
    handles = [panels[0].plot([], [], **_line_of(fit, code))[0] for code in codes]
    owner: Any = panels[0] if len(panels) == 1 else panels[0].figure
    style.add_legend(owner, handles, [names[code] for code in codes])
    return finish(owner)


def _draw_feature(fit: Fitted, j: int, rows: Ints, shares: Floats, ax: "Axes") -> set[int]:
    """Draw one panel, and return the classes in it."""
    values, levels = fit.data.X[rows, j], fit.data.design.features[j].levels
    low, high = tame_range(fit.profile, j)
    is_tame = (values >= low) & (values <= high)
    values, shares = values[is_tame], shares[is_tame]
    is_own = fit.profile.relevance[:, j] >= RELEVANT_FROM
    weights = {BACKGROUND: shares @ ~is_own}
    weights |= {code: shares[:, code] for code in np.flatnonzero(is_own).tolist()}
    weights = {code: weight for code, weight in weights.items() if weight.sum() >= 0.5}
    distinct, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    if levels is None and len(distinct) > MOST_BARS:
        for code, weight in weights.items():
            grid, density = _smooth(values, weight)
            if code == BACKGROUND:
                ax.fill_between(grid, density, color=style.GRAY, alpha=0.6, linewidth=0)
            else:
                ax.plot(grid, density, markevery=[int(density.argmax())], **_line_of(fit, code))
        ax.set(ylabel="Density", yticks=[], ylim=(0, None))
        return set(weights)

    kept, width = np.sort(np.argsort(-counts, kind="stable")[:MOST_BARS]), 0.8 / len(weights)
    for at, (code, weight) in enumerate(weights.items()):
        heights, line = np.bincount(position, weight)[kept] / weight.sum(), _line_of(fit, code)
        places, is_seen = np.arange(len(kept)) - 0.4 + (at + 0.5) * width, heights > 0.005
        ax.bar(places[is_seen], heights[is_seen], width, color=line["color"])
        if "marker" in line:
            ax.plot(places[heights.argmax()], heights.max() + 0.06, **line)
    ticks = style.names_of((f"{value:g}" if levels is None else levels[int(value)] for value in distinct[kept]), 16)
    style.set_names(ax.xaxis, ticks, **style.slant(ticks, 2.3 / len(ticks)))
    ax.set_ylabel("Share")
    return set(weights)


def _smooth(values: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """A binned kernel density with Silverman's bandwidth, on a grid that spans the rows of some weight."""
    held = values[weight >= 0.01 * weight.max()]
    lower, upper = np.quantile(values, [0.16, 0.84], weights=weight, method="inverted_cdf")
    bandwidth = max(1.06 * (upper - lower) / 2 * weight.sum() ** -0.2, np.ptp(values) / 300)
    edges = np.linspace(held.min() - 3 * bandwidth, held.max() + 3 * bandwidth, N_BINS + 1)
    step = (edges[-1] - edges[0]) / N_BINS
    mass = gaussian_filter1d(np.histogram(values, edges, weights=weight)[0], bandwidth / step, mode="constant")
    return edges[:-1] + step / 2, mass / (weight.sum() * step)


def _line_of(fit: Fitted, code: int) -> dict:
    if code == BACKGROUND:
        return {"color": style.GRAY, "linewidth": 7, "solid_capstyle": "butt"}
    line = {"color": style.color_of(code), "linewidth": 1.8, "linestyle": style.dashes(fit.is_new(code))}
    if len(fit.classes) > style.CLASSES_PER_MARKER:
        line |= {"marker": style.marker_of(code, fit.is_new(code)), "markersize": 5}
    return line
