"""The dot plot of each class's markers."""

import numpy as np

from ssmbc._data.labels import Markers
from ssmbc._report.plots import style
from ssmbc._report.plots.figure import Axes, axes_for, finish
from ssmbc._report.plots.fitted import Fitted, find_names
from ssmbc.exceptions import OptionError

MOST_SHOWN, MOST_PER_CLASS = 40, 5
CELL = 0.24  # inches
LARGEST_DOT = 190.0  # in square points, which fills a cell
SHOWN_SHARES = (0.1, 0.5, 1.0)


def plot_markers(fit: Fitted, ax: "Axes | None", features: Markers) -> Axes:
    """Classes × markers. A dot's area is the share of rows that are not 0, and its shade is the class's mean."""
    names, contrasts = fit.markers()
    n_classes = len(fit.classes)
    if features is None:
        count = int(np.clip(MOST_SHOWN // n_classes, 1, MOST_PER_CLASS))
        shown = np.concatenate([contrasts.best(code, count) for code in range(n_classes)])
    else:
        shown = find_names(features, names, "is no numeric feature")
    if not len(shown):
        raise OptionError("There is no marker to show. It takes two classes and a numeric feature, or features=.")

    mean = contrasts.mean[:, shown]
    low = np.fmin.reduce(mean, initial=0)
    shade = (mean - low) / np.maximum(np.fmax.reduce(mean) - low, 1e-300)
    width, height = max(CELL * len(shown), 1.5), max(CELL * n_classes, 1.6)
    ax = axes_for(ax, width, height)
    y, x = np.indices(mean.shape)
    sizes, shade = LARGEST_DOT * np.nan_to_num(contrasts.share_nonzero[:, shown]), np.nan_to_num(shade)
    dots = ax.scatter(x, y, sizes, shade, cmap=style.shades(), vmin=0, vmax=1, edgecolors=style.GRAY, lw=0.5)
    ax.set(xlim=(-0.6, len(shown) - 0.4), ylim=(n_classes - 0.4, -0.6))
    style.mark_classes(ax, map(fit.is_new, range(n_classes)))
    rows, columns = style.names_of(fit.classes), style.names_of(names[at] for at in shown)
    style.finish_grid(ax, dots, rows, columns, (width, height), "Mean, over the highest")
    keys = [style.key("o", style.GRAY, LARGEST_DOT * share) for share in SHOWN_SHARES]
    style.add_legend(ax, keys, [f"{share:.0%} not 0" for share in SHOWN_SHARES], gap=0.75)
    return finish(ax)
