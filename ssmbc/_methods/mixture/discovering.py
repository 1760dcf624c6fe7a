"""What the rule for a new class is shown of a fitted mixture, and what it says of all the rows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ssmbc._classify.unlabeled import FEW_LABELS
from ssmbc._data.dataset import LabelCodes
from ssmbc._data.dependence import choose_representatives
from ssmbc._data.encoded import Encoded
from ssmbc._discovery.claims import find_claim, measure_offsets
from ssmbc._discovery.measurement import Measurements
from ssmbc._discovery.rule import Discovery, Wanted, discover
from ssmbc._methods.mixture.model.em import Fit, classes_of, relevant_coordinates
from ssmbc._numerics.moments import CLIP, complete
from ssmbc._numerics.neighbors import nearest
from ssmbc._typing import Ints

SELDOM = 0.5  # of the table's rate of labels: with more, a small class more often lends its name to a new one
NEAR_LABELS = 5  # that a label's neighbors would hold at that rate: more reach beyond a small class, fewer are noisy
LONE_SHARE = 1 / 3  # of a class's labels: the others may be doubtful rows at its edge, among another class's labels
ONE_SIDED = 1.75  # the z-score from which labels are no sample of a group: more lends more names to new classes
LEAST_LACK = 4  # labels: the rule would not find a class that lacks fewer


def assign_groups(data: Encoded, fit: Fit, wanted: Wanted) -> tuple[Discovery, Ints, Ints]:
    """What the rule says, its representatives, and the class code that it gives each unlabeled row, or -1.

    A class that has just been given its name on a few rows should stay as it was found. So the rule is first asked
    without a seldom labeled class's labels. A group that passes and holds some of them is that class, and a candidate
    that lies mostly in that group is only a lead, unless it was asked for. Any other group that a class has claimed
    goes to that class too. None of this holds for labels that are declared random."""
    shares, classes = data.labels.shares(), np.full(len(data), -1)
    may_be_named = wanted.labeling != "random"
    for code in _seldom_labeled(data, fit) if may_be_named else ():
        unnamed = replace(data, labels=LabelCodes.from_shares(np.delete(shares, code, axis=1)))
        for one in discover_classes(unnamed, fit, wanted._replace(fewest=0, most=len(data)))[0].candidates:
            if one.accepted and _is_named(data, fit, one.rows, code):
                classes[one.rows] = code

    found, representatives = discover_classes(data, fit, wanted)
    new, leads = [], []
    for one in found.candidates:
        is_free = np.mean(classes[one.rows] < 0) > 1 / 2
        if not one.accepted:
            leads.append(one)
            if one.ground == "claimed" and is_free and may_be_named:
                rows = one.rows[~data.labeled[one.rows]]
                classes[rows] = find_claim(data.embedding, rows, fit.component, shares, is_random=False)[1]
        elif wanted.fewest or is_free:
            new.append(one)
        else:
            leads.append(one._replace(ground="claimed", accepted=False))
    for code, one in enumerate(new, data.labels.n_classes):
        classes[one.rows] = code
    classes[data.labeled] = -1
    return found._replace(candidates=new + leads), representatives, classes


def discover_classes(data: Encoded, fit: Fit, wanted: Wanted, reach: float = CLIP) -> tuple[Discovery, Ints]:
    """What the rule says, and the representatives that it saw: one row for each unit in each component.

    It sees them on the fit's transforms and relevant columns, and takes the components as one of its proposals.
    Values are clipped at ``reach`` standard deviations."""
    used = relevant_coordinates(data, fit)
    transform = fit.problem.transformation.transform
    z = complete(data.points(transform, used), fit.component, reach)
    if wanted.fewest > 2 and len(np.unique(z, axis=0)) < wanted.fewest:  # a flag or two cannot make so many classes
        z = complete(data.points(transform, used := data.coordinates()), fit.component, reach)

    rows, representative_of = choose_representatives(data.blocks.units, fit.component, data.labeled)
    blocks = data.blocks.take(rows)._replace(n_replicates=np.bincount(representative_of))
    measured = None
    if len(used) and not data.labeled.any():
        measured = Measurements(
            data.points(np.zeros_like(transform), used)[rows], data.column_of(used), data.X.shape[1]
        )
    shares = data.labels.take(rows).shares()
    found = discover(z[rows], shares, fit.component[rows], wanted, fit.problem.threads, blocks, measured)
    whole = [one._replace(rows=np.flatnonzero(np.isin(representative_of, one.rows))) for one in found.candidates]
    return found._replace(candidates=whole), rows


def _is_named(data: Encoded, fit: Fit, rows: Ints, code: int) -> bool:
    """Whether a group holds labels of a class, and is no new class with that one at its side."""
    labeled = np.flatnonzero(data.labels.shares()[:, code])
    held = np.intersect1d(labeled, rows)
    if len(held) < min(len(labeled), 2):  # one of several may be a mistake
        return False
    return measure_offsets(data.embedding, rows, fit.component, [held], 1 / 2)[0] < ONE_SIDED


def _seldom_labeled(data: Encoded, fit: Fit) -> Iterator[int]:
    """Each class that has few labels beside the other classes, for the rows of its components, and around its labels.

    A small class whose components have taken in a new one passes the first two, but its labels lie as thick as any."""
    shares, rate = data.labels.shares(), data.labeled.mean()
    n_labeled = shares.sum(axis=0)
    sizes = np.bincount(classes_of(fit.mixture), fit.out.resp.sum(axis=0))[: len(n_labeled)]
    is_few = (n_labeled * len(n_labeled) < n_labeled.sum()) & (n_labeled <= FEW_LABELS)
    for code in np.flatnonzero(is_few & (n_labeled < rate * sizes - LEAST_LACK)).tolist():
        rows, points = np.flatnonzero(shares[:, code]), data.embedding.points
        around = nearest(points[rows], points, 1 + round(NEAR_LABELS / rate))[:, 1:]
        is_lone = data.labeled[around].mean(axis=1) < SELDOM * rate
        if is_lone.mean() >= LONE_SHARE:
            yield code
