"""The principal axes of a wide table that stand out from its noise."""

import numpy as np

from ssmbc._numerics.embedding import principal_axes
from ssmbc._typing import Floats

ROWS_PER_AXIS = 5  # with fewer, the axes of a short table are little more than its rows


def leading_axes(z: Floats, fewest: int, margin: float = 1.0) -> tuple[Floats, Floats]:
    """The axes whose variance is past the edge that noise reaches, and how much nearer the center new rows lie on each.

    With the ratio g of columns to rows, the edge is (1 + √g)² times the noise's variance (Marchenko and Pastur 1967).
    An axis of the true variance v shows v + g v / (v - 1), and its shrinkage is (v - 1) / (v - 1 + g) (Lee, Zou and
    Wright 2010)."""
    (n_rows, width), axes = z.shape, principal_axes(z)
    scores = z @ axes
    shown, g = np.square(scores).sum(axis=0, dtype=float), width / n_rows
    most = min(width // 2, max(n_rows // ROWS_PER_AXIS, fewest))
    total, edge, count = np.einsum("ij,ij->i", z, z).sum(dtype=float), (1 + np.sqrt(g)) ** 2, 0
    for _ in range(2):  # the noise is what the axes leave
        noise = max(total - shown[:count].sum(), 1e-9 * total, 1e-300) / width / (1 - count / n_rows)
        count = min(max(int(np.sum(shown > margin * edge * noise)), fewest), most, len(shown))
    middle = (np.maximum(shown[:count] / noise, edge) + 1 - g) / 2
    excess = middle - 1 + np.sqrt(np.maximum(middle**2 - (2 * middle + g - 1), 0))
    return point_to_tails(axes[:, :count], scores[:, :count]), excess / (excess + g)


def point_to_tails(axes: Floats, scores: Floats) -> Floats:
    """The axes, each with the sign that skews the rows' ``scores`` to the right."""
    return np.ascontiguousarray(axes * np.where((scores * np.square(scores)).sum(axis=0) < 0, -1.0, 1.0))


def extend_axes(axes: Floats, directions: Floats) -> Floats:
    """Orthonormal ``axes``, followed by what is new in each of the ``directions``."""
    basis, triangle = np.linalg.qr(np.hstack([axes, directions]))
    return np.ascontiguousarray(basis * np.where(triangle.diagonal() < 0, -1.0, 1.0))
