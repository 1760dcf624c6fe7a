"""Ways to cut one component's rows in two."""

from collections.abc import Iterator

import numpy as np

from ssmbc._data.numeric.columns import sorted_columns
from ssmbc._ext.em import _structure
from ssmbc._typing import Bools, Floats

FEWEST_ROWS = 3  # on each side of a cut, as in the kernel


def propose_cuts(residuals: Floats, points: Floats, misfit: Floats) -> Iterator[Bools]:
    """The best cuts along two principal axes of ``points``, toward the worst row, by misfit, and in one column."""
    z = points - points.mean(axis=0)
    z /= np.sqrt(np.einsum("ij,ij->j", z, z)) + np.float32(1e-3)
    axes = [*_principal_scores(z), z @ z[misfit.argmax()], misfit]
    values = np.column_stack([*axes, residuals])
    gain, threshold = np.empty((2, values.shape[1]))
    _structure.best_cuts(sorted_columns(values), gain, threshold)
    for j in [*range(len(axes)), *(len(axes) + np.argsort(-gain[len(axes) :], kind="stable")[:1])]:
        if not np.isnan(threshold[j]):
            yield values[:, j] > threshold[j]


def _principal_scores(z: Floats) -> Floats:
    """Centered rows along their first two principal axes, roughly: subspace iteration from the farthest rows."""
    scores = z @ z[np.argsort(-np.einsum("ij,ij->i", z, z))[:6]].T
    for _ in range(2):
        scores = z @ (z.T @ (scores / (np.abs(scores).max() + 1e-30)))
    axes = z.T @ np.linalg.qr(z @ (z.T @ np.linalg.qr(scores)[0]))[0]
    return (z @ (axes @ np.linalg.eigh(axes.T @ axes)[1][:, -2:])).T
