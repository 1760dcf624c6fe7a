"""The rule for a new class on a plain matrix, for the methods that do not prepare the rows for it themselves."""

from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward
from scipy.optimize import linear_sum_assignment
from scipy.special import chdtrc

from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._data.dependence import Blocks, choose_representatives
from ssmbc._data.units import find_units
from ssmbc._discovery.candidate import Candidate
from ssmbc._discovery.coverage import Coverage
from ssmbc._discovery.islands import find_islands
from ssmbc._discovery.regions import NEIGHBORS
from ssmbc._discovery.report import Candidates, report
from ssmbc._discovery.rule import Wanted, discover
from ssmbc._numerics.discriminant import guess_classes
from ssmbc._numerics.embedding import Embedding, embed
from ssmbc._numerics.kmeans import refine_clusters
from ssmbc._numerics.moments import complete
from ssmbc._numerics.neighbors import BLOCK_CELLS
from ssmbc._numerics.sampling import balancing_labels, split_by, stratified_sample
from ssmbc._runtime.threads import Threads, single_blas_thread
from ssmbc._typing import Floats, Ints

MOST_ROWS = 3000  # that the rule sees: more show it smaller classes, and Ward's method takes time as their square
DOUBT = 1e-3  # the chance of a known class from which a row is doubtful: more keeps more of the rule's errors
CHANCE_COLUMNS = 0.2  # of noise that are expected to pass for telling: fewer drop weak features too
FEWEST_COLUMNS = 5  # kept if they look like noise: among many, the known classes' axes would fit the labeled rows alone
MOVES = 3  # steps of k-means: without them, a piece that straddles a valley joins two classes


class Verdict(NamedTuple):
    """What the rule said of the ``searched`` rows. The candidates' rows are positions among those."""

    searched: Ints
    distinct: Ints  # a position for each set of copies
    values: Floats  # of the columns that it used
    embedding: Embedding
    candidates: list[Candidate]
    detectable_size: float

    def extend(self, codes: Ints, share: float = 1.0) -> Ints:
        """The labels, with a further class for each accepted candidate.

        Beyond the ``share`` of its rows that look least like a known class, doubtful ones are left to the method."""
        n_known, extended = codes.max() + 1, codes.copy()
        members = [one.rows for one in self.candidates if one.accepted]
        for code, rows in enumerate(members, n_known):
            extended[self.searched[rows]] = code
        if members and n_known and share < 1:
            shares = np.zeros((len(self.searched), n_known + len(members)))
            shares[self.distinct] = extended[self.searched[self.distinct], None] == np.arange(shares.shape[1])
            likeness = guess_classes(self.embedding, shares)[:, :n_known].sum(axis=1)
            for rows in members:
                bound = max(np.quantile(likeness[rows], share, method="inverted_cdf"), DOUBT)
                extended[self.searched[rows[likeness[rows] > bound]]] = -1
        return extended

    def tabulate(self, classes: Ints, codes: Ints, n_classes: int, otherwise: str) -> tuple[Candidates, Ints]:
        """The candidates and each row's, once a method has given each row one of the ``classes`` 0, 1, ...

        A new class gets the p-value of the candidate that it stands for. Its ground is ``otherwise`` unless the rule
        accepted that one. An accepted candidate that no class stands for is a lead."""
        n_known, seen = codes.max() + 1, classes[self.searched]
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
    """The rows that the rule is to see, in an order that owes nothing to the table's."""

    searched: Ints
    values: Floats
    codes: Ints  # of every row of the table, like the groups
    groups: Ints | None

    @classmethod
    def of(cls, X: Floats, codes: Ints, groups: Ints | None) -> "Inquiry":
        """From finite rows in any units, their known classes 0, 1, ... or -1, and the user's groups."""
        order = _sort_rows(X, codes)
        searched = order[stratified_sample(codes[order] + 1, MOST_ROWS, NEIGHBORS, allocation=balancing_labels)]
        values = X[searched] - X[searched[0]]
        values /= np.where((span := np.ptp(values, axis=0)) > 0, span, 1)
        return cls(searched, values, codes, groups)

    def judge(self, alpha: float, most_new: int | None, n_jobs: int | None) -> Verdict:
        """Ask the rule. Copies count once."""
        given, groups = self.codes[self.searched], None if self.groups is None else self.groups[self.searched]
        wanted = Wanted(alpha, int(given.max() < 0), len(given) if most_new is None else most_new)
        if not wanted.most or given.min() >= 0:
            size = self._detectable_size(np.arange(len(given)), [], alpha)
            return Verdict(self.searched, self.searched[:0], self.values, Embedding(self.values, np.empty(0)), [], size)
        with single_blas_thread(), Threads(n_jobs) as threads:
            rows, copy_of = _representatives(find_units(self.values, labels=given), given)
            codes = given[rows]
            z, pieces, used = _find_pieces(self.values[rows], codes)
            embedding, shares = embed(z)[0], (codes[:, None] == np.unique(codes[codes >= 0])).astype(float)
            if codes.max() < 0:
                pieces = _join_pieces(embedding, pieces, alpha)
            found = discover(z, shares, pieces, wanted, threads, Blocks(copy_of, groups).take(rows))
            found = [one._replace(rows=np.flatnonzero(np.isin(copy_of, one.rows))) for one in found]
        embedding, size = (
            embedding._replace(points=embedding.points[copy_of]),
            self._detectable_size(rows, found, alpha),
        )
        return Verdict(self.searched, rows, self.values[:, used], embedding, found, size)

    def _detectable_size(self, tested: Ints, found: list[Candidate], alpha: float) -> float:
        is_new = np.zeros(len(self.codes), dtype=bool)
        for candidate in found:
            is_new[self.searched[candidate.rows]] = candidate.accepted
        return Coverage.of(self.codes, is_new, self.searched, self.searched[tested], self.groups).detectable_size(alpha)


def distinct_rows(X: Floats, codes: Ints) -> tuple[Ints, Ints]:
    """A row of each set of copies, labeled if any is, in an order that owes nothing to the table's; and each row's."""
    order = _sort_rows(X, codes)
    kept, copy_of = _representatives(find_units(X, labels=codes)[order], codes[order])
    return order[kept], copy_of[np.argsort(order)]


def _sort_rows(X: Floats, codes: Ints) -> Ints:
    """The rows from the lowest values to the highest, whatever the order and the units of the columns."""
    low, span = X.min(axis=0), np.ptp(X, axis=0)
    blocks = np.array_split(X, X.size // BLOCK_CELLS + 1)
    keys = [np.sqrt(1 + (block - low) / np.where(span > 0, span, 1)).sum(axis=1) for block in blocks]
    return np.lexsort((codes, np.concatenate(keys)))


def _representatives(units: Ints, codes: Ints) -> tuple[Ints, Ints]:
    """A row of each unit and label, which unlabeled rows join if they can; and each row's place among those."""
    label = np.full(len(units), -1)
    np.maximum.at(label, units, codes)
    return choose_representatives(units, 1 + np.where(codes >= 0, codes, label[units]), codes >= 0)


def _find_pieces(values: Floats, codes: Ints) -> tuple[Floats, Ints, Ints]:
    """The standardized columns that tell any rows apart, clusters in them, and which columns they are.

    The columns and the clusters each show the other more clearly."""
    pieces = _cut(complete(values, np.zeros(len(values), dtype=np.int64)), codes)
    z, used = complete(values, pieces), np.empty(0, dtype=np.int64)
    for _ in range(2):
        if not np.array_equal(used, used := _telling_columns(z, pieces, codes)):
            pieces = _cut(z[:, used], codes)
    return z[:, used], pieces, used


def _join_pieces(embedding: Embedding, pieces: Ints, alpha: float) -> Ints:
    """Each row's island. With no labels, the rule tries no mixture that has fewer components than there are pieces."""
    joined = np.empty_like(pieces)
    for number, rows in enumerate(find_islands(embedding, pieces, np.arange(len(pieces)), alpha).members.values()):
        joined[rows] = number
    return joined


def _cut(z: Floats, codes: Ints) -> Ints:
    """Ward's clusters, more than the rows are likely to have classes, with each row then moved to the nearest."""
    count = min(int(np.sqrt(len(z))) + codes.max() + 1, len(z) // FEWEST_ROWS)
    if count < 2:
        return np.zeros(len(z), dtype=np.int64)
    points = embed(z)[0].points
    return refine_clusters(points, fcluster(ward(points), count, "maxclust"), MOVES)


def _telling_columns(z: Floats, pieces: Ints, codes: Ints) -> Ints:
    """The columns in which the pieces or the known classes, alone or together, lie farther out than by chance.

    Many columns of noise would swamp a distance. The best of those are not chosen by the labels, which would set the
    labeled rows apart from the others."""
    scaled = (z - z.mean(axis=0)) / np.maximum(z.std(axis=0), 1e-9)

    def chance_of(groups: list[Ints]) -> Floats:
        scores = np.array([len(rows) * scaled[rows].mean(axis=0, dtype=float) ** 2 for rows in groups])
        return np.minimum(len(groups) * chdtrc(1, scores.max(axis=0)), chdtrc(len(groups), scores.sum(axis=0)))

    chance, level = chance_of(split_by(pieces, np.arange(len(z)))), CHANCE_COLUMNS / z.shape[1]
    is_telling = chance <= max(level, np.sort(chance)[:FEWEST_COLUMNS].max())
    if known := split_by(codes, np.flatnonzero(codes >= 0)):
        is_telling |= chance_of(known) <= level
    return np.flatnonzero(is_telling)
