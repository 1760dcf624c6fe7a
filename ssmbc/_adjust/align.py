"""Which group each row belongs to when covariates move the rows: a known class, or a spare group far from them all.

Clusters of a batch owe nothing to its shift. So a batch without labels is cut into pieces, and moved until the pieces
lie on the classes. EM on round groups, in a few whitened axes, then settles the groups and the effects together."""

from typing import NamedTuple

import numpy as np

from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._numerics.embedding import principal_axes
from ssmbc._numerics.kmeans import k_means
from ssmbc._numerics.moments import CLIP
from ssmbc._numerics.separation import SEPARATE
from ssmbc._typing import Floats, Ints

SPARE_PIECES = 4  # beyond one for each known class: more find more new classes at once, and cut known ones finer
SHIFT_PRICE = 0.7  # per row and log of a squared shift: less moves a large new class onto a known one
# What each row gains if two distant classes each fit this share of a batch. Less lets a new class that is most of the
# batch pass for a known one.
PAIR_GAIN, SUPPORT = 2.0, 0.1
SHRINK = 0.1  # of the mean variance, added in every direction: a batch need not keep the reference's thin directions
WORST_SHARE = 0.03  # of the rows, which seed small groups: more hide such a group among strays
UNLABELED_WEIGHT = 0.02  # in the first guess at a trend: more takes classes that differ in the covariate for its effect
SWEEPS = 12
SETTLED = 0.005  # the share of the rows that may change their group in the last sweep
FARTHEST = SEPARATE**2 / 2  # the most that a row can lose by lying off its class: it is then of a spare group


class Aligned(NamedTuple):
    """Each row's posteriors, for the known classes and then the spare groups, and its place in whitened axes."""

    resp: Floats
    shares: Floats  # the labels
    before: Floats  # the shifts and scales are taken out
    after: Floats
    price: float  # what the log-likelihood owes for the choice of a group, and for the rows of spare ones


def align(measured: Floats, z: Floats, design: Floats, batch: Ints, shares: Floats) -> Aligned:
    """The groups of rows ``z``, which are the ``measured`` ones under a guess at each batch's scale, and may hold NaN.

    ``shares`` are their labels. With none, the largest batch leads."""
    points, offsets, axes = _embed(z, design, batch, shares)
    is_blind = not shares.any()
    if is_blind:
        pieces = _cut(points[largest := batch == np.bincount(batch).argmax()], 2 * SPARE_PIECES)
        shares = np.zeros((len(z), pieces.shape[1]))
        shares[largest] = pieces
    labeled, member = shares.any(axis=1), np.eye(batch.max() + 1)[batch]
    raw = points + offsets
    points += member @ _means(offsets, member)
    moves, means = _fit_effects(points[labeled], member[labeled], shares[labeled])
    points -= member @ (moves - moves[lead := (labeled @ member).argmax()]) * (labeled @ member > 0)[batch, None]
    means += moves[lead]
    white = _whiten(points[labeled] - shares[labeled] @ means, shares.shape[1])
    raw, points, means = raw @ white, points @ white, means @ white
    doubt = points.shape[1] / (shares.sum(axis=0) + 1e-9)
    for bare in np.flatnonzero(labeled @ member == 0):
        points[batch == bare] -= _register(points[batch == bare], means, doubt)
    means = means if is_blind else _add_spares(points[~labeled], means)
    found = _settle(raw, points, means, design, member, shares * (not is_blind))
    return found._replace(before=raw + np.nan_to_num(measured - z) @ (axes @ white))


def find_groups(points: Floats, shares: Floats) -> Floats:
    """The posteriors alone, for rows that no longer need moving. The unlabeled ones have proportions of their own."""
    labeled = shares.any(axis=1)
    points = points @ _whiten((points - shares @ _means(points, shares))[labeled], shares.shape[1])
    means = _add_spares(points[~labeled], _means(points, shares))
    return _settle(points, points, means, np.empty((len(points), 0)), _indicators(np.where(labeled, 0, 1)), shares).resp


def _add_spares(points: Floats, means: Floats) -> Floats:
    """The means, and those of pieces of these rows, and then of the rows that still lie furthest from any."""
    for share, count in ((1, len(means) + SPARE_PIECES), (WORST_SHARE, SPARE_PIECES)):
        if len(worst := points[np.argsort(_closeness(points, means).max(axis=1))[: int(share * len(points))]]):
            means = np.vstack([means, _means(worst, _cut(worst, count))])
    return means


def _cut(points: Floats, most: int) -> Floats:
    """Rows x pieces, by k-means."""
    return _indicators(k_means(points, min(most, len(points) // (2 * FEWEST_ROWS))))


def _embed(z: Floats, design: Floats, batch: Ints, shares: Floats) -> tuple[Floats, Floats, Floats]:
    """Two parts that sum to the rows on principal axes, and those axes. The second guesses what covariates add."""
    missing, member = np.isnan(z), np.eye(batch.max() + 1)[batch]
    z = np.where(missing, 0, z)
    centers = member @ (member.T @ z / np.maximum(member.T @ ~missing, 1))
    rest = (z - centers) * ~missing
    cells = _indicators(batch * (shares.shape[1] + 1) + np.column_stack([0 * batch, shares]).argmax(axis=1))
    cells[~shares.any(axis=1)] *= UNLABELED_WEIGHT
    trend = (design - member @ _means(design, member)) @ _fit_effects(rest, design, cells)[0]
    rest -= trend * ~missing
    sd = np.sqrt(np.einsum("ij,ij->j", rest, rest) / len(rest)) + 1e-9
    rest = np.clip(rest / sd, -CLIP, CLIP)
    axes = principal_axes(rest)
    return rest @ axes, (centers + trend) / sd @ axes, axes / sd[:, None]


def _whiten(residuals: Floats, n_classes: int) -> Floats:
    """Axes along which the classes are round, as far as so many rows can tell."""
    n, width = max(len(residuals) - n_classes, 0), residuals.shape[1]
    covariance = (residuals.T @ residuals + 0.3 * np.eye(width)) / (n + 1)
    values, vectors = np.linalg.eigh(covariance)
    shrink = SHRINK + width / (n + 1)
    return vectors / np.sqrt((values + shrink * values.mean()) / (1 + shrink))


def _register(points: Floats, means: Floats, doubt: Floats) -> Floats:
    """The shift that lays most of a batch on the classes, from starts that put one of its pieces on one class."""
    pieces = _cut(points, len(means) + SPARE_PIECES)
    size = pieces.sum(axis=0)
    gaps, noise = _means(points, pieces)[:, None] - means, doubt + points.shape[1] / size[:, None]
    shifts = np.vstack([np.zeros(points.shape[1]), *gaps[np.argsort(-size)[:SPARE_PIECES]]])
    for _ in range(SWEEPS // 2):
        squares = -2 * _closeness(gaps.reshape(-1, points.shape[1]), shifts).T.reshape(-1, *noise.shape)
        nearest, squares = squares.argmin(axis=2), np.maximum(squares - noise, 0).min(axis=2)
        fit = FARTHEST / (FARTHEST + squares / 2)
        trust = size * fit**3
        shifts = np.einsum("sp,spa->sa", trust / trust.sum(axis=1, keepdims=True), gaps[np.arange(len(size)), nearest])
    # One blob fits on any class, however large it is. That two distant classes both fit is seldom chance.
    held = np.eye(len(means))[nearest] * (size / len(points))[:, None]
    support = np.einsum("sp,spk->sk", fit**3, held) / np.maximum(np.einsum("sp,spk->sk", fit, held), SUPPORT)
    paired = (np.minimum(support[:, None], support[..., None]) * (-_closeness(means, means) > FARTHEST)).max(
        axis=(1, 2)
    )
    loss = FARTHEST * (1 - fit @ size / len(points)) - PAIR_GAIN * paired
    return shifts[(loss + SHIFT_PRICE * np.log1p(np.square(shifts).sum(axis=1))).argmin()]


def _settle(raw: Floats, points: Floats, means: Floats, design: Floats, member: Floats, shares: Floats) -> Aligned:
    """EM, in which each batch has proportions of its own. A spare group lasts while it lies far from the classes."""
    n_known, labeled = shares.shape[1] * shares.any(), shares.any(axis=1, keepdims=True)
    barred = np.where(labeled & (shares == 0), -np.inf, 0)[:, :n_known]
    size = _indicators(_closeness(points, means).argmax(axis=1), len(means)).sum(axis=0) + 1
    prior, resp = np.ones((1, len(means))), np.empty(0)
    for _ in range(SWEEPS):
        kept = np.ones(len(means), dtype=bool)
        if n_known:
            noise = points.shape[1] * (1 / size[n_known:, None] + 1 / size[:n_known])
            kept[n_known:] = (-2 * _closeness(means[n_known:], means[:n_known]) - noise).min(axis=1) > SEPARATE**2
        scores = _closeness(points, means[kept]) + np.log(prior[:, kept])
        scores[:, :n_known] += barred
        before, resp = resp, np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -50))
        resp /= resp.sum(axis=1, keepdims=True)
        effects, means = _fit_effects(raw, design, resp)
        points, prior, size = raw - design @ effects, member @ (member.T @ resp + 0.5), resp.sum(axis=0) + 1e-9
        if before.shape == resp.shape and np.abs(resp - before).sum() < 2 * SETTLED * np.sum(~labeled) + 1e-9:
            break
    choice = -(resp * np.log(prior / prior.sum(axis=1, keepdims=True) / resp)).sum()
    return Aligned(resp, shares, raw, points, choice + FARTHEST / 2 * resp[:, n_known:].sum())


def _fit_effects(points: Floats, design: Floats, resp: Floats) -> tuple[Floats, Floats]:
    """Least squares within groups: the covariates' effects, which are 0 where nothing tells, and the groups' means."""
    means, typical = _means(points, resp), _means(design, resp)
    weighted, between = design.T * resp.sum(axis=1), typical.T * resp.sum(axis=0)
    gram = weighted @ design - between @ typical + 1e-6 * np.eye(design.shape[1])
    effects = np.linalg.solve(gram, weighted @ points - between @ means)
    return effects, means - typical @ effects


def _means(points: Floats, resp: Floats) -> Floats:
    return resp.T @ points / (resp.sum(axis=0)[:, None] + 1e-12)


def _closeness(points: Floats, means: Floats) -> Floats:
    """Minus half of each squared distance."""
    return points @ means.T - 0.5 * np.square(means).sum(axis=1) - 0.5 * np.einsum("ij,ij->i", points, points)[:, None]


def _indicators(codes: Ints, count: int | None = None) -> Floats:
    return (codes[:, None] == (np.unique(codes) if count is None else np.arange(count))).astype(float)
