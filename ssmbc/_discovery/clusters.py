"""The classes of a table without labels: its islands, each cut further if it is no single blob."""

import numpy as np

from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._discovery.candidate import Candidate
from ssmbc._discovery.islands import find_islands
from ssmbc._discovery.touching import chance_of_blob, halve, partition, sharpen
from ssmbc._numerics.embedding import Embedding
from ssmbc._numerics.sampling import split_by
from ssmbc._numerics.separation import Agglomeration
from ssmbc._typing import Bools, Floats, Ints

LEAST_HALF = 0.1  # of a group that must be cut in two: a few stray rows are no answer to a request for more classes
FEWEST_FOR_MIXTURE = 20  # rows of such a group: fewer cannot show the shapes of two components


def cluster(z: Floats, embedding: Embedding, pieces: Ints, alpha: float, fewest: int, most: int) -> list[Candidate]:
    """Return from ``fewest`` to ``most`` classes that hold every row.

    Half of ``alpha`` is for the valleys between islands, and the islands share the other half for their shapes."""
    sharp = sharpen(embedding)
    components = partition(sharp, pieces)
    cells = pieces * (components.max() + 1) + components
    islands = find_islands(embedding, cells, np.arange(len(z)), alpha / 2)
    found = []
    for name, island in islands.members.items():
        parts = _distinct_parts(embedding, split_by(components, island))
        rows = np.concatenate(parts)
        if len(parts) > 1:
            part_of = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
            p_value = 2 * len(islands.members) * chance_of_blob(z[rows], sharp.take(rows), part_of)
            if p_value <= alpha:
                found += [Candidate(part, p_value, "shape", accepted=True) for part in parts]
                continue
        others = [other for other in islands.members if other != name]
        if others:
            _, apart = islands.closest(name, others)
            found.append(Candidate(rows, 2 * apart.p_value, "apart", accepted=True))
        else:
            found.append(Candidate(rows, np.nan, "whole", accepted=True))
    return meet_count(embedding, _join_nearest(embedding, found, most), fewest)


def _distinct_parts(embedding: Embedding, parts: list[Ints]) -> list[Ints]:
    """Return the parts, joined where one is too small for a class, or where two are slices of one normal."""
    groups = Agglomeration(embedding, parts).join(lambda apart, size: size < FEWEST_ROWS or apart.gain < 0)
    return list(groups.members.values())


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
        is_second = _cut_in_two(embedding.take(rows))
        found += [Candidate(half, np.nan, "asked", accepted=True) for half in (rows[~is_second], rows[is_second])]
    return found


def _cut_in_two(embedding: Embedding) -> Bools:
    """Return each point's side: in a mixture of two if that has two fair parts, and else on the first axis."""
    if len(embedding.points) >= FEWEST_FOR_MIXTURE:
        is_second = halve(sharpen(embedding)) == 1
        if LEAST_HALF <= is_second.mean() <= 1 - LEAST_HALF:
            return is_second
    return embedding.points[:, 0] > 0
