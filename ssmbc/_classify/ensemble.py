"""Three classifiers that vote beside a model's own probabilities.

On real data a likelihood is ruled by shape, not by class. Two kernel ridge regressions and a linear discriminant see
the classes from the labeled rows alone. With the model's probabilities p and the discriminant's q, a class scores

    smooth regression + Manhattan regression + vote_0 log(p + floor_0) + vote_1 log(q + floor_1),

and the softmax of the scores is its probability. The ensemble keeps no row: an anchor is the mean of several units."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from ssmbc._classify.kernels import SHARPNESS, manhattan_kernel, smooth_kernel
from ssmbc._numerics.moments import CLIP, standardize
from ssmbc._typing import Floats, Ints


@dataclass(frozen=True)
class Ensemble:
    """Coefficients are anchors x classes. They, and the intercept, include the weight of their vote."""

    used: Ints  # the coordinates that it reads
    center: Floats
    scale: Floats
    anchors: Floats  # in standard deviations, with NaN where missing
    stretch: Floats  # per coordinate, for the smooth kernel
    axes: Floats  # coordinates x axes, for the same
    coefficients: Floats
    block_stretch: Floats  # per coordinate, for the kernel of Manhattan distances
    block_coefficients: Floats
    slopes: Floats  # the discriminant's: coordinates x classes
    offsets: Floats  # and its intercepts
    intercept: Floats  # of both regressions
    votes: Floats  # of the model and of the discriminant
    floors: Floats  # added to their probabilities, which are far too sure
    reach: float = CLIP
    sharpness: float = SHARPNESS
    spans_units: bool = True  # whether an anchor's rows are sure to be of different units

    def vote(self, points: Floats, probabilities: Floats) -> Floats:
        """A model's class probabilities of whole rows, with the votes blended in. NaN stands for a wild value.

        A row that has no other value keeps its probabilities, and so do any classes beyond the ensemble's own."""
        z = standardize(points, self.center, self.scale, self.reach)
        rows, classes = np.flatnonzero(~np.isnan(z).all(axis=1)), slice(len(self.intercept))
        z, of_model = z[rows], probabilities[rows, classes]
        total = of_model.sum(axis=1, keepdims=True) + 1e-300

        scores = self.votes[0] * np.log(of_model / total + self.floors[0]) + self.intercept
        if self.coefficients.any():
            kernel = smooth_kernel(z, self.anchors, self.stretch, self.axes, self.sharpness)
            scores += kernel @ self.coefficients.astype(np.float32)
        z[np.isnan(z)] = 0
        if self.block_coefficients.any():
            scores += manhattan_kernel(z, self.anchors, self.block_stretch) @ self.block_coefficients.astype(np.float32)
        scores += self.votes[1] * np.log(softmax(z @ self.slopes + self.offsets, axis=1) + self.floors[1])

        voted = probabilities.copy()
        voted[rows, classes] = total * softmax(scores, axis=1)
        return voted

    def take(self, classes: Ints) -> "Ensemble":
        """The same ensemble with its classes in another order."""
        names = ("coefficients", "block_coefficients", "slopes", "offsets", "intercept")
        return replace(self, **{name: getattr(self, name).take(classes, axis=-1) for name in names})
