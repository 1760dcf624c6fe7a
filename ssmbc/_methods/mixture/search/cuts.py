"""Ways to cut one component's rows in two."""

from collections.abc import Iterator

import numpy as np

from ssmbc._data.numeric.columns import sorted_columns
from ssmbc._ext.em import _structure
from ssmbc._typing import Bools, Floats

FEWEST_IN_HALF = 3  # rows on each side of a cut, as in the kernel
TRIAL_VECTORS = 6  # for the first two principal axes: more make them more exact, in more time
POWER_STEPS = 2  # the same
LEAST_LENGTH = 1e-3  # of a column, so that rounding in a constant one is not scaled up


def propose_cuts(residuals: Floats, points: Floats, misfit: Floats) -> Iterator[Bools]:
    """One side of each cut: along two principal axes of ``points``, toward the worst row, by misfit, and in one column.

    Each is placed where a normal for each side gains most over one for both. The column is the one that gains most."""
    z = points - points.mean(axis=0)
    z /= np.sqrt(np.einsum("ij,ij->j", z, z)) + np.float32(LEAST_LENGTH)
    toward_worst = np.einsum("ij,j->i", z, z[misfit.argmax()])  # on five columns, OpenBLAS can signal a false NaN
    directions = [*_principal_scores(z), toward_worst, misfit]
    values = np.column_stack([*directions, residuals])
    gain, threshold = np.empty((2, values.shape[1]))
    _structure.best_cuts(sorted_columns(values), gain, threshold)
    best_column = len(directions) + np.argsort(-gain[len(directions) :], kind="stable")[:1]
    for j in [*range(len(directions)), *best_column]:
        if not np.isnan(threshold[j]):
            yield values[:, j] > threshold[j]


def _principal_scores(z: Floats) -> Floats:
    """Centered rows along their first two principal axes, roughly: subspace iteration from the farthest rows."""
    scores = z @ z[np.argsort(-np.einsum("ij,ij->i", z, z))[:TRIAL_VECTORS]].T
    for _ in range(POWER_STEPS):
        scores = z @ (z.T @ (scores / (np.abs(scores).max() + 1e-30)))
    axes = z.T @ np.linalg.qr(z @ (z.T @ np.linalg.qr(scores)[0]))[0]
    return (z @ (axes @ np.linalg.eigh(axes.T @ axes)[1][:, -2:])).T
