"""Each column's shifts and scales, given the group of each row."""

from typing import NamedTuple

import numpy as np

from ssmbc._adjust.adjustment import find_batches, with_constant
from ssmbc._data.numeric.columns import BLOCK_CELLS
from ssmbc._typing import Floats

ROUNDS = 3  # of means, variances and scales in turn: more change little, for their share of the time
TAILS = 8.0  # degrees of freedom: fewer trust far values less, and take the tails of a skewed column for outliers
PRIOR_ROWS = 10.0  # of the pooled variance, in each group's: fewer let a small class outvote a large one
SCALE_DOUBT = 4.0  # times its variance that a scale must exceed: less follows chance, and more leaves real ones in


class Effects(NamedTuple):
    """Covariates x columns, and the log-likelihood under them up to a constant."""

    shift: Floats
    log_scale: Floats
    loglik: float


def regress(z: Floats, design: Floats, resp: Floats, weight: Floats, log_scale: Floats) -> Effects:
    """The effects that best fit groups with these posteriors, each with a mean and a variance on each column.

    ``z`` is standardized, and may hold NaN. ``log_scale`` is a first guess for each batch. An effect is shrunk as far
    as chance explains it (James and Stein 1961)."""
    levels, batch = find_batches(design)
    present, member = ~np.isnan(z) * weight[:, None], np.eye(len(levels))[batch].T
    root, counts = np.sqrt(member @ weight), member @ present + 1e-9
    by_term = np.linalg.pinv(with_constant(levels) * root[:, None])[1:] * root
    size = resp.T @ present
    n_free = np.maximum(size.sum(axis=0) - len(size), 1)
    z, precision = np.nan_to_num(z), present
    for _ in range(ROUNDS):
        scaled = z * np.exp(-log_scale)[batch]
        shift, means, _ = _solve(scaled, design, resp, precision)
        squares = np.square(scaled - (expected := design @ shift + resp @ means))
        waste = resp.T @ (present * squares)
        pooled = waste.sum(axis=0) / n_free + 1e-12
        var = resp @ ((waste + PRIOR_ROWS * pooled) / (size + PRIOR_ROWS))
        loglik = -(present * (0.5 * np.log(var) + log_scale[batch])).sum()
        precision = present / (TAILS * var + squares)
        # The weights of a t add up to too little on normal rows, which would shrink every scale.
        precision *= (n_free + 1) / (np.einsum("ij,ij->j", precision, squares) + 1 / TAILS)
        own, doubt = _fit_scales(z, expected, member, precision, counts)
        log_scale = levels @ (stretch := by_term @ own)
    stretch *= np.maximum(1 - SCALE_DOUBT * by_term**2 @ doubt / (stretch**2 + 1e-18), 0)
    shift, _, evidence = _solve(z * np.exp(-levels @ stretch)[batch], design, resp, precision)
    return Effects(shift * np.maximum(1 - design.shape[1] / (evidence + 1e-9), 0), stretch, float(loglik))


def _solve(z: Floats, design: Floats, resp: Floats, precision: Floats) -> tuple[Floats, Floats, Floats]:
    """Weighted least squares for each column: the shifts, the groups' means, and the shifts' Wald statistic."""
    size, total = resp.T @ precision + 1e-9, resp.T @ (precision * z)
    shift, evidence = np.empty((design.shape[1], z.shape[1])), np.empty(z.shape[1])
    for start in range(0, z.shape[1], width := BLOCK_CELLS // design.size + 1):
        block = slice(start, start + width)
        weighted = precision.T[block, None] * design.T
        cross = weighted @ resp
        share = cross / size.T[block, None]
        gram = weighted @ design - share @ cross.transpose(0, 2, 1) + 1e-6 * np.eye(design.shape[1])
        pull = weighted @ z.T[block, :, None] - share @ total.T[block, :, None]
        solved = np.linalg.solve(gram, pull)
        shift[:, block], evidence[block] = solved[..., 0].T, (solved * pull).sum(axis=(1, 2))
    return shift, resp.T @ (precision * (z - design @ shift)) / size, evidence


def _fit_scales(
    z: Floats, expected: Floats, member: Floats, precision: Floats, counts: Floats
) -> tuple[Floats, Floats]:
    """The likeliest log scale of each batch about its own mean, and its variance. A row of scale 1 is added."""
    z = z - member.T @ (member @ (precision * z) / (member @ precision + 1e-9))
    squares, cross = member @ (precision * z * z) + 1, member @ (precision * z * expected)
    scale = 2 * squares / (cross + np.sqrt(cross**2 + 4 * squares * np.maximum(counts, 1)))
    return np.log(scale), 1 / (counts + squares / scale**2)
