"""Numbers two at a time: a scatter matrix with each class's ellipses, and the contours of the fitted density."""

from itertools import combinations
from typing import Any

import numpy as np

from ssmbc._data.labels import Markers
from ssmbc._describe.directions import FEWEST_ROWS_PER_CLASS, rank_features, tame_range
from ssmbc._numerics.sampling import stratified_sample
from ssmbc._report.plots import style
from ssmbc._report.plots.figure import Axes, Figure, axes_for, finish, new_triangle
from ssmbc._report.plots.fitted import Fitted
from ssmbc._report.plots.scatter import Coordinate, draw_points
from ssmbc._typing import Floats, Ints
from ssmbc.exceptions import OptionError

USUAL_FEATURES, MOST_FEATURES = 5, 10  # the panels grow as their square
MOST_ROWS = 3000
MOST_SIMULATED, FEWEST_SIMULATED = 400_000, 3000  # fewer leave ripples in a contour
FEWEST_ROWS = 3  # that have a covariance
ELLIPSE_SHARES = {0.5: 1.6, 0.95: 0.8}  # of a normal class inside each, with the line's width
CONTOUR_SHARES = {0.25: "#000000", 0.5: "#484848", 0.75: "#808080", 0.95: "#B0B0B0"}  # with the line's color
BLURS = (0.01, 0.04, 0.15, 0.5, 0.95)  # the shares of a class's covariance that its kernel may have
N_BINS = 200
TAIL = 0.002  # of each class, at each end of each feature, that the grid need not cover


def plot_pairs(fit: Fitted, ax: "Axes | None", features: Markers) -> "Axes | Figure":
    """A panel for each pair. The ellipses are the model's, or for a hard method those of each class's own rows."""
    usual, most = (USUAL_FEATURES, MOST_FEATURES) if ax is None else (2, 2)
    shown = _choose_numbers(fit, features, usual, most, "pairs")
    pairs = list(combinations(range(len(shown)), 2))
    panels = [axes_for(ax, 4.4, 4)] if len(pairs) == 1 else new_triangle(len(shown) - 1, 1.7)
    rows, coordinates = _place_rows(fit, shown)
    modeled, classes = _tame(fit, shown, fit.data.X[:, shown]), fit.assigned
    if fit.sample is not None:
        modeled, classes = _simulate(fit, shown)

    for panel, pair in zip(panels, pairs, strict=True):
        x, y = (coordinates[at] for at in pair)
        handles, names = draw_points(fit, panel, rows, x, y, scale=1 if len(pairs) == 1 else 0.3)
        for code, points in _by_class(modeled[:, pair], classes).items():
            for share, width in ELLIPSE_SHARES.items():
                panel.plot(*_ellipse(points, share), color=style.color_of(code), linewidth=width, zorder=3)
        if len(pairs) > 1:
            panel.tick_params(labelsize="x-small")
            panel.set_title("", loc="right")
            panel.label_outer()
            for axis in (panel.xaxis, panel.yaxis):
                axis.label.set_fontsize("small")
    owner: Any = panels[0] if len(pairs) == 1 else panels[0].figure
    for share, width in ELLIPSE_SHARES.items():
        handles += panels[0].plot([], [], color=style.INK, linewidth=width)
        names.append(f"{share:.0%} ellipse")
    style.add_legend(owner, handles, names)
    return finish(owner)


def plot_contours(fit: Fitted, ax: "Axes | None", features: Markers) -> Axes:
    """The rows, under the outlines of the smallest regions that hold some shares of the fitted density."""
    if fit.sample is None:
        raise OptionError(
            'This method has no density, and so no contours. The plot "pairs" has its classes\' ellipses.'
        )
    shown = _choose_numbers(fit, features, 2, 2, "contours")
    rows, (x, y) = _place_rows(fit, shown)
    ax = axes_for(ax, 4.4, 4)
    handles, names = draw_points(fit, ax, rows, x, y, scale=0.6)

    values, codes = _simulate(fit, shown)
    classes = list(_by_class(_unround(values), codes).values())
    ends = np.vstack([np.quantile(points, [TAIL, 1 - TAIL], axis=0) for points in classes])
    room = np.ptp(ends, axis=0) / 12
    edges = np.linspace(ends.min(axis=0) - room, ends.max(axis=0) + room, N_BINS + 1).T
    mass = np.sum([_smooth(points, edges) for points in classes], axis=0)
    descending = np.sort(mass, axis=None)[::-1]
    heights = descending[np.searchsorted(descending.cumsum()[:-1] / mass.sum(), list(CONTOUR_SHARES))]
    centers = (edges[:, :-1] + edges[:, 1:]) / 2
    for height, (share, color) in zip(heights, CONTOUR_SHARES.items(), strict=True):
        ax.contour(*centers, mass.T, [height], colors=color, linewidths=1, zorder=3)
        handles += ax.plot([], [], color=color, linewidth=1)
        names.append(f"{share:.0%} of the density")
    style.add_legend(ax, handles, names)
    return finish(ax)


def _choose_numbers(fit: Fitted, features: Markers, usual: int, most: int, what: str) -> Ints:
    """The features that were named, or the ``usual`` count of the most telling numbers, in the table's order."""
    marginals = fit.marginals()
    is_number = ~marginals.has_levels & (marginals.sd > 0).any(axis=0)
    if features is None:
        ranked = rank_features(fit.profile)
        shown = np.sort(ranked[is_number[ranked]][:usual])
    else:
        shown = fit.find_features(features, most)
    instead = 'The plots "profiles" and "density" take any features.'
    if not is_number[shown].all():
        name = fit.data.design.names[shown[~is_number[shown]][0]]
        raise OptionError(f'The plot "{what}" shows numbers, and {name!r} has levels or does not vary. {instead}')
    if len(set(shown)) < max(len(shown), 2):
        raise OptionError(f'The plot "{what}" needs two different features that are numbers. {instead}')
    return shown


def _place_rows(fit: Fitted, shown: Ints) -> tuple[Ints, list[Coordinate]]:
    rows = stratified_sample(fit.assigned, MOST_ROWS, FEWEST_ROWS_PER_CLASS)
    values = _tame(fit, shown, fit.data.X[np.ix_(rows, shown)])
    return rows, list(map(Coordinate, values.T, fit.feature_names(shown)))


def _simulate(fit: Fitted, shown: Ints) -> tuple[Floats, Ints]:
    values, classes = fit.simulate(shown, MOST_SIMULATED, FEWEST_SIMULATED)
    return _tame(fit, shown, values), classes


def _tame(fit: Fitted, shown: Ints, values: Floats) -> Floats:
    """The values of the features that are shown, with NaN for any that lies far beyond every class."""
    low, high = np.transpose([tame_range(fit.profile, j) for j in shown])
    return np.where((values >= low) & (values <= high), values, np.nan)


def _by_class(points: Floats, classes: Ints) -> dict[int, Floats]:
    """The complete points of each class that has enough."""
    classes = np.where(np.isnan(points).any(axis=1), -1, classes)
    codes = np.flatnonzero(np.bincount(classes + 1)[1:] >= FEWEST_ROWS)
    return {code: points[classes == code] for code in codes.tolist()}


def _ellipse(points: Floats, share: float) -> Floats:
    """The x and y of the outline that holds this share of a normal with the points' mean and covariance."""
    center, sd = points.mean(axis=0), points.std(axis=0)
    correlation = np.prod(points - center, axis=1).mean() / (sd.prod() or 1)
    angle = np.linspace(0, 2 * np.pi, 100)
    outline = np.cos([angle, angle - np.arccos(np.clip(correlation, -1, 1))])
    return center[:, None] + np.sqrt(-2 * np.log1p(-share)) * sd[:, None] * outline


def _unround(values: Floats) -> Floats:
    """Simulated values, spread toward the next ones that rounding allows. A grid of spikes has no contours."""
    steps = [np.median(np.diff(np.unique(column[~np.isnan(column)]))) for column in values.T]
    return values + steps * np.random.default_rng(0).triangular(-1, 0, 1, values.shape)


def _smooth(points: Floats, edges: Floats) -> Floats:
    """A kernel density of one class, as rows in each bin. Its blur is the one under which one half best fits the other.

    That is the widest for a normal class, whose contours then come out as ellipses."""
    in_bins = (points - edges[:, 0]) / (edges[:, 1] - edges[:, 0])
    held_out = _count(in_bins[::2])
    blur = min(BLURS, key=lambda blur: np.square(_blur(in_bins[1::2], blur) - held_out).sum())
    return _blur(in_bins, blur)


def _blur(in_bins: Floats, blur: float) -> Floats:
    """The points are drawn toward their mean, so that a kernel of their own shape gives them back their covariance."""
    from scipy.signal import fftconvolve  # slow to import

    center = in_bins.mean(axis=0)
    counts = _count(center + np.sqrt(1 - blur) * (in_bins - center))
    offsets = np.moveaxis(np.indices((N_BINS + 1,) * 2) - N_BINS // 2, 0, -1)
    precision = np.linalg.inv(blur * np.cov(in_bins.T, ddof=0) + np.eye(2) / 4)
    kernel = np.exp(-np.sum(offsets @ precision * offsets, axis=-1) / 2)
    return np.maximum(fftconvolve(counts, kernel / kernel.sum(), mode="same"), 0)


def _count(in_bins: Floats) -> Floats:
    x, y = in_bins[((in_bins >= 0) & (in_bins < N_BINS)).all(axis=1)].astype(np.int64).T
    return np.bincount(x * N_BINS + y, minlength=N_BINS**2).reshape(N_BINS, N_BINS).astype(float)
