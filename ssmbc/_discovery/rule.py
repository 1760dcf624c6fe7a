"""The one rule for what is a new class. docs/new-classes.md states it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._data.dependence import Blocks
from ssmbc._discovery.blocks import refuse_single_groups, review
from ssmbc._discovery.candidate import Candidate
from ssmbc._discovery.clusters import cluster, meet_count
from ssmbc._discovery.islands import chance_of_piece, cut_apart, find_islands, measure_links, weigh_islands
from ssmbc._discovery.regions import STARTS
from ssmbc._discovery.scan import scan
from ssmbc._numerics.discriminant import guess_classes
from ssmbc._numerics.embedding import Embedding, embed
from ssmbc._numerics.sampling import split_by
from ssmbc._numerics.separation import SEPARATE, Agglomeration, Separation
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Bools, Floats, Ints

GAP_SHARE = 0.75  # of alpha, for the lack of labels; the rest is for islands
SLICE = 2.0  # the log-likelihood that two normals must gain over one: more misses classes that overlap
TWO_CLASSES = 4.0  # standard deviations between new ones: at SEPARATE, a chance valley would cut a uniform class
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
    z: Floats, shares: Floats, pieces: Ints, wanted: Wanted, threads: Threads, blocks: Blocks | None = None
) -> Discovery:
    found = _discover(z, shares, pieces, wanted, threads, blocks)
    is_even = not any(one.ground in ("uneven", "slice") for one in found)
    return Discovery(found, is_even if wanted.labeling == "auto" else wanted.labeling == "random")


def _discover(
    z: Floats, shares: Floats, pieces: Ints, wanted: Wanted, threads: Threads, blocks: Blocks | None = None
) -> list[Candidate]:
    """The candidates among independent rows, accepted ones first. They do not overlap, and only leads hold labels.

    ``z`` is complete and standardized. ``shares`` are the labels as rows x known classes, all zero where there is none.
    ``pieces`` are any clusters of the rows that were not steered by the lack of labels."""
    labeled = shares.sum(axis=1) > 0
    if labeled.all() or wanted.most == 0:
        return []
    embedding = embed(z)[0]
    if not labeled.any():
        found = cluster(z, embedding, pieces, wanted.alpha, wanted.fewest, wanted.most)
        kept = sorted(refuse_single_groups(found, blocks and blocks.groups), key=lambda one: not one.accepted)
        return kept if sum(one.accepted for one in kept) >= max(wanted.fewest, 1) else found
    if len(z) < 2 * FEWEST_ROWS:
        return _bound(embedding, labeled, [], wanted)
    guess, alpha = guess_classes(embedding, shares), wanted.alpha
    classes = np.where(labeled, shares.argmax(axis=1), guess.argmax(axis=1))
    n_replicates = np.ones_like(pieces) if blocks is None or blocks.n_replicates is None else blocks.n_replicates
    found = _take_gaps(
        scan(embedding, shares, guess, pieces, n_replicates, GAP_SHARE * alpha, threads), alpha, wanted.fewest
    )
    found = _add_islands(z, embedding, shares, guess.argmax(axis=1), pieces, found, alpha)
    if blocks is not None:
        found = review(embedding, classes, labeled, found, blocks, alpha)
    return _bound(embedding, labeled, found, wanted)


def detectable_size(label_rate: float, alpha: float) -> float:
    """About the fewest rows whose lack of labels would pass, if one in ``STARTS`` of the proposals match them."""
    if label_rate <= 0 or alpha <= 0:
        return np.inf
    return max(np.ceil(np.log(GAP_SHARE * alpha / STARTS) / np.log(max(1 - label_rate, 1e-9))), FEWEST_ROWS)


def _take_gaps(gaps: Iterator[Candidate], alpha: float, fewest: int) -> list[Candidate]:
    """The gaps that pass and a few more, with p-values that allow for their share of ``alpha`` and never fall."""
    found: list[Candidate] = []
    for gap in gaps:
        found.append(gap._replace(p_value=min(max([gap.p_value / GAP_SHARE, *(one.p_value for one in found)]), 1)))
        if found[-1].p_value > alpha and len(found) >= max(SHOWN, fewest):
            break
    return found


def _add_islands(
    z: Floats, embedding: Embedding, shares: Floats, classes: Ints, pieces: Ints, found: list[Candidate], alpha: float
) -> list[Candidate]:
    """Weigh the islands outside the accepted rows too, then let valleys say how many classes all those rows make."""
    labeled, level, owner = shares.sum(axis=1) > 0, (1 - GAP_SHARE) * alpha, np.full(len(pieces), -1)
    accepted, leads = ([one for one in found if one.accepted == side] for side in (True, False))
    for number, candidate in enumerate(accepted):
        owner[candidate.rows] = number
    least = detectable_size(labeled[owner < 0].mean(), alpha)
    enough = least if all(one.ground == "gap" for one in accepted) else np.inf
    parts = _own_parts(embedding, np.where(labeled, shares.argmax(axis=1), classes), pieces, owner, enough, level)
    owner[np.setdiff1d(np.arange(len(owner)), np.concatenate([owner[:0], *parts]))] = -1
    leads += [one._replace(ground="slice", accepted=False) for one in accepted if (owner[one.rows] < 0).all()]
    outside = np.flatnonzero(owner < 0)
    has_bare_piece = any(len(rows) >= FEWEST_ROWS and not labeled[rows].any() for rows in split_by(pieces, outside))
    islands = find_islands(embedding, pieces * (has_bare_piece or len(parts) > 1), outside, level)
    links = measure_links(islands, shares)
    for island in weigh_islands(islands, links, classes, shares, owner < 0):
        island = island._replace(p_value=min(island.p_value / (1 - GAP_SHARE), 1), accepted=island.p_value <= level)
        (accepted if island.accepted else leads).append(island)
        parts += [island.rows] if island.accepted else []

    def is_one(apart: Separation, size: int) -> bool:
        """A lack of labels parts a group from the known classes, but not from another new one."""
        pieces_apart = np.append(links, SEPARATE) if size < least else links
        chance = max(apart.p_value, chance_of_piece(apart.distance, pieces_apart))
        return apart.distance < TWO_CLASSES or chance > level

    parts = list(Agglomeration(embedding, parts).join(is_one).members.values()) if parts else []
    parts = [rows for part in parts for rows in cut_apart(z, part, is_one)]
    return [max(accepted, key=lambda one: np.isin(rows, one.rows).sum())._replace(rows=rows) for rows in parts] + leads


def _own_parts(
    embedding: Embedding, classes: Ints, pieces: Ints, owner: Ints, least: float, level: float
) -> list[Ints]:
    """The islands among the rows that have an ``owner``, less those that the features give back to a known class.

    One that came along with a larger one must hold ``least`` rows and be no slice, or else lie behind a valley."""
    if not (cells := split_by(pieces * (owner.max() + 1) + owner, np.flatnonzero(owner >= 0))):
        return []
    joined = Agglomeration(embedding, cells).join(
        lambda apart, size: apart.p_value > level and apart.distance < 2 * SEPARATE
    )
    parts = sorted(joined.members.values(), key=len, reverse=True)
    both = Agglomeration(embedding, parts + split_by(classes, np.flatnonzero(owner < 0)))
    known = list(both.members)[len(parts) :]
    others = [(rows, both.closest(at, known)[1]) for at, rows in enumerate(parts) if at]
    return parts[:1] + [
        rows for rows, apart in others if (len(rows) >= least and apart.gain > SLICE) or apart.p_value <= level
    ]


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
