"""Cross-validate a grid of classifiers, selections and searches on the same folds."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from ssmbc._data import Markers, Missing
from ssmbc._runtime.choices import by_name, describe
from ssmbc._runtime.tasks import run_fits
from ssmbc._typing import Ints, Seed
from ssmbc.exceptions import OptionError
from ssmbc.neurons._comparison import Comparison
from ssmbc.neurons._parts import Parts
from ssmbc.neurons._procedure import Procedure, fit_models
from ssmbc.neurons._recipes import CLASSIFIERS, make_classifier, make_selector
from ssmbc.neurons._study import Cells, read_study
from ssmbc.neurons._ward import WardClassifier
from ssmbc.selection._selector import SEARCHES


class GridEntry(NamedTuple):
    """Rows of the grid that share one selection. ``names`` holds each one's classifier, selection and search."""

    names: list[tuple[str, str, str]]
    selector: BaseEstimator | None
    classifiers: list[BaseEstimator]


def compare(
    formula: str,
    data: pd.DataFrame,
    classifiers: Any = tuple(CLASSIFIERS),
    selections: Any = "auto",
    searches: Any = SEARCHES,
    cv: Any = 10,
    random_state: Seed = None,
    *,
    baselines: bool = True,
    groups: Any = None,
    part: str | list[str] = "all",
    parts: Parts = None,
    unlabeled: Markers = None,
    missing: Missing = None,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Comparison:
    """Score every classifier with every selection on the same folds, and test each against the best.

    With the same seed, a model's figures are those that ``classify`` gives for it. The parameters not listed here are
    those of ``classify``.

    Parameters
    ----------
    classifiers : list, or mapping from a name to each
        Names or scikit-learn classifiers.
    selections : "auto", list, or mapping from a name to each
        Any of None, "filter", "wrapper" and scikit-learn selectors. "auto" is None and "filter" for all classifiers,
        and "wrapper" for naive Bayes and, with two types, logistic regression. The others take minutes to hours.
    searches : list
        The searches that "filter" and "wrapper" each try.
    baselines : bool
        Whether to add Ward's clustering: on all features, on six principal components, on the features that correlate
        with those, and on the filter's subsets.
    """
    study = read_study(
        formula, data, cv, random_state, part, parts, groups=groups, unlabeled=unlabeled, missing=missing
    )
    estimators = {
        name: make_classifier(given, study.seed) for name, given in by_name(classifiers, "classifiers").items()
    }
    is_auto = isinstance(selections, str) and selections == "auto"
    quick = (GaussianNB, LogisticRegression) if len(study.model_data.labels.classes) == 2 else GaussianNB
    wrapped = [name for name, estimator in estimators.items() if not is_auto or isinstance(estimator, quick)]
    chosen = by_name([None, "filter", "wrapper"] if is_auto else selections, "selections")
    entries = list(
        _list_entries(estimators, wrapped, chosen, list(by_name(searches, "searches")), baselines, study.seed)
    )
    tasks = [(entry, fold, *rows) for (fold, rows), entry in product(enumerate(study.folds), entries)]
    scores = list(chain(*run_fits(partial(_score_entry, study.cells), tasks, n_jobs, progress, "Comparing")))
    return Comparison(study, pd.DataFrame(scores), [name for name in estimators if name not in wrapped])


def _list_entries(
    estimators: dict[str, BaseEstimator],
    wrapped: list[str],
    selections: dict[str, Any],
    searches: list[str],
    baselines: bool,
    seed: int,
) -> Iterator[GridEntry]:
    if baselines:
        if "ward" in estimators:
            raise OptionError("'ward' is the name of the baselines. Rename the classifier, or pass baselines=False.")
        reductions = [None, "pca", "pca_features"]
        yield GridEntry(
            [("ward", describe(how), "") for how in reductions], None, list(map(WardClassifier, reductions))
        )
    for label, selection in selections.items():
        is_searched = selection in ("filter", "wrapper")
        if selection == "wrapper":
            teams = [{name: estimators[name]} for name in wrapped]
        else:
            teams = [estimators | ({"ward": WardClassifier()} if baselines and selection == "filter" else {})]
        for team, search in product(teams, searches if is_searched else searches[:1]):
            classifiers = list(team.values())
            names = [(name, label, search if is_searched else "") for name in team]
            yield GridEntry(names, make_selector(selection, search, classifiers[0], seed), classifiers)


def _score_entry(cells: Cells, task: tuple[GridEntry, int, Ints, Ints]) -> list[dict[str, Any]]:
    entry, fold, train, test = task
    records = []
    for name, model in zip(entry.names, fit_models(cells.take(train), entry.selector, entry.classifiers), strict=True):
        predicted = model.predict(cells.X[test])
        records.append(
            {
                **dict(zip(("classifier", "selection", "search"), name, strict=True)),
                "fold": fold,
                "n_cells": len(test),
                "accuracy": np.mean(predicted == cells.y[test]),
                "n_features": _count_inputs(model),
            }
        )
    return records


def _count_inputs(model: Procedure) -> int:
    is_ward = isinstance(model.classifier, WardClassifier)
    return model.classifier.centroids_.shape[1] if is_ward else len(model.features)
