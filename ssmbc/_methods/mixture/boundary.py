"""The boundary between the classes, where the labeled rows draw it better than the likelihood does.

On real data the likelihood is ruled by shape, not by class. So a kernel ridge regression on the labeled rows gets a
vote beside the mixture's, and cross-validation weighs the two. A new class takes part through some of the rows that the
mixture gave it. The boundary moves rows between classes, and never makes a class."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from ssmbc._data.numeric.linear import column_moments
from ssmbc._methods.mixture.model.em import Fit
from ssmbc._methods.mixture.search.choose import classes_of
from ssmbc._typing import Floats, Ints

FEWEST_LABELS = 10
CHANCE_ERRORS = 2  # so few held-out errors say nothing against the mixture
MOST_ANCHORS = 600
LEAST_KEPT = 0.5  # of a new class's rows
FOLDS = 5
FOLD_SWEEPS = 10
RIDGES = (0.01, 0.1, 1.0)
MIXTURE_FLOOR = 0.1  # added to the mixture's probabilities, which are far too sure, before their logarithm votes
PRIOR_VOTES = np.array([5.0, 0.5])  # of the regression and the mixture
PRIOR_PRECISION = np.array([0.1, 2.0])
# The folds start from a fit that saw every label, so the mixture's vote is cut, by this and by its accuracy.
OPTIMISM = 0.5


@dataclass(frozen=True)
class Boundary:
    """A kernel ridge regression from points to classes, and the weight of its vote and the mixture's."""

    used: Ints  # the coordinates that it reads
    center: Floats
    scale: Floats
    stretch: Floats
    anchors: Floats  # the points that it was fitted to, stretched, with NaN where missing
    coefficients: Floats  # anchors x classes
    intercept: Floats
    votes: Floats
    reach: float = 4.0  # a coordinate counts as no more than this many sd from its center
    sharpness: float = 2.0  # of the smooth kernel
    mixture_floor: float = MIXTURE_FLOOR

    def redraw(self, points: Floats, probabilities: Floats) -> None:
        """Blend the regression into the mixture's class probabilities, in place."""
        scores = self.intercept + self.kernel(self.place(points)) @ self.coefficients
        informed = np.flatnonzero(np.isfinite(points[:, self.used]).any(axis=1))
        probabilities[informed] = _blend(scores[informed], probabilities[informed], self.votes, self.mixture_floor)

    def take(self, classes: Ints) -> "Boundary":
        """The same boundary with its classes in another order."""
        return replace(self, coefficients=self.coefficients.take(classes, axis=1), intercept=self.intercept[classes])

    def place(self, points: Floats) -> Floats:
        """``points`` in the anchors' coordinates."""
        return np.clip((points[:, self.used] - self.center) / self.scale, -self.reach, self.reach) * self.stretch

    def kernel(self, placed: Floats) -> Floats:
        """Each placed point's likeness to each anchor: a smooth kernel plus a rough one.

        A squared distance is averaged over the values that a missing coordinate could have."""
        a, b = np.nan_to_num(placed), np.nan_to_num(self.anchors)
        norm_a, norm_b = (np.where(np.isnan(z), self.stretch**2, z * z).sum(axis=1) for z in (placed, self.anchors))
        squared = np.maximum(norm_a[:, None] + norm_b - 2 * a @ b.T, 0)
        return (np.exp(-self.sharpness * squared) + np.exp(-np.sqrt(squared))) / 2


class Drawn(NamedTuple):
    """A boundary, its labeled anchor rows, and what it would say of each of them without that row's label."""

    boundary: Boundary
    rows: Ints
    held_out: Floats


def fit_boundary(fit: Fit) -> Drawn | None:
    """The boundary of a fit whose classes are named; None if the mixture needs no help."""
    table, labels = fit.space.table, fit.space.table.labels
    rows, n_classes = np.flatnonzero(labels.code >= 0), classes_of(fit, named=True).max() + 1
    if n_classes < 2 or len(rows) < max(FEWEST_LABELS, 2 * labels.n_classes):
        return None
    rows = rows[np.argsort(labels.take(rows).shares().argmax(axis=1), kind="stable")]
    from_mixture = _held_out_posteriors(fit, rows, n_classes)
    shares = np.pad(labels.take(rows).shares(), [(0, 0), (0, n_classes - labels.n_classes)])
    mixture_errors = _count_errors(from_mixture, shares)
    # Few components and few errors: then the mixture describes the classes, and the regression has to prove better.
    simple = fit.size <= 1.5 * n_classes and mixture_errors <= 0.15 * len(rows)
    if mixture_errors <= max(CHANCE_ERRORS, 0.02 * len(rows) * simple):
        return None
    chosen = _thinned(shares.argmax(axis=1))
    rows, shares, from_mixture = rows[chosen], shares[chosen], from_mixture[chosen]
    stand_ins, classes = _stand_ins(fit, len(rows))
    anchors, targets = np.append(rows, stand_ins), np.vstack([shares, np.eye(n_classes)[classes]])
    boundary, scores = _regress(_place_anchors(fit, anchors, targets), targets, table.weight[anchors])
    scores = scores[: len(rows)]
    if simple and _count_errors(scores, shares) + CHANCE_ERRORS > _count_errors(from_mixture, shares):
        return None
    votes = _weigh_votes(scores, from_mixture, shares, table.weight[rows])
    boundary = replace(boundary, votes=votes)
    if votes[0] == 0 or _starves_a_new_class(boundary, fit):
        return None
    return Drawn(boundary, rows, _blend(scores, from_mixture, votes))


def _starves_a_new_class(boundary: Boundary, fit: Fit) -> bool:
    """Whether the boundary would undo a new class. The labeled rows that weigh its vote cannot speak for one."""
    n_classes, n_known = len(boundary.intercept), fit.space.table.labels.n_classes
    if n_classes == n_known:
        return False
    probabilities = fit.out.resp @ np.eye(n_classes)[classes_of(fit, named=True)]
    before = probabilities.argmax(axis=1)
    boundary.redraw(fit.space.table.points(fit.space.view, slice(None)), probabilities)
    kept = np.bincount(before, probabilities.argmax(axis=1) == before, n_classes)
    return bool((kept < LEAST_KEPT * np.bincount(before, minlength=n_classes))[n_known:].any())


def _stand_ins(fit: Fit, n_labeled: int) -> tuple[Ints, Ints]:
    """Rows of the new classes, about as dense as the labeled rows are in the known ones, and their classes."""
    labels, assigned = fit.space.table.labels, classes_of(fit, named=True)[fit.out.resp.argmax(axis=1)]
    rate = n_labeled / max(int((assigned < labels.n_classes).sum()), n_labeled)
    rows = [np.empty(0, dtype=np.int64)]
    for new in range(labels.n_classes, assigned.max() + 1):
        members = np.flatnonzero((assigned == new) & (labels.code < 0))
        members = members[np.argsort(fit.out.density[members], kind="stable")]  # whatever the table's order
        rows.append(members[_spaced(len(members), np.clip(round(rate * len(members)), FEWEST_LABELS, MOST_ANCHORS))])
    return np.concatenate(rows), assigned[np.concatenate(rows)]


def _spaced(n: int, most: int) -> Ints:
    return np.linspace(0, n - 1, min(n, most)).round().astype(np.int64)


def _blend(scores: Floats, from_mixture: Floats, votes: Floats, floor: float = MIXTURE_FLOOR) -> Floats:
    return softmax(votes[0] * scores + votes[1] * np.log(from_mixture + floor), axis=1)


def _count_errors(scores: Floats, shares: Floats) -> int:
    return int((shares[np.arange(len(shares)), scores.argmax(axis=1)] < 0.5 * shares.max(axis=1)).sum())


def _thinned(classes: Ints) -> Ints:
    """At most about MOST_ANCHORS of the rows, which are sorted by class, with some of every class."""
    return np.union1d(_spaced(len(classes), MOST_ANCHORS), np.flatnonzero(np.diff(classes, prepend=-1)))


def _held_out_posteriors(fit: Fit, rows: Ints, n_classes: int) -> Floats:
    """The class probabilities of labeled ``rows``, each after some sweeps without its fold's rows."""
    labels, rules = fit.space.table.labels, replace(fit.space.rules, reassign=True, allow_new=False)
    posteriors = np.empty((len(rows), n_classes))
    for fold in range(FOLDS):
        code, weight = labels.code.copy(), fit.space.table.weight.copy()
        code[rows[fold::FOLDS]], weight[rows[fold::FOLDS]] = -1, 0
        refit = fit.space.under(rules, replace(labels, code=code), weight).resume(fit.mixture, FOLD_SWEEPS)
        posteriors[fold::FOLDS] = refit.out.resp[rows[fold::FOLDS]] @ np.eye(n_classes)[classes_of(refit, named=True)]
    return posteriors


def _place_anchors(fit: Fit, rows: Ints, shares: Floats) -> Boundary:
    """Keep the coordinates in which the mixture found structure, and stretch those that part the labeled rows."""
    points, structured = fit.space.table.points(fit.space.view, slice(None)), fit.structured()
    center, scale = column_moments(points)
    used = np.flatnonzero((structured | ~structured.any()) & (scale > 1e-12))
    empty = np.empty(0)
    boundary = Boundary(used, center[used], scale[used], np.ones(len(used)), empty, empty, empty, PRIOR_VOTES)
    placed = boundary.place(points[rows])
    z, counts = np.nan_to_num(placed), shares.sum(axis=0)
    means = shares.T @ z / np.maximum(counts, 1e-12)[:, None]
    between = counts @ (means - z.mean(axis=0)) ** 2 / (len(counts) - 1)
    within = ((z - shares @ means) ** 2).sum(axis=0) / max(len(z) - len(counts), 1) + 0.01
    stretch = (between / within) ** 0.25
    stretch /= np.sqrt(max(2 * z.var(axis=0) @ stretch**2, 1e-12))  # squared distances then average 1
    return replace(boundary, stretch=stretch, anchors=placed * stretch)


def _regress(boundary: Boundary, shares: Floats, weight: Floats) -> tuple[Boundary, Floats]:
    """The regression with the least leave-one-out error, and its leave-one-out scores."""
    kernel, root = boundary.kernel(boundary.anchors), np.sqrt(weight)[:, None]
    np.fill_diagonal(kernel, 1)
    values, vectors = np.linalg.eigh(root * kernel * root.T)
    intercept, trials = weight @ shares / weight.sum(), []
    for ridge in RIDGES:
        dual = vectors @ (vectors.T @ (root * (shares - intercept)) / (values + ridge)[:, None])
        misses = dual / (vectors**2 @ (1 / (values + ridge)))[:, None]
        trials.append(((misses**2).sum(), root * dual, shares - misses / root))
    _, coefficients, scores = min(trials, key=lambda trial: trial[0])
    return replace(boundary, coefficients=coefficients, intercept=intercept), scores


def _weigh_votes(scores: Floats, from_mixture: Floats, shares: Floats, weight: Floats) -> Floats:
    """The votes under which the held-out labels are most probable."""
    features = np.stack([scores, np.log(from_mixture + MIXTURE_FLOOR)], axis=-1)

    def loss(votes: Floats) -> tuple[float, Floats]:
        blend, pull = _blend(scores, from_mixture, votes) + 1e-300, PRIOR_PRECISION * (votes - PRIOR_VOTES)
        chance = (shares * blend).sum(axis=1)
        slope = np.einsum("i,ic,icv->v", weight, blend - shares * blend / chance[:, None], features)
        return 0.5 * pull @ (votes - PRIOR_VOTES) - weight @ np.log(chance), slope + pull

    accuracy = 1 - _count_errors(from_mixture, shares) / len(shares)
    return minimize(loss, PRIOR_VOTES, jac=True, bounds=[(0, None)] * 2).x * [1, OPTIMISM * accuracy]
