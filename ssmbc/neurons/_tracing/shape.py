"""Where a part of a cell lies, and how it fills space. Means are over length, so the tracer's step does not matter."""

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from ssmbc._typing import Floats

# Shells farther out are empty in most cells.
N_SHELLS = 3
# Boxes along the longest side. Coarser grids are nearly full, and finer ones see only single lines.
BOX_GRIDS = np.array([4, 8, 16, 32, 64])


class Segments:
    """The straight pieces of ``lines``, whose rows are x, y, z and radius, with the soma's ``center`` as the origin.

    Each has a ``start``, a ``step``, a ``length`` above 0, and ``radii`` at both ends.
    """

    def __init__(self, lines: list[Floats], center: Floats) -> None:
        first = np.concatenate([line[:-1] for line in lines], dtype=float)
        last = np.concatenate([line[1:] for line in lines], dtype=float)
        step = last[:, :3] - first[:, :3]
        kept = step.any(axis=1)
        self.start, self.step = first[kept, :3] - center, step[kept]
        self.length = np.linalg.norm(self.step, axis=1)
        self.radii = np.c_[first[kept, 3], last[kept, 3]]
        self.radii[self.radii < 0] = np.nan  # some programs write -1 for none

    def length_within(self, radius: float) -> float:
        """The length inside a sphere around the origin."""
        length = self.length
        nearest = -(self.start * self.step).sum(axis=1) / length  # how far along its line each passes the origin
        half_chord = np.sqrt(np.maximum(radius**2 - (self.start**2).sum(axis=1) + nearest**2, 0))
        return float((np.clip(nearest + half_chord, 0, length) - np.clip(nearest - half_chord, 0, length)).sum())

    def sample(self, spacing: float) -> tuple[Floats, Floats]:
        """Points along the pieces, at most ``spacing`` apart, and the length that each stands for."""
        counts = np.ceil(self.length / spacing).astype(int)
        piece = np.repeat(np.arange(len(counts)), counts)
        along = (np.arange(len(piece)) - (counts.cumsum() - counts)[piece] + 0.5) / counts[piece]
        return self.start[piece] + along[:, None] * self.step[piece], (self.length / counts)[piece]


def measure_shape(segments: Segments, shell_width: int) -> dict[str, float]:
    """Caliber, extent, position, direction, Sholl lengths, convex hull and fractal dimension."""
    length = segments.length
    ends = np.r_[segments.start, segments.start + segments.step]
    low, high = ends.min(axis=0), ends.max(axis=0)
    side = (high - low).max()
    points, weights = segments.sample(side / BOX_GRIDS[-1] / 4)
    center = np.average(points, axis=0, weights=weights)
    spread = np.sqrt(np.average((points - center) ** 2, axis=0, weights=weights))
    alignment = np.average((segments.step / length[:, None]) ** 2, axis=0, weights=length)
    by_axis = {"extent": high - low, "center": center, "spread": spread, "alignment": alignment}
    radii = shell_width * np.arange(N_SHELLS + 1)
    shells = np.diff([segments.length_within(radius) for radius in radii.tolist()])
    area, perimeter = flat_hull(ends[:, :2])
    volume, surface = _solid_hull(ends)
    diameter = segments.radii.sum(axis=1)
    slant = np.hypot(length, segments.radii[:, 0] - segments.radii[:, 1])
    return {
        "diameter": np.average(diameter, weights=length),
        "surface_area": np.pi * diameter @ slant,
        **{f"{name}_{axis}": values[at] for name, values in by_axis.items() for at, axis in enumerate("xyz")},
        "mean_distance": np.average(np.linalg.norm(points, axis=1), weights=weights),
        "max_distance": np.linalg.norm(ends, axis=1).max(),
        **{f"sholl_{radius}": shell for radius, shell in zip(radii[1:], shells, strict=True)},
        "hull_area": area,
        "hull_perimeter": perimeter,
        "hull_volume": volume,
        "hull_surface": surface,
        "fractal_dimension": _box_dimension((points - low) / side),
    }


def flat_hull(points: Floats) -> tuple[float, float]:
    """The area and the perimeter of the convex hull of points in a plane."""
    try:
        hull = ConvexHull(points)
    except QhullError:  # the points lie on a line
        return 0.0, 2 * float(np.linalg.norm(np.ptp(points, axis=0)))
    return hull.volume, hull.area


def _solid_hull(points: Floats) -> tuple[float, float]:
    """Volume and surface."""
    try:
        hull = ConvexHull(points)
    except QhullError:  # the points lie in a plane, which has two faces
        centered = points - points.mean(axis=0)
        plane = np.linalg.eigh(centered.T @ centered).eigenvectors[:, 1:]
        return 0.0, 2 * flat_hull(centered @ plane)[0]
    return hull.volume, hull.area


def _box_dimension(points: Floats) -> float:
    """The slope of log(boxes that hold a point) on log(boxes to a side), for points in the unit cube."""
    counts = [
        len(np.unique(np.ravel_multi_index(tuple((points * n).astype(int).T), (n, n, n), mode="clip")))
        for n in BOX_GRIDS
    ]
    return float(np.polyfit(np.log(BOX_GRIDS), np.log(counts), 1)[0])
