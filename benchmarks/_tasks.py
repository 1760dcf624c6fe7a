"""The ways in which accuracy.py labels a table. docs/benchmarks.md describes them."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from _suite import log_normalize
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

SEED_OFFSET = 9000  # so that the labels share no random numbers with a fit
FEWEST_HIDDEN = 25  # rows of a class that may be hidden
MOST_AXES, ROWS_PER_AXIS, REACH, SHRINKAGE = 30, 5, 5, 0.1  # of the discriminant by which an expert tells clear rows


class Task(NamedTuple):
    """Which rows have a label, and which classes are sought."""

    share: float = 0.2  # of each class
    quota: int = 0  # labels for each class, in place of a share
    sought: str = "none"  # or "one", or "half" of the classes
    n_named: int = 0  # labels that a sought class keeps
    n_asked: int = 0  # suggested rows that get their label before a second fit
    is_picked: bool = False  # whether labels go to the clearer half of a class only


TASKS = {
    "known": Task(),
    "hidden": Task(sought="one"),
    "query": Task(share=0.5, sought="one"),
    "open": Task(sought="half"),
    "named": Task(sought="one", n_named=3),
    "asked": Task(sought="one", n_asked=10),
    "few": Task(quota=5),
    "few_hidden": Task(quota=5, sought="one"),
    "picked": Task(is_picked=True),
    "picked_hidden": Task(sought="one", is_picked=True),
    "blind": Task(share=0),
}


def draw_labels(X: pd.DataFrame, truth: np.ndarray, task: Task, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Label codes with -1 for none, and the classes that are sought. A single one rotates with the seed."""
    y, sizes = np.full(len(truth), -1), np.bincount(truth)
    rng = np.random.default_rng(SEED_OFFSET + seed)
    turns = np.random.default_rng(1).permutation(np.flatnonzero(sizes >= min(FEWEST_HIDDEN, sizes.max())))
    sought = turns[:0]
    if task.sought == "one":
        sought = turns[[seed % len(turns)]]
    elif task.sought == "half":
        sought = rng.permutation(turns)[: len(sizes) // 2]
    if not task.share:
        return y, sought

    expert = _by_gate if seed % 2 else _by_margin
    clearness = expert(standardized(X), truth) if task.is_picked else None
    for code, size in enumerate(sizes):
        count = min(task.quota, size // 2) if task.quota else max(2, round(task.share * size))
        eligible = np.flatnonzero(truth == code)
        if clearness is not None:
            shuffled = rng.permutation(eligible)  # to break ties
            clearest_first = shuffled[np.argsort(-clearness[shuffled], kind="stable")]
            eligible = clearest_first[: max(count, size // 2)]
        chosen = rng.choice(eligible, count, replace=False)
        y[chosen[: task.n_named] if code in sought else chosen] = code
    return y, sought


def standardized(X: pd.DataFrame) -> np.ndarray:
    """Indicators for categories, medians for missing values, and no constant column, in standard deviations."""
    table = pd.get_dummies(log_normalize(X)).astype(float)
    table = table.loc[:, table.std() > 0].fillna(table.median())
    return table.sub(table.mean()).div(table.std()).to_numpy()


def _by_margin(z: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Each row's log odds of its own class against the best other, by a discriminant that knows all classes."""
    n_axes = min(MOST_AXES, z.shape[1], len(z) // ROWS_PER_AXIS)
    points = PCA(n_axes, random_state=0).fit_transform(z.clip(-REACH, REACH))
    discriminant = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=SHRINKAGE).fit(points, truth)
    scores = discriminant.decision_function(points)
    if scores.ndim == 1:  # the second of two classes against the first
        return np.where(truth == 1, scores, -scores)
    cells = np.arange(len(z)), truth
    own = scores[cells]
    scores[cells] = -np.inf
    return own - scores.max(axis=1)


def _by_gate(z: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """How far out each row lies on the feature on which its class's mean is farthest from the table's."""
    clearness = np.empty(len(z))
    for code in np.unique(truth):
        rows = z[truth == code]
        mean = rows.mean(axis=0)
        feature = np.abs(mean).argmax()
        clearness[truth == code] = np.sign(mean[feature]) * rows[:, feature]
    return clearness
