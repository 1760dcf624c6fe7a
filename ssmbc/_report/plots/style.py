"""What all plots share: the figure, each class's color and marker, and names that stay text."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from ssmbc._report.table import printable
from ssmbc._report.text import shorten

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's colors for color-blind readers, without black, and then five darker ones.
PALETTE = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442"),
    *("#332288", "#882255", "#999933", "#663300", "#AA4499"),
)
INK, GRAY = "#222222", "#BBBBBB"
KNOWN_MARKERS, NEW_MARKERS = "osDP", "^v<>"
CLASSES_PER_MARKER = 7
NAME_WIDTH = 28
LEGEND_ROWS = 18
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}


def color_of(position: int) -> str:
    """The color of a class or a method, by its position."""
    return PALETTE[position % len(PALETTE)]


def marker_of(position: int, is_new: bool = False) -> str:
    """New classes are triangles. The shape changes along with the colors, since no twelve colors suit every eye."""
    markers = NEW_MARKERS if is_new else KNOWN_MARKERS
    return markers[position // CLASSES_PER_MARKER % len(markers)]


def names_of(names: Iterable[object], width: int = NAME_WIDTH) -> list[str]:
    """Names on one line each, with the middle of long ones cut out."""
    return shorten([printable(name) for name in names], width)


def new_figure(width: float, height: float) -> "Figure":
    """A pyplot figure of this size in inches."""
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("Plots need matplotlib. Install it with: pip install matplotlib") from error
    return pyplot.figure(figsize=(width, height), layout="constrained")


def axes_for(ax: "Axes | None", width: float, height: float) -> "Axes":
    """The caller's Axes, or those of a new figure."""
    return open_frame(new_figure(width, height).add_subplot()) if ax is None else ax


def open_frame(ax: "Axes") -> "Axes":
    """``ax`` without its top and right edges."""
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def room_for(names: Sequence[str]) -> float:
    """About how many inches the longest name takes."""
    return 0.075 * max(map(len, names), default=0)


def legend_room(names: Sequence[str]) -> float:
    """About how wide ``add_legend`` makes a legend, in inches."""
    return (0.6 + room_for(names)) * _count_columns(names)


def add_legend(owner: "Axes | Figure", handles: Sequence[Any], names: Sequence[str]) -> None:
    """A legend to the right of the Axes, or of the whole Figure."""
    is_figure = owner.figure is owner
    place: dict[str, Any] = {"loc": "outside right upper"} if is_figure else {"loc": 2, "bbox_to_anchor": (1.01, 1)}
    # The names go in afterward, since matplotlib hides one that starts with an underscore.
    legend = owner.legend(
        handles, ["."] * len(names), frameon=False, fontsize="small", ncols=_count_columns(names), **place
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, **PLAIN_TEXT)


def set_names(axis: Any, names: Sequence[str], **style: Any) -> None:
    """A tick for each name at 0, 1, ..."""
    axis.set_ticks(range(len(names)), names, **PLAIN_TEXT, **style)


def slant(names: Sequence[str], room: float) -> dict[str, Any]:
    """The style of names along a horizontal axis that gives each ``room`` inches."""
    return {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if room_for(names) > 0.9 * room else {}


def _count_columns(names: Sequence[str]) -> int:
    return -(-len(names) // LEGEND_ROWS)
