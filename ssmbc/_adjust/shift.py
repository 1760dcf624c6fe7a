"""Whether the unlabeled rows are a batch of their own: the known classes under one common shift and scale."""

from collections.abc import Callable
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from ssmbc._adjust.adjustment import Adjustment
from ssmbc._adjust.align import Aligned
from ssmbc._adjust.effects import Rows, in_other_units, log_spreads
from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._numerics.embedding import Embedding
from ssmbc._numerics.moments import CLIP
from ssmbc._numerics.sampling import split_by
from ssmbc._numerics.separation import SEPARATE, separate
from ssmbc._typing import Bools, Floats, Ints

DISPLACED = 2.5  # standard errors: less spends time on tables with no shift, and more misses small ones
SURELY_DISPLACED = 3.5  # from which a query needs no second class to show it: less moves a query of the same batch
FAR_SIDE = 0.75  # of a class's labeled rows: less has little power, and more lets a new class nearby pass for a shift
BEYOND_NOISE = 3.0  # times the squared shift that chance gives a class: less takes chance for a batch
VALLEY = 0.01  # the p-value of one between two classes of a batch: more takes a ragged new class for two known ones
DESERTED = 0.1  # of the unlabeled rows that the table's rate of labels would give a class


Estimate = tuple[Adjustment, Aligned]


def find_shift(rows: Rows, estimate: Callable[[], Estimate], is_query: bool) -> Estimate | None:
    """The ``estimate`` of the unlabeled rows' shift, if they have one. Most tables need no estimate to tell."""
    evidence, is_deserted = _measure_displacement(rows)
    is_displaced = evidence > DISPLACED
    # A column that is stretched a lot has rows on both sides of every class.
    is_stretched = is_query and in_other_units(log_spreads(rows, np.where(rows.shares.any(axis=1), 0, 1))).any()
    if not (is_displaced or is_deserted or is_stretched):
        return None
    adjustment, groups = estimate()
    if (is_query and evidence > SURELY_DISPLACED) or (is_stretched and np.abs(adjustment.log_scale).max() > np.log(2)):
        return adjustment, groups
    # A far shift can lay one class just on another, and leave no trace but the empty place of the first.
    return (adjustment, groups) if is_common(groups, 0 if is_displaced else SEPARATE) else None


def _measure_displacement(rows: Rows) -> tuple[float, bool]:
    """The evidence that the unlabeled rows have left the labeled ones behind, and whether they have left a whole class.

    A new class only adds rows. A shift also takes them away, from the far side of each class. So on that side, along
    a direction that the other half of the rows chose, labels must grow more common toward the edge."""
    labeled, z = rows.shares.sum(axis=1) > 0, rows.z.clip(-4 * CLIP, 4 * CLIP)
    if min(labeled.sum(), (~labeled).sum()) < 2 * FEWEST_ROWS:
        return 0.0, False
    z[np.isnan(z)] = 0
    n_labels = rows.shares.sum(axis=0) + 1e-9
    means = rows.shares.T @ z / n_labels[:, None]
    waste = np.square(z[labeled] - rows.shares[labeled] @ means).sum(axis=0)
    var = (waste + FEWEST_ROWS * (means.var(axis=0) + 1e-3)) / labeled.sum()
    lengths = (means**2 / var).sum(axis=1) - z.shape[1] / np.maximum(n_labels, 1)  # less what noise adds
    classes = (z @ (means / var).T - lengths / 2).argmax(axis=1)
    _, first, unit = np.unique(rows.units, return_index=True, return_inverse=True)
    half = first[unit] % 2  # which owes nothing to the labels, and splits no unit
    scores, variance, is_deserted = np.zeros(len(z)), 1e-12, False
    for members in split_by(classes, np.arange(len(z))):
        known, others = members[labeled[members]], members[~labeled[members]]
        is_deserted |= len(others) + 1 < DESERTED * len(known) * (1 / labeled.mean() - 1)
        halves = [(known[half[known] == side], others[half[others] == side]) for side in (0, 1)]
        if min(len(part) for both in halves for part in both) >= 2:
            for tried, (start, end) in zip(map(np.concatenate, halves), halves[::-1], strict=True):
                toward = (z[end].mean(axis=0) - z[start].mean(axis=0)) / var
                scores[tried], own = _score_edge(z[tried] @ toward, labeled[tried])
                variance += own
    dependence = max(np.square(np.bincount(rows.units, scores)).sum() / (scores @ scores + 1e-12), 1)
    return float(scores.sum() / np.sqrt(variance * dependence)), is_deserted


def _score_edge(position: Floats, labeled: Bools) -> tuple[Floats, float]:
    """Each row's part in a rank test for labels at the low end, which takes in a few other rows; and its variance."""
    known, others = np.sort(position[labeled]), np.sort(position[~labeled])
    behind = np.flatnonzero(position < max(known[int(FAR_SIDE * len(known))], others[: FEWEST_ROWS + 1][-1]))
    scores, ordered = np.zeros(len(position)), np.sort(position[behind])
    if not len(behind):
        return scores, 0.0
    rank = (ordered.searchsorted(position[behind]) + ordered.searchsorted(position[behind], "right")) / len(behind)
    depth, has_label = (1 - rank) * min(position.std(), 1), labeled[behind] - labeled[behind].mean()
    scores[behind] = has_label * depth
    return scores, (has_label @ has_label) * (depth @ depth) / max(len(behind) - 1, 1)


class Served(NamedTuple):
    """A class's unlabeled rows, which the shift brings nearer to its labeled ones."""

    rows: Ints
    center: Floats  # of the labeled rows
    move: Floats  # from there to the others, as they were measured
    is_slight: bool  # they lay too near to be told from the class, and the shift explains most of that


def is_common(groups: Aligned, least: float) -> bool:
    """Whether the shift is simpler than new classes: it brings two classes nearer, by more than ``least``.

    A slight shift of one will do, if the batch also has a group far from every class."""
    shares, classes = groups.shares, groups.resp.argmax(axis=1)
    labeled, n_known = shares.sum(axis=1) > 0, shares.shape[1]
    parts = [rows for rows in split_by(classes, np.flatnonzero(~labeled)) if len(rows) >= FEWEST_ROWS]
    known = (_serve(groups, rows, classes[rows[0]], least) for rows in parts if classes[rows[0]] < n_known)
    served, centers = list(filter(None, known)), shares.T @ groups.before / (shares.sum(axis=0)[:, None] + 1e-9)
    gaps = [np.linalg.norm(groups.before[rows].mean(axis=0) - centers, axis=1).min() for rows in parts]
    far = [rows for rows, gap in zip(parts, gaps, strict=True) if gap > 2 * SEPARATE]
    pairs = [(a.rows, b.rows) for a, b in combinations(served, 2) if not _are_unclear_cases(a, b)]
    pairs += product([one.rows for one in served if one.is_slight], far)
    # A single class can be laid across two that touch. So a valley must part them, unless the batch has every class.
    has_all = (groups.resp[~labeled, :n_known].mean(axis=0) > shares[labeled].mean(axis=0) / 2).all()
    embedding = Embedding(groups.after, np.zeros(groups.after.shape[1:] * 2))
    return any(_are_two(embedding, first, second, needs_valley=not has_all) for first, second in pairs)


def _are_two(embedding: Embedding, first: Ints, second: Ints, needs_valley: bool) -> bool:
    """Whether BIC prefers a normal for each set of rows to one for both, along the axis that parts them.

    The second normal costs a mean, a variance and a proportion."""
    apart = separate(embedding, first, second)
    penalty = 3 / 2 * np.log(len(first) + len(second))
    return apart.gain > penalty and (apart.p_value <= VALLEY or not needs_valley)


def _serve(groups: Aligned, rows: Ints, code: int, least: float) -> Served | None:
    share = groups.shares[:, code]
    center, settled = (share @ points / share.sum() for points in (groups.before, groups.after))
    move = groups.before[rows].mean(axis=0) - center
    before, after = np.linalg.norm(move), np.linalg.norm(groups.after[rows].mean(axis=0) - settled)
    if after + least >= before or before**2 <= BEYOND_NOISE * len(move) * (1 / len(rows) + 1 / share.sum()):
        return None
    return Served(rows, center, move, bool(2 * after < before < SEPARATE))


def _are_unclear_cases(a: Served, b: Served) -> bool:
    """Whether each lies a little toward the other, as the rows do that an expert leaves unlabeled."""
    is_near = max(np.linalg.norm(a.move), np.linalg.norm(b.move)) < SEPARATE
    return bool(is_near and a.move @ (b.center - a.center) > 0 and b.move @ (a.center - b.center) > 0)
