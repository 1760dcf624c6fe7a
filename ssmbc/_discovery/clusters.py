"""The classes of a table without labels: divide its rows, join what is closely linked, and meet the bounds."""

import numpy as np

from ssmbc._discovery.candidate import Candidate
from ssmbc._discovery.dividing import Division
from ssmbc._discovery.measurement import Measurements
from ssmbc._discovery.regions import link_neighbors
from ssmbc._discovery.touching import cut_in_two
from ssmbc._numerics.discriminant import class_axes
from ssmbc._numerics.embedding import Embedding
from ssmbc._numerics.moments import indicators
from ssmbc._numerics.sampling import split_by
from ssmbc._numerics.separation import Agglomeration
from ssmbc._typing import Floats, Ints

RESOLUTION = 0.35  # of the links that chance would give two groups: with less, classes that overlap are joined
LEAST_SHARE = 0.2  # of all links, that a group counts as having: with less, many small classes are joined


def cluster(
    z: Floats, measured: Measurements, embedding: Embedding, pieces: Ints, alpha: float, fewest: int, most: int
) -> list[Candidate]:
    """Return from ``fewest`` to ``most`` classes that hold every row."""
    found = _join_linked(embedding, Division(z, measured, embedding, pieces, alpha).classes(), max(fewest, 2))
    if len(found) == 1 < fewest <= len(np.unique(pieces)):
        found = [Candidate(rows, np.nan, "asked", accepted=True) for rows in split_by(pieces, np.arange(len(z)))]
        most = fewest
    return meet_count(embedding, _join_nearest(embedding, found, most), fewest)


def _join_linked(embedding: Embedding, found: list[Candidate], fewest: int) -> list[Candidate]:
    """Return the candidates, joined down to ``fewest`` wherever many rows of one have their neighbors in another.

    Given enough rows, no real class passes for one population. Its parts are closely linked, so joining them raises
    the modularity of the graph at this RESOLUTION (Reichardt and Bornholdt 2006). The larger keeps its evidence."""
    if len(found) <= fewest:
        return found
    classes = np.empty(len(embedding.points), dtype=np.int64)
    for code, one in enumerate(found):
        classes[one.rows] = code
    graph = link_neighbors(embedding.along(class_axes(embedding, classes)).points)
    kept = dict(enumerate(found))
    while len(kept) > fewest:
        members = indicators(classes)
        links = members.T @ ((graph + graph.T) @ members)
        degrees = links.sum(axis=1)
        larger_share = np.maximum(np.maximum.outer(degrees, degrees) / degrees.sum(), LEAST_SHARE)
        over_chance = np.triu(links / (np.minimum.outer(degrees, degrees) * larger_share), 1)
        if over_chance.max() < RESOLUTION:
            break
        pair = np.array(list(kept))[list(np.unravel_index(over_chance.argmax(), links.shape))]
        smaller, larger = sorted(pair, key=lambda code: len(kept[code].rows))
        classes[kept.pop(smaller).rows] = larger
        kept[larger] = kept[larger]._replace(rows=np.flatnonzero(classes == larger))
    return list(kept.values())


def _join_nearest(embedding: Embedding, found: list[Candidate], most: int) -> list[Candidate]:
    """Return the candidates, with the nearest two joined until there are at most ``most``."""
    if len(found) <= most:
        return found
    groups = Agglomeration(embedding, [candidate.rows for candidate in found]).join(lambda apart, size: True, most)
    return [
        found[name] if name < len(found) else Candidate(rows, np.nan, "asked", accepted=True)
        for name, rows in groups.members.items()
    ]


def meet_count(embedding: Embedding, found: list[Candidate], fewest: int) -> list[Candidate]:
    """Return the candidates, with the widest cut in two until there are ``fewest`` or none can be cut."""
    while 0 < len(found) < fewest:
        within_ss = [embedding.points[candidate.rows].var(axis=0).sum() * len(candidate.rows) for candidate in found]
        if max(within_ss) < 1e-9:
            break
        rows = found.pop(np.argmax(within_ss)).rows
        is_second = cut_in_two(embedding.take(rows))
        found += [Candidate(half, np.nan, "asked", accepted=True) for half in (rows[~is_second], rows[is_second])]
    return found
