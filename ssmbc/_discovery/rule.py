"""The one rule for what is a new class. docs/new-classes.md states it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._data.dependence import Blocks
from ssmbc._discovery.blocks import refuse_single_groups, review
from ssmbc._discovery.candidate import Candidate
from ssmbc._discovery.clusters import cluster, meet_count
from ssmbc._discovery.islands import chance_of_island
from ssmbc._discovery.measurement import Measurements
from ssmbc._discovery.parting import part_new_rows
from ssmbc._discovery.regions import STARTS, link_rows, propose_regions
from ssmbc._discovery.scan import scan
from ssmbc._discovery.weighing import Known
from ssmbc._numerics.discriminant import guess_classes
from ssmbc._numerics.embedding import Embedding, embed
from ssmbc._numerics.sampling import split_by
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Bools, Floats, Ints

GAP_SHARE = 0.75  # of alpha, for the lack of labels; the rest is for islands
LABELINGS = ("auto", "random", "picked")
SHOWN = 3  # candidates that the scan reports at least, if it can


class Wanted(NamedTuple):
    """The most chance of inventing a class, the bounds on the number of new ones, and how the labels were chosen."""

    alpha: float
    fewest: int
    most: int
    labeling: str = "auto"


class Discovery(NamedTuple):
    """What the rule says of a table."""

    candidates: list[Candidate]  # the accepted ones first. They do not overlap, and only leads hold labels
    labels_are_random: bool  # whether it took the labels for a random sample of each class


def discover(
    z: Floats,
    shares: Floats,
    pieces: Ints,
    wanted: Wanted,
    threads: Threads,
    blocks: Blocks | None = None,
    measured: Measurements | None = None,
) -> Discovery:
    """Return what the rule says of independent rows.

    ``z`` is complete and standardized. ``shares`` are the labels as rows x known classes, all zero where there is none.
    ``pieces`` are any clusters of the rows that were not steered by the lack of labels. With no labels at all, it
    matters how ``z`` was ``measured``."""
    labeled, alpha = shares.sum(axis=1) > 0, wanted.alpha
    unjudged = wanted.labeling != "picked"
    if labeled.all() or (wanted.most == 0 and not labeled.any()):
        return Discovery([], unjudged)
    embedding = embed(z)[0]
    if not labeled.any():
        found = cluster(z, measured or Measurements.of(z), embedding, pieces, alpha, wanted.fewest, wanted.most)
        kept = sorted(refuse_single_groups(found, blocks and blocks.groups), key=lambda one: not one.accepted)
        return Discovery(kept if sum(one.accepted for one in kept) >= max(wanted.fewest, 1) else found, unjudged)
    if len(z) < 2 * FEWEST_ROWS:
        return Discovery(_bound(embedding, labeled, [], wanted), unjudged)

    guess = guess_classes(embedding, shares)
    classes = np.where(labeled, shares.argmax(axis=1), guess.argmax(axis=1))
    graphs = link_rows(embedding, classes, threads)
    by_design = np.zeros_like(pieces) if blocks is None else blocks.label_strata(classes)
    valley_level = (1 - GAP_SHARE) * alpha
    known = Known(
        z,
        embedding,
        graphs.walks[0],
        shares,
        guess,
        classes,
        by_design,
        pieces,
        wanted.labeling,
        valley_level,
        None if blocks is None else blocks.depths,
        None if blocks is None else blocks.markers,
    )
    if wanted.most == 0:
        return Discovery([], known.labels_are_random())

    # Propose, test, and join.
    regions = propose_regions(z, graphs, classes, pieces, threads)
    gaps, known = scan(known, regions, GAP_SHARE * alpha, max(SHOWN, wanted.fewest))
    found = [_allow_for(gap, GAP_SHARE) for gap in gaps]
    for island in _weigh_islands(known):
        found.append(_allow_for(island, 1 - GAP_SHARE))
        known = known.with_class(island.rows) if island.accepted else known
    found = _regroup(known, found, alpha)

    are_random = known.labels_are_random()
    found = [one._replace(ground="uneven") if one.ground == "gap" and not are_random else one for one in found]
    if blocks is not None:
        found = review(embedding, classes, labeled, found, blocks, alpha)
    return Discovery(_bound(embedding, labeled, found, wanted), are_random)


def detectable_size(label_rate: float, alpha: float) -> float:
    """About the fewest rows whose lack of labels would pass, if one in ``STARTS`` of the proposals match them."""
    if label_rate <= 0 or alpha <= 0:
        return np.inf
    return max(np.ceil(np.log(GAP_SHARE * alpha / STARTS) / np.log(max(1 - label_rate, 1e-9))), FEWEST_ROWS)


def _allow_for(candidate: Candidate, share: float) -> Candidate:
    """The candidate with a p-value that allows for its test having only a ``share`` of alpha."""
    return candidate._replace(p_value=min(candidate.p_value / share, 1))


def _weigh_islands(known: Known) -> Iterator[Candidate]:
    """The islands without a label, outside the groups that have passed. A valley spares them the price of a search."""
    pieces = split_by(known.pieces, np.flatnonzero(known.counted))
    if all(len(rows) < FEWEST_ROWS or known.has_labels(rows) for rows in pieces):
        return
    islands, links = known.islands, np.array([distance for distance, _ in known.links])
    with_labels = [name for name, rows in islands.members.items() if known.has_labels(rows)]
    for name, rows in islands.members.items():
        if name not in with_labels:
            chance_unlabeled = np.exp(-known.discount(rows, known.gap(rows)))  # by Markov's inequality
            p_value = chance_of_island(islands.closest(name, with_labels)[1], links, chance_unlabeled)
            yield Candidate(rows[~known.labeled[rows]], p_value, "apart", p_value <= known.valley_level)


def _regroup(known: Known, found: list[Candidate], alpha: float) -> list[Candidate]:
    """The candidates, with the rows of the accepted ones dealt to as many classes as they hold.

    A part that is not the main one of any of those only came along, so it must pass by itself too."""
    accepted, leads = ([one for one in found if one.accepted == side] for side in (True, False))
    if not accepted:
        return found
    parts = part_new_rows(known)
    shared = np.array([[np.isin(rows, one.rows).sum() for one in accepted] for rows in parts])
    regrouped = [accepted[own.argmax()]._replace(rows=rows) for rows, own in zip(parts, shared, strict=True)]
    for at in np.setdiff1d(np.arange(len(parts)), shared.argmax(axis=0)):
        alone = known.giving_back(parts[at]).weigh_part(parts[at], GAP_SHARE * alpha)
        regrouped[at] = _allow_for(alone, GAP_SHARE)
    return regrouped + leads


def _bound(embedding: Embedding, labeled: Bools, found: list[Candidate], wanted: Wanted) -> list[Candidate]:
    """Strongest first and without overlaps, with as many accepted as the bounds allow or ask for."""
    free = np.ones(len(labeled), dtype=bool)
    kept: list[Candidate] = []
    for candidate in sorted(found, key=lambda one: (not one.accepted, one.p_value, -len(one.rows))):
        rows = candidate.rows[free[candidate.rows]]
        if len(rows) >= max(FEWEST_ROWS, len(candidate.rows) / 2):
            if candidate.accepted and len(kept) >= wanted.most:
                candidate = candidate._replace(ground="capped", accepted=False)
            elif not candidate.accepted and len(kept) < wanted.fewest:
                candidate, rows = candidate._replace(ground="asked", accepted=True), rows[~labeled[rows]]
            kept.append(candidate._replace(rows=rows))
            free[rows] = False
    if sum(len(candidate.rows) for candidate in kept) < wanted.fewest * 2:
        kept = [Candidate(np.flatnonzero(~labeled), np.nan, "asked", True)]
    return meet_count(embedding, kept, wanted.fewest)
