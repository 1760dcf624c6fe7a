"""Fit every method to every split, and score it."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain, product
from typing import Any

import numpy as np
import pandas as pd

from ssmbc._api.blind_fit import BlindFit, draw_shown, read_truth
from ssmbc._data import Markers, Missing, ModelData, as_pandas
from ssmbc._data.cells import read_cells
from ssmbc._data.units import find_units
from ssmbc._evaluate.contenders import Contender, lacks_count, read_contender, run_contender
from ssmbc._evaluate.evaluation import RECOVERY_COLUMNS, UNLABELED, Evaluation
from ssmbc._evaluate.splits import LabelDraw, draw_splits
from ssmbc._runtime.choices import by_name
from ssmbc._runtime.tasks import run_fits
from ssmbc._typing import Bools, Ints, Seed
from ssmbc.metrics import external_indices

Record = dict[str, Any]


def evaluate(
    formula: str,
    data: Any,
    methods: Any = "3smbc",
    fraction: float | Sequence[float] = 0.2,
    n_hidden: int | Sequence[int] | None = None,
    repeats: int = 10,
    random_state: Seed = None,
    *,
    hidden: Markers = None,
    groups: Any = None,
    unlabeled: Markers = None,
    missing: Missing = None,
    layer: str | None = None,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Evaluation:
    """Hide most labels and some whole classes, again and again, and measure what each method gets back.

    Parameters
    ----------
    formula, data, unlabeled, missing, layer
        As for ``ssmbc.fit``. The labels are the truth. Rows without one take part in the fits, and are not scored.
    methods : one method, a list, or a mapping from a name to each
        A method is "3smbc", "kmf", "mpckm" or "clwc"; a dict of ``ssmbc.fit``'s options, such as
        ``{"method": "mpckm", "metric": "full"}``; or a scikit-learn classifier or clusterer. CLWC cannot choose the
        number of classes, so it is given the true one unless its options say otherwise. scikit-learn's estimators get
        any reads as ``ssmbc.fit`` does: the chosen columns, at a common depth.
    fraction : float, or a list of them
        The share of each visible class that keeps its labels.
    n_hidden : int, or a list of them
        How many classes lose all their labels, by default one. The classes take turns, in random order. Zero shows
        whether a method invents classes.
    repeats : int
        The draws of labels for each ``fraction`` and ``n_hidden``. All methods get the same draws.
    random_state : int, Generator, RandomState or None
        Seeds the draws, and the methods that have no seed of their own.
    hidden : a class or a list of classes, optional
        Hide these in every run, in place of ``n_hidden``.
    groups : column name, or one value per row, optional
        The rows of one group, such as an animal, keep or lose their labels together, and ``fraction`` is a share of
        the groups. That column is no feature. Copies and near copies of a row always count as a group.
    n_jobs : int or None
        Workers for the fits, through joblib. None is every core. The result does not depend on it, or on the backend.
    progress : bool
        Whether a long run shows a progress bar.
    """
    named = by_name([methods] if isinstance(methods, Mapping) and "method" in methods else methods, "methods")
    data = read_cells(data, layer) or as_pandas(data)
    reading = {"unlabeled": unlabeled, "missing": missing, "groups": groups, "layer": layer}
    truth = read_truth(formula, data, **reading)
    read_fit = partial(BlindFit.read, formula, data, reading=reading)
    contenders = {name: read_contender(name, given, truth, read_fit) for name, given in named.items()}
    told = [name for name, contender in contenders.items() if lacks_count(contender)]
    for name in told:
        contenders[name].options["n_clusters"] = len(truth.labels.classes)
    units = find_units(truth.X, truth.groups, truth.labels.codes)
    splits = draw_splits(truth.labels, fraction, n_hidden, hidden, repeats, random_state)
    tasks = list(product(splits, contenders))
    runs = run_fits(partial(_score, contenders, truth, units), tasks, n_jobs, progress, "Evaluating")
    scores, recoveries = zip(*runs, strict=True)
    return Evaluation(
        truth, units, pd.DataFrame(scores), pd.DataFrame(chain(*recoveries), columns=RECOVERY_COLUMNS), told
    )


def _score(
    contenders: Mapping[str, Contender], data: ModelData, units: Ints, task: tuple[LabelDraw, str]
) -> tuple[Record, list[Record]]:
    """One fit's row of ``scores``, and its rows of ``recovery``."""
    split, name = task
    truth, classes = data.labels.codes, data.labels.classes
    is_scored, is_hidden = truth >= 0, np.isin(truth, split.hidden)
    is_shown = draw_shown(truth, units, split.fraction, split.label_seed) & ~is_hidden
    found = run_contender(contenders[name], data, is_shown, split.fit_seed)
    is_blind = is_scored & ~is_shown
    run = {"method": name, "fraction": split.fraction, "n_hidden": len(split.hidden), "repeat": split.repeat}
    on_all = external_indices(truth[is_scored], found.classes[is_scored])
    on_blind = external_indices(truth[is_blind], found.classes[is_blind]) if is_blind.sum() > 1 else on_all * np.nan
    score = run | {
        "hidden": tuple(classes[code] for code in split.hidden),
        "n_classes": len(np.unique(found.classes)),
        "n_new_classes": len(np.unique(found.classes[found.is_new])),
        "recovered": _share(found.is_new[is_hidden]),
        "false_new": _share(found.is_new[is_blind & ~is_hidden]),
        "converged": found.converged,
        **on_all,
        **on_blind.add_suffix(UNLABELED),
    }
    shares = {classes[code]: _share(found.is_new[truth == code]) for code in split.hidden}
    return score, [run | {"class": label, "recovered": share} for label, share in shares.items()]


def _share(flags: Bools) -> float:
    return float(flags.mean()) if len(flags) else np.nan
