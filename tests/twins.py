"""NumPy twins of the mixture's kernels, written from the equations. N rows, F features and K components."""

from typing import NamedTuple

import numpy as np
from scipy.special import comb, gammaln, logsumexp


class ThesisStep(NamedTuple):
    loglik: float  # at the parameters given
    resp: np.ndarray  # N x K, likewise
    weight: np.ndarray
    rho: np.ndarray
    mean: np.ndarray
    var: np.ndarray


def thesis_sweep(x, allowed, weight, rho, mean, var, prior_rows=0.0, prior_var=0.0):
    """One E-step and one M-step of the thesis's model (eqs. 5.11 to 5.31).

    ``x`` is N x F, ``allowed`` N x K, and ``mean`` and ``var`` are 2 x K x F: theta, then lambda. Each new variance
    also counts ``prior_rows`` rows of variance ``prior_var``; the thesis has none.
    """
    scale = np.array([rho, 1 - rho]) / np.sqrt(2 * np.pi * var)
    cells = x[:, None, :] - mean[:, None]  # 2 x N x K x F, reused in place
    cells *= cells
    cells *= -0.5 / var[:, None]
    top = np.maximum(cells[0], cells[1])
    cells -= top
    np.exp(cells, out=cells)
    cells *= scale[:, None]
    either = cells[0] + cells[1]
    log_p = np.where(allowed, np.log(weight) + top.sum(axis=2) + np.log(either).sum(axis=2), -np.inf)  # 5.11
    density = logsumexp(log_p, axis=1)
    resp = np.exp(log_p - density[:, None])  # 5.15
    cells *= np.divide(resp[:, :, None], either, out=either)  # 5.14, 5.17 and 5.18

    count = cells.sum(axis=1)
    new_mean = np.einsum("bnkf,nf->bkf", cells, x) / count
    scatter = np.einsum("bnkf,nf->bkf", cells, x * x) - count * new_mean**2
    new_var = (scatter + prior_rows * prior_var) / (count + prior_rows)
    mass = resp.sum(axis=0)
    return ThesisStep(density.sum(), resp, mass / len(x), count[0] / mass[:, None], new_mean, new_var)


def prior_variance(count, scatter):
    """Per feature: the mean of the middle fifth of the components' variances, ranked by their degrees of freedom."""
    freedom, var = count - 1, scatter / (count - 1)
    order = np.argsort(var, axis=0)
    reached = np.take_along_axis(freedom, order, axis=0).cumsum(axis=0) / freedom.sum(axis=0)
    share = np.diff(reached.clip(0.4, 0.6), axis=0, prepend=0.4) / 0.2
    return (share * np.take_along_axis(var, order, axis=0)).sum(axis=0)


def log_densities(x, mean, var, nu=np.inf):
    """N x K log densities of diagonal normal or t components, and each row's expected precision in each.

    ``mean`` and ``var`` are K x F or N x K x F. NaN in ``x`` is integrated out."""
    seen = ~np.isnan(x)[:, None]
    dims = seen.sum(axis=2)
    distance = np.where(seen, (x[:, None] - mean) ** 2 / var, 0).sum(axis=2)
    log_det = (seen * np.log(var)).sum(axis=2)
    if np.isinf(nu):
        return -0.5 * (dims * np.log(2 * np.pi) + log_det + distance), np.ones_like(distance)
    constant = gammaln((nu + dims) / 2) - gammaln(nu / 2) - dims / 2 * np.log(nu * np.pi)
    return constant - log_det / 2 - (nu + dims) / 2 * np.log1p(distance / nu), (nu + dims) / (nu + distance)


def fit_normals(x, resp, precision, own, spread=1.0):
    """K x F means and variances, given N x K weights and precisions. Components whose switch is off are pooled.

    Each variance counts two rows of the prior variance."""
    seen, values = ~np.isnan(x), np.nan_to_num(x)
    damped = resp * precision * resp.sum() / (resp * precision).sum() / np.reshape(spread, (-1, 1))
    sums = np.array([resp.T @ seen, damped.T @ seen, damped.T @ values, damped.T @ values**2])
    prior = prior_variance(sums[0], sums[3] - sums[2] ** 2 / sums[1])
    count, mass, first, second = np.where(own, sums, (sums * ~own).sum(axis=1, keepdims=True))
    return first / mass, (second - first**2 / mass + 2 * prior) / (count + 2)


def fit_shares(level, resp, own):
    """K x L shares of one discrete column's levels (-1 where missing), drawn by two rows toward those of all rows."""
    counts = resp.T @ (level[:, None] == np.arange(level.max() + 1))
    overall = counts.sum(axis=0) + 0.5
    counts = np.where(own[:, None], counts, counts[~own].sum(axis=0)) + 2 * overall / overall.sum()
    return counts / counts.sum(axis=1, keepdims=True)


def diagonal_df(own):
    """The free parameters of a mixture with K x F switches."""
    return len(own) - 1 + 2 * own.sum() + 2 * (~own).any(axis=0).sum()


def diagonal_bic(loglik, own, n_rows):
    """The BIC, extended by the cost of naming the K x F switches."""
    (K, F), on = own.shape, own.sum(axis=0)
    naming = np.log(comb(F, np.count_nonzero(on))) + np.log(K * comb(K, on[on > 0])).sum()
    return -2 * loglik + diagonal_df(own) * np.log(n_rows) + 2 * naming


def latent_joint(x, answers, weight, mean, var, chances):
    """N x K logs of a latent class's share times its density. ``answers`` is N x D, with -1 for a gap, and ``chances``
    holds a K x levels array for each of its columns."""
    log_p = np.log(weight) + log_densities(x, mean, var)[0]
    for answer, chance in zip(answers.T, chances, strict=True):
        log_p += np.where(answer[:, None] >= 0, np.log(chance.T[answer]), 0)
    return log_p


def latent_step(x, answers, resp):
    """The maximum-likelihood arguments of ``latent_joint``, from N x K posteriors times the rows' weights."""
    seen, values = ~np.isnan(x), np.nan_to_num(x)
    mean = resp.T @ values / (resp.T @ seen)
    var = np.einsum("nk,nkf->kf", resp, seen[:, None] * (values[:, None] - mean) ** 2) / (resp.T @ seen)
    counts = [resp.T @ (answer[:, None] == np.arange(answer.max() + 1)) for answer in answers.T]
    return resp.sum(axis=0) / resp.sum(), mean, var, [count / count.sum(axis=1, keepdims=True) for count in counts]
