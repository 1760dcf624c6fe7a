"""Each column's shifts and scales, given the group of each row. A value z of group k, with covariates d, follows

    z / exp(d @ log_scale) = m_k + d @ shift + e,

where e is Student's t, with a variance for each group. It is fitted by reweighted least squares (Lange, Little and
Taylor 1989)."""

from typing import NamedTuple

import numpy as np

from ssmbc._adjust.adjustment import find_batches, with_constant
from ssmbc._typing import Floats

ROUNDS = 3  # of means, variances and scales in turn: more change little, for their share of the time
TAILS = 8.0  # degrees of freedom: fewer trust far values less, and take the tails of a skewed column for outliers
PRIOR_ROWS = 10.0  # of the pooled variance, in each group's: fewer let a small class outvote a large one
SCALE_ERRORS = 2.0  # standard errors that a log scale must exceed: less follows chance, and more leaves real ones in
RIDGE = 1e-6  # which sets an effect to 0 where nothing tells it from the groups' means


class Effects(NamedTuple):
    """Covariates x columns, and the log-likelihood under them up to a constant."""

    shift: Floats
    log_scale: Floats
    loglik: float


def regress(z: Floats, design: Floats, posterior: Floats, weight: Floats, log_scales: Floats) -> Effects:
    """Return the effects on standardized values ``z``, some NaN, from a guess at each batch's ``log_scales``.

    Each effect is shrunk as far as chance explains it (James and Stein 1961)."""
    levels, batch = find_batches(design)
    in_batch = np.eye(len(levels))[batch]
    value_weight = ~np.isnan(z) * weight[:, None]
    z = np.nan_to_num(z)
    sizes = posterior.T @ value_weight
    df = np.maximum(sizes.sum(axis=0) - len(sizes), 1)

    # The least squares that turn the batches' log scales into those of the covariates.
    root_size = np.sqrt(weight @ in_batch)
    to_terms = np.linalg.pinv(with_constant(levels) * root_size[:, None])[1:] * root_size

    precision = value_weight
    for _ in range(ROUNDS):
        scaled = z * np.exp(-log_scales)[batch]
        shift, means, _ = least_squares(scaled, design, posterior, precision)
        expected = design @ shift + posterior @ means
        squares = np.square(scaled - expected)

        within_ss = posterior.T @ (value_weight * squares)
        pooled = within_ss.sum(axis=0) / df + 1e-12
        variance = posterior @ ((within_ss + PRIOR_ROWS * pooled) / (sizes + PRIOR_ROWS))
        loglik = -(value_weight * (np.log(variance) / 2 + log_scales[batch])).sum()

        # On normal rows a t's weights add up to too little, which would shrink every scale. So they are scaled to make
        # the weighted squares sum to their degrees of freedom, with one more row of the prior's.
        precision = value_weight / (TAILS * variance + squares)
        precision *= (df + 1) / ((precision * squares).sum(axis=0) + 1 / TAILS)

        batch_log_scales, sampling_variance = _fit_scales(z, expected, in_batch, precision, value_weight)
        log_scale = to_terms @ batch_log_scales
        log_scales = levels @ log_scale

    log_scale *= _shrinkage(log_scale**2 / (to_terms**2 @ sampling_variance + 1e-18), SCALE_ERRORS**2)
    shift, _, wald = least_squares(z * np.exp(-levels @ log_scale)[batch], design, posterior, precision)
    return Effects(shift * _shrinkage(wald, design.shape[1]), log_scale, float(loglik))


def least_squares(
    values: Floats, design: Floats, posterior: Floats, precision: Floats | None = None
) -> tuple[Floats, Floats, Floats]:
    """Return the covariates' effects within groups, the groups' means without them, and each column's Wald statistic.

    Each value counts by its ``precision``, or all alike. The means are eliminated from the normal equations."""
    precision = np.ones((len(values), 1)) if precision is None else precision
    sizes = posterior.T @ precision + 1e-12
    raw_means = posterior.T @ (precision * values) / sizes

    n_terms = design.shape[1]
    gram = np.empty((precision.shape[1], n_terms, n_terms))
    design_sums = np.empty((precision.shape[1], n_terms, posterior.shape[1]))
    for term in range(n_terms):
        weighted = precision.T * design[:, term]
        gram[:, term], design_sums[:, term] = weighted @ design, weighted @ posterior
    design_means = design_sums / sizes.T[:, None]
    within_gram = gram - design_means @ design_sums.swapaxes(1, 2)
    within_cross = (precision * values).T @ design - np.einsum("...tk,k...->...t", design_sums, raw_means)

    effects = np.linalg.solve(within_gram + RIDGE * np.eye(n_terms), within_cross[..., None])[..., 0]
    means = raw_means - np.einsum("...tk,...t->k...", design_means, effects)
    return effects.T, means, (effects * within_cross).sum(axis=1)


def _fit_scales(
    z: Floats, expected: Floats, in_batch: Floats, precision: Floats, value_weight: Floats
) -> tuple[Floats, Floats]:
    """Return the likeliest log scale of each batch about its own mean, and the sampling variance of that estimate.

    For n values with precisions w, the scale s solves n s^2 + s sum(w z expected) = sum(w z^2). The last sum gets one
    more row of scale 1."""
    batch_means = in_batch.T @ (precision * z) / (in_batch.T @ precision + 1e-9)
    z = z - in_batch @ batch_means
    n = in_batch.T @ value_weight
    squares = in_batch.T @ (precision * z * z) + 1
    cross = in_batch.T @ (precision * z * expected)
    scale = 2 * squares / (cross + np.sqrt(cross**2 + 4 * squares * np.maximum(n, 1)))
    return np.log(scale), 1 / (n + squares / scale**2)


def _shrinkage(statistic: Floats, by_chance: float) -> Floats:
    """Return the share of a squared ``statistic`` that exceeds what it would be ``by_chance``."""
    return 1 - by_chance / np.maximum(statistic, by_chance)
