"""The rows in two dimensions, by class and by uncertainty."""

from typing import Any, NamedTuple

import numpy as np

from ssmbc._data.labels import Markers
from ssmbc._describe.directions import (
    FEWEST_ROWS_PER_CLASS,
    MOST_ROWS,
    Discriminants,
    as_points,
    name_column,
    telling_features,
)
from ssmbc._numerics.sampling import stratified_sample
from ssmbc._report.plots import style
from ssmbc._report.plots.figure import Axes, axes_for, finish
from ssmbc._report.plots.fitted import Fitted
from ssmbc._typing import Floats, Ints

MOST_ARROWS = 6
ARROW_ROOM = (0.6, 0.13)  # in correlations: what the name at a tip takes
FULL_SIZE_ROWS = 500  # with more rows than this, the points shrink
LEVEL_INCHES = 0.17
MOST_NAMED_LEVELS = 60
SHOWN_UNCERTAINTIES = (0.0, 0.1, 0.3, 0.5)


class Coordinate(NamedTuple):
    """Where the rows lie along one axis. With ``categories``, they are scattered about 0, 1, ..."""

    values: Floats
    title: str
    categories: list[str] | None = None


def plot_classification(fit: Fitted, ax: "Axes | None", features: Markers) -> Axes:
    """Each row in its class's color. Labeled rows have a black edge, and new classes are triangles."""
    return finish(_scatter(fit, ax, *_place(fit, features), by_uncertainty=False))


def plot_uncertainty(fit: Fitted, ax: "Axes | None", features: Markers) -> Axes:
    """The same, with each row as large as it is uncertain."""
    return finish(_scatter(fit, ax, *_place(fit, features), by_uncertainty=True))


def plot_directions(fit: Fitted, ax: "Axes | None", features: Markers) -> Axes:
    """The same on the first two discriminant directions, with an arrow for each of some features."""
    chosen, found = None if features is None else fit.find_features(features), _discriminate(fit)
    axes = _along(fit, found)
    ax = _scatter(fit, ax, found.rows, axes, by_uncertainty=False)
    if len(axes) == 2:
        _draw_arrows(fit, ax, found.rows, axes, chosen)
    return finish(ax)


def _scatter(fit: Fitted, ax: "Axes | None", rows: Ints, axes: list[Coordinate], by_uncertainty: bool) -> Axes:
    """A single axis is drawn against the class."""
    jitter = np.random.default_rng(1).uniform(-0.3, 0.3, len(rows))
    x, y, *_ = *axes, Coordinate(fit.assigned[rows] + jitter, "", style.names_of(fit.classes))
    ax = axes_for(ax, max(4.4, LEVEL_INCHES * len(x.categories or ())), max(4, LEVEL_INCHES * len(y.categories or ())))
    style.add_legend(ax, *draw_points(fit, ax, rows, x, y, by_uncertainty))
    return ax


def draw_points(
    fit: Fitted, ax: Axes, rows: Ints, x: Coordinate, y: Coordinate, by_uncertainty: bool = False, scale: float = 1
) -> tuple[list[Any], list[str]]:
    """Draw the rows, at this ``scale`` of their usual area, and return the handles and names for a legend."""
    is_labeled, assigned = fit.data.labels.codes[rows] >= 0, fit.assigned[rows]
    scale *= np.sqrt(min(FULL_SIZE_ROWS / len(rows), 1))
    sizes = scale * (_size_of(1 - fit.posterior[rows].max(axis=1)) if by_uncertainty else np.full(len(rows), 28.0))

    names = style.names_of(fit.classes)
    keys = [(style.marker_of(code, fit.is_new(code)), style.color_of(code), "none", 40.0) for code in range(len(names))]
    if is_labeled.any():
        names, keys = [*names, "labeled row"], [*keys, ("o", "white", "black", 40.0)]
    for level in SHOWN_UNCERTAINTIES if by_uncertainty else ():
        names, keys = [*names, f"uncertainty {level:g}"], [*keys, ("o", style.GRAY, "none", scale * _size_of(level))]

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
    return [style.key(marker, color, size, edge) for marker, color, edge, size in keys], names


def _size_of(uncertainty: Any) -> Any:
    return 9 + 300 * uncertainty


def _place(fit: Fitted, features: Markers) -> tuple[Ints, list[Coordinate]]:
    """The rows to draw: on the user's embedding, on one or two features, or on two discriminant directions."""
    n_features = fit.data.X.shape[1]
    if fit.embedding is not None:
        return np.arange(len(fit.embedding)), [Coordinate(fit.embedding[:, at], f"Embedding {at + 1}") for at in (0, 1)]
    if features is None and n_features > 2:
        found = _discriminate(fit)
        return found.rows, _along(fit, found)
    rows = stratified_sample(fit.assigned, MOST_ROWS, FEWEST_ROWS_PER_CLASS)
    chosen = np.arange(n_features) if features is None else fit.find_features(features, most=2)
    rng, coordinates = np.random.default_rng(0), []
    for j, name in zip(chosen, fit.feature_names(chosen), strict=True):
        values, levels = fit.data.X[rows, j], fit.data.design.features[j].levels
        if levels is None or len(levels) > MOST_NAMED_LEVELS:
            coordinates.append(Coordinate(values, name))
        else:
            coordinates.append(Coordinate(values + rng.uniform(-0.3, 0.3, len(rows)), name, style.names_of(levels)))
    return rows, coordinates


def _discriminate(fit: Fitted) -> Discriminants:
    return Discriminants.of(fit.data.X, fit.assigned, fit.profile, fit.data.design.is_categorical)


def _along(fit: Fitted, found: Discriminants) -> list[Coordinate]:
    """The first two directions, each titled with the features that go most with it."""
    points, coordinates = found.points, []
    for number, direction in enumerate(found.directions.T[:2], start=1):
        values = points.values @ direction
        leading = list(dict.fromkeys(points.feature[np.argsort(-np.abs(values @ points.values), kind="stable")]))[:2]
        title = "Spread within the classes"
        if number < len(np.unique(found.assigned)) and (total := found.separation.sum()) > 0:
            title = f"Direction {number}: {found.separation[number - 1] / total:.0%} of the separation"
        names = ", ".join(style.names_of(fit.data.design.names[leading], 24))
        coordinates.append(Coordinate(values, f"{title}\n({names})"))
    return coordinates


def _draw_arrows(fit: Fitted, ax: Axes, rows: Ints, axes: list[Coordinate], features: Ints | None) -> None:
    """From the center, each as long as its feature's correlations with the axes. One of 1 nears the edge."""
    shown = telling_features(fit.profile, MOST_ARROWS) if features is None else features
    points = as_points(fit.data.X[rows], fit.assigned[rows], fit.profile, shown, fit.data.design.is_categorical)
    places = np.column_stack([axis.values for axis in axes])
    tips = points.values.T @ (places - places.mean(axis=0)) / len(rows) / np.maximum(places.std(axis=0), 1e-12)
    drawn: dict[int, Floats] = {}
    for at in np.argsort(-np.hypot(*tips.T), kind="stable"):
        is_clear = all((np.abs(tips[at] - tip) > ARROW_ROOM).any() for tip in drawn.values())
        if features is not None or (is_clear and len(drawn) < MOST_ARROWS):
            drawn[at] = tips[at]
    names = style.names_of(
        (name_column(fit.data.design.features[points.feature[at]], points.level[at]) for at in drawn), 20
    )
    arrow = {"arrowstyle": "<-", "color": style.INK, "shrinkA": 0, "shrinkB": 0, "relpos": (0.5, 0.5)}
    box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "edgecolor": "none", "alpha": 0.8}
    for name, tip in zip(names, drawn.values(), strict=True):
        look = {"ha": "center", "va": "center", "size": "small", "bbox": box, "arrowprops": arrow, **style.PLAIN_TEXT}
        ax.annotate(name, (0.5, 0.5), tuple(0.5 + 0.42 * tip), "axes fraction", "axes fraction", **look)
