"""Rows that share an animal or a batch share its quirks. A new class must be more than such a quirk."""

from typing import NamedTuple

import numpy as np

from ssmbc._discovery.candidate import Candidate
from ssmbc._discovery.geometry import Cloud, evenly
from ssmbc._discovery.islands import SEPARATE, chance_of_piece
from ssmbc._discovery.regions import FEWEST_ROWS, STARTS
from ssmbc._discovery.separation import Groups, separate, split_by
from ssmbc._typing import Bools, Floats, Ints

ONE_GROUP = 0.8  # a candidate with more of its rows in one group is that group, and some strays
MOST_LINKS = 40  # more measure the quirks better, for their share of the time


class Blocks(NamedTuple):
    """Codes for each row: its set of copies or replicates, and its group and batch if there are any."""

    units: Ints
    groups: Ints | None = None
    batches: Ints | None = None

    def take(self, rows: Ints | slice) -> "Blocks":
        """Those of some rows."""
        return Blocks(self.units[rows], *(None if codes is None else codes[rows] for codes in self[1:]))


def review(
    cloud: Cloud, classes: Ints, labeled: Bools, found: list[Candidate], blocks: Blocks, alpha: float
) -> list[Candidate]:
    """The candidates, with each accepted one tested again by groups and by batches. ``classes`` are for every row."""
    for ground, block in (("batch", blocks.batches), ("group", blocks.groups)):
        if block is None or not (accepted := [one.rows for one in found if one.accepted]):
            continue
        known = np.setdiff1d(np.arange(len(block)), np.concatenate(accepted))
        chances = iter(_chances(cloud, split_by(classes, known), labeled, accepted, block, ground == "group"))
        found = [_judge(one, next(chances), ground, block, alpha) if one.accepted else one for one in found]
    return found


def _judge(candidate: Candidate, chance: float, ground: str, block: Ints, alpha: float) -> Candidate:
    if ground == "group" and np.bincount(block[candidate.rows]).max() > ONE_GROUP * len(candidate.rows):
        return candidate._replace(p_value=1.0, ground="one_group", accepted=False)
    candidate = candidate._replace(p_value=max(candidate.p_value, min(chance, 1)))
    return candidate if chance <= alpha else candidate._replace(ground=ground, accepted=False)


def _chances(
    cloud: Cloud, classes: list[Ints], labeled: Bools, candidates: list[Ints], block: Ints, is_drawn: bool
) -> list[float]:
    """For each candidate: the chance that its blocks lie so far from a class, and that it gets no label in them.

    A group ``is_drawn`` for labeling by chance. A batch has no labels by design, so that proves nothing."""
    if not labeled.any():
        return [0.0] * len(candidates)
    known, n_blocks = np.concatenate(classes), block.max() + 1
    n_labels, n_rows = (np.bincount(block[known], weight, n_blocks) for weight in (labeled[known], None))
    n_bare = np.count_nonzero(np.bincount(block) * (n_labels == 0))
    bare = n_bare / (n_bare + np.count_nonzero(n_labels)) if is_drawn else 1.0
    groups, chances = Groups(cloud, classes + candidates), []
    found = [groups.closest(len(classes) + at, list(range(len(classes)))) for at in range(len(candidates))]
    for rows, (nearest, apart) in zip(candidates, found, strict=True):
        if apart.distance <= SEPARATE and not is_drawn:  # it will fail, and shows how far a batch moves a class
            classes[nearest] = np.append(classes[nearest], rows)
    links = _links(cloud, classes, block)
    for rows, (_, (distance, *_)) in zip(candidates, found, strict=True):
        counts = np.bincount(block[rows], minlength=n_blocks)
        # A block with a few strays holds no part of the candidate.
        is_held = counts > counts @ counts / len(rows) / 10
        # Any unlabeled groups can be picked out by their quirks, but those cancel, and leave them near a class.
        is_picked = len(links) > 0 and distance < np.median(links)
        by_block = np.where(n_labels > 0, (1 - n_labels / np.maximum(n_rows, 1)) ** counts, 1 if is_picked else bare)
        unlabeled = by_block[is_held].prod()
        chances.append(unlabeled * (min(chance_of_piece(distance, links), STARTS) if distance > SEPARATE else STARTS))
    return chances


def _links(cloud: Cloud, classes: list[Ints], block: Ints) -> Floats:
    """How far each block of a known class lies from the rest of it. The largest is the class itself."""
    pairs = [
        (cell, np.setdiff1d(rows, cell))
        for rows in classes
        for cell in sorted(split_by(block, rows), key=len)[:-1]
        if len(cell) >= 2 * FEWEST_ROWS
    ]
    return np.array([separate(cloud, *pairs[at]).distance for at in evenly(len(pairs), MOST_LINKS)])
