"""NumPy twins of the mixture's kernels, written from the equations. N rows, F features and K components."""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp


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
