"""Rows that share an animal or a batch share its random effect. A new class must be more than such an effect.

So a candidate that has passed is tested again, with the block as the unit. Its p-value is

    (the number of blocks of known classes that are expected as far out) * P(it gets no label in its blocks).

The known classes are the yardstick. A link is how far one block of a known class lies from the rest of that class.
"""

import numpy as np

from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._data.dependence import Blocks
from ssmbc._discovery.candidate import Candidate
from ssmbc._discovery.islands import chance_of_piece
from ssmbc._discovery.regions import STARTS
from ssmbc._numerics.embedding import Embedding
from ssmbc._numerics.sampling import evenly, split_by
from ssmbc._numerics.separation import SEPARATE, Agglomeration, Separation, held_out_positions, separate
from ssmbc._typing import Bools, Floats, Ints

ONE_GROUP = 0.8  # a candidate with more of its rows in one group is that group, and some strays
STRAYS = 0.1  # of the rows that a candidate's usual block holds: a block with fewer is no evidence for it
VALLEY = 0.01  # the p-value of a valley that shows a group to be no tail
MOST_LINKS = 40  # more measure the blocks' effects better, for their share of the time


def review(
    embedding: Embedding, classes: Ints, labeled: Bools, found: list[Candidate], blocks: Blocks, alpha: float
) -> list[Candidate]:
    """Return the candidates, the accepted ones tested again by batches and by groups. ``classes`` are for every row."""
    found = refuse_single_groups(found, blocks.groups)
    for ground, block in (("batch", blocks.batches), ("group", blocks.groups)):
        accepted = [at for at, one in enumerate(found) if one.accepted]
        if block is None or not accepted:
            continue
        new = [found[at].rows for at in accepted]
        known = split_by(classes, np.setdiff1d(np.arange(len(block)), np.concatenate(new)))
        if ground == "batch":
            p_values = _test_batches(embedding, known, new, labeled, blocks, alpha)
        else:
            p_values = _test_groups(embedding, known, new, labeled, block)
        for at, p_value in zip(accepted, p_values, strict=True):
            one = found[at]._replace(p_value=max(found[at].p_value, min(p_value, 1)))
            found[at] = one if p_value <= alpha else one._replace(ground=ground, accepted=False)
    return found


def refuse_single_groups(found: list[Candidate], groups: Ints | None) -> list[Candidate]:
    """Return a new list of the candidates, in which one that is a single group's rows is a lead for that reason."""
    return [
        one._replace(p_value=1.0, ground="one_group", accepted=False)
        if groups is not None and np.bincount(groups[one.rows]).max() > ONE_GROUP * len(one.rows)
        else one
        for one in found
    ]


def measure_move(embedding: Embedding, parent: Ints, rows: Ints, batch: Ints) -> float:
    """Return how far their main batch must have moved the class ``parent``, if these ``rows`` are a part of it.

    On the axis that parts the two, the rows' median is at some quantile of the class in that batch. The move is from
    the same quantile in the other batches, in standard deviations. So for the tail of a class it is that class's own
    move, however far out the tail lies, and for a whole class it is the whole distance. Rows that a valley parts from
    the class in their own batch are no tail of it."""
    main = np.bincount(batch[rows]).argmax()
    is_elsewhere = batch[parent] != main
    if not is_elsewhere.any():
        return np.inf
    of_parent, of_rows = np.split(held_out_positions(embedding, parent, rows), [len(parent)])
    in_batch = np.append(of_parent[~is_elsewhere], of_rows[batch[rows] == main])
    median = np.median(of_rows)
    is_tail = separate(embedding, parent[~is_elsewhere], rows).p_value > VALLEY
    origin = np.quantile(of_parent[is_elsewhere], np.mean(in_batch < median) if is_tail else 0.5)
    sd = np.sqrt((of_parent.var() + of_rows.var()) / 2)
    return float(max(median - origin, 0) / max(sd, 1e-9))


def _test_batches(
    embedding: Embedding, known: list[Ints], new: list[Ints], labeled: Bools, blocks: Blocks, alpha: float
) -> list[float]:
    """Return the p-value of each ``new`` class, against a known one that its batch has moved.

    A class that fails was such a move, and shows how far they go. So it is given back, and the rest are tested anew."""
    batch = blocks.batches
    assert batch is not None
    known, rates = list(known), _label_rates(known, labeled, batch)
    parents = [parent for parent, _ in find_nearest(embedding, known, new)]
    pairs = [(known[parent], rows) for parent, rows in zip(parents, new, strict=True)]
    moves = [measure_move(embedding, parent, rows, batch) for parent, rows in pairs]
    # A candidate that has taken the place of its nearest class may be all of that class, whose link is then unseen.
    unseen = [SEPARATE * (np.isin(batch[parent], batch[rows]).sum() < FEWEST_ROWS) for parent, rows in pairs]

    p_values, waiting = np.zeros(len(new)), np.argsort(moves).tolist()
    while waiting:
        links = _batch_links(_measure_links(embedding, known, batch), blocks)
        for at in waiting:
            expected = max(chance_of_piece(moves[at], links), chance_of_piece(moves[at], np.array([unseen[at]])))
            p_values[at] = min(expected, STARTS) * _chance_unlabeled(batch[new[at]], rates, 1.0)
        failed = next((at for at in waiting if p_values[at] > alpha), None)
        if failed is None:
            break
        waiting.remove(failed)
        known[parents[failed]] = np.append(known[parents[failed]], new[failed])
    return p_values.tolist()


def _batch_links(measured: Floats, blocks: Blocks) -> Floats:
    """Return the links that were ``measured`` between batches, as they bear on one more class.

    Rows that were drawn from a model lie off real ones with no batch at all, which is a further link. A shift that was
    fitted to n classes has drawn them in, by Bessel's factor. And if it was fitted to few, they say little of the
    others, so a prior link of SEPARATE fades as n grows."""
    n = len(measured)
    if blocks.is_shifted:
        measured = np.append(measured * np.sqrt(n / max(n - 1, 1)), SEPARATE / (1 + n))
    return np.append(measured, blocks.baseline_distance)


def _test_groups(embedding: Embedding, known: list[Ints], new: list[Ints], labeled: Bools, group: Ints) -> list[float]:
    """Return the p-value of each ``new`` class. The groups that have labels were chosen by chance."""
    rates = _label_rates(known, labeled, group)
    share_unlabeled = np.mean(rates[np.unique(group)] == 0)
    links = _measure_links(embedding, known, group)

    p_values = []
    for rows, (_, apart) in zip(new, find_nearest(embedding, known, new), strict=True):
        # The search can pick out any unlabeled groups by their effects, but those cancel, and leave them near a class.
        is_picked = len(links) > 0 and apart.distance < np.median(links)
        chance = _chance_unlabeled(group[rows], rates, 1.0 if is_picked else share_unlabeled)
        # As many groups may lie as far out as the search has starts, unless the rows are more than a class's tail.
        is_apart = apart.distance > SEPARATE and apart.p_value <= VALLEY
        p_values.append(min(chance_of_piece(apart.distance, links) if is_apart else np.inf, STARTS) * chance)
    return p_values


def _label_rates(known: list[Ints], labeled: Bools, block: Ints) -> Floats:
    """Return the share of each block's known rows that have a label."""
    rows = np.concatenate(known)
    n_blocks = block.max() + 1
    n_labeled = np.bincount(block[rows], labeled[rows], n_blocks)
    return n_labeled / np.maximum(np.bincount(block[rows], minlength=n_blocks), 1)


def _chance_unlabeled(block: Ints, rates: Floats, if_none: float) -> float:
    """Return the chance that rows in these blocks get no label. A block with no label at all counts as ``if_none``."""
    counts = np.bincount(block, minlength=len(rates))
    by_block = np.where(rates > 0, (1 - rates) ** counts, if_none)
    usual_count = counts[block].mean()
    return by_block[counts > STRAYS * usual_count].prod()


def find_nearest(embedding: Embedding, known: list[Ints], new: list[Ints]) -> list[tuple[int, Separation]]:
    """Return each ``new`` class's nearest known one, and their separation."""
    groups = Agglomeration(embedding, known + new)
    return [groups.closest(len(known) + at, list(range(len(known)))) for at in range(len(new))]


def _measure_links(embedding: Embedding, known: list[Ints], block: Ints) -> Floats:
    """Return how far each block of a known class but its largest lies from the rest of it."""
    pairs = [
        (cell, np.setdiff1d(rows, cell))
        for rows in known
        for cell in sorted(split_by(block, rows), key=len)[:-1]
        if len(cell) >= 2 * FEWEST_ROWS
    ]
    return np.array([separate(embedding, *pairs[at]).distance for at in evenly(len(pairs), MOST_LINKS)])
