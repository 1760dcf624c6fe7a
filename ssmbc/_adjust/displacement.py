"""The test for a batch that nobody declared: have the unlabeled rows left the labeled ones behind?

A new class only adds unlabeled rows to a table. A shift also takes them away, from the far side of each class, so
that labels grow more common toward the edge there. Half of a class's rows choose the direction, and the other half
are tested along it by their ranks. Then the halves change places."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._data.dependence import design_effect
from ssmbc._data.encoded import Encoded
from ssmbc._numerics.discriminant import class_moments, whitening
from ssmbc._numerics.sampling import split_by
from ssmbc._typing import Bools, Floats

DISPLACED = 2.5  # standard errors: less spends time on tables with no shift, and more misses small ones
# The same where nobody has declared a batch, or no second class shows its shift. The two halves' statistics are
# correlated, so chance alone passes DISPLACED in a few tables of a hundred.
SURELY_DISPLACED = 3.5
FAR_SIDE = 0.75  # of a class's labeled rows: less has little power, and more lets a new class nearby pass for a shift
DESERTED = 0.1  # of the unlabeled rows that a class is expected to have: more takes a high rate of labels for a shift


class Displacement(NamedTuple):
    """The signs that the unlabeled rows have moved."""

    z_score: float  # the rank statistic of all classes together, in standard errors
    is_deserted: bool  # a far shift can lay one class on another, and leave no trace but the empty place of the first

    @property
    def suggests_shift(self) -> bool:
        """Whether a shift is worth estimating."""
        return self.z_score > DISPLACED or self.is_deserted

    @property
    def shows_shift(self) -> bool:
        """Whether it is so even if nothing else speaks of a batch."""
        return self.z_score > SURELY_DISPLACED or self.is_deserted


def measure_displacement(data: Encoded, in_reference: Bools) -> Displacement:
    """Return the signs of a shift between the rows of the reference, which has the labels, and the others."""
    if min(in_reference.sum(), (~in_reference).sum()) < 2 * FEWEST_ROWS:
        return Displacement(0.0, is_deserted=False)
    data = _on_shared_columns(data, in_reference)
    classes = data.guess.argmax(axis=1)
    points = data.embedding.points @ whitening(class_moments(data.embedding, data.guess)[1])

    units = data.blocks.units if data.groups is None else data.groups
    _, first_row, unit = np.unique(units, return_index=True, return_inverse=True)
    half = first_row[unit] % 2  # which owes nothing to the labels, and splits no unit

    scores, variance = np.zeros(len(data)), 0.0
    for members in split_by(classes, np.arange(len(data))):
        if np.bincount(2 * half[members] + in_reference[members], minlength=4).min() < 2:
            continue
        even, odd = members[half[members] == 0], members[half[members] == 1]
        for training, tested in ((even, odd), (odd, even)):
            stays = in_reference[training]
            direction = points[training[~stays]].mean(axis=0) - points[training[stays]].mean(axis=0)
            scores[tested], own_variance = _rank_scores(points[tested] @ direction, in_reference[tested])
            variance += own_variance
    z_score = scores.sum() / np.sqrt(variance * design_effect(scores, units)) if variance else 0.0

    expected_others = np.bincount(classes, in_reference) * (1 / in_reference.mean() - 1)
    is_deserted = (np.bincount(classes, ~in_reference) + 1 < DESERTED * expected_others).any()
    return Displacement(float(z_score), bool(is_deserted))


def _on_shared_columns(data: Encoded, in_reference: Bools) -> Encoded:
    """Return the data without the values of columns that mostly one side has, since those say nothing of a shift."""
    missing = np.isnan(data.X)
    if not missing.any():
        return data
    is_one_sided = np.abs(missing[in_reference].mean(axis=0) - missing[~in_reference].mean(axis=0)) > 1 / 2
    return replace(data, X=np.where(is_one_sided, np.nan, data.X)) if is_one_sided.any() else data


def _rank_scores(position: Floats, labeled: Bools) -> tuple[Floats, float]:
    """Return each row's term in Wilcoxon's (1945) statistic for labels at low positions, and the variance of their sum.

    Only the rows at the low end count. That end reaches far enough to hold a few unlabeled rows."""
    with_label, without = np.sort(position[labeled]), np.sort(position[~labeled])
    edge = max(with_label[int(FAR_SIDE * len(with_label))], without[min(FEWEST_ROWS, len(without) - 1)])
    is_low = position < edge
    low, scores = position[is_low], np.zeros(len(position))
    if len(low) < 2:
        return scores, 0.0
    ordered = np.sort(low)
    midrank = (ordered.searchsorted(low, "left") + ordered.searchsorted(low, "right")) / 2
    depth = 1 - 2 * midrank / len(low)  # from 1 to -1, with a mean of 0
    label = labeled[is_low] - labeled[is_low].mean()
    scores[is_low] = label * depth
    return scores, (label @ label) * (depth @ depth) / (len(low) - 1)
