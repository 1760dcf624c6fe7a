"""Compact, separate clusters in the manner of Milligan's generator, which chapter 3 of the thesis uses."""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from ssmbc._runtime.options import check_count
from ssmbc._typing import Floats, Ints, Seed
from ssmbc.exceptions import OptionError

SIDE_RANGE = (10.0, 40.0)
SDS_PER_SIDE = 3
GAP_RANGE = (0.25, 0.75)
OVERLAP_SPAN = 2 / 3
OUTLIER_SPREAD = 3


def make_milligan(
    n_samples: int = 100,
    n_features: int = 4,
    n_classes: int = 3,
    *,
    first_share: float | None = None,
    n_outliers: int = 0,
    n_noise: int = 0,
    random_state: Seed = None,
) -> pd.DataFrame:
    """Normal classes cut off at the sides of a box, which never overlap on the first feature and may on the others.

    Parameters
    ----------
    n_samples, n_features, n_classes : int
        The size of the table before outliers and noise are added.
    first_share : float, optional
        The share of the rows in class ``"c1"``; the others split the rest evenly. By default all are equally large.
        The thesis also uses 0.1 and 0.6.
    n_outliers : int
        Added rows, drawn around a class with three times its standard deviation, that lie in no class's box.
    n_noise : int
        Added features, uniform over the span of the boxes on the first feature.
    random_state : int, Generator or RandomState, optional

    Returns
    -------
    DataFrame of shape (n_samples + n_outliers, n_features + n_noise + 1)
        The features ``x1``, ``x2``, ..., then ``noise1``, ..., and ``class``, which holds ``"c1"``, ``"c2"``, ... and
        is missing for an outlier. The rows come in random order.
    """
    check_count("n_classes", n_classes, 1)
    check_count("n_samples", n_samples, n_classes)
    check_count("n_features", n_features, 1)
    check_count("n_outliers", n_outliers, 0)
    check_count("n_noise", n_noise, 0)
    codes = _assign_rows(n_samples, n_classes, first_share)

    rng = np.random.default_rng(random_state)
    centers, sds = _draw_boxes(n_classes, n_features, rng)
    tail = ndtr(-SDS_PER_SIDE / 2)
    members = centers[codes] + sds[codes] * ndtri(rng.uniform(tail, 1 - tail, (n_samples, n_features)))
    X = np.vstack([members, _draw_outliers(centers, sds, rng.choice(codes, n_outliers), rng)])
    noise = rng.uniform(0, centers[-1, 0] + sds[-1, 0] * SDS_PER_SIDE / 2, (len(X), n_noise))

    names = [f"x{column + 1}" for column in range(n_features)] + [f"noise{column + 1}" for column in range(n_noise)]
    data = pd.DataFrame(np.hstack([X, noise]), columns=names)
    data["class"] = pd.Series([f"c{code + 1}" for code in codes])
    return data.sample(frac=1, random_state=rng, ignore_index=True)


def _assign_rows(n_samples: int, n_classes: int, first_share: float | None) -> Ints:
    if first_share is None:
        return np.arange(n_samples) % n_classes
    n_first = round(first_share * n_samples) if 0 < first_share < 1 else 0
    if n_classes < 2 or not 1 <= n_first <= n_samples - (n_classes - 1):
        raise OptionError(
            f"first_share={first_share!r} must lie between 0 and 1, and leave a row for each of at least 2 classes."
        )
    return np.concatenate([np.zeros(n_first, dtype=np.int64), 1 + np.arange(n_samples - n_first) % (n_classes - 1)])


def _draw_boxes(n_classes: int, n_features: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Each class's center and standard deviations. On the first feature the boxes stand in a row from 0, with gaps."""
    sides = rng.uniform(*SIDE_RANGE, (n_classes, n_features))
    sds = sides / SDS_PER_SIDE
    gaps = rng.uniform(*GAP_RANGE, n_classes - 1) * (sds[:-1, 0] + sds[1:, 0])
    ends = np.cumsum(sides[:, 0] + np.append(0, gaps))
    starts = rng.uniform(0, np.maximum(OVERLAP_SPAN * ends[-1] - sides, 0))
    starts[:, 0] = ends - sides[:, 0]
    return starts + sides / 2, sds


def _draw_outliers(centers: Floats, sds: Floats, sources: Ints, rng: np.random.Generator) -> Floats:
    """A row around each class in ``sources``, drawn again for as long as it falls in any box."""
    outliers = np.empty((len(sources), centers.shape[1]))
    pending = np.arange(len(sources))
    while len(pending):
        outliers[pending] = rng.normal(centers[sources[pending]], OUTLIER_SPREAD * sds[sources[pending]])
        is_inside = np.abs(outliers[pending, None] - centers) <= sds * SDS_PER_SIDE / 2
        pending = pending[np.any(is_inside.all(axis=2), axis=1)]
    return outliers
