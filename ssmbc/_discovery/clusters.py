"""The classes of a table without labels: its islands, each cut further if it is no single blob."""

import numpy as np

from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._discovery.candidate import Candidate
from ssmbc._discovery.islands import find_islands
from ssmbc._discovery.touching import chance_of_blob, halve, partition, sharpen
from ssmbc._numerics.embedding import Embedding, principal_axes
from ssmbc._numerics.sampling import split_by
from ssmbc._numerics.separation import Groups
from ssmbc._typing import Floats, Ints


def cluster(z: Floats, embedding: Embedding, pieces: Ints, alpha: float, fewest: int, most: int) -> list[Candidate]:
    """From ``fewest`` to ``most`` classes that hold every row."""
    sharp = sharpen(embedding)
    parts, found = partition(sharp, pieces), []
    islands = find_islands(embedding, pieces * (parts.max() + 1) + parts, np.arange(len(z)), alpha / 2)
    for name, members in islands.members.items():
        others = [other for other in islands.members if other != name]
        p_valley = islands.closest(name, others)[1].p_value if others else np.nan
        groups = Groups(embedding, split_by(parts, members))
        cells = list(groups.join(lambda apart, size: size < FEWEST_ROWS or apart.gain < 0).members.values())
        members, cell = np.concatenate(cells), np.repeat(np.arange(len(cells)), list(map(len, cells)))
        p_blob = chance_of_blob(z[members], sharp.take(members), cell) * len(islands.members) if len(cells) > 1 else 1
        if p_blob <= alpha / 2:
            found += [Candidate(rows, 2 * p_blob, "shape", True) for rows in cells]
        else:
            found.append(Candidate(members, 2 * p_valley, "apart" if others else "whole", True))
    if len(found) > most:
        joined = Groups(embedding, [candidate.rows for candidate in found]).join(lambda apart, size: True, most)
        found = [
            found[name] if name < len(found) else Candidate(rows, np.nan, "asked", True)
            for name, rows in joined.members.items()
        ]
    return meet_count(embedding, found, fewest)


def meet_count(embedding: Embedding, found: list[Candidate], fewest: int) -> list[Candidate]:
    """Cut the group with the most scatter in two, until there are ``fewest`` or none can be cut."""
    while 0 < len(found) < fewest:
        scatter = [embedding.points[candidate.rows].var(axis=0).sum() * len(candidate.rows) for candidate in found]
        if max(scatter) < 1e-9:
            break
        rows = found.pop(np.argmax(scatter)).rows
        part = embedding.take(rows)
        side = halve(sharpen(part)) if len(rows) >= 4 * FEWEST_ROWS else 0 * rows
        if not len(rows) / 10 <= side.sum() <= 0.9 * len(rows):  # a few stray rows are no answer to a request
            side = (part.points @ principal_axes(part.points)[:, 0] > 0).astype(np.int64)
        found += [Candidate(rows[side == half], np.nan, "asked", True) for half in (0, 1)]
    return found
