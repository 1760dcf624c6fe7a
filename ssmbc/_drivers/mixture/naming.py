"""Which components without a known class make a new class, and which belong to a class that is there already.

Such components are first joined into groups. A group then earns a name if it is far from every class, or if it is a
separate mode whose lack of labels is surprising. Both "near" and "far" grow with the distances between the pieces of
the known classes, which show how ragged one class can be in this table."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import squareform
from scipy.stats import betabinom

from ssmbc._drivers.mixture.distances import has_valley, measure_distances
from ssmbc._drivers.mixture.em import NEW, Fit
from ssmbc._drivers.mixture.search import Search
from ssmbc._drivers.mixture.table import Labels, Sample
from ssmbc._typing import Bools, Floats, Ints

LEAST_ROWS = 5
NEAR = 3.5  # the halves of a uniform distribution lie this far apart, and the halves of a normal one 2.7
SEPARATE = 2.5
FAR_ROWS = 45.0  # far is NEAR + FAR_ROWS / rows, since a few rows stray far by chance
LEVEL = 0.03  # of the test for a lack of labels, before it is shared among the groups that a search could have formed
RATE_PRIOR_ROWS = 30.0  # how firmly a class's label rate is drawn to the common one
BLIND_SWEEPS = 3
REFIT_SWEEPS = 30
WIDE = 4.0  # times the variance of a class's main component, over all columns
JOIN = 1.25
APART = 1.5


class Judge:
    """What a fit shows about its components when it is blind to the labels, which EM has been steering by."""

    def __init__(self, fit: Fit, search: Search) -> None:
        table, self.search = fit.space.table, search
        self.fit, self.owner, self.n_known = fit, fit.mixture.owner, table.labels.n_classes
        self.apart = measure_distances(fit.mixture, table.columns)
        self.rows = fit.out.resp.sum(axis=0)
        self.links = self._links_within_classes()

    @cached_property
    def blind(self) -> Fit:
        """The fit after a few sweeps without the labels."""
        space = self.fit.space
        rules = replace(space.rules, model_labels=False, reassign=False, least_mass=0)
        return space.under(rules, Labels.none(len(space.table), self.n_known)).resume(self.fit.mixture, BLIND_SWEEPS)

    def groups(self, fewest: int) -> list[Ints]:
        """The components without a class, joined while they are near and ``fewest`` sizable groups can remain."""
        new = np.flatnonzero(self.owner <= NEW)
        if len(new) < 2:
            return [new] * len(new)
        near = max(NEAR, JOIN * np.quantile(self.links, 0.8)) if len(self.links) else NEAR
        gaps = self.apart.overall[np.ix_(new, new)]
        # Slices of one long cloud can lie further apart. A wide component is no such slice, and would bridge anything.
        sliced = (gaps >= near) & (gaps < 4 * NEAR) & (self.apart.centers[np.ix_(new, new)] > 0.7 * gaps)
        for i, j in zip(*np.nonzero(np.triu(sliced)), strict=True):
            if not has_valley(self.fit, new[i], new[j]):
                gaps[i, j] /= 4
        tree = linkage(squareform(gaps, checks=False), "single")
        cuts = cut_tree(tree).T[: np.count_nonzero(tree[:, 2] < near) + 1]
        sizable = max(LEAST_ROWS, 0.02 * self.rows[new].sum())
        allowed = [cut for cut in cuts if (np.bincount(cut, self.rows[new]) >= sizable).sum() >= fewest]
        cut = allowed[-1] if allowed else cuts[0]
        return sorted((new[cut == g] for g in range(cut.max() + 1)), key=lambda group: -self.rows[group].sum())

    def earns_name(self, group: Ints, named: Bools) -> bool:
        """Whether ``group`` is a class beside the ``named`` components."""
        rows = self.rows[group].sum()
        if rows < LEAST_ROWS - 0.5:
            return False
        distance = self.rows[group] @ self.apart.centers[np.ix_(group, named)].min(axis=1) / rows
        if distance >= max(NEAR + FAR_ROWS / rows, APART * self.links.max(initial=0)):
            return distance >= 2 * NEAR or not self.n_known or self._shows_in_features(group)
        if not self.n_known or distance < SEPARATE:
            return False
        tries = len(self.owner) * (len(self.owner) - self.n_known) * 3.0 ** (len(group) - 1)
        return self.chance_unlabeled(group) * tries < LEVEL and self._shows_in_features(group)

    def chance_unlabeled(self, group: Ints) -> float:
        """The chance of so few labels in ``group``, if it were part of one of the nearest known classes."""
        known = self.owner >= 0
        reach = self.apart.overall[np.ix_(group, known)].min(axis=0)
        nearest = np.unique(self.owner[known][reach <= 1.25 * reach.min()])
        resp = self.blind.out.resp
        counts = np.array([resp.sum(axis=0), resp[self.fit.space.table.labels.code >= 0].sum(axis=0)])
        rows, labels = (np.bincount(self.owner[known], n[known]) for n in counts)
        common = (labels.sum() + 0.5) / (rows.sum() + 1)
        a, b = labels + RATE_PRIOR_ROWS * common, np.maximum(rows - labels, 0) + RATE_PRIOR_ROWS * (1 - common)
        n, found = counts[:, group].sum(axis=1).round()
        return float(betabinom.pmf(np.arange(found + 1)[:, None], n, a[nearest], b[nearest]).sum(axis=0).max())

    def _shows_in_features(self, group: Ints) -> bool:
        """Whether the BIC wants ``group`` without the labels, once the rest has had the chance to cover its rows."""
        sample, mixture = self.search.sample, self.blind.mixture
        unlabeled = Sample(sample.X, sample.columns, Labels.none(len(sample), self.n_known), sample.weight)
        search = Search(unlabeled, replace(self.search.settings, rules=self.blind.space.rules, max_iter=REFIT_SWEEPS))
        space = search.space(self.fit.space.view)
        without = search.settle(space.resume(mixture.take(np.delete(np.arange(len(self.owner)), group)), 0))
        return bool(without.score < space.resume(mixture, 0).score)

    def _links_within_classes(self) -> Floats:
        """The edges of the shortest tree through each known class's sizable components."""
        pieces = (np.flatnonzero((self.owner == c) & (self.rows >= LEAST_ROWS)) for c in range(self.n_known))
        trees = [minimum_spanning_tree(self.apart.overall[np.ix_(k, k)]).data for k in pieces if len(k) > 1]
        return np.concatenate([np.empty(0), *trees])


def name_components(fit: Fit, search: Search, most_new: int, fewest_new: int) -> Ints:
    """Each component's owner: a known class, or NEW, NEW - 1, ... for the new classes."""
    owner = fit.mixture.owner.copy()
    named = owner >= 0
    if named.all():
        return owner
    judge = Judge(fit, search)
    groups, classes = judge.groups(fewest_new), []
    for group in groups:
        if len(classes) < most_new and (not named.any() or judge.earns_name(group, named)):
            classes.append(group)
            named[group] = True
    classes += [group for group in groups if not named[group[0]]][: max(fewest_new - len(classes), 0)]
    for number, group in enumerate(classes):
        owner[group], named[group] = NEW - number, True
    owner[~named] = owner[named][judge.apart.overall[np.ix_(~named, named)].argmin(axis=1)]
    return owner


def find_core(fit: Fit, class_of: Ints) -> Bools:
    """Which components describe their class, and do not merely hold its outliers by being tiny or very wide."""
    rows, var = fit.out.resp.sum(axis=0), fit.mixture.var[0]
    main = np.array([np.where(class_of == c, rows, -1).argmax() for c in class_of])
    wide = (np.log(var / var[main]).sum(axis=1) > np.log(WIDE) * var.shape[1]) & (rows < 0.5 * rows[main])
    return (main == np.arange(len(main))) | ~(wide | (rows < LEAST_ROWS - 0.5))
