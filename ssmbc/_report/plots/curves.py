"""Features that lie in order along an axis, as a spectrum's wavelengths do, drawn as curves."""

import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd

from ssmbc._data import ModelData
from ssmbc._describe.directions import MOST_FEATURES
from ssmbc._describe.profile import RELEVANT_FROM
from ssmbc._report.plots import style
from ssmbc._report.plots.figure import Axes, axes_for, finish
from ssmbc._report.plots.fitted import Fitted
from ssmbc._typing import Floats, Ints

_NUMBERED = re.compile(r"(\D*?)((?:(?<![^\W_])-)?\d+(?:[.,]\d+)?)(\D*|\D+-1\W*)")  # the last as in 1650 cm-1
# The share of all features that must lie on the axis, since the curves show no others.
MOST = 0.9
# Numbered columns are a curve if neighbors correlate this well. Spectra pass 0.99; genes and pixels stay under 0.7.
SMOOTH = 0.9
SAMPLED_ROWS = 500
STRIP_INCHES, MEANS_INCHES = 0.3, 1.8


class Ordered(NamedTuple):
    """Some features, their rising places on an axis, and their names with the number left out."""

    features: Ints
    places: Floats
    pattern: str


def find_order(data: ModelData) -> Ordered | None:
    """The axis that the features' names give, if there is one and they are too many to name one by one.

    Names such as ``402 nm``, ``404 nm`` give one. So do ``x1``, ``x2``, but only if the rows are smooth along it.
    """
    families = defaultdict(list)
    for j, name in enumerate(data.design.names):
        if (found := _NUMBERED.fullmatch(str(name))) and data.design.features[j].levels is None:
            families[found[1], found[3]].append((float(found[2].replace(",", ".")), j))
    (before, after), members = max(families.items(), key=lambda item: len(item[1]), default=(("", ""), []))
    if len(members) <= max(MOST_FEATURES, MOST * len(data.design.names)):
        return None
    places, features = map(np.array, zip(*sorted(members), strict=True))
    steps = np.diff(places)
    step = np.median(steps)
    counts_up = step == 1 and places[0] < MOST_FEATURES
    is_scale = not counts_up and np.mean(np.abs(steps - step) < step / 2) >= MOST
    if is_scale or _correlate_neighbors(data.X[:: -(-len(data.X) // SAMPLED_ROWS), features]) >= SMOOTH:
        return Ordered(features, places, f"{before}…{after}" if before or after else "")
    return None


def plot_curves(fit: Fitted, ax: "Axes | None", order: Ordered) -> Axes:
    """The classes' means, and a strip for each class: its distance from the others, on its relevant bands."""
    n_classes, x = len(fit.classes), order.places
    strip = max(STRIP_INCHES, min(2.4 / n_classes, 0.8))
    top = MEANS_INCHES / strip  # on the y axis, a strip is 1 high
    ax = axes_for(ax, 6.4, MEANS_INCHES + strip * n_classes)
    means = fit.profile.mean[:, order.features]
    effects = _distances(means, fit.profile.sd[:, order.features])
    means = (means - np.nanmin(means)) / (np.nanmax(means) - np.nanmin(means) or 1)
    largest = np.abs(effects).max(axis=1)
    edges = np.r_[x[0], (x[1:] + x[:-1]) / 2, x[-1]]
    for code in range(n_classes):
        color, level = style.color_of(code), -code
        curve = level + 0.45 * effects[code] / (largest[code] or 1)
        ax.plot(x, 0.7 + (top - 0.3) * means[code], color=color, linewidth=1, linestyle=style.dashes(fit.is_new(code)))
        is_relevant = fit.profile.relevance[code, order.features] >= RELEVANT_FROM
        starts, stops = edges[np.flatnonzero(np.diff(np.r_[False, is_relevant, False]))].reshape(-1, 2).T
        bands = list(zip(starts, stops - starts, strict=True))
        ax.broken_barh(bands, (level - 0.47, 0.94), color=color, alpha=0.3, linewidth=0)
        ax.plot(x, curve, color=style.INK, linewidth=0.8)
    ax.hlines(-np.arange(n_classes), x[0], x[-1], color=style.GRAY, linewidth=0.6, zorder=1)
    names = [f"{name} (±{most:.1f})" for name, most in zip(style.names_of(fit.classes), largest, strict=True)]
    ax.set_yticks([0.5 + top / 2, *-np.arange(n_classes)], ["class means", *names], size="small", **style.PLAIN_TEXT)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    is_falling = order.features[0] > order.features[-1]  # as wavenumbers are written
    ax.set(xlim=x[[-1, 0] if is_falling else [0, -1]], ylim=(0.5 - n_classes, 0.5 + top))
    title = " ".join(["Feature", *style.names_of([order.pattern])]).strip() + fit.scope(len(x))
    ax.set_xlabel(
        f"{title}\nEach class's distance from the others, in sd. Relevant bands are shaded.", **style.PLAIN_TEXT
    )
    return finish(ax)


def _distances(means: Floats, sds: Floats) -> Floats:
    """Each class's mean less the mean of the others', in pooled sd. An effect would jump where its background does."""
    centered = np.ma.masked_invalid(means).anom(axis=0) * len(means) / max(len(means) - 1, 1)
    return (centered / np.ma.sqrt((np.ma.masked_invalid(sds) ** 2).mean(axis=0))).filled(0)


def _correlate_neighbors(X: Floats) -> float:
    """The median correlation of a column with the next, over the rows that have both."""
    return float(pd.DataFrame(X[:, :-1]).corrwith(pd.DataFrame(X[:, 1:])).fillna(0).median())
