"""The rule for a new class on a plain matrix, for the methods that do not prepare the rows for it themselves."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from ssmbc._data.dependence import Blocks, choose_representatives
from ssmbc._data.units import find_units
from ssmbc._discovery.candidate import Candidate
from ssmbc._discovery.coverage import detectable_in_table
from ssmbc._discovery.islands import find_islands
from ssmbc._discovery.pieces import find_pieces
from ssmbc._discovery.regions import NEIGHBORS
from ssmbc._discovery.report import Candidates, report
from ssmbc._discovery.rule import Wanted, discover
from ssmbc._numerics.discriminant import guess_classes
from ssmbc._numerics.embedding import Embedding, embed
from ssmbc._numerics.neighbors import BLOCK_CELLS
from ssmbc._numerics.sampling import balancing_labels, stratified_sample
from ssmbc._runtime.threads import Threads, single_blas_thread
from ssmbc._typing import Floats, Ints

MOST_ROWS = 3000  # that the rule sees: more show it smaller classes, and Ward's method takes time as their square
DOUBTFUL = 1e-3  # the chance of a known class from which a row is doubtful: more keeps more of the rule's errors


class Verdict(NamedTuple):
    """What the rule said of the ``searched`` rows. The candidates' rows are positions among those."""

    searched: Ints
    distinct: Ints  # a position for each set of copies
    values: Floats  # of the columns that it used
    embedding: Embedding
    candidates: list[Candidate]
    detectable_size: float
    labels_are_random: bool

    def extend(self, codes: Ints, share: float = 1.0) -> Ints:
        """Return the labels, with a further class for each accepted candidate.

        Beyond the ``share`` of its rows that look least like a known class, doubtful ones are left to the method."""
        n_known = codes.max() + 1
        extended = codes.copy()
        members = [one.rows for one in self.candidates if one.accepted]
        for code, rows in enumerate(members, n_known):
            extended[self.searched[rows]] = code
        if members and n_known and share < 1:
            shares = np.zeros((len(self.searched), n_known + len(members)))
            shares[self.distinct] = extended[self.searched[self.distinct], None] == np.arange(shares.shape[1])
            chance_known = guess_classes(self.embedding, shares)[:, :n_known].sum(axis=1)
            for rows in members:
                bound = max(np.quantile(chance_known[rows], share, method="inverted_cdf"), DOUBTFUL)
                extended[self.searched[rows[chance_known[rows] > bound]]] = -1
        return extended

    def count_new(self, codes: Ints) -> Floats:
        """Return about how many rows of the table each accepted candidate has, given the table's labels."""
        stands_for = (codes < 0).sum() / max((codes[self.searched] < 0).sum(), 1)
        return stands_for * np.array([len(one.rows) for one in self.candidates if one.accepted])

    def tabulate(self, classes: Ints, codes: Ints, n_classes: int, otherwise: str) -> tuple[Candidates, Ints]:
        """Return the candidates and each row's, once a method has given each row one of the ``classes`` 0, 1, ...

        A new class gets the p-value of the candidate that it stands for. Its ground is ``otherwise`` unless the rule
        accepted that one. An accepted candidate that no class stands for is a lead."""
        n_known = codes.max() + 1
        seen = classes[self.searched]
        new = [Candidate(np.flatnonzero(seen == k), np.nan, otherwise, True) for k in range(n_known, n_classes)]
        leads = {at: one for at, one in enumerate(self.candidates) if one.ground != "whole" or len(new) == 1}
        counts = [np.bincount(seen[one.rows], minlength=n_classes)[n_known:] for one in leads.values()]
        shared = np.reshape(counts, (len(leads), len(new)))
        for at, k in zip(*linear_sum_assignment(shared, maximize=True), strict=True):
            if shared[at, k] > min(len(leads[at].rows), len(new[k].rows)) / 2:
                one = leads.pop(at)
                new[k] = one if one.accepted else one._replace(ground=otherwise, accepted=True)
        rest = [one._replace(ground="capped", accepted=False) if one.accepted else one for one in leads.values()]
        return report(self.values, self.searched, new + rest, classes, codes >= 0, n_known)


class Inquiry(NamedTuple):
    """The sample of rows that the rule is to see, in an order that owes nothing to the table's."""

    searched: Ints
    values: Floats
    codes: Ints  # of every row of the table, like the groups
    groups: Ints | None

    @classmethod
    def of(cls, X: Floats, codes: Ints, groups: Ints | None) -> "Inquiry":
        """Return the sample of finite rows in any units, given their classes 0, 1, ... or -1, and the user's groups."""
        order = _sort_rows(X, codes)
        sample = stratified_sample(codes[order] + 1, MOST_ROWS, NEIGHBORS, balancing_labels, place=lambda: 1 / 2)
        searched = order[sample]
        values = X[searched] - X[searched[0]]
        return cls(searched, values / _ranges(values), codes, groups)

    def judge(self, alpha: float, labeling: str, most_new: int | None, n_jobs: int | None) -> Verdict:
        """Return what the rule says. Copies count once."""
        codes = self.codes[self.searched]
        if codes.min() >= 0 or (most_new == 0 and labeling != "auto"):
            size = self._detectable_size(np.arange(len(codes)), [], alpha)
            embedding = Embedding(self.values, np.empty(0))
            return Verdict(self.searched, self.searched[:0], self.values, embedding, [], size, labeling != "picked")
        has_labels = codes.max() >= 0
        wanted = Wanted(alpha, 0 if has_labels else 1, len(codes) if most_new is None else most_new, labeling)
        groups = None if self.groups is None else self.groups[self.searched]

        with single_blas_thread(), Threads(n_jobs) as threads:
            distinct, copy_of = _representatives(find_units(self.values, labels=codes), codes)
            z, pieces, used = find_pieces(self.values[distinct], codes[distinct])
            embedding = embed(z)[0]
            if not has_labels:  # the rule would try no mixture that has fewer components than there are pieces
                islands = find_islands(embedding, pieces, np.arange(len(z)), alpha)
                for number, rows in enumerate(islands.members.values()):
                    pieces[rows] = number
            shares = (codes[distinct, None] == np.unique(codes[codes >= 0])).astype(float)
            said = discover(z, shares, pieces, wanted, threads, Blocks(copy_of, groups).take(distinct))

        found = [one._replace(rows=np.flatnonzero(np.isin(copy_of, one.rows))) for one in said.candidates]
        embedding = embedding._replace(points=embedding.points[copy_of])
        size = self._detectable_size(distinct, found, alpha)
        return Verdict(self.searched, distinct, self.values[:, used], embedding, found, size, said.labels_are_random)

    def _detectable_size(self, tested: Ints, found: list[Candidate], alpha: float) -> float:
        is_new = np.zeros(len(self.codes), dtype=bool)
        for candidate in found:
            is_new[self.searched[candidate.rows]] = candidate.accepted
        return detectable_in_table(self.codes, is_new, self.searched, self.searched[tested], self.groups, alpha)


def distinct_rows(X: Floats, codes: Ints) -> tuple[Ints, Ints]:
    """Return a row of each set of copies, labeled if any is, in sorted order; and each row's place among those."""
    order = _sort_rows(X, codes)
    kept, copy_of = _representatives(find_units(X, labels=codes)[order], codes[order])
    return order[kept], copy_of[np.argsort(order)]


def _sort_rows(X: Floats, codes: Ints) -> Ints:
    """Return the rows from the lowest values to the highest, whatever the order and the units of the columns.

    The root keeps rows from tying whose values merely have the same sum."""
    low, ranges = X.min(axis=0), _ranges(X)
    blocks = np.array_split(X, X.size // BLOCK_CELLS + 1)
    keys = [np.sqrt(1 + (block - low) / ranges).sum(axis=1) for block in blocks]
    return np.lexsort((codes, np.concatenate(keys)))


def _ranges(X: Floats) -> Floats:
    ranges = np.ptp(X, axis=0)
    return np.where(ranges > 0, ranges, 1)


def _representatives(units: Ints, codes: Ints) -> tuple[Ints, Ints]:
    """Return a row of each unit and label, which unlabeled rows join if they can; and each row's place among those."""
    label_of_unit = np.full(len(units), -1)
    np.maximum.at(label_of_unit, units, codes)
    labeled = codes >= 0
    return choose_representatives(units, 1 + np.where(labeled, codes, label_of_unit[units]), labeled)
