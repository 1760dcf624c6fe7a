"""The second ground for a class: a valley around it, wider than those within the known classes."""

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
from ssmbc._numerics.separation import SEPARATE, Groups, Separation, separate
from ssmbc._typing import Bools, Floats, Ints

WIDE_APART = 5.0  # standard deviations, for halves that the method saw as one piece: less cuts ragged classes
RAGGED = 6  # a piece of a class lies x times as far out as another with chance x^-RAGGED: less misses far classes


def find_islands(embedding: Embedding, pieces: Ints, rows: Ints, level: float) -> Groups:
    """The ``pieces`` of ``rows``, joined wherever no valley parts them at this ``level``."""
    return Groups(embedding, split_by(pieces, rows)).join(
        lambda apart, size: size < FEWEST_ROWS or apart.p_value > level
    )


def cut_apart(z: Floats, rows: Ints, is_one: Callable[[Separation, int], bool]) -> list[Ints]:
    """The ``rows`` of ``z``, halved again and again where the halves are not one: a piece may hold two classes.

    Columns with few values are left out, since a step such as that between the sexes is no valley."""
    is_smooth = np.count_nonzero(np.diff(np.sort(z[rows], axis=0), axis=0), axis=0) >= 2 * FEWEST_ROWS
    if not is_smooth.any():
        return [rows]
    embedding = embed(z[rows][:, is_smooth])[0]
    halves = split_by(k_means(embedding.points, 2), np.arange(len(rows)))
    if len(halves) < 2 or (size := min(map(len, halves))) < FEWEST_ROWS:
        return [rows]
    if (apart := separate(embedding, *halves)).distance < WIDE_APART or is_one(apart, size):
        return [rows]
    return [part for half in halves for part in cut_apart(z, rows[half], is_one)]


def chance_of_piece(distance: float, links: Floats) -> float:
    """How often a class has a piece this far out, if such ``links`` part the pieces of the known ones."""
    return float(((links / max(distance, 1e-9)) ** RAGGED).sum())


def chance_of_island(apart: Separation, links: Floats, chance_unlabeled: float) -> float:
    """The p-value of an island: that it is none, or that it is a piece of a class that happened to get no label."""
    return min(max(apart.p_value, chance_unlabeled * chance_of_piece(apart.distance, np.append(links, SEPARATE))), 1)


def measure_links(islands: Groups, shares: Floats) -> Floats:
    """The distance from each island with labels to the nearest larger one that has labels of its main class."""
    counts = {name: shares[rows].sum(axis=0) for name, rows in islands.members.items()}
    links = []
    for name, count in counts.items():
        larger = (other for other, rows in islands.members.items() if len(rows) > len(islands.members[name]))
        if count.any() and (
            kin := [other for other in larger if counts[other][count.argmax()] > counts[other].sum() / 10]
        ):
            links.append(islands.closest(name, kin)[1].distance)
    return np.array(links)


def weigh_islands(islands: Groups, links: Floats, classes: Ints, shares: Floats, counted: Bools) -> Iterator[Candidate]:
    """Each island that has no label."""
    labeled = shares.sum(axis=1) > 0
    known = [name for name, rows in islands.members.items() if labeled[rows].any()]
    for name, rows in islands.members.items():
        if name not in known:
            region = np.isin(np.arange(len(labeled)), rows).astype(np.float32)
            labeling = model_labeling(islands.embedding, classes, shares, counted, region)
            evidence = GapTest(Regions(region[None], np.zeros(1)), labeled, labeling).evidence[0]
            apart = islands.closest(name, known)[1]
            yield Candidate(rows, chance_of_island(apart, links, np.exp(-max(evidence, 0))), "apart")
