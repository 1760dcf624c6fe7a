"""Which columns of a very wide table the mixture models. Nothing here looks at where labels are lacking."""

import numpy as np
from scipy.linalg import eigh
from scipy.special import fdtri

from ssmbc._data.encoded import Encoded
from ssmbc._data.numeric.columns import Survey, column_blocks
from ssmbc._numerics.discriminant import whitening
from ssmbc._numerics.embedding import MOST_AXES
from ssmbc._numerics.moments import column_moments, standardize
from ssmbc._numerics.sampling import stratified_sample
from ssmbc._typing import Floats, Ints

WIDE = 3000  # numeric columns: up to this many are all modeled
KEPT = 1000  # of more than that: more keep weaker columns, and cost time in proportion
MOST_ROWS = 2000  # that the columns are judged on, beside the labeled ones: more show the columns of a rarer class
SLICES = 16  # of a column's sorted values, whose means describe its shape: more see a smaller class, and more noise


def screen_columns(data: Encoded, survey: Survey) -> Ints:
    """The table's numeric columns to leave out. Three rankings take turns to keep one: a class can show in any."""
    numeric = data.columns.numeric
    if len(numeric) <= WIDE:
        return numeric[:0]
    labeled = _some(np.flatnonzero(data.labeled))
    z = _standardized(data, _some(np.arange(len(data))), survey)
    parting = _part_classes(_standardized(data, labeled, survey), data.labels.take(labeled).shares())
    scores = np.array([_share_axes(z), _differ_in_shape(z), parting])
    ranks = np.where(scores > 0, np.argsort(-scores, kind="stable").argsort(), len(numeric))
    return np.sort(numeric[np.lexsort((-scores[0], ranks.min(axis=0)))[KEPT:]])


def _some(rows: Ints) -> Ints:
    return rows[stratified_sample(np.zeros_like(rows), MOST_ROWS, 1)]


def _standardized(data: Encoded, rows: Ints, survey: Survey) -> Floats:
    """Numeric columns x rows in standard deviations, clipped and centered. A missing or wild value lies at the mean."""
    z = np.empty((data.X.shape[1], len(rows)), dtype=np.float32)
    for block in column_blocks(len(rows), len(z)) if len(rows) else ():
        values = survey.part(block).tame(data.X[rows, block])
        z[block] = np.nan_to_num(standardize(values, *column_moments(values)), copy=False).T
    z = z[data.columns.numeric]
    z -= z.sum(axis=1, keepdims=True) / max(len(rows), 1)
    return z


def _share_axes(z: Floats) -> Floats:
    """Each column's squared loadings on the principal axes, each weighed by 1 - (the least eigenvalue) / (its own)."""
    n = z.shape[1]
    eigenvalues, scores = eigh(z.T @ z, subset_by_index=(max(n - MOST_AXES, 0), n - 1), check_finite=False)
    eigenvalues = np.maximum(eigenvalues, 1e-3)
    return np.square(z @ scores) @ ((1 - eigenvalues[0] / eigenvalues) / eigenvalues)


def _differ_in_shape(z: Floats) -> Floats:
    """The Mahalanobis distance of each column's quantiles from the others'. It shows a class with few columns."""
    slices = np.eye(SLICES, dtype=np.float32)[np.arange(z.shape[1]) * SLICES // z.shape[1]]
    shapes = (np.sort(z) @ slices).astype(float)
    shapes -= shapes.mean(axis=0)
    return np.square(shapes @ whitening(shapes.T @ shapes / len(z))).sum(axis=1)


def _part_classes(z: Floats, shares: Floats) -> Floats:
    """Each column's F ratio among the labeled rows, less that which chance gives to one of all the columns.

    Columns that part those rows by chance would set them apart from the unlabeled ones, like a new class."""
    sizes = shares.sum(axis=0)
    between_df, within_df = np.count_nonzero(sizes) - 1, len(shares) - np.count_nonzero(sizes)
    if min(between_df, within_df) < 1:
        return np.zeros(len(z))
    between = np.square(z @ shares.astype(np.float32)) @ (1 / np.maximum(sizes, 1e-12))
    within = np.maximum(np.einsum("ij,ij->i", z, z) - between, 1e-6)
    return (between / between_df) / (within / within_df) - fdtri(between_df, within_df, 1 - 1 / len(z))
