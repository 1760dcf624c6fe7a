"""Tables with a known answer, for the mixture's tests."""

import numpy as np
import pandas as pd

import ssmbc

MODELS = ["auto", "diagonal", "thesis"]


def draw(sizes=(50, 50, 50), n_known=2, n_features=8, shift=7.0, fraction=0.2, seed=0):
    """Features, labels (-1 for none) and the truth. Class c lies ``shift`` sd out on features 2c and 2c + 1.

    The rows are sorted by class, and the first of each known class are labeled."""
    truth = np.repeat(np.arange(len(sizes)), sizes)
    X = np.random.default_rng(seed).normal(size=(len(truth), n_features))
    X += shift * (np.arange(n_features) // 2 == truth[:, None])
    labeled = np.concatenate([np.arange(size) < fraction * size for size in sizes])
    return X, np.where(labeled & (truth < n_known), truth, -1), truth


def as_table(X, y=None):
    """Columns x0, x1, ... and, with ``y``, a column of types A, B, ..."""
    table = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).add_prefix("x")
    return table if y is None else table.assign(type=pd.Categorical.from_codes(y, list("ABCDEFGH")))


def fit(X, y, **options):
    """``ssmbc.fit`` on an array or a DataFrame of features."""
    return ssmbc.fit("type ~ .", as_table(X, y), **{"n_jobs": 1, "random_state": 0} | options)


def assert_recovers(res, truth, errors=0.0):
    """The fit has the true classes, with at most this share of the rows misplaced."""
    counts = pd.crosstab(truth, res.classification.to_numpy())
    assert len(res.known_classes) + len(res.new_classes) == len(counts), counts
    assert counts.idxmax(axis=1).is_unique, counts
    assert len(truth) - counts.max(axis=1).sum() <= errors * len(truth), counts
