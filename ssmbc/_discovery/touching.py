"""Classes that touch, in rows without labels: no valley parts them, but one blob cannot be bent into their shape."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, gammaln, ndtri, xlogy
from scipy.stats import rankdata

from ssmbc._numerics.discriminant import whitening
from ssmbc._numerics.embedding import Embedding, embed, principal_axes
from ssmbc._numerics.gaussian_em.kernel import GaussianEngine
from ssmbc._numerics.gaussian_em.regularized import RegularizedEM
from ssmbc._numerics.gaussian_em.statistics import SufficientStatistics
from ssmbc._numerics.kmeans import k_means
from ssmbc._numerics.neighbors import nearest
from ssmbc._numerics.sampling import evenly
from ssmbc._typing import Floats, Ints

AXES = 5  # more see finer classes in a wide table, and spend more parameters on each
ROWS_PER_SHARP_AXIS = 10  # in a short table: fewer admit more axes, and fit more noise
PROBES = 500  # rows whose neighbors show the local spread: more measure it better, and take longer
NEAREST = 5  # the neighbors of each: more reach into other classes, and fewer are noisy
MOST_COMPONENTS = 16  # more can find more classes, and cost time as their square
ROWS_PER_PART = 12  # for each starting component, in a short table: fewer find smaller classes, and fit more noise
PRICE = 0.06  # per row, for each component: less lets a long table's shapes become classes, and more misses small ones
TAILS = (10, 3)  # the degrees of freedom that a blob's t distribution may have
STEPS = 12  # of EM after each merge: more settle further, for their share of the time
TAIL_STEPS = 8  # of EM for each: with fewer, heavy tails pass for classes


class Stage(NamedTuple):
    """A mixture on the way from many components to few."""

    n_components: int
    n_parameters: int
    run: GaussianEngine


def sharpen(embedding: Embedding) -> Embedding:
    """Return the points on the few axes along which they spread most, against how much neighbors differ."""
    points = embedding.points
    n, width = points.shape
    if width > AXES:
        probes = points[evenly(n, PROBES)]
        neighbors = points[nearest(probes, points, NEAREST + 1)[:, 1:]]
        differences = (probes[:, None] - neighbors).reshape(-1, width)
        local = differences.T @ differences / len(differences) + 2 * embedding.rounding  # both rows are rounded
        embedding = embedding.along(whitening(local))
        embedding = embedding.along(principal_axes(embedding.points))
    return embedding.first(min(AXES, max(n // ROWS_PER_SHARP_AXIS, 1)))


def partition(embedding: Embedding, pieces: Ints) -> Ints:
    """Return each row's component in the best mixture that has at least as many as there are ``pieces``.

    Those are one start, and k-means is the other. A mixture pays the corrected AIC's price for its parameters (Hurvich
    and Tsai 1989), or PRICE for its components if that is more."""
    n = len(pieces)
    em = RegularizedEM(embedding)
    clusters = k_means(embedding.points, min(MOST_COMPONENTS, n // ROWS_PER_PART))
    fewest = min(len(np.unique(pieces)), len(np.unique(clusters)))

    def score(stage: Stage) -> float:
        for_parameters = stage.n_parameters * n / max(n - stage.n_parameters - 1, 1)
        return stage.run.loglik - max(for_parameters, PRICE * n * stage.n_components)

    best = max([*_merge_down(em, clusters, fewest), *_merge_down(em, pieces, fewest)], key=score)
    return em.posteriors(best.run).argmax(axis=0)


def halve(embedding: Embedding) -> Ints:
    """Return each row's component in a mixture of two."""
    em = RegularizedEM(embedding)
    count = np.clip(len(embedding.points) // ROWS_PER_PART, 2, MOST_COMPONENTS)
    *_, last = _merge_down(em, k_means(embedding.points, count), 2)
    return em.posteriors(last.run).argmax(axis=0)


def _merge_down(em: RegularizedEM, parts: Ints, fewest: int) -> Iterator[Stage]:
    """Yield the mixture that starts from ``parts``, and then each that merges two components of the one before."""
    names, parts = np.unique(parts, return_inverse=True)
    start = SufficientStatistics.of_partition(em.points, parts, len(names))
    per_component = 1 + em.width + em.width * (em.width + 1) // 2
    for n_components in range(len(names), min(fewest, len(names)) - 1, -1):
        run = em.with_own_covariances(start, STEPS)
        yield Stage(n_components, n_components * per_component - 1, run)
        if n_components > fewest:
            start = SufficientStatistics(*run.statistics()).merged(*_cheapest_merge(run))


def _cheapest_merge(run: GaussianEngine) -> tuple[int, int]:
    """Return the two components whose merger least lowers the classification log-likelihood (Fraley 1998).

    A component with the proportion p and the covariance S lowers that by  p log|S| / 2 - p log p  for each row."""
    proportions, means, covariances = run.parameters()
    n_components, width = means.shape
    proportions = proportions[:n_components]
    covariances = covariances.reshape(n_components, width, width)

    def cost(proportions: Floats, covariances: Floats) -> Floats:
        return proportions * np.linalg.slogdet(covariances)[1] / 2 - xlogy(proportions, proportions)

    a, b = np.triu_indices(n_components, 1)
    both = proportions[a] + proportions[b]
    share = (proportions[a] / both)[:, None, None]
    gap = means[a] - means[b]
    within = share * covariances[a] + (1 - share) * covariances[b]
    between = share * (1 - share) * gap[:, :, None] * gap[:, None]
    apart = cost(proportions, covariances)
    best = np.argmin(cost(both, within + between) - apart[a] - apart[b])
    return a[best], b[best]


def chance_of_blob(z: Floats, embedding: Embedding, parts: Ints) -> float:
    """Return the p-value of one t distribution, against these ``parts`` or unions of them.

    It is the larger of two: in ``embedding``, and in the normal scores of the rows' coordinates ``z``."""
    scores = sharpen(embed(_normal_scores(z))[0])
    return min(max(_test_blob(embedding, parts), _test_blob(scores, parts)), 1.0)


def _test_blob(embedding: Embedding, parts: Ints) -> float:
    """Return the least p-value of the mixtures that merge ``parts``, times their number (Bonferroni's bound).

    The likelihood ratio's degrees of freedom are twice the parameters that the components add (after Wolfe 1971)."""
    *mixtures, normal = _merge_down(RegularizedEM(embedding), parts, 1)
    blob_loglik = normal.run.loglik + _gain_from_tails(embedding)
    gain = np.array([max(mixture.run.loglik - blob_loglik, 0) for mixture in mixtures])
    added = np.array([mixture.n_parameters - normal.n_parameters for mixture in mixtures])
    return len(mixtures) * chdtrc(2 * added, 2 * gain).min()


def _normal_scores(z: Floats) -> Floats:
    """Return each column made exactly normal. Ties are broken at random, with a seed that the column itself gives."""
    low = rankdata(z, "min", axis=0)
    n_ties = rankdata(z, "max", axis=0) - low
    ranks = low.astype(float)
    for j in np.flatnonzero(n_ties.any(axis=0)):
        rng = np.random.default_rng(int(ranks[:, j] @ np.arange(len(z))))
        ranks[:, j] += rng.random(len(z)) * n_ties[:, j]
    return ndtri(ranks / (len(z) + 1)).astype(np.float32)


def _gain_from_tails(embedding: Embedding) -> float:
    """Return the log-likelihood of the best t distribution, less that of the normal."""
    normal = _t_loglik(embedding, df=1e6, n_steps=1)
    return max(normal, *(_t_loglik(embedding, df, TAIL_STEPS) for df in TAILS)) - normal


def _t_loglik(embedding: Embedding, df: float, n_steps: int) -> float:
    """Return the log-likelihood of a t distribution, less its term in pi, by the EM of Kent, Tyler and Vardi (1994)."""
    points = embedding.points
    n, width = points.shape
    weight = np.ones(n)
    for _ in range(n_steps):
        offsets = points - weight @ points / weight.sum()
        scale = (offsets.T * weight) @ offsets / weight.sum() + embedding.rounding + 1e-12 * np.eye(width)
        mahalanobis = np.einsum("ij,ij->i", offsets @ np.linalg.inv(scale), offsets)  # squared
        weight = (df + width) / (df + mahalanobis)
    log_gammas = gammaln((df + width) / 2) - gammaln(df / 2)
    log_volume = (width * np.log(df) + np.linalg.slogdet(scale)[1]) / 2
    return n * (log_gammas - log_volume) - (df + width) / 2 * np.log1p(mahalanobis / df).sum()
