"""The dot plot of each class's markers."""

import numpy as np

from ssmbc._data import did_you_mean
from ssmbc._data.labels import Markers, as_list
from ssmbc._report.plots import style
from ssmbc._report.plots.figure import Axes, axes_for, finish
from ssmbc._report.plots.fitted import Fitted
from ssmbc.exceptions import OptionError

MOST_SHOWN, MOST_PER_CLASS = 40, 5
CELL = 0.24  # inches
LARGEST_DOT = 190.0  # in square points, which fills a cell
SHOWN_SHARES = (0.1, 0.5, 1.0)


def plot_markers(fit: Fitted, ax: "Axes | None", features: Markers) -> Axes:
    """Classes × markers. A dot's area is the share of rows that are not 0, and its shade is the class's mean."""
    from matplotlib.colors import LinearSegmentedColormap

    names, contrasts = fit.markers()
    n_classes = len(fit.classes)
    if features is None:
        count = int(np.clip(MOST_SHOWN // n_classes, 1, MOST_PER_CLASS))
        shown = np.concatenate([contrasts.best(code, count) for code in range(n_classes)])
    else:
        positions = {str(name): at for at, name in enumerate(names)}
        for name in (name for name in as_list(features) if str(name) not in positions):
            raise OptionError(f"features names {name!r}, which is no numeric feature.{did_you_mean(name, positions)}")
        shown = np.array([positions[str(name)] for name in as_list(features)], dtype=np.int64)
    if not len(shown):
        raise OptionError("There is no marker to show. It takes two classes and a numeric feature, or features=.")

    mean = contrasts.mean[:, shown]
    low = np.fmin.reduce(mean, initial=0)
    shade = (mean - low) / np.maximum(np.fmax.reduce(mean) - low, 1e-300)
    width, height = max(CELL * len(shown), 1.5), max(CELL * n_classes, 1.6)
    ax = axes_for(ax, width, height)
    y, x = np.indices(mean.shape)
    shades = LinearSegmentedColormap.from_list("means", ["#F4F4F4", "#33404D"])
    sizes = LARGEST_DOT * np.nan_to_num(contrasts.share_nonzero[:, shown])
    dots = ax.scatter(x, y, sizes, np.nan_to_num(shade), cmap=shades, vmin=0, vmax=1, edgecolors=style.GRAY, lw=0.5)
    for code in range(n_classes):
        ax.plot(-1, code, markersize=8, color=style.color_of(code), marker=style.marker_of(code, fit.is_new(code)))

    labels = style.names_of(names[at] for at in shown)
    style.set_names(ax.xaxis, labels, fontsize="small", **style.slant(labels, width / len(shown)))
    style.set_names(ax.yaxis, style.names_of(fit.classes), fontsize="small")
    ax.set(xlim=(-1.6, len(shown) - 0.4), ylim=(n_classes - 0.4, -0.6))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    bar = ax.inset_axes((1 + 0.1 / width, 1 - 1.6 / height, 0.12 / width, 1.6 / height))
    ax.figure.colorbar(dots, cax=bar, label="Mean, over the highest", ticks=[0, 1])
    keys = [style.key("o", style.GRAY, LARGEST_DOT * share) for share in SHOWN_SHARES]
    style.add_legend(ax, keys, [f"{share:.0%} not 0" for share in SHOWN_SHARES], gap=0.75)
    return finish(ax)
