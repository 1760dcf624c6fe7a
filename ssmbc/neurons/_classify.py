"""Cross-validate one classifier, then fit it to all labeled cells."""

from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from ssmbc._data import Markers, Missing
from ssmbc._runtime.choices import describe
from ssmbc._runtime.tasks import run_fits
from ssmbc._typing import Seed
from ssmbc.neurons._classification import Classification
from ssmbc.neurons._parts import Parts
from ssmbc.neurons._procedure import fit_models
from ssmbc.neurons._recipes import make_classifier, make_selector
from ssmbc.neurons._study import CrossValidation


def classify(
    formula: str,
    data: pd.DataFrame,
    classifier: str | BaseEstimator = "naive_bayes",
    selection: str | BaseEstimator | None = None,
    cv: Any = 10,
    random_state: Seed = None,
    *,
    search: str = "forward",
    groups: Any = None,
    part: str | list[str] = "all",
    parts: Parts = None,
    unlabeled: Markers = None,
    missing: Missing = None,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Classification:
    """Learn the labeled types, measure how well they are told apart, and classify the unlabeled cells.

    Every step that learns (filling missing values, scaling, selecting features) runs inside each fold, so the accuracy
    is that of the whole procedure on cells it has not seen.

    Parameters
    ----------
    formula, data, unlabeled, missing
        As for ``ssmbc.fit``. Features may be categorical and may have missing values. One whose missing values give the
        type away is left out.
    classifier : "naive_bayes", "tree", "knn", "mlp", "logistic" or a scikit-learn classifier
        It gets standardized features, unless it is a ``Pipeline`` or takes only positive values.
    selection : None, "filter", "wrapper" or a scikit-learn selector
    cv : int or a scikit-learn splitter
        The folds over the labeled cells. A number gives shuffled, stratified folds, at most as many as the largest type
        has cells. Smaller types are absent from some test folds. A splitter may not split a group.
    random_state : int, Generator, RandomState or None
        Seeds the folds, and the estimators that have no seed of their own.
    search : "forward", "backward" or "genetic"
        How "filter" and "wrapper" look for a subset.
    groups : column name, or one value per row, optional
        Cells of one group, such as an animal, share a fold. That column is no feature. Copies and near copies of a
        row always share a fold.
    part : "all", the name of a part, or a list of them
        Use only the features of this part of the neuron, such as "axon", "dendrite" or "soma".
    parts : mapping, optional
        Which features are in which part; see ``assign_parts``.
    n_jobs : int or None
        Workers for the folds, through joblib. None is every core. The result does not depend on it.
    progress : bool
        Whether a long run shows a progress bar.
    """
    study = CrossValidation(
        formula, data, cv, random_state, part, parts, groups=groups, unlabeled=unlabeled, missing=missing
    )
    estimator = make_classifier(classifier, study.seed)
    selector = make_selector(selection, search, estimator, study.seed)
    trainings = [np.arange(len(study.labeled_rows)), *(train for train, _ in study.folds)]
    fit = partial(fit_models, study.cells, selector, [estimator])
    model, *fold_models = chain(*run_fits(fit, trainings, n_jobs, progress, "Classifying"))
    how = f"{selection}, {search}" if selection in ("filter", "wrapper") else describe(selection)
    return Classification(study, model, fold_models, describe(classifier), how)
