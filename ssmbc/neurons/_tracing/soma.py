"""The soma's center and its outline in the x-y plane, whether its points are a sphere, a contour or cylinders."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.distance import pdist

from ssmbc._typing import Floats, Ints
from ssmbc.neurons._tracing.shape import flat_hull

_ANGLES = np.radians(np.arange(0, 360, 5))
# Files round their numbers, so the ends of a three-point soma may be off by this share of its radius.
_ROUNDING = 0.05


class Soma(NamedTuple):
    """Points with their radii, and the positions of their parents. The first point has none."""

    points: Floats
    radii: Floats
    parents: Ints

    @property
    def center(self) -> Floats:
        """The mean of the points. One that is repeated, as to close a contour, counts once."""
        return np.unique(self.points, axis=0).mean(axis=0)


def measure_soma(soma: Soma) -> dict[str, float]:
    """Area, perimeter and compactness of the convex outline. Empty if the file gives the soma no area."""
    if _is_sphere(soma):
        radius = soma.radii[0]
        return {"area": np.pi * radius**2, "perimeter": 2 * np.pi * radius, "compactness": 1.0} if radius > 0 else {}
    if _is_contour(soma):
        outline = soma.points[:, :2]
    elif (soma.radii >= 0).all():
        outline = _rims(soma)[:, :2]
    else:
        return {}
    area, perimeter = flat_hull(outline)
    if not area:
        return {}
    across = pdist(outline[ConvexHull(outline).vertices]).max()
    return {"area": area, "perimeter": perimeter, "compactness": np.sqrt(4 * area / np.pi) / across}


def _is_sphere(soma: Soma) -> bool:
    """Whether it is one point, or NeuroMorpho.Org's three: the center, then two opposite points of the surface."""
    offsets, radius = soma.points[1:] - soma.points[0], soma.radii[0]
    if not offsets.any():
        return True
    errors = np.r_[np.linalg.norm(offsets, axis=1) - radius, offsets.sum(axis=0)]
    return len(offsets) == 2 and bool((np.abs(errors) <= _ROUNDING * radius).all())


def _is_contour(soma: Soma) -> bool:
    """Whether the points spread across their long axis by more than their radii, which then are those of a pen."""
    variance_across = np.linalg.eigvalsh(np.cov(soma.points.T, bias=True))[1]
    return bool(variance_across > soma.radii.clip(min=0).mean() ** 2)


def _rims(soma: Soma) -> Floats:
    """Points on the circles at both ends of each cylinder, which may taper."""
    children = np.arange(1, len(soma.points))
    children = children[(soma.points[children] != soma.points[soma.parents[children]]).any(axis=1)]
    ends = np.array([children, soma.parents[children]])
    axis = soma.points[ends[0]] - soma.points[ends[1]]
    heading = np.arctan2(axis[:, 1], axis[:, 0])
    level = np.c_[-np.sin(heading), np.cos(heading), np.zeros(len(axis))]
    rising = np.cross(axis / np.linalg.norm(axis, axis=1, keepdims=True), level)
    unit_circles = np.multiply.outer(np.cos(_ANGLES), level) + np.multiply.outer(np.sin(_ANGLES), rising)
    return (soma.points[ends] + soma.radii[ends][..., None] * unit_circles[:, None]).reshape(-1, 3)
