"""The first ground for a class: a region that lacks labels.

The scan tests all regions at once, takes the rows of the strongest, sets them aside, and tests the others again."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._data.dependence import design_effect_of_neighbors
from ssmbc._discovery.candidate import Candidate
from ssmbc._discovery.edge import redraw
from ssmbc._discovery.label_gap import GapTest
from ssmbc._discovery.labeling import Labeling, model_labeling
from ssmbc._discovery.regions import Regions, propose_regions
from ssmbc._numerics.embedding import Embedding
from ssmbc._numerics.separation import price_of_normal, separate
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Bools, Floats, Ints

LOG_ODDS_EVEN = 4.5  # the prior log odds that labels are even: more finds more classes that overlap, and more slices
# The labels that the rows left to a class must earn at the whole class's rate. With less, the bulk of a seldom labeled
# class passes for a new one, and with more a large new class beside a small known one is missed.
KEPT_LABELS = 2


class NullModel(NamedTuple):
    """How the labels fall if there is no further class, and the regions' evidence against that."""

    test: GapTest
    design_effect: float
    is_even: bool
    log_ratio: float  # the log likelihood ratio for uneven labels; infinite unless they pass for even


def scan(
    embedding: Embedding,
    shares: Floats,
    guess: Floats,
    pieces: Ints,
    n_replicates: Ints,
    level: float,
    threads: Threads,
) -> Iterator[Candidate]:
    """Yield disjoint groups, strongest first, given each row's label ``shares`` and a ``guess`` at its class.

    They pass up to the first whose p-value is over ``level``. One that passes is accepted unless it is a slice of a
    known class. The others are leads, and share the test of the first that failed."""
    labeled = shares.sum(axis=1) > 0
    probabilities = np.where(labeled[:, None], shares, guess)
    classes = probabilities.argmax(axis=1)
    regions, transitions, neighbors = propose_regions(embedding, classes, pieces, threads)
    # A row that stands for more replicates is likelier to have a label, so each doubling is a stratum.
    by_replicates = np.log2(n_replicates).round().astype(np.int64)

    def model_null(counted: Bools, is_open: Bools) -> NullModel:
        """The region that is strongest under even labels is left out in judging whether they are even."""
        test = GapTest(regions, labeled, Labeling(counted.astype(float), by_replicates))
        suspect = _strongest(regions, test, is_open)[0]
        labeling = model_labeling(embedding, guess.argmax(axis=1), shares, counted, suspect)
        if not labeling.is_even:
            stratum = labeling.stratum * (by_replicates.max() + 1) + by_replicates
            test = GapTest(regions, labeled, labeling._replace(stratum=stratum))
        design_effect = design_effect_of_neighbors(labeled, neighbors, (suspect > 0.5) | ~counted)
        is_even = labeling.is_even and design_effect == 1
        return NullModel(test, design_effect, is_even, labeling.log_ratio if is_even else np.inf)

    counted = np.ones(len(shares), dtype=bool)  # the rows that are still in the test
    free = ~labeled  # the unlabeled rows that no candidate holds
    # A region that holds most labels of some class is that class, however few they are.
    holds_class = (regions.membership[:, labeled] @ shares[labeled] >= shares.sum(axis=0) / 2).any(axis=1)
    is_open = ~holds_class & _has_rows_left(regions, free, labeled)
    passes = True
    log_ratio = 0.0  # the strongest evidence of uneven labels so far
    while is_open.any():
        if passes:
            null = model_null(counted, is_open)
        p_value = null.test.p_value(np.logaddexp.reduce(null.test.evidence[is_open]) / null.design_effect)
        passes = passes and p_value <= level
        ground = "gap" if null.is_even else "uneven"

        region, is_alike = _strongest(regions, null.test, is_open)
        redrawn = redraw(embedding, transitions, probabilities, labeled, free, region)
        union = regions.membership[is_alike].max(axis=0)
        edge = next(edge for edge in (redrawn, region, union) if np.count_nonzero(edge[free] > 0.5) >= FEWEST_ROWS)
        rows = (edge > 0.5) & (free if passes else free | labeled)

        if passes:
            log_ratio = max(log_ratio, null.log_ratio)
            if _is_slice(embedding, rows, classes, labeled, counted, log_ratio, null.design_effect):
                ground = "slice"
                log_ratio = np.inf
            counted = counted & ~rows
            probabilities = np.column_stack([probabilities * ~rows[:, None], rows])
        yield Candidate(np.flatnonzero(rows), p_value, ground, passes and ground != "slice")
        free = free & ~rows
        is_open &= ~is_alike & _has_rows_left(regions, free, labeled)


def _has_rows_left(regions: Regions, free: Bools, labeled: Bools) -> Bools:
    """Return which regions have enough ``free`` rows for a class, and have lost under half their rows to candidates."""
    membership = regions.membership
    n_free = np.count_nonzero((membership > 0.5) & free, axis=1)
    n_kept = membership @ (free | labeled).astype(np.float32)
    return (n_free >= FEWEST_ROWS) & (n_kept > membership.sum(axis=1) / 2)


def _strongest(regions: Regions, test: GapTest, is_open: Bools) -> tuple[Floats, Bools]:
    """Return the posterior mean of the open regions that are like the best one, and which those are.

    Two regions are alike if their overlap is more than half of their mean size."""
    membership = regions.membership
    sizes = membership.sum(axis=1)
    best = np.where(is_open, test.evidence, -np.inf).argmax()
    dice = 2 * (membership @ membership[best]) / (sizes + sizes[best])
    is_alike = is_open & (dice > 0.5)
    is_alike[best] = True
    return softmax(test.evidence[is_alike]) @ membership[is_alike], is_alike


def _is_slice(
    embedding: Embedding,
    rows: Bools,
    classes: Ints,
    labeled: Bools,
    counted: Bools,
    log_ratio: float,
    design_effect: float,
) -> bool:
    """Return whether ``rows`` are better seen as an unlabeled part of the class that would take most of them.

    A new class adds rows where there were none, and uneven labels do not. So two normals must beat one by the posterior
    log odds of uneven labels, whose evidence is ``log_ratio``. The BIC's price of a normal always suffices, and a class
    asks for that much if it has too few labels to show its rate, or if it would be left with hardly any rows."""
    parent = counted & (classes == np.bincount(classes[rows]).argmax())
    gain = separate(embedding, np.flatnonzero(parent & rows), np.flatnonzero(parent & ~rows)).gain / design_effect
    price = price_of_normal(int(parent.sum()))
    n_labels = np.count_nonzero(parent & labeled)
    if n_labels < FEWEST_ROWS or n_labels * np.mean(~rows[parent]) < KEPT_LABELS:
        return gain < price
    return gain < min(log_ratio - LOG_ODDS_EVEN, price)
