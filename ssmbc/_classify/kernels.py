"""The ensemble's two kernels, between standardized rows and anchors. They work in single precision."""

import numpy as np

from ssmbc._ext.graph import _graph
from ssmbc._runtime.threads import use_simd
from ssmbc._typing import Floats

SHARPNESS = 2.0  # of the smooth kernel's normal half: more follows finer detail, and noise
LARGEST_EXPONENT = 50.0  # exp(-x) is negligible beyond it, and subnormal numbers are slow


def smooth_kernel(z: Floats, anchors: Floats, stretch: Floats, axes: Floats, sharpness: float = SHARPNESS) -> Floats:
    """Rows x anchors: (exp(-sharpness d²) + exp(-d)) / 2.

    For a difference v between the two, d² = |v * stretch|² + |v @ axes|². A missing value counts by its expectation."""
    rows, row_lengths = locate(z, stretch, axes)
    places, place_lengths = locate(anchors, stretch, axes)
    squared = rows @ (-2 * places.T)
    squared += row_lengths[:, None]
    squared += place_lengths
    np.clip(squared, 0, LARGEST_EXPONENT**2, out=squared)
    normal = np.exp(np.maximum(-np.float32(sharpness) * squared, -LARGEST_EXPONENT))
    return (normal + np.exp(-np.sqrt(squared))) / 2


def manhattan_kernel(z: Floats, anchors: Floats, stretch: Floats) -> Floats:
    """Complete rows x anchors: exp(-d), for the Manhattan distance d. Like a tree, it suits single features."""
    read = np.flatnonzero(stretch)
    rows = (z.take(read, axis=1) * stretch[read]).astype(np.float32)
    places = (anchors.take(read, axis=1) * stretch[read]).T.astype(np.float32, order="C")
    distances = np.empty((len(z), len(anchors)), dtype=np.float32)
    _graph.block_distances(rows, places, distances, use_simd())
    return np.exp(-np.minimum(distances, LARGEST_EXPONENT))


def locate(z: Floats, stretch: Floats, axes: Floats) -> tuple[Floats, Floats]:
    """The rows in the smooth kernel's coordinates, and their expected squared lengths. A gap has mean 0, variance 1."""
    z, is_gap, read = z.astype(np.float32, copy=False), np.isnan(z), np.flatnonzero(stretch)
    from_gaps = 0.0
    if is_gap.any():
        z = np.where(is_gap, 0, z)
        from_gaps = is_gap @ (stretch**2 + np.square(axes).sum(axis=1))
    placed = np.hstack([z.take(read, axis=1) * stretch[read], z @ axes.astype(np.float32)], dtype=np.float32)
    return placed, (np.einsum("ij,ij->i", placed, placed) + from_gaps).astype(np.float32)
