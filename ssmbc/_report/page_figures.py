"""A fit's plots as images that lie inside the page."""

import io
import threading
import warnings
from collections import defaultdict
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple
from urllib.parse import quote

from ssmbc._describe.directions import rank_features
from ssmbc._report.plots.figure import detached_figures
from ssmbc.exceptions import OptionError

# The topic and the caption of each plot.
PLOTS = {
    "classification": (
        "classes",
        "Each point is a row, seen from where the classes lie farthest apart. Classes that overlap here may still "
        "differ in other directions.",
    ),
    "relevance": ("features", "Where each class stands apart from the others."),
    "density": ("features", "The most telling features: the values of all rows, and each class's part of them."),
    "bic": ("method", "The fits that were compared. The BIC weighs how well a model fits against its size."),
}
MOST_PANELS = 6
POINTS_DPI = 150  # of a scatter's points, which are pixels: a shape for each would take a megabyte
# Text stays text, so that the browser sets any script in a font that has it. The salt fixes the ids in the file.
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "ssmbc", "font.sans-serif": ["DejaVu Sans", "Verdana"]}
_settings_lock = threading.Lock()  # matplotlib's settings and the warning filters belong to the whole process


class Image(NamedTuple):
    """A figure as a data URL, with its width in inches."""

    url: str
    width: float
    caption: str


def draw_figures(results: Any) -> defaultdict[str, list[Image]]:
    """By topic, each plot that the fit has."""
    images = defaultdict(list)
    is_one_step = hasattr(results, "bic_path") and len(results.bic_path) == 1
    with _page_settings():
        for what, (topic, caption) in PLOTS.items():
            is_drawn = not is_one_step if what == "bic" else results._rows.has_sample
            if is_drawn:
                with suppress(OptionError):  # a method with no likelihood has no BIC
                    plot = results.plot(what, features=_choose_features(results, what))
                    images[topic].append(_embed(plot.figure, caption))
    return images


def _choose_features(results: Any, what: str) -> list[Hashable] | None:
    """Left to itself, the density plot has a panel for each class, which is slow to draw and small on a phone."""
    if what != "density" or len(results.classes) <= MOST_PANELS:
        return None
    return results.relevance.columns[rank_features(results._rows.profile)[:MOST_PANELS]].tolist()


@contextmanager
def _page_settings() -> Iterator[None]:
    """Draw the same whatever style the user has set, and without pyplot."""
    import matplotlib.style

    with _settings_lock, matplotlib.style.context(["default", STYLE]), detached_figures(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ .* missing from|Matplotlib currently does not support")
        yield


def _embed(figure: Any, caption: str) -> Image:
    from matplotlib.collections import PathCollection

    for ax in figure.axes:
        for collection in ax.collections:
            collection.set_rasterized(isinstance(collection, PathCollection))
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", dpi=POINTS_DPI, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    drawing = svg.getvalue()
    url = "data:image/svg+xml," + quote(drawing[drawing.index(b"<svg") :], safe=" /=:;,+()")
    return Image(url, figure.get_figwidth(), caption)
