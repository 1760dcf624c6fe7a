"""The known classes as a yardstick: how far their own pieces lie apart.

An island is a set of rows that a valley parts from all others. A known class may have several, and the distance
from one of them to the rest of its class is a link."""

from collections.abc import Callable

import numpy as np

from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._numerics.embedding import Embedding
from ssmbc._numerics.sampling import split_by
from ssmbc._numerics.separation import SEPARATE, Agglomeration, Separation
from ssmbc._typing import Floats, Ints

WRONG_LABELS = 0.1  # of an island's labels: a class with fewer there may owe them to mistakes, and gets no link
SMALLEST = 9  # times smaller than the usual class, from which a group need lie no further off: more misses small ones
TAIL_INDEX = 6  # of the Pareto law of links: more takes the pieces of ragged classes, and less misses far classes


def find_islands(embedding: Embedding, pieces: Ints, rows: Ints, level: float) -> Agglomeration:
    """Return the ``pieces`` of ``rows``, joined wherever no valley parts them at this ``level``."""
    groups = Agglomeration(embedding, split_by(pieces, rows))
    return groups.join(lambda apart, size: size < FEWEST_ROWS or apart.p_value > level)


def scale_for_size(size: int, usual_size: float) -> float:
    """Return how many times as far a group must lie, for being smaller than the usual class.

    Known classes have many small, outlying pieces, and few large ones."""
    return float(np.clip(usual_size / size, 1, SMALLEST) ** 0.25)


def chance_of_piece(distance: float, links: Floats) -> float:
    """Return how many pieces of known classes are expected at this ``distance`` or beyond, given their ``links``.

    A piece lies x times as far out as another with chance x^-TAIL_INDEX."""
    return float(((links / max(distance, 1e-9)) ** TAIL_INDEX).sum())


def chance_of_island(apart: Separation, links: Floats, chance_unlabeled: float) -> float:
    """Return the p-value of an island: that it is none, or that it is a piece of a class that happened to get no label.

    A link of SEPARATE is always counted, since the halves of a flat class lie that far apart."""
    as_piece = chance_unlabeled * chance_of_piece(apart.distance, np.append(links, SEPARATE))
    return min(max(apart.p_value, as_piece), 1)


def measure_links(
    islands: Agglomeration, shares: Floats, has_labels: Callable[[Ints], bool]
) -> list[tuple[float, int]]:
    """Return each labeled island's distance to the nearest larger one that shares its main class, and its size."""
    n_labels = {name: shares[rows].sum(axis=0) for name, rows in islands.members.items()}
    sizes = {name: len(rows) for name, rows in islands.members.items()}
    links = []
    for name, own in n_labels.items():
        larger = (other for other in sizes if (sizes[other], other) > (sizes[name], name))
        kin = [other for other in larger if n_labels[other][own.argmax()] > WRONG_LABELS * n_labels[other].sum()]
        if kin and has_labels(islands.members[name]):
            links.append((islands.closest(name, kin)[1].distance, sizes[name]))
    return links
