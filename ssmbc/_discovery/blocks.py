"""Rows that share an animal or a batch share its quirks. A new class must be more than such a quirk."""

import numpy as np

from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._data.dependence import Blocks
from ssmbc._discovery.candidate import Candidate
from ssmbc._discovery.islands import chance_of_piece
from ssmbc._discovery.regions import STARTS
from ssmbc._numerics.embedding import Embedding
from ssmbc._numerics.sampling import evenly, split_by
from ssmbc._numerics.separation import SEPARATE, Groups, separate
from ssmbc._typing import Bools, Floats, Ints

ONE_GROUP = 0.8  # a candidate with more of its rows in one group is that group, and some strays
STRAYS = 0.1  # of the rows that a candidate's usual block holds: a block with fewer is no evidence for it
MOST_LINKS = 40  # more measure the quirks better, for their share of the time


def review(
    embedding: Embedding, classes: Ints, labeled: Bools, found: list[Candidate], blocks: Blocks, alpha: float
) -> list[Candidate]:
    """The candidates, with each accepted one tested again by batches and by groups. ``classes`` are for every row."""
    found = refuse_single_groups(found, blocks.groups)
    for ground, block in (("batch", blocks.batches), ("group", blocks.groups)):
        if block is None or not (accepted := [at for at, one in enumerate(found) if one.accepted]):
            continue
        members = [found[at].rows for at in accepted]
        known = split_by(classes, np.setdiff1d(np.arange(len(block)), np.concatenate(members)))
        chances = _chances(embedding, known, labeled, members, block, ground == "group", blocks.unlike)
        for at, chance in zip(accepted, chances, strict=True):
            one = found[at]._replace(p_value=max(found[at].p_value, min(chance, 1)))
            found[at] = one if chance <= alpha else one._replace(ground=ground, accepted=False)
    return found


def refuse_single_groups(found: list[Candidate], groups: Ints | None) -> list[Candidate]:
    """A new list of the candidates, in which one that is a single group's rows is a lead for that reason."""
    return [
        one._replace(p_value=1.0, ground="one_group", accepted=False)
        if groups is not None and np.bincount(groups[one.rows]).max() > ONE_GROUP * len(one.rows)
        else one
        for one in found
    ]


def _chances(
    embedding: Embedding,
    classes: list[Ints],
    labeled: Bools,
    members: list[Ints],
    block: Ints,
    is_drawn: bool,
    unlike: float,
) -> list[float]:
    """For each candidate: the chance that its blocks lie so far from a class, and that it gets no label in them.

    A group ``is_drawn`` for labeling by chance. A batch has no labels by design, so that proves nothing."""
    known, n_blocks = np.concatenate(classes), block.max() + 1
    n_labels, n_rows = (np.bincount(block[known], weight, n_blocks) for weight in (labeled[known], None))
    n_bare = np.count_nonzero(np.bincount(block) * (n_labels == 0))
    bare = n_bare / (n_bare + np.count_nonzero(n_labels)) if is_drawn else 1.0
    groups, chances = Groups(embedding, classes + members), []
    found = [groups.closest(len(classes) + at, list(range(len(classes)))) for at in range(len(members))]
    for rows, (nearest, apart) in zip(members, found, strict=True):
        if apart.distance <= SEPARATE and not is_drawn:  # it will fail, and shows how far a batch moves a class
            classes[nearest] = np.append(classes[nearest], rows)
    links = np.sqrt(np.maximum(_links(embedding, classes, block) ** 2 - unlike**2, 0))
    for rows, (nearest, (distance, *_)) in zip(members, found, strict=True):
        counts = np.bincount(block[rows], minlength=n_blocks)
        # Any unlabeled groups can be picked out by their quirks, but those cancel, and leave them near a class.
        is_picked = len(links) > 0 and distance < np.median(links)
        by_block = np.where(n_labels > 0, (1 - n_labels / np.maximum(n_rows, 1)) ** counts, 1 if is_picked else bare)
        # One that has taken the place of its nearest class may be all of that class, however far its batch has put it.
        has_replaced = not is_drawn and np.count_nonzero(counts[block[classes[nearest]]]) < FEWEST_ROWS
        far = chance_of_piece(distance, np.append(links, SEPARATE * has_replaced))
        far = min(far, STARTS) if distance > SEPARATE else STARTS
        chances.append(far * by_block[counts > STRAYS * counts @ counts / len(rows)].prod())
    return chances


def _links(embedding: Embedding, classes: list[Ints], block: Ints) -> Floats:
    """How far each block of a known class lies from the rest of it. The largest is the class itself."""
    pairs = [
        (cell, np.setdiff1d(rows, cell))
        for rows in classes
        for cell in sorted(split_by(block, rows), key=len)[:-1]
        if len(cell) >= 2 * FEWEST_ROWS
    ]
    return np.array([separate(embedding, *pairs[at]).distance for at in evenly(len(pairs), MOST_LINKS)])
