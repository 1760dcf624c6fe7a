"""Classes that touch, in rows without labels: no valley parts them, but one blob cannot be bent into their shape."""

from collections.abc import Iterator

import numpy as np
from scipy.special import chdtrc, gammaln, ndtri, xlogy
from scipy.stats import rankdata

from ssmbc._discovery.regions import ROWS_PER_AXIS, SWEEPS
from ssmbc._numerics.discriminant import whitening
from ssmbc._numerics.embedding import Embedding, embed, principal_axes
from ssmbc._numerics.gaussian_em import Gaussians
from ssmbc._numerics.kmeans import k_means
from ssmbc._numerics.moments import indicators
from ssmbc._numerics.neighbors import nearest
from ssmbc._numerics.sampling import evenly
from ssmbc._typing import Floats, Ints

AXES = 5  # more see finer classes in a wide table, and spend more parameters on each
MOST_COMPONENTS = 16  # and no more than one for twice ROWS_PER_AXIS rows
PRICE = 0.06  # per row, for each component: less lets a long table's shapes become classes, and more misses small ones


def sharpen(embedding: Embedding) -> Embedding:
    """The few axes along which the rows spread most, against how much neighbors differ."""
    points = embedding.points
    if points.shape[1] > AXES:
        probes = points[evenly(len(points), 500)]
        steps = (probes[:, None] - points[nearest(probes, points, 6)[:, 1:]]).reshape(-1, points.shape[1])
        embedding = embedding.along(whitening(steps.T @ steps / len(steps) + 2 * embedding.rounding))
        embedding = embedding.along(principal_axes(embedding.points))
    return embedding.first(min(AXES, max(len(points) // 10, 1)))


def partition(embedding: Embedding, pieces: Ints) -> Ints:
    """Each row's component in the best mixture that has at least as many as there are ``pieces``, one of its starts.

    A mixture pays the corrected AIC's price for its parameters, or PRICE for its components if that is more."""
    n, given = len(pieces), pieces == np.unique(pieces)[:, None]
    start = indicators(k_means(embedding.points, min(MOST_COMPONENTS, n // (2 * ROWS_PER_AXIS)))).T
    fewest = min(len(given), len(start))
    path = [*_merge_path(embedding, start, fewest), *_merge_path(embedding, given, fewest)]
    scores = [loglik - max(df * n / max(n - df - 1, 1), PRICE * n * len(resp)) for loglik, df, resp in path]
    return path[np.argmax(scores)][2].argmax(axis=0)


def halve(embedding: Embedding) -> Ints:
    """Each row's component in a mixture of two."""
    start = k_means(embedding.points, max(min(MOST_COMPONENTS, len(embedding.points) // (2 * ROWS_PER_AXIS)), 2))
    return list(_merge_path(embedding, indicators(start).T, 2))[-1][2].argmax(axis=0)


def _merge_path(embedding: Embedding, resp: Floats, fewest: int) -> Iterator[tuple[float, int, Floats]]:
    """The log-likelihood, parameters and posteriors of a mixture, and of those that merge two components at a time."""
    gaussians = Gaussians(embedding, own_shapes=True)
    while True:
        resp, size, mean, covariance, loglik = gaussians.run(resp, SWEEPS if len(resp) > 1 else 1)
        yield loglik, gaussians.count_parameters(len(resp)), resp
        if len(resp) <= fewest:
            return
        a, b = np.triu_indices(len(resp), 1)
        both, gap = size[a] + size[b], mean[a] - mean[b]
        share = (size[a] / both)[:, None, None]
        merged = share * covariance[a] + (1 - share) * (covariance[b] + share * gap[:, :, None] * gap[:, None])
        cost = 0.5 * size * np.linalg.slogdet(covariance)[1] - xlogy(size, size)
        best = np.argmin(0.5 * both * np.linalg.slogdet(merged)[1] - xlogy(both, both) - cost[a] - cost[b])
        resp = np.vstack([np.delete(resp, [a[best], b[best]], axis=0), resp[a[best]] + resp[b[best]]])


def chance_of_blob(z: Floats, embedding: Embedding, parts: Ints) -> float:
    """The p-value of one t distribution, against these ``parts`` or unions of them.

    The likelihood ratio gets twice the degrees of freedom that the components add (Wolfe 1971), and the rows get the
    benefit of the doubt between ``embedding`` and the normal scores of their coordinates ``z``."""
    chance, resp = 0.0, parts == np.unique(parts)[:, None]
    for transformation in (embedding, sharpen(embed(_normal_scores(z))[0])):
        loglik, df = np.array([step[:2] for step in _merge_path(transformation, resp, 1)]).T
        gain = np.maximum(loglik[:-1] - loglik[-1] - _gain_from_tails(transformation), 0)
        chance = max(chance, len(gain) * chdtrc(2 * (df[:-1] - df[-1]), 2 * gain).min())
    return min(chance, 1.0)


def _normal_scores(z: Floats) -> Floats:
    """Each column made exactly normal. Ties are broken at random, with a seed that the column itself gives."""
    low, high = rankdata(z, "min", axis=0), rankdata(z, "max", axis=0)
    ranks = low.astype(float)
    for j in np.flatnonzero((low < high).any(axis=0)):
        rng = np.random.default_rng(int(ranks[:, j] @ np.arange(len(z))))
        ranks[:, j] += rng.random(len(z)) * (high[:, j] - low[:, j])
    return ndtri(ranks / (len(z) + 1)).astype(np.float32)


def _gain_from_tails(embedding: Embedding) -> float:
    """The log-likelihood of the best t distribution, less that of the normal."""
    points, (n, width), best = embedding.points, embedding.points.shape, []
    for nu in (1e6, 10, 3):
        weight = np.ones(n)
        for _ in range(8 if nu < 1e6 else 1):
            offsets = points - weight @ points / weight.sum()
            scale = (offsets.T * weight) @ offsets / weight.sum() + embedding.rounding + 1e-12 * np.eye(width)
            distance = np.einsum("ij,ij->i", offsets @ np.linalg.inv(scale), offsets)
            weight = (nu + width) / (nu + distance)
        constant = (
            gammaln((nu + width) / 2) - gammaln(nu / 2) - width / 2 * np.log(nu) - np.linalg.slogdet(scale)[1] / 2
        )
        best.append(n * constant - (nu + width) / 2 * np.log1p(distance / nu).sum())
    return max(best) - best[0]
