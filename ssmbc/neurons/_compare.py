"""Cross-validate a grid of classifiers, selections and searches on the same folds."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, product
from typing import Any, TypeAlias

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
from ssmbc.neurons._comparison import MODEL, Comparison
from ssmbc.neurons._parts import Parts
from ssmbc.neurons._prepare import Cells
from ssmbc.neurons._procedure import fit_models
from ssmbc.neurons._recipes import CLASSIFIERS, make_classifier, make_selector
from ssmbc.neurons._study import CrossValidation
from ssmbc.neurons._ward import WardClassifier
from ssmbc.selection._selector import SEARCHES

# A selector, and the classifiers that share its selection, each under its row of the grid (see MODEL).
GridEntry: TypeAlias = tuple[BaseEstimator | None, dict[tuple[str, str, str], BaseEstimator]]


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
    study = CrossValidation(
        formula, data, cv, random_state, part, parts, groups=groups, unlabeled=unlabeled, missing=missing
    )
    estimators = {
        name: make_classifier(given, study.seed) for name, given in by_name(classifiers, "classifiers").items()
    }
    is_auto = isinstance(selections, str) and selections == "auto"
    quick = (GaussianNB, LogisticRegression) if len(study.model_data.labels.classes) == 2 else GaussianNB
    wrapped = [name for name, estimator in estimators.items() if not is_auto or isinstance(estimator, quick)]
    chosen = by_name([None, "filter", "wrapper"] if is_auto else selections, "selections")
    entries = _list_entries(estimators, wrapped, chosen, list(by_name(searches, "searches")), baselines, study.seed)
    tasks = [(entry, fold, *rows) for (fold, rows), entry in product(enumerate(study.folds), entries)]
    rows = chain(*run_fits(partial(_score_entry, study.cells), tasks, n_jobs, progress, "Comparing"))
    scores = pd.DataFrame(rows, columns=[*MODEL, "fold", "n_cells", "accuracy", "n_features"])
    return Comparison(study, scores, [name for name in estimators if name not in wrapped])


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
        yield None, {("ward", describe(how), ""): WardClassifier(how) for how in (None, "pca", "pca_features")}
    for label, selection in selections.items():
        is_searched = selection in ("filter", "wrapper")
        if selection == "wrapper":
            teams = [{name: estimators[name]} for name in wrapped]
        else:
            teams = [estimators | ({"ward": WardClassifier()} if baselines and selection == "filter" else {})]
        for team, search in product(teams, searches if is_searched else searches[:1]):
            selector = make_selector(selection, search, next(iter(team.values())), seed)
            yield selector, {(name, label, search if is_searched else ""): team[name] for name in team}


def _score_entry(cells: Cells, task: tuple[GridEntry, int, Ints, Ints]) -> list[tuple[Any, ...]]:
    (selector, classifiers), fold, train, test = task
    rows = []
    for name, model in zip(classifiers, fit_models(cells, selector, classifiers.values(), train), strict=True):
        accuracy = np.mean(model.predict(cells.X[test]) == cells.y[test])
        is_ward = isinstance(model.classifier, WardClassifier)
        n_features = model.classifier.centroids_.shape[1] if is_ward else len(model.preparation.features)
        rows.append((*name, fold, len(test), accuracy, n_features))
    return rows
