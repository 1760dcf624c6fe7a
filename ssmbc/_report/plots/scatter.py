"""The rows in two dimensions, by class and by uncertainty."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ssmbc._data.labels import Markers
from ssmbc._data.thinning import thin_rows
from ssmbc._describe.directions import MOST_FEATURES, as_points, find_directions, telling_features
from ssmbc._report.plots import style
from ssmbc._report.plots.figure import axes_for, finish
from ssmbc._report.plots.fitted import Fitted
from ssmbc._typing import Floats, Ints

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_ROWS = 10_000
FEWEST_ROWS_PER_CLASS = 200
FULL_SIZE_ROWS = 500  # with more rows than this, the points shrink
LEVEL_INCHES = 0.17
MOST_NAMED_LEVELS = 60
SHOWN_UNCERTAINTIES = (0.0, 0.1, 0.3, 0.5)


class Coordinate(NamedTuple):
    """Where the rows lie along one axis. With ``categories``, they are scattered about 0, 1, ..."""

    values: Floats
    title: str
    categories: list[str] | None = None


def plot_classification(fit: Fitted, ax: "Axes | None", features: Markers) -> "Axes":
    """Each row in its class's color. Labeled rows have a black edge, and new classes are triangles."""
    return _scatter(fit, ax, features, by_uncertainty=False)


def plot_uncertainty(fit: Fitted, ax: "Axes | None", features: Markers) -> "Axes":
    """The same, with each row as large as it is uncertain."""
    return _scatter(fit, ax, features, by_uncertainty=True)


def _scatter(fit: Fitted, ax: "Axes | None", features: Markers, by_uncertainty: bool) -> "Axes":
    rows = thin_rows(fit.assigned, MOST_ROWS, FEWEST_ROWS_PER_CLASS)
    x, y = _place(fit, rows, features)
    is_labeled, assigned = fit.data.labels.codes[rows] >= 0, fit.assigned[rows]
    scale = np.sqrt(min(FULL_SIZE_ROWS / len(rows), 1))
    sizes = scale * (_size_of(1 - fit.posterior[rows].max(axis=1)) if by_uncertainty else np.full(len(rows), 28.0))

    names = style.names_of(fit.classes)
    keys = [(style.marker_of(code, fit.is_new(code)), style.color_of(code), "none", 40.0) for code in range(len(names))]
    if is_labeled.any():
        names, keys = [*names, "labeled row"], [*keys, ("o", "white", "black", 40.0)]
    for level in SHOWN_UNCERTAINTIES if by_uncertainty else ():
        names, keys = [*names, f"uncertainty {level:g}"], [*keys, ("o", style.GRAY, "none", scale * _size_of(level))]
    ax = axes_for(ax, max(4.4, LEVEL_INCHES * len(x.categories or ())), max(4, LEVEL_INCHES * len(y.categories or ())))

    for code, (marker, color, _, _) in enumerate(keys[: len(fit.classes)]):
        for is_edged in (False, True):
            at = (assigned == code) & (is_labeled == is_edged)
            edge = {"edgecolors": "black", "linewidths": 0.9 * np.sqrt(scale) * is_edged, "zorder": 1 + is_edged}
            if at.any():
                ax.scatter(x.values[at], y.values[at], sizes[at], color, marker=marker, alpha=0.8, **edge)
    for axis, (_, title, categories) in ((ax.xaxis, x), (ax.yaxis, y)):
        axis.set_label_text(title, **style.PLAIN_TEXT)
        if categories is not None:
            room = 4.4 / len(categories) if axis is ax.xaxis else np.inf
            style.set_names(axis, categories, fontsize="small", **style.slant(categories, room))
    if (n_shown := np.count_nonzero(np.isfinite(x.values + y.values))) < len(fit.assigned):
        ax.set_title(f"{n_shown:,} of {len(fit.assigned):,} rows", loc="right", fontsize="small")
    handles = [style.key(marker, color, size, edge) for marker, color, edge, size in keys]
    style.add_legend(ax, handles, names)
    return finish(ax)


def _size_of(uncertainty: Any) -> Any:
    return 9 + 300 * uncertainty


def _place(fit: Fitted, rows: Ints, features: Markers) -> list[Coordinate]:
    """Two features, one feature against the class, or the first two discriminant directions."""
    n_features = fit.data.X.shape[1]
    if features is None and n_features > 2:
        return _discriminate(fit, rows)
    chosen = np.arange(n_features) if features is None else fit.find_features(features, most=2)
    rng, coordinates = np.random.default_rng(0), []
    for j, name in zip(chosen, fit.feature_names(chosen), strict=True):
        values, levels = fit.data.X[rows, j], fit.data.design.features[j].levels
        if levels is None or len(levels) > MOST_NAMED_LEVELS:
            coordinates.append(Coordinate(values, name))
        else:
            coordinates.append(Coordinate(values + rng.uniform(-0.3, 0.3, len(rows)), name, style.names_of(levels)))
    strips = Coordinate(fit.assigned[rows] + rng.uniform(-0.3, 0.3, len(rows)), "", style.names_of(fit.classes))
    return [*coordinates, strips][:2]


def _discriminate(fit: Fitted, rows: Ints) -> list[Coordinate]:
    """Only relevant features take part: in enough noise, any classes can be made to look apart."""
    used = telling_features(fit.profile, 2 if len(fit.classes) > 1 else MOST_FEATURES)
    assigned = fit.assigned[rows]
    points, sources = as_points(fit.data.X[rows], assigned, fit.profile, used, fit.data.design.is_categorical)
    directions, separation = find_directions(points, assigned)
    coordinates = []
    for number, direction in enumerate(directions.T[:2], start=1):
        values = points @ direction
        leading = list(dict.fromkeys(sources[np.argsort(-np.abs(values @ points), kind="stable")]))[:2]
        title = "Spread within the classes"
        if number < len(np.unique(assigned)) and separation.sum() > 0:
            title = f"Direction {number}: {separation[number - 1] / separation.sum():.0%} of the separation"
        names = ", ".join(style.names_of(fit.data.design.names[leading], 24))
        coordinates.append(Coordinate(values, f"{title}\n({names})"))
    return coordinates
