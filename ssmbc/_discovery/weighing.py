"""The evidence that a group of rows is a class. The features must support it as far as the labels cannot.

    -log p = (gap - explained) / design effect - search + support

``gap`` is -log of the chance that these rows have no label, if labels are random, and ``search`` is the price of having
looked in many places. ``explained`` is how much of the gap a model of picked labels accounts for. The design effect is
over 1 if labels look picked elsewhere too. ``support`` is -log of the chance that a part of a known class lies as
far off, behind as deep a valley."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from ssmbc._discovery.blocks import find_nearest
from ssmbc._discovery.candidate import Candidate
from ssmbc._discovery.claims import find_claim
from ssmbc._discovery.islands import WRONG_LABELS, chance_of_piece, find_islands, measure_links, scale_for_size
from ssmbc._discovery.label_gap import GapTest
from ssmbc._discovery.labeling import find_strata
from ssmbc._discovery.picking import Picking
from ssmbc._discovery.regions import STARTS, Regions
from ssmbc._numerics.embedding import Embedding
from ssmbc._numerics.moments import complete
from ssmbc._numerics.sampling import split_by
from ssmbc._numerics.separation import Agglomeration, price_of_normal, separate
from ssmbc._typing import Bools, Floats, Ints

LOG_ODDS_RANDOM = 3.0  # before any label is seen: more finds more classes between known ones, and invents more there
PER_TREND = 0.02  # added to the design effect for each unit of a trend, whose model is rough: more trusts it less
HALVES = 2 / np.sqrt(np.pi / 2 - 1)  # standard deviations between the halves of a normal
AGAINST = 2.0  # the most that it costs a group to lie nearer than that: more misses classes that overlap
SEARCH = np.log(STARTS)  # about the price of the search for a gap
BY_SKEW = 0.05  # per row, that a second normal gains on one real class: more misses classes if labels are picked
NO_GAP = 0.5  # a group with a larger p-value is not weighed, which saves time. It can still pass as an island


@dataclass(frozen=True)
class Known:
    """What a group is weighed against: the classes that have labels, and the way in which their rows got them."""

    z: Floats
    embedding: Embedding
    transitions: csr_array  # of a walk between neighbors
    shares: Floats  # the labels
    guess: Floats  # each row's probabilities of the known classes
    classes: Ints  # each row's, by its label or the guess. A group that has passed has a further number
    by_design: Ints  # strata of rows with about as many replicates and reads, and so about the same chance of a label
    pieces: Ints  # a method's own clusters
    labeling: str
    valley_level: float  # at which a valley parts two islands
    depths: Floats | None = None  # of rows of reads
    markers: Floats | None = None  # the columns that a gate may be on, where z has axes

    @cached_property
    def labeled(self) -> Bools:
        """Which rows have a label."""
        return self.shares.sum(axis=1) > 0

    @cached_property
    def counted(self) -> Bools:
        """Which rows are in no group that has passed."""
        return self.classes < self.shares.shape[1]

    @property
    def usual_size(self) -> float:
        """The mean number of rows in a known class."""
        return self.counted.sum() / self.shares.shape[1]

    @cached_property
    def islands(self) -> Agglomeration:
        """The pieces outside the groups that have passed, joined wherever no valley parts them."""
        return find_islands(self.embedding, self.pieces, np.flatnonzero(self.counted), self.valley_level)

    @cached_property
    def links(self) -> list[tuple[float, int]]:
        """How far each island of a known class lies from the rest of it, and its size."""
        return measure_links(self.islands, self.shares, self.has_labels)

    def has_labels(self, rows: Ints) -> bool:
        """Return whether these rows hold more labels than mistakes would give them."""
        return bool(self.labeled[rows].mean() > WRONG_LABELS * self.labeled[self.counted].mean())

    @property
    def widest_link(self) -> float:
        """The greatest of those distances, each as it would be for an island of the usual size of a class."""
        return max((distance / scale_for_size(size, self.usual_size) for distance, size in self.links), default=0)

    def with_class(self, rows: Ints) -> "Known":
        """Return the same with these rows as a class that has passed."""
        classes = self.classes.copy()
        classes[rows] = max(classes.max() + 1, self.shares.shape[1])
        return replace(self, classes=classes)

    def giving_back(self, rows: Ints) -> "Known":
        """Return the same with these rows in the known classes again."""
        classes = self.classes.copy()
        classes[rows] = self.guess[rows].argmax(axis=1)
        return replace(self, classes=classes)

    def labels_are_random(self) -> bool:
        """Return whether they were declared a random sample of each class, or else show no sign that they are not."""
        if self.labeling != "auto":
            return self.labeling == "random"
        trend = self._trend if self.depths is None else self._any_picking.trend(self.counted)
        clumping, error = self._any_picking.clumping(self.counted)
        return max(trend, max(clumping / (error + 1e-9), 0) ** 2 / 2) < LOG_ODDS_RANDOM

    def strata(self, region: Floats) -> Ints:
        """Return the sets of rows that share a rate of labels, as it shows outside a soft region."""
        outside = np.maximum(1 - region, 0) * self.counted
        return self.with_design(find_strata(self.guess.argmax(axis=1), self.shares, outside))

    def with_design(self, by_class: Ints) -> Ints:
        """Return these strata, each cut into those of the design."""
        return by_class * (self.by_design.max() + 1) + self.by_design

    def gap(self, rows: Ints) -> float:
        """Return the log likelihood ratio for these rows getting no label, against random labels."""
        region = np.isin(np.arange(len(self.classes)), rows).astype(np.float32)
        return GapTest(Regions(region[None], np.zeros(1)), self.labeled, self.counted, self.strata(region)).evidence[0]

    def discount(self, rows: Ints, evidence: float, search: float = 0.0) -> float:
        """Return what is left of a gap's ``evidence``, net of a ``search``, given how labels may have been chosen.

        A false class eats its own evidence: once it holds the skipped rows, the rest look random. So a trend explains
        as much of the gap as it gains when the rows are given back, beyond the prior odds of random labels."""
        if self.labeling != "auto":
            return max(evidence, 0) if self.labeling == "random" else 0.0
        outside = self._outside(rows)
        trend = max(self._picking.trend(outside), LOG_ODDS_RANDOM)
        explained = max(self._trend - trend, 0)
        clumping, error = self._picking.clumping(outside)
        beyond_noise = clumping - error**2 / clumping if clumping > error else 0.0  # Breiman's garrote
        design_effect = 1 + beyond_noise + PER_TREND * (trend - LOG_ODDS_RANDOM)
        return max((evidence + search - explained) / design_effect - search, 0)

    def support(self, rows: Ints) -> float:
        """Return the evidence of the features, by the distance and the valley between these rows and a known class."""
        known = split_by(self.classes, np.flatnonzero(self._outside(rows)))
        ((_, apart),) = find_nearest(self.embedding, known, [rows])
        distance = apart.distance / scale_for_size(len(rows), sum(map(len, known)) / len(known))
        if distance <= HALVES:
            return -min((HALVES - distance) ** 2, AGAINST)
        if apart.p_value == 1:  # which spares the search for islands
            return 0.0
        widest = max(HALVES, self.widest_link)
        return max(-np.log(max(apart.p_value, chance_of_piece(distance, np.array([widest])), 1e-300)), 0)

    def weigh(self, rows: Ints, p_gap: float, level: float) -> Candidate:
        """Return unlabeled ``rows`` as a candidate, given the p-value of their gap if labels are random."""
        if p_gap > NO_GAP:
            return Candidate(rows, p_gap, "gap")
        by_labels = min(-np.log(p_gap + 1e-300), self.gap(rows))  # no search makes a gap rarer than one chosen before
        evidence = self.discount(rows, by_labels, SEARCH) + self.support(rows)
        p_value = float(np.exp(-max(evidence, 0)))
        if p_value <= level:
            claimed, _ = find_claim(self.embedding, rows, self.classes, self.shares, self.labeling == "random")
            if claimed > level:
                return Candidate(rows, claimed, "claimed")
        if min(p_gap, p_value) <= level and self.labeling != "random" and self._is_slice(rows):
            return Candidate(rows, p_value, "slice")
        return Candidate(rows, p_value, "gap", accepted=p_value <= level)

    def weigh_part(self, rows: Ints, level: float, p_whole: float = 0.0) -> Candidate:
        """Return a part of a group as a candidate of its own. Its gap is no rarer than that of the whole."""
        return self.weigh(rows, max(np.exp(min(SEARCH - self.gap(rows), np.log(NO_GAP) - 1e-9)), p_whole), level)

    @cached_property
    def _any_picking(self) -> Picking:
        gated = self.z if self.markers is None else complete(self.markers, self.classes)
        return Picking.of(gated, self.embedding, self.classes, self.labeled, self.transitions, self.depths)

    @cached_property
    def _picking(self) -> Picking:
        """What the gap's test does not allow for already. It gives each depth a rate of its own."""
        return self._any_picking if self.depths is None else self._any_picking.within(self.by_design)

    @cached_property
    def _trend(self) -> float:
        return self._picking.trend(self.counted)

    def _outside(self, rows: Ints) -> Bools:
        outside = self.counted.copy()
        outside[rows] = False
        return outside

    def _is_slice(self, rows: Ints) -> bool:
        """Return whether ``rows`` are better seen as an unlabeled part of the class that would take most of them.

        A new class adds rows where there were none, and picking does not. So two normals must beat one by the log odds
        that the labels were picked. It suffices to gain the BIC's price, and more than a skewed class would."""
        is_parent, outside = self.classes == np.bincount(self.classes[rows]).argmax(), self._outside(rows)
        gain = separate(self.embedding, rows[is_parent[rows]], np.flatnonzero(is_parent & outside)).gain
        size = int(is_parent.sum())
        return gain < min(self._trend - LOG_ODDS_RANDOM, price_of_normal(size) + BY_SKEW * size)
