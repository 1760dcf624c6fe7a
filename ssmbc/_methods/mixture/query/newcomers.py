"""New classes in a batch without labels. Their lack proves nothing there, so a class must lie far from the others."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr

from ssmbc._adjust.round_groups import find_groups
from ssmbc._data.dataset import FEWEST_ROWS, LabelCodes
from ssmbc._data.dependence import Blocks
from ssmbc._discovery.blocks import review
from ssmbc._discovery.candidate import Candidate
from ssmbc._discovery.islands import chance_of_island, chance_of_piece
from ssmbc._discovery.regions import STARTS
from ssmbc._discovery.rule import SHOWN, Discovery, Wanted, discover
from ssmbc._methods.mixture.model.em import NEW, Fit
from ssmbc._methods.mixture.model.fitted import Model
from ssmbc._numerics.embedding import Embedding, embed
from ssmbc._numerics.sampling import split_by
from ssmbc._numerics.separation import SEPARATE, Agglomeration
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Floats, Ints

MOST_STRAYS = 0.1  # of the labeled rows that so much of a known class would hold: with more, a piece is known


class Piece(NamedTuple):
    """Some rows of a batch that form a group of their own, and the class that they lie nearest to."""

    rows: Ints
    nearest: int
    distance: float
    p_value: float  # the larger of two: for the valley around them, and for the lack of reference rows among them


def discover_across(
    z: Floats, shares: Floats, pieces: Ints, wanted: Wanted, threads: Threads, blocks: Blocks
) -> Discovery:
    """As ``discover``, which serves unless each batch is wholly labeled or wholly unlabeled, and no count is set."""
    labeled = shares.sum(axis=1) > 0
    batches = np.zeros(len(z), dtype=np.int64) if blocks.batches is None else blocks.batches
    if wanted.fewest or labeled.all() or not labeled.any() or np.isin(batches[~labeled], batches[labeled]).any():
        return discover(z, shares, pieces, wanted, threads, blocks)
    labels = LabelCodes(np.where(labeled, shares.argmax(axis=1), -1), shares[:0])
    return Discovery(find_newcomers(embed(z)[0], labels, blocks, wanted, SEPARATE) if wanted.most else [], False)


def find_pieces(embedding: Embedding, labels: LabelCodes) -> tuple[list[Piece], Ints]:
    """The pieces of the unlabeled rows that the labeled ones lack, and every row's nearest class."""
    labeled, n_known = labels.code >= 0, labels.n_classes
    group = find_groups(embedding.points, labels.shares()).argmax(axis=1)
    known = split_by(labels.code, np.flatnonzero(labeled))
    spares = [rows for rows in split_by(group, np.flatnonzero(group >= n_known)) if not labeled[rows].all()]
    groups = Agglomeration(embedding, known + [rows[~labeled[rows]] for rows in spares])
    pieces, classes, rate = [], np.where(labeled, labels.code, group), labeled.mean()
    for name, rows in enumerate(spares, len(known)):
        (nearest, apart), own = groups.closest(name, list(range(len(known)))), groups.members[name]
        classes[own], n_labeled = nearest, len(rows) - len(own)
        if len(own) >= FEWEST_ROWS and n_labeled / rate <= MOST_STRAYS * len(own) / (1 - rate):
            p_value = max(apart.p_value, STARTS * bdtr(n_labeled, len(rows), rate))
            pieces.append(Piece(own, nearest, apart.distance, min(p_value, 1)))
    return pieces, classes


def find_newcomers(
    embedding: Embedding, labels: LabelCodes, blocks: Blocks, wanted: Wanted, least: float
) -> list[Candidate]:
    """The candidates among the unlabeled rows: the accepted ones, largest first, and then the leads.

    A piece must lie further than ``least`` from every class."""
    pieces, classes = find_pieces(embedding, labels)
    found = [_weigh(piece, least, wanted.alpha) for piece in pieces]
    found = _absorb(embedding, found, [piece.distance for piece in pieces])
    found = review(embedding, classes, labels.code >= 0, found, blocks, wanted.alpha)
    leads = [one for one in found if not one.accepted]
    found = _join(embedding, [one for one in found if one.accepted], wanted.alpha)
    accepted = sorted(found, key=lambda one: -len(one.rows))
    leads += [one._replace(ground="capped", accepted=False) for one in accepted[wanted.most :]]
    return accepted[: wanted.most] + sorted(leads, key=lambda one: one.p_value)[:SHOWN]


def add_classes(model: Model, fit: Fit, members: list[Ints]) -> Model:
    """The model with a component for each of these sets of the fit's rows. Its own components stay as they are."""
    if not members:
        return model
    old, n_old = model.mixture, fit.size
    is_member = np.column_stack([np.isin(np.arange(len(fit.problem.x)), rows) for rows in members])
    resp = np.hstack([(fit.out.resp + 1e-6) * ~is_member.any(axis=1, keepdims=True), is_member])
    problem = fit.problem.but(rules=replace(fit.problem.rules, least_mass=0))
    both = problem.fit(problem.blank(np.append(old.owner, NEW - np.arange(len(members))), old.nu), resp, 1).mixture
    both.mean[:, :n_old], both.var[:, :n_old], both.log_level[:n_old] = old.mean, old.var, old.log_level
    both.own[:n_old], both.own[n_old:] = old.own, 1  # the background that they would share is not the reference's
    both.weight[:n_old] = old.weight * both.weight[:n_old].sum()
    class_of = np.append(model.class_of, model.n_classes + np.arange(len(members)))
    core = np.append(model.core, np.ones(len(members), dtype=bool))
    return replace(model, mixture=replace(both, rate=old.rate, error=old.error), class_of=class_of, core=core)


def _weigh(piece: Piece, least: float, alpha: float) -> Candidate:
    p_value = min(max(piece.p_value, alpha * chance_of_piece(piece.distance, np.array([least]))), 1)
    return Candidate(piece.rows, p_value, "batch", p_value <= alpha)


def _absorb(embedding: Embedding, found: list[Candidate], distances: list[float]) -> list[Candidate]:
    """The candidates, with each lead in the accepted one that it lies nearer to than to any class, if there is one."""
    if not (accepted := [at for at, one in enumerate(found) if one.accepted]):
        return found
    groups, kept = Agglomeration(embedding, [one.rows for one in found]), dict(enumerate(found))
    for lead in set(kept) - set(accepted):
        at, apart = groups.closest(lead, accepted)
        if apart.distance < distances[lead]:
            kept[at] = kept[at]._replace(rows=np.append(kept[at].rows, kept.pop(lead).rows))
    return list(kept.values())


def _join(embedding: Embedding, found: list[Candidate], alpha: float) -> list[Candidate]:
    """The candidates as one class wherever they are no islands to each other."""
    if len(found) < 2:
        return found
    groups = Agglomeration(embedding, [one.rows for one in found])
    groups.join(lambda apart, size: chance_of_island(apart, np.empty(0), 1) > alpha)
    return [
        min((one for one in found if one.rows[0] in rows), key=lambda one: one.p_value)._replace(rows=rows)
        for rows in groups.members.values()
    ]
