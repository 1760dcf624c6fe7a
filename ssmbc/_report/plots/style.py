"""What all plots share: each class's color and marker, and names that stay text."""

from collections.abc import Iterable, Sequence
from typing import Any

from ssmbc._report.plots.figure import Axes, Figure
from ssmbc._report.table import printable
from ssmbc._report.text import shorten

# Okabe and Ito's colors for color-blind readers, without black, and then five darker ones.
PALETTE = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442"),
    *("#332288", "#882255", "#999933", "#663300", "#AA4499"),
)
INK, GRAY = "#222222", "#BBBBBB"
KNOWN_MARKERS, NEW_MARKERS = "osDPXph*", "^v<>"
CLASSES_PER_MARKER = 7
NAME_WIDTH = 28
LEGEND_ROWS = 23
LETTER_INCHES = 0.083  # with its share of the gap between names
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}


def color_of(position: int) -> str:
    """The color of a class or a method, by its position."""
    return PALETTE[position % len(PALETTE)]


def marker_of(position: int, is_new: bool = False) -> str:
    """New classes are triangles. The shape changes along with the colors, since no twelve colors suit every eye."""
    if is_new:
        return NEW_MARKERS[position // len(PALETTE) % len(NEW_MARKERS)]
    return KNOWN_MARKERS[position // CLASSES_PER_MARKER % len(KNOWN_MARKERS)]


def dashes(is_new: bool) -> Any:
    """The line style of a class's curve."""
    return (0, (3, 1)) if is_new else "-"


def names_of(names: Iterable[object], width: int = NAME_WIDTH) -> list[str]:
    """Names on one line each. Long ones lose their middle, and are numbered if only that told them apart."""
    whole = [printable(name) for name in names]
    for room in (width, 2 * width):
        short = shorten(whole, room)
        if all(len(name) <= room for name in short):
            return short
    return [f"{shorten([name], width)[0]} [{at}]" if len(name) > width else name for at, name in enumerate(whole, 1)]


def key(marker: str, color: str, size: float = 40, edge: str = "none") -> Any:
    """A point for a legend. ``size`` is as in a scatter plot."""
    from matplotlib.lines import Line2D

    return Line2D([], [], linestyle="none", marker=marker, markersize=size**0.5, color=color, markeredgecolor=edge)


def add_legend(owner: "Axes | Figure", handles: Sequence[Any], names: Sequence[str], gap: float = 0) -> None:
    """A legend to the right of the whole Figure, or of the Axes with a ``gap`` of so many inches."""
    from matplotlib.transforms import ScaledTranslation

    place: dict[str, Any] = {"loc": "upper right"}
    if corner := getattr(owner, "transAxes", None):
        corner += ScaledTranslation(gap, 0, owner.figure.dpi_scale_trans)
        place = {"loc": 2, "bbox_to_anchor": (1, 1), "bbox_transform": corner}
    # The names go in afterward, since matplotlib hides one that starts with an underscore.
    legend = owner.legend(
        handles, ["."] * len(names), frameon=False, fontsize="small", ncols=-(-len(names) // LEGEND_ROWS), **place
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, **PLAIN_TEXT)


def shades() -> Any:
    """The color map for values from 0 to 1. It is gray, since colors stand for classes."""
    from matplotlib.colors import LinearSegmentedColormap

    return LinearSegmentedColormap.from_list("shades", ["#F4F4F4", "#33404D"])


def finish_grid(
    ax: Axes, shaded: Any, rows: list[str], columns: list[str], size: tuple[float, float], meaning: str
) -> None:
    """Name the rows and columns of a grid of this ``size`` in inches, and give the ``meaning`` of its shades."""
    width, height = size
    set_names(ax.yaxis, rows, fontsize="small")
    set_names(ax.xaxis, columns, fontsize="small", **slant(columns, width / len(columns)))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    bar = ax.inset_axes((1 + 0.1 / width, 1 - min(2 / height, 1), 0.12 / width, min(2 / height, 1)))
    ax.figure.colorbar(shaded, cax=bar, label=meaning, ticks=[0, 0.5, 1])


def mark_classes(ax: Axes, are_new: Iterable[bool]) -> None:
    """Each class's marker, to the left of its row in a grid."""
    for code, is_new in enumerate(are_new):
        ax.plot(
            -1, code, markersize=8, scalex=False, scaley=False, color=color_of(code), marker=marker_of(code, is_new)
        )
    ax.set_xlim(left=-1.5)


def set_names(axis: Any, names: Sequence[str], **style: Any) -> None:
    """A tick for each name at 0, 1, ..."""
    axis.set_ticks(range(len(names)), names, **PLAIN_TEXT, **style)


def slant(names: Sequence[str], room: float) -> dict[str, Any]:
    """The style of names along a horizontal axis that gives each ``room`` inches."""
    is_crowded = LETTER_INCHES * max(map(len, names), default=0) > room
    return {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
