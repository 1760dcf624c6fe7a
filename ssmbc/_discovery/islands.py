"""The second ground for a class: a valley around it, wider than those within the known classes.

An island is a set of rows that a valley parts from all others. A known class may have several, and the distance
from one of them to the rest of its class is a link."""

from collections.abc import Callable, Iterator

import numpy as np

from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._discovery.candidate import Candidate
from ssmbc._discovery.label_gap import GapTest
from ssmbc._discovery.labeling import model_labeling
from ssmbc._discovery.regions import Regions
from ssmbc._numerics.embedding import Embedding, embed
from ssmbc._numerics.kmeans import k_means
from ssmbc._numerics.sampling import split_by
from ssmbc._numerics.separation import SEPARATE, Agglomeration, Separation, separate
from ssmbc._typing import Bools, Floats, Ints

WIDE_APART = 5.0  # standard deviations, for halves that the method saw as one piece: less cuts ragged classes
WRONG_LABELS = 0.1  # of an island's labels: a class with fewer there may owe them to mistakes, and gets no link
TAIL_INDEX = 6  # of the Pareto law of links: more takes the pieces of ragged classes, and less misses far classes


def find_islands(embedding: Embedding, pieces: Ints, rows: Ints, level: float) -> Agglomeration:
    """Return the ``pieces`` of ``rows``, joined wherever no valley parts them at this ``level``."""
    groups = Agglomeration(embedding, split_by(pieces, rows))
    return groups.join(lambda apart, size: size < FEWEST_ROWS or apart.p_value > level)


def cut_apart(z: Floats, rows: Ints, is_one: Callable[[Separation, int], bool]) -> list[Ints]:
    """Return the ``rows`` of ``z``, halved again and again where the halves are not one: a piece may hold two classes.

    Columns with few values are left out, since a step such as that between the sexes is no valley."""
    n_steps = np.count_nonzero(np.diff(np.sort(z[rows], axis=0), axis=0), axis=0)
    is_smooth = n_steps >= 2 * FEWEST_ROWS
    if not is_smooth.any():
        return [rows]
    embedding = embed(z[rows][:, is_smooth])[0]
    is_second = k_means(embedding.points, 2) == 1
    halves = np.flatnonzero(~is_second), np.flatnonzero(is_second)
    size = min(map(len, halves))
    apart = separate(embedding, *halves)
    if size < FEWEST_ROWS or apart.distance < WIDE_APART or is_one(apart, size):
        return [rows]
    return [part for half in halves for part in cut_apart(z, rows[half], is_one)]


def chance_of_piece(distance: float, links: Floats) -> float:
    """Return how many pieces of known classes are expected at this ``distance`` or beyond, given their ``links``.

    A piece lies x times as far out as another with chance x^-TAIL_INDEX."""
    return float(((links / max(distance, 1e-9)) ** TAIL_INDEX).sum())


def chance_of_island(apart: Separation, links: Floats, chance_unlabeled: float) -> float:
    """Return the p-value of an island: that it is none, or that it is a piece of a class that happened to get no label.

    A link of SEPARATE is always counted, since the halves of a flat class lie that far apart."""
    as_piece = chance_unlabeled * chance_of_piece(apart.distance, np.append(links, SEPARATE))
    return min(max(apart.p_value, as_piece), 1)


def measure_links(islands: Agglomeration, shares: Floats) -> Floats:
    """Return the distance from each island with labels to the nearest larger one that shares its main class."""
    n_labels = {name: shares[rows].sum(axis=0) for name, rows in islands.members.items()}
    sizes = {name: len(rows) for name, rows in islands.members.items()}
    links = []
    for name, own in n_labels.items():
        larger = (other for other in sizes if sizes[other] > sizes[name])
        kin = [other for other in larger if n_labels[other][own.argmax()] > WRONG_LABELS * n_labels[other].sum()]
        if own.any() and kin:
            links.append(islands.closest(name, kin)[1].distance)
    return np.array(links)


def weigh_islands(
    islands: Agglomeration, links: Floats, classes: Ints, shares: Floats, counted: Bools
) -> Iterator[Candidate]:
    """Yield each island that has no label as a candidate."""
    labeled = shares.sum(axis=1) > 0
    known = [name for name, rows in islands.members.items() if labeled[rows].any()]
    for name, rows in islands.members.items():
        if name in known:
            continue
        region = np.isin(np.arange(len(labeled)), rows).astype(np.float32)
        labeling = model_labeling(islands.embedding, classes, shares, counted, region)
        log_ratio = GapTest(Regions(region[None], np.zeros(1)), labeled, labeling).evidence[0]
        chance_unlabeled = np.exp(-max(log_ratio, 0))  # a p-value, by Markov's inequality
        apart = islands.closest(name, known)[1]
        yield Candidate(rows, chance_of_island(apart, links, chance_unlabeled), "apart")
