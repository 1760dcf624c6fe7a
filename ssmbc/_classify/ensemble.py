"""The ensemble between the classes: three classifiers that vote beside a model's own probabilities.

On real data a likelihood is ruled by shape, not by class. Two kernel ridge regressions and a linear discriminant see
the classes from the labeled rows alone. They keep no row: an anchor is the mean of several units."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from ssmbc._ext.graph import _graph
from ssmbc._numerics.moments import CLIP, standardize
from ssmbc._runtime.threads import use_simd
from ssmbc._typing import Floats, Ints

SHARPNESS = 2.0  # of the smooth kernel's normal half: more follows finer detail, and noise


@dataclass(frozen=True)
class Ensemble:
    """Coefficients are anchors x classes. They, and the intercept, include the weight of their vote."""

    used: Ints  # the coordinates that it reads
    center: Floats
    scale: Floats
    anchors: Floats  # in standard deviations, with NaN where missing
    stretch: Floats  # per coordinate, and
    axes: Floats  # coordinates x axes: both add to the squared distance of the smooth kernel
    coefficients: Floats
    block_stretch: Floats  # per coordinate, for the kernel of city-block distances
    block_coefficients: Floats
    slopes: Floats  # coordinates x classes, and
    offsets: Floats  # the discriminant's
    intercept: Floats
    votes: Floats  # of the model and of the discriminant
    floors: Floats  # added to their probabilities, which are far too sure, before their logarithms vote
    reach: float = CLIP
    sharpness: float = SHARPNESS
    spans_units: bool = True  # whether an anchor's rows are sure to be of different units

    def vote(self, points: Floats, probabilities: Floats) -> Floats:
        """A model's class probabilities of whole rows, with the votes blended in. NaN stands for a wild value.

        A row that has no other value keeps its probabilities, and so do any classes beyond the ensemble's own."""
        z, voted = standardize(points, self.center, self.scale, self.reach), probabilities.copy()
        informed, n_classes = np.flatnonzero(~np.isnan(z).all(axis=1)), len(self.intercept)
        z, own = z[informed], probabilities[informed, :n_classes]
        total = own.sum(axis=1, keepdims=True) + 1e-300
        scores = self.votes[0] * np.log(own / total + self.floors[0]) + self.intercept
        if self.coefficients.any():
            kernel = smooth_kernel(z, self.anchors, self.stretch, self.axes, self.sharpness)
            scores += kernel @ self.coefficients.astype(np.float32)
        z[np.isnan(z)] = 0
        if self.block_coefficients.any():
            scores += block_kernel(z, self.anchors, self.block_stretch) @ self.block_coefficients.astype(np.float32)
        scores += self.votes[1] * np.log(softmax(z @ self.slopes + self.offsets, axis=1) + self.floors[1])
        voted[informed, :n_classes] = total * softmax(scores, axis=1)
        return voted

    def take(self, classes: Ints) -> "Ensemble":
        """The same ensemble with its classes in another order."""
        names = ("coefficients", "block_coefficients", "slopes", "offsets", "intercept")
        return replace(self, **{name: getattr(self, name).take(classes, axis=-1) for name in names})


def smooth_kernel(z: Floats, anchors: Floats, stretch: Floats, axes: Floats, sharpness: float = SHARPNESS) -> Floats:
    """Each row's likeness to each anchor: half a normal kernel, half an exponential one."""
    (a, norm_a), (b, norm_b) = (_locate(some.astype(np.float32, copy=False), stretch, axes) for some in (z, anchors))
    squared = a @ (-2 * b.T)
    squared += norm_a[:, None]
    squared += norm_b
    np.clip(squared, 0, 1e3, out=squared)
    return (np.exp(np.maximum(-np.float32(sharpness) * squared, -50)) + np.exp(-np.sqrt(squared))) / 2


def block_kernel(z: Floats, anchors: Floats, stretch: Floats) -> Floats:
    """Each complete row's likeness to each anchor, by city-block distance. Like a tree, it suits single features."""
    read, distances = np.flatnonzero(stretch), np.empty((len(z), len(anchors)), dtype=np.float32)
    points, anchors = (values.take(read, axis=1) * stretch[read] for values in (z, anchors))
    _graph.block_distances(points.astype(np.float32), anchors.T.astype(np.float32, order="C"), distances, use_simd())
    return np.exp(-np.minimum(distances, 50))


def _locate(z: Floats, stretch: Floats, axes: Floats) -> tuple[Floats, Floats]:
    """The rows in the smooth kernel's coordinates, and their squared lengths, averaged over what a gap could hold."""
    missing, read = np.isnan(z), np.flatnonzero(stretch)
    z = np.where(missing, 0, z) if (has_gaps := missing.any()) else z
    placed = np.hstack([z.take(read, axis=1) * stretch[read], z @ axes.astype(np.float32)], dtype=np.float32)
    slack = missing @ (stretch**2 + np.square(axes).sum(axis=1)) if has_gaps else 0
    return placed, (np.einsum("ij,ij->i", placed, placed) + slack).astype(np.float32)
