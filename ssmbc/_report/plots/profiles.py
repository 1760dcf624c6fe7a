"""The profile plot of latent class analysis: a line for each class, across the features."""

from typing import Any, NamedTuple

import numpy as np

from ssmbc._data.labels import Markers
from ssmbc._describe.directions import MOST_LEVELS, rank_features
from ssmbc._describe.marginals import Marginals
from ssmbc._report.plots import style
from ssmbc._report.plots.figure import Axes, axes_for, finish
from ssmbc._report.plots.fitted import Fitted
from ssmbc._typing import Floats, Ints

MOST_PLACES = 40  # along the axis, unless the user names the features
PLACE_INCHES = 0.26
MARGIN = 0.04  # of the range of the values, above and below it


class Stretch(NamedTuple):
    """Places along the axis that each class's line joins."""

    names: list[str]
    values: Floats  # classes x places


def plot_profiles(fit: Fitted, ax: "Axes | None", features: Markers) -> Axes:
    """The probabilities of the flags and of each category's levels, and then the numbers' standardized means."""
    marginals = fit.marginals()
    shown = _choose_features(fit, marginals) if features is None else fit.find_features(features)
    numbers = shown[~marginals.has_levels[shown]]
    stretches = _probabilities(fit, marginals, shown[marginals.has_levels[shown]])
    n_probabilities = sum(len(stretch.names) for stretch in stretches)
    names = style.names_of([*(name for one in stretches for name in one.names), *fit.data.design.names[numbers]])
    width = max(PLACE_INCHES * len(names), 4.4)
    ax = axes_for(ax, width, 3.2)

    if n_probabilities:
        ax.set(ylabel="Probability", ylim=(-MARGIN, 1 + MARGIN))
    if len(numbers):
        stretches.append(Stretch(names[n_probabilities:], _place_means(marginals, numbers, ax, n_probabilities)))
    handles = _draw_lines(fit, stretches, ax)
    style.set_names(ax.xaxis, names, fontsize="small", **style.slant(names, width / len(names)))
    ax.set(xlim=(-0.5, len(names) - 0.5), xlabel=f"Feature{fit.scope(len(shown))}")
    is_mixed = 0 < n_probabilities < len(names)
    style.add_legend(ax, handles, style.names_of(fit.classes), gap=0.6 if is_mixed else 0)
    return finish(ax)


def _choose_features(fit: Fitted, marginals: Marginals) -> Ints:
    """As many of the most telling ones as there is room for, in the table's order."""
    n_levels = np.bincount(marginals.feature, minlength=len(marginals.has_levels))
    n_places = np.where(n_levels > 2, np.minimum(n_levels, MOST_LEVELS), 1)
    ranked = rank_features(fit.profile)
    return np.sort(ranked[n_places[ranked].cumsum() <= MOST_PLACES])


def _probabilities(fit: Fitted, marginals: Marginals, features: Ints) -> list[Stretch]:
    """One stretch for the second levels of all flags, and one for the commonest levels of each other feature."""
    flags, others = [], []
    for j in features:
        levels = marginals.levels_of(j)
        if len(levels) > 2:
            commonest = np.argsort(-marginals.counts[:, levels].sum(axis=0), kind="stable")[:MOST_LEVELS]
            others.append(levels[np.sort(commonest)])
        else:
            flags.append(levels[-1])
    design, probability = fit.data.design, marginals.probability
    return [
        Stretch(design.name_levels(marginals.feature[levels], marginals.value[levels]), probability[:, levels])
        for levels in ([np.array(flags)] if flags else []) + others
    ]


def _place_means(marginals: Marginals, numbers: Ints, ax: Axes, first_place: int) -> Floats:
    """The heights of the standardized means. After any probabilities, they get a scale of their own on the right."""
    overall = marginals.pool(np.ones((1, len(marginals.mean)), dtype=bool))
    z = ((marginals.mean - overall.mean) / np.where(overall.sd > 0, overall.sd, 1))[:, numbers]
    title = "Mean, in SDs from that of all rows"
    middle, unit = 0.0, 1.0
    if first_place:
        middle, unit = 0.5, 0.5 / np.nanmax(np.abs(z), initial=1)
        there_and_back: Any = (lambda y: (y - middle) / unit, lambda z: middle + unit * z)
        ax.secondary_yaxis("right", functions=there_and_back).set_ylabel(title)
        ax.axvline(first_place - 0.5, color=style.INK, linewidth=0.8)
    else:
        ax.set_ylabel(title)
    ax.hlines(middle, first_place - 0.5, first_place + len(numbers) - 0.5, color=style.GRAY, linewidth=0.8, zorder=0)
    return middle + unit * z


def _draw_lines(fit: Fitted, stretches: list[Stretch], ax: Axes) -> list[Any]:
    """Draw each class's line, with a break between the stretches, and return the lines."""
    ends = np.cumsum([len(stretch.names) for stretch in stretches])
    places = np.insert(np.arange(ends[-1], dtype=float), ends[:-1], np.nan)
    heights = np.insert(np.hstack([stretch.values for stretch in stretches]), ends[:-1], np.nan, axis=1)
    for end in ends[:-1]:
        ax.axvline(end - 0.5, color=style.GRAY, linewidth=0.5, zorder=0)
    lines = []
    for code, values in enumerate(heights):
        look: dict[str, Any] = {"color": style.color_of(code), "marker": style.marker_of(code, fit.is_new(code))}
        lines += ax.plot(places, values, linewidth=1.5, markersize=5, **look)
    return lines
