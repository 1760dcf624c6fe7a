"""Synthetic single cells: sparse counts at uneven depths."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.sparse import csr_matrix, vstack

from ssmbc._runtime.options import check_count
from ssmbc._runtime.seeding import make_rng
from ssmbc._typing import Seed
from ssmbc.exceptions import OptionError

RATE_SD, DEPTH_SD = 1.6, 0.4  # of the logarithms of the genes' rates and of the cells' depths
SIZE = 5  # of the negative binomial: a count with the mean m has the variance m + m² / SIZE
MARKERS, FOLD = 40, 5
EXPRESSED = 0.3  # markers are among this share of the genes that have the highest rates
BLOCK_CELLS = 1 << 22


def make_cells(
    n_samples: int = 2000,
    n_features: int = 5000,
    proportions: Sequence[float] = (0.4, 0.3, 0.2, 0.1),
    *,
    nonzero: float = 0.2,
    depth: ArrayLike = 1.0,
    random_state: Seed = None,
) -> Any:
    """Negative binomial counts of cell types, each with 40 markers at five times the usual rate. It needs ``anndata``.

    Parameters
    ----------
    n_samples, n_features : int
        The cells, and the genes.
    proportions : sequence of float
        Of the types.
    nonzero : float
        About the share of the counts that are not 0, at a ``depth`` of 1.
    depth : float, or one for each cell
        A factor on the reads. Each cell also has a log-normal one of its own.
    random_state : int, Generator or RandomState, optional

    Returns
    -------
    AnnData
        ``X`` is sparse, ``obs["class"]`` holds ``"c1"``, ``"c2"``, ..., and ``var["marks"]`` each marker's class.
    """
    import anndata

    shares, n_markers = np.asarray(proportions, dtype=float), MARKERS * len(proportions)
    check_count("n_samples", n_samples, 1)
    check_count("n_features", n_features, int(np.ceil(n_markers / EXPRESSED)))
    depths = np.asarray(depth, dtype=float)
    if not (len(shares) and (shares > 0).all() and 0.001 <= nonzero <= 0.99 and (depths >= 0).all()):
        raise OptionError("make_cells needs positive proportions, nonzero from 0.001 to 0.99, and no negative depth.")
    if depths.shape not in ((), (n_samples,)):
        raise OptionError(f"depth has the shape {depths.shape}. Give one number, or one for each of {n_samples} cells.")

    rng = make_rng(random_state, "cells")
    usual = rng.lognormal(0, RATE_SD, n_features)
    marks = np.full(n_features, -1)
    expressed = np.argsort(-usual)[: max(round(EXPRESSED * n_features), n_markers)]
    marks[rng.choice(expressed, n_markers, replace=False)] = np.arange(n_markers) // MARKERS
    rates = usual * np.where(marks == np.arange(len(shares))[:, None], FOLD, 1)
    rates *= np.exp(brentq(lambda log: 1 - nonzero - np.mean((1 + np.exp(log) * rates / SIZE) ** -SIZE), -30, 30))

    types = rng.choice(len(shares), n_samples, p=shares / shares.sum())
    depths = depths * rng.lognormal(0, DEPTH_SD, n_samples)
    blocks = []
    for rows in np.array_split(np.arange(n_samples), min(n_samples * n_features // BLOCK_CELLS + 1, n_samples)):
        mean = rates[types[rows]] * depths[rows, None]
        blocks.append(csr_matrix(rng.negative_binomial(SIZE, SIZE / (SIZE + mean)), dtype=np.float32))

    classes = [f"c{code + 1}" for code in range(len(shares))]
    obs = pd.DataFrame(
        {"class": pd.Categorical.from_codes(types, classes)}, [f"cell{at + 1}" for at in range(n_samples)]
    )
    var = pd.DataFrame({"marks": pd.Categorical.from_codes(marks, classes)}, [f"g{at + 1}" for at in range(n_features)])
    return anndata.AnnData(csr_matrix(vstack(blocks)), obs, var)
