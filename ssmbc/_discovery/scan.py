"""The first ground for a class: a region that lacks labels."""

from collections.abc import Iterator

import numpy as np
from scipy.special import softmax

from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._discovery.candidate import Candidate
from ssmbc._discovery.edge import redraw
from ssmbc._discovery.label_gap import GapTest
from ssmbc._discovery.labeling import Labeling, exposure, model_labeling, rows_per_choice
from ssmbc._discovery.regions import Regions, propose_regions
from ssmbc._numerics.embedding import Embedding
from ssmbc._numerics.separation import separate
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Bools, Floats, Ints

TRUST = 4.5  # the prior log odds that labels are even: more finds more classes that overlap, and more slices


def scan(
    embedding: Embedding, shares: Floats, guess: Floats, pieces: Ints, stands_for: Ints, level: float, threads: Threads
) -> Iterator[Candidate]:
    """Groups that do not overlap, strongest first, given each row's label ``shares`` and a ``guess`` at its class.

    They pass up to the first whose p-value is over ``level``, and their rows then leave the test. One that passes is
    accepted unless it is a slice of a known class."""
    labeled, classes = shares.sum(axis=1) > 0, guess.argmax(axis=1)
    likely = np.where(labeled[:, None], shares, guess)
    regions, step, neighbors = propose_regions(embedding, known := likely.argmax(axis=1), pieces, threads)
    exposed = exposure(stands_for, labeled)
    membership, sizes = regions.membership, regions.membership.sum(axis=1)
    # A region that holds most labels of some class is that class, however few they are.
    is_known = (membership[:, labeled] @ shares[labeled] >= shares.sum(axis=0) / 2).any(axis=1)
    cores = (membership > 0.5).astype(np.float32)
    counted, free, passing = np.ones(len(shares), dtype=bool), ~labeled, True
    is_open, doubt = ~is_known, 0.0
    while (is_open := is_open & (cores @ free.astype(np.float32) >= FEWEST_ROWS)).any():
        if passing:  # the leads after the first share its test
            even = GapTest(regions, labeled, Labeling(counted * exposed, 0 * classes))
            suspect = _strongest(regions, even, is_open)[0]
            labeling = model_labeling(embedding, classes, shares, counted, suspect)
            together = rows_per_choice(neighbors, labeled, (suspect > 0.5) | ~counted)
            tilted = labeling._replace(tilt=labeling.tilt * exposed)
            test = even if labeling.is_even else GapTest(regions, labeled, tilted)
        region, alike = _strongest(regions, test, is_open)
        p_value = test.p_value(np.logaddexp.reduce(test.evidence[is_open]) / together)
        edges = (redraw(embedding, step, likely, labeled, free, region), region, membership[alike].max(axis=0))
        edge = next(edge for edge in edges if np.count_nonzero(edge[free] > 0.5) >= FEWEST_ROWS)
        rows = (edge > 0.5) & (free | labeled)
        ground = "gap" if labeling.is_even and together == 1 else "uneven"
        if passing := passing and p_value <= level:
            doubt = max(doubt, labeling.lean if ground == "gap" else np.inf)
            if _is_slice(embedding, known, labeled, counted, rows := rows & free, doubt, together):
                ground, doubt = "slice", np.inf
            counted = counted & ~rows
            likely = np.column_stack([likely * ~rows[:, None], rows])
        yield Candidate(np.flatnonzero(rows), p_value, ground, passing and ground != "slice")
        free = free & ~rows
        is_open &= ~alike & (membership @ (free | labeled).astype(np.float32) > sizes / 2)


def _is_slice(
    embedding: Embedding, classes: Ints, labeled: Bools, counted: Bools, rows: Bools, doubt: float, together: float
) -> bool:
    """Whether ``rows`` are better seen as an unlabeled part of the class that would take most of them.

    A new class adds rows where there were none, and uneven labels do not. So two normals must beat one by as much as
    the odds favor uneven labels, given the log Bayes factor ``doubt``; the BIC's price of a normal always suffices,
    and a class with too few labels to show its rate asks for that much."""
    both = counted & (classes == np.bincount(classes[rows]).argmax())
    gain = separate(embedding, np.flatnonzero(both & rows), np.flatnonzero(both & ~rows)).gain / together
    price = 1.5 * np.log(both.sum())
    return gain < (min(doubt - TRUST, price) if (both & labeled).sum() >= FEWEST_ROWS else price)


def _strongest(regions: Regions, test: GapTest, is_open: Bools) -> tuple[Floats, Bools]:
    """The mean, by their evidence, of the open regions that overlap the best one; and which those are."""
    membership = regions.membership
    best = membership[at := np.where(is_open, test.evidence, -np.inf).argmax()]
    alike = is_open & (membership @ best > (membership.sum(axis=1) + best.sum()) / 4)
    alike[at] = True
    return softmax(test.evidence[alike]) @ membership[alike], alike
