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

from ssmbc._data.numeric.replicates import rows_per_label_choice
from ssmbc._methods.mixture.model.distances import has_valley, measure_distances
from ssmbc._methods.mixture.model.em import NEW, Fit
from ssmbc._methods.mixture.model.table import Labels, Sample
from ssmbc._methods.mixture.search.greedy import Search
from ssmbc._typing import Bools, Floats, Ints

LEAST_ROWS = 5
SEPARATE = 2.5  # no class lies nearer than this to a known one
NEAR = 3.5  # the halves of a uniform distribution lie this far apart, and the halves of a normal one 2.7
UNCUT = 4.5  # nearer than this, a group could be a part of one class that the labels have cut off
JOIN = 1.25  # times the longer links within the known classes is also near
FAR_ROWS = 45.0  # far is NEAR + FAR_ROWS / rows, since a few rows stray far by chance,
APART = 1.5  # and at least this many times the longest link within a known class
OUTSKIRT = 0.25
LEVEL = 0.03  # of the test for a lack of labels, before it is shared among the groups that a search could have formed
RATE_PRIOR_ROWS = 30.0  # how firmly a class's label rate is drawn to the common one
BLIND_SWEEPS = 3
REFIT_SWEEPS = 30
WIDE = 4.0  # times the variance of a class's main component, over all columns


class Judge:
    """What a fit shows about its components when it is blind to the labels, which EM has been steering by."""

    def __init__(self, fit: Fit, search: Search) -> None:
        table, self.search = fit.space.table, search
        self.fit, self.owner, self.n_known = fit, fit.mixture.owner, table.labels.n_classes
        self.apart = measure_distances(fit.mixture, table.columns)
        self.weight = table.weight * search.settings.rows_per_weight
        self.rows, self.distinct = self.weight @ fit.out.resp, fit.out.resp.sum(axis=0)
        self.links = self._links_within_classes()

    @cached_property
    def blind(self) -> Fit:
        """The fit after a few sweeps without the labels."""
        space = self.fit.space
        rules = replace(space.rules, model_labels=False, reassign=False, least_mass=0)
        return space.under(rules, Labels.none(len(space.table), self.n_known)).resume(self.fit.mixture, BLIND_SWEEPS)

    @cached_property
    def independent_counts(self) -> Floats:
        """The rows and the labeled rows of each blind component. Rows that were labeled together count as one."""
        sample, labeled = self.search.sample, self.fit.space.table.labels.code >= 0
        together = rows_per_label_choice(sample.X, sample.labels.code >= 0)
        return np.array([self.weight, self.weight * labeled]) @ self.blind.out.resp / together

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

    def distance(self, group: Ints, others: Bools) -> float:
        """From the rows of ``group`` to the nearest of the ``others``, on average.

        A component far smaller than both the group's and the rest of its own class is an outskirt, and is skipped."""
        largest = np.array([self.rows[self.owner == owner].max() for owner in self.owner])
        counts = self.rows[others] >= OUTSKIRT * np.minimum(self.rows[group, None], largest[others])
        reach = np.where(counts, self.apart.centers[np.ix_(group, others)], np.inf).min(axis=1)
        return float(np.average(reach, weights=self.rows[group] + 1e-9))

    def is_far(self, group: Ints, others: Bools) -> bool:
        """Whether the distance alone rules out that ``group`` is a piece of one of the ``others``."""
        far = max(NEAR + FAR_ROWS / self.distinct[group].sum(), APART * self.links.max(initial=0))
        return not others.any() or self.distance(group, others) >= far

    def earns_name(self, group: Ints, named: Bools) -> bool:
        """Whether ``group`` belongs to none of the ``named`` components' classes."""
        if self.distinct[group].sum() < LEAST_ROWS - 0.5:
            return False
        if not self.n_known:
            return self.is_far(group, named)
        distance = self.distance(group, self.owner >= 0)
        tries = len(self.owner) * (len(self.owner) - self.n_known) * 3.0 ** (len(group) - 1)
        if not self.is_far(group, named) and (distance < SEPARATE or self.chance_unlabeled(group) * tries >= LEVEL):
            return False
        return distance >= UNCUT or self._shows_in_features(group)

    def chance_unlabeled(self, group: Ints) -> float:
        """The chance of so few labels in ``group``, if it were part of one of the nearest known classes."""
        known = self.owner >= 0
        reach = self.apart.overall[np.ix_(group, known)].min(axis=0)
        nearest = np.unique(self.owner[known][reach <= 1.25 * reach.min()])
        counts = self.independent_counts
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
        return bool(without.score < search.settle(space.resume(mixture, 0)).score)

    def _links_within_classes(self) -> Floats:
        """The edges of the shortest tree through each known class's sizable components."""
        pieces = (np.flatnonzero((self.owner == c) & (self.distinct >= LEAST_ROWS)) for c in range(self.n_known))
        trees = [minimum_spanning_tree(self.apart.overall[np.ix_(k, k)]).data for k in pieces if len(k) > 1]
        return np.concatenate([np.empty(0), *trees])


def name_components(fit: Fit, search: Search) -> Ints:
    """Each component's owner: a known class, or NEW, NEW - 1, ... for the new classes."""
    owner = fit.mixture.owner.copy()
    named = owner >= 0
    if named.all():
        return owner
    judge, most_new, fewest_new = Judge(fit, search), search.settings.most_new, search.settings.rules.fewest_new
    groups, n_new = judge.groups(fewest_new), 0
    for group in groups:
        if named.any() and not judge.earns_name(group, named):
            continue
        # A lack of labels parts a group from the known classes, but not from another new one.
        earlier = named & (owner < 0)
        if n_new < most_new and (n_new < fewest_new or judge.is_far(group, earlier)):
            owner[group], named[group], n_new = NEW - n_new, True, n_new + 1
        elif earlier.any():
            owner[group] = owner[earlier][judge.apart.overall[np.ix_(group, earlier)].min(axis=0).argmin()]
            named[group] = True
    for group in [group for group in groups if not named[group[0]]][: max(fewest_new - n_new, 0)]:
        owner[group], named[group], n_new = NEW - n_new, True, n_new + 1
    owner[~named] = owner[named][judge.apart.overall[np.ix_(~named, named)].argmin(axis=1)]
    return owner


def find_core(fit: Fit, class_of: Ints) -> Bools:
    """Which components describe their class, and do not merely hold its outliers by being tiny or very wide."""
    rows, var = fit.out.resp.sum(axis=0), fit.mixture.var[0]
    main = np.array([np.where(class_of == c, rows, -1).argmax() for c in class_of])
    wide = (np.log(var / var[main]).sum(axis=1) > np.log(WIDE) * var.shape[1]) & (rows < 0.5 * rows[main])
    return (main == np.arange(len(main))) | ~(wide | (rows < LEAST_ROWS - 0.5))
