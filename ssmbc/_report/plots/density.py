"""Each class's distribution on a feature, against the background."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ssmbc._data.labels import Markers
from ssmbc._describe.directions import rank_features, tame_range
from ssmbc._describe.profile import RELEVANT_FROM
from ssmbc._report.plots import style
from ssmbc._report.plots.fitted import Fitted
from ssmbc._typing import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FEWEST_PANELS, MOST_PANELS, PANELS_PER_ROW = 6, 12, 3
MOST_BARS = 10  # numbers with no more distinct values get bars, as do so many of the commonest categories
N_BINS = 600
BACKGROUND = -1


def plot_density(fit: Fitted, ax: "Axes | None", features: Markers) -> "Axes | Figure":
    """A panel for each feature. A class that stands apart on it has a curve, and the others are pooled in gray."""
    if features is None:
        n_relevant = np.count_nonzero(fit.profile.relevance.max(axis=0) >= RELEVANT_FROM)
        n_panels = min(np.clip(len(fit.classes), FEWEST_PANELS, MOST_PANELS), max(n_relevant, 1))
        shown = rank_features(fit.profile)[: n_panels if ax is None else 1]
    else:
        shown = fit.find_features(features, most=None if ax is None else 1)
    names = [*style.names_of(fit.classes), "background"]
    if ax is not None or len(shown) == 1:
        panels = [style.axes_for(ax, 5.2 + style.legend_room(names), 3.8)]
        owner: Axes | Figure = panels[0]
    else:
        n_columns = 2 if len(shown) in (2, 4) else PANELS_PER_ROW
        n_rows = -(-len(shown) // n_columns)
        owner = style.new_figure(3 * n_columns + style.legend_room(names), max(2.2 * n_rows, 3.4))
        panels = [style.open_frame(owner.add_subplot(n_rows, n_columns, at + 1)) for at in range(len(shown))]

    drawn: set[int] = set()
    for panel, j, name in zip(panels, shown, fit.feature_names(shown), strict=True):
        drawn |= _draw_feature(fit, j, panel)
        panel.set_xlabel(name, **style.PLAIN_TEXT)
    codes = sorted(drawn, key=lambda code: code % len(names))
    handles = [panels[0].plot([], [], **_line_of(fit, code))[0] for code in codes]
    style.add_legend(owner, handles, [names[code] for code in codes])
    return owner


def _draw_feature(fit: Fitted, j: int, ax: "Axes") -> set[int]:
    """Draw one panel, and return the classes in it."""
    values, levels = fit.data.X[:, j], fit.data.design.features[j].levels
    low, high = tame_range(fit.profile, j)
    rows = np.flatnonzero((values >= low) & (values <= high))
    is_own = fit.profile.relevance[:, j] >= RELEVANT_FROM
    weights = {BACKGROUND: fit.posterior[rows] @ ~is_own}
    weights |= {code: fit.posterior[rows, code] for code in np.flatnonzero(is_own).tolist()}
    weights = {code: weight for code, weight in weights.items() if weight.sum() >= 0.5}
    distinct, position, counts = np.unique(values[rows], return_inverse=True, return_counts=True)
    if levels is None and len(distinct) > MOST_BARS:
        for code, weight in weights.items():
            grid, density = _smooth(values[rows], weight)
            if code == BACKGROUND:
                ax.fill_between(grid, density, color=style.GRAY, alpha=0.6, linewidth=0)
            else:
                ax.plot(grid, density, **_line_of(fit, code))
        ax.set(ylabel="Density", yticks=[], ylim=(0, None))
        return set(weights)

    kept, width = np.sort(np.argsort(-counts, kind="stable")[:MOST_BARS]), 0.8 / len(weights)
    for at, (code, weight) in enumerate(weights.items()):
        shares = np.bincount(position, weight)[kept] / weight.sum()
        ax.bar(np.arange(len(kept)) - 0.4 + at * width, shares, width, align="edge", color=_line_of(fit, code)["color"])
    ticks = style.names_of((f"{value:g}" if levels is None else levels[int(value)] for value in distinct[kept]), 16)
    style.set_names(ax.xaxis, ticks, **style.slant(ticks, 2.4 / len(ticks)))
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
    return {"color": style.color_of(code), "linewidth": 1.8, "linestyle": (0, (3, 1)) if fit.is_new(code) else "-"}
