"""Classes that touch, in rows without labels: no valley parts them, but one blob cannot be bent into their shape."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, logsumexp, ndtri, softmax, xlogy
from scipy.stats import rankdata

from ssmbc._numerics.discriminant import whitening
from ssmbc._numerics.embedding import Embedding, embed, principal_axes
from ssmbc._numerics.gaussian_em.kernel import GaussianEngine
from ssmbc._numerics.gaussian_em.regularized import RegularizedEM
from ssmbc._numerics.gaussian_em.statistics import SufficientStatistics
from ssmbc._numerics.kmeans import k_means
from ssmbc._numerics.neighbors import nearest
from ssmbc._numerics.sampling import evenly
from ssmbc._typing import Bools, Floats, Ints

AXES = 5  # more see finer classes in a wide table, and spend more parameters on each
ROWS_PER_SHARP_AXIS = 10  # in a short table: fewer admit more axes, and fit more noise
PROBES = 500  # rows whose neighbors show the local spread: more measure it better, and take longer
NEAREST = 5  # the neighbors of each: more reach into other classes, and fewer are noisy
MOST_COMPONENTS = 16  # more can find more classes, and cost time as their square
ROWS_PER_PART = 12  # for each starting component, in a short table: fewer find smaller classes, and fit more noise
PRICE = 0.06  # per row, for each component: less lets a long table's shapes become classes, and more misses small ones
SCALES = np.array([1, 1 / 4, 4])  # from which EM starts, for a blob with heavy tails
LEAST_SCALE = 0.01  # of its variance: no normal of it collapses on a row
STEPS = 12  # of EM after each merge: more settle further, for their share of the time
TAIL_STEPS = 12  # of EM for those: with fewer, heavy tails pass for classes
LEAST_HALF = 0.1  # of a group that is cut in two: a few stray rows are no answer to a request for more classes
FEWEST_FOR_MIXTURE = 20  # rows of such a group: fewer cannot show the shapes of two components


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


def cut_in_two(embedding: Embedding) -> Bools:
    """Return each point's side: in a mixture of two if that has two fair parts, and else on the first axis."""
    n = len(embedding.points)
    if n >= FEWEST_FOR_MIXTURE:
        sharp = sharpen(embedding)
        em = RegularizedEM(sharp)
        *_, last = _merge_down(em, k_means(sharp.points, np.clip(n // ROWS_PER_PART, 2, MOST_COMPONENTS)), 2)
        is_second = em.posteriors(last.run).argmax(axis=0) == 1
        if LEAST_HALF <= is_second.mean() <= 1 - LEAST_HALF:
            return is_second
    return embedding.points[:, 0] > 0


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
    """Return the p-value of one blob with any tails, against these ``parts`` or unions of them.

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
    """Return the log-likelihood of a mixture of normals that differ only in scale, less that of one normal.

    It stands for a t distribution and for a halo of outliers alike (Andrews and Mallows 1974)."""
    return max(_loglik_of_scales(embedding, SCALES, TAIL_STEPS) - _loglik_of_scales(embedding, np.ones(1), 1), 0)


def _loglik_of_scales(embedding: Embedding, scales: Floats, n_steps: int) -> float:
    """Return the log-likelihood of that mixture, less its term in pi, after EM from these factors of the variance."""
    points = embedding.points
    n, width = points.shape
    weight, shares = np.ones(n), np.full(len(scales), 1 / len(scales))
    for _ in range(n_steps):
        offsets = points - weight @ points / weight.sum()
        shape = (offsets.T * weight) @ offsets / n + embedding.rounding + 1e-12 * np.eye(width)
        mahalanobis = np.einsum("ij,ij->i", offsets @ np.linalg.inv(shape), offsets)  # squared
        log_joint = (np.log(shares) - width / 2 * np.log(scales))[:, None] - mahalanobis / (2 * scales[:, None])
        posterior = softmax(log_joint, axis=0)
        shares = posterior.mean(axis=1) + 1e-12
        scales = np.maximum(posterior @ mahalanobis / (width * n * shares), LEAST_SCALE)
        weight = 1 / scales @ posterior
    return logsumexp(log_joint, axis=0).sum() - n * np.linalg.slogdet(shape)[1] / 2
