"""Synthetic classes that each live in their own few features, as in section 5.4.1 of the thesis."""

from collections.abc import Sequence
from typing import Literal, overload

import numpy as np
import pandas as pd

from ssmbc._runtime.options import check_choice, check_count
from ssmbc._typing import Bools, Ints, Seed
from ssmbc.exceptions import OptionError

MEAN_RANGE = (1.0, 10.0)
SD_RANGE = (0.2, 0.5)


@overload
def make_subspace_clusters(
    n_samples: int = ...,
    n_features: int = ...,
    n_classes: int = ...,
    n_relevant: int | Sequence[int] = ...,
    *,
    n_noise: int | None = ...,
    noise: str = ...,
    return_relevance: Literal[False] = ...,
    random_state: Seed = ...,
) -> pd.DataFrame: ...
@overload
def make_subspace_clusters(
    n_samples: int = ...,
    n_features: int = ...,
    n_classes: int = ...,
    n_relevant: int | Sequence[int] = ...,
    *,
    n_noise: int | None = ...,
    noise: str = ...,
    return_relevance: Literal[True],
    random_state: Seed = ...,
) -> tuple[pd.DataFrame, pd.DataFrame]: ...
def make_subspace_clusters(
    n_samples: int = 400,
    n_features: int = 25,
    n_classes: int = 4,
    n_relevant: int | Sequence[int] = 10,
    *,
    n_noise: int | None = None,
    noise: str = "normal",
    return_relevance: bool = False,
    random_state: Seed = None,
) -> pd.DataFrame | tuple[pd.DataFrame, pd.DataFrame]:
    """Balanced classes that stand apart on some features and are noise on the rest.

    On each of its relevant features a class is normal, with a mean drawn from [1, 10] and a standard deviation drawn
    from [0.2, 0.5]. Classes may share relevant features.

    Parameters
    ----------
    n_samples, n_features, n_classes : int
        The size of the table. Class sizes differ by at most one row, and the rows come in random order.
    n_relevant : int or sequence of int
        How many features are relevant to each class, or one such number per class.
    n_noise : int, optional
        Exactly this many features are relevant to no class, and each of the others to at least one. By default every
        class draws its features from all of them.
    noise : {"normal", "uniform"}
        The distribution of a feature where it is not relevant: N(0, 1) or U(0, 1).
    return_relevance : bool
        Whether to return the true relevance too.
    random_state : int, Generator or RandomState, optional

    Returns
    -------
    data : DataFrame of shape (n_samples, n_features + 1)
        The features ``x1``, ``x2``, ... and ``class``, which holds ``"c1"``, ``"c2"``, ...
    relevance : boolean DataFrame of shape (n_classes, n_features)
        Only with ``return_relevance=True``.
    """
    check_choice("noise", noise, ("normal", "uniform"))
    check_count("n_classes", n_classes, 1)
    check_count("n_samples", n_samples, n_classes)
    check_count("n_features", n_features, 1)
    sizes = np.full(n_classes, n_relevant) if np.ndim(n_relevant) == 0 else np.asarray(n_relevant)
    if sizes.shape != (n_classes,) or sizes.dtype.kind not in "iu" or sizes.min() < 0:
        raise OptionError(f"n_relevant={n_relevant!r} must be a count, or one count for each of {n_classes} classes.")

    rng = np.random.default_rng(random_state)
    is_relevant = _draw_subspaces(sizes, n_features, n_noise, rng)
    codes = rng.permutation(np.arange(n_samples) % n_classes)
    X = (rng.standard_normal if noise == "normal" else rng.random)((n_samples, n_features))
    for code, size in enumerate(sizes):
        rows = np.flatnonzero(codes == code)
        means, sds = rng.uniform(*MEAN_RANGE, size), rng.uniform(*SD_RANGE, size)
        X[np.ix_(rows, is_relevant[code])] = rng.normal(means, sds, (len(rows), size))

    classes = pd.Index([f"c{code + 1}" for code in range(n_classes)], name="class")
    features = pd.Index([f"x{column + 1}" for column in range(n_features)])
    data = pd.DataFrame(X, columns=features, copy=False)
    data["class"] = classes[codes]
    if return_relevance:
        return data, pd.DataFrame(is_relevant, index=classes, columns=features.rename("feature"))
    return data


def _draw_subspaces(sizes: Ints, n_features: int, n_noise: int | None, rng: np.random.Generator) -> Bools:
    """Which features are relevant to which class: ``sizes[c]`` for class c, and ``n_noise`` for none."""
    n_usable = n_features - (n_noise or 0)
    if not sizes.max() <= n_usable <= n_features:
        raise OptionError(
            f"{sizes.max()} relevant features and {n_noise or 0} noise features do not fit in n_features={n_features}."
        )
    usable = rng.permutation(n_features)[:n_usable]
    is_relevant = np.zeros((len(sizes), n_features), dtype=bool)
    if n_noise is not None:
        if sizes.sum() < n_usable:
            raise OptionError(
                f"The classes have {sizes.sum()} relevant features in all, so n_noise must be at least "
                f"{n_features - sizes.sum()}."
            )
        first_owners = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))[:n_usable]
        is_relevant[first_owners, usable] = True
    for chosen, size in zip(is_relevant, sizes, strict=True):
        chosen[rng.choice(usable[~chosen[usable]], size - chosen.sum(), replace=False)] = True
    return is_relevant
