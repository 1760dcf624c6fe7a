"""The annotation of a query as a table, and what the results say of covariates and batches."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ssmbc._data import Labels, ModelData
from ssmbc._data.dataset import LabelCodes
from ssmbc._data.frame import Frame
from ssmbc._data.sampling import code_groups, find_row_values
from ssmbc._describe.profile import ClassProfile, describe_classes
from ssmbc._discovery.rule import Wanted
from ssmbc._methods.common.rows import RowSource
from ssmbc._methods.mixture.estimator import SubspaceMixture
from ssmbc._methods.mixture.fitted_model import MixtureModel
from ssmbc._methods.mixture.model.fitted import Model
from ssmbc._methods.mixture.outcome import Outcome
from ssmbc._methods.mixture.query.annotate import Reference, annotate, extend_profile
from ssmbc._report import list_names
from ssmbc._report.findings import MOST_FEATURES
from ssmbc._runtime.threads import Threads, single_blas_thread
from ssmbc._typing import Floats
from ssmbc.exceptions import FeatureError, InputError

NOTABLE_CHANCE = 0.1  # that a query is misplaced: the findings speak of a larger one


def read_query(model: MixtureModel, query: Any, groups: Any, families: dict[int, str]) -> ModelData:
    """The query as unlabeled rows under the reference's design. Every class of the reference is a known one."""
    design = model.design
    query, variables = design.as_table(query)
    n_rows = len(query)
    if not n_rows:
        raise InputError("The query has no rows.")
    filled = model.with_columns(query, list(design.features))
    X = design.transform(filled)
    n_missing = np.isnan(X).sum(axis=0)
    if (n_missing == n_rows).all():
        raise FeatureError(f"The query has no value of any feature of the reference: {list_names(design.names)}.")
    labels = Labels(np.full(n_rows, -1), list(model.names.all), {"missing": n_rows})
    if groups is not None:
        groups = code_groups(find_row_values("groups", groups, Frame(query), design.label))
    covariates = design.transform_covariates(filled)
    study = {"groups": groups, "covariates": covariates, "variables": variables}
    return ModelData(X, labels, query.index, design, families, n_missing, **study)


def fit_query(model: MixtureModel, rows: RowSource, query: ModelData) -> SubspaceMixture:
    """A new estimator that holds what the reference, which is this model with these rows, says of the query."""
    fitted = model.estimator
    n_rows, n_features = query.X.shape
    # That the reference's labels were a random sample of its own rows does not make it one of the query's.
    labeling = "picked" if fitted.labeling == "picked" else "auto"
    wanted = Wanted(fitted.alpha, 0, n_rows if fitted.max_new_classes is None else fitted.max_new_classes, labeling)
    if fitted.model_.axes is not None and fitted.model_.axes.are_underdetermined(query.X):
        wanted = wanted._replace(most=0)
    with single_blas_thread(), Threads(fitted.n_jobs) as threads:
        reference = _refer_to(fitted.model_, rows, query.X)
        X = reference.model.place(query.X, are_fitted=True)
        outcome = annotate(reference, X, query.covariates, query.groups, wanted, threads)
        if reference.profile is None:
            outcome = replace(outcome, profile=_describe_reads(rows.profile, outcome, query, threads))
    estimator = clone(fitted).set_params(n_classes=None, labeling=labeling)
    estimator.n_features_in_ = n_features
    estimator._keep(outcome, np.arange(len(model.names.all)), LabelCodes.none(n_rows))
    return estimator


def _refer_to(model: Model, rows: RowSource, X: Floats) -> Reference:
    """The reference for the query ``X``. Any spare axes are turned to it, and only its own rows shaped those."""
    turned, profile = model, rows.profile
    if model.axes is not None:
        axes = model.axes.turn_to(X)
        model, turned = replace(model, axes=replace(axes, shrinkage=model.axes.shrinkage)), replace(model, axes=axes)
    if rows.has_sample and rows.sample().tally.sizes.all():
        return Reference.of(turned, profile, (model.place(rows.sample().data.X, True), rows.sample().assigned))
    return Reference.of(turned, profile)._replace(baseline_distance=rows.baseline_distance or 0.0)


def _describe_reads(known: ClassProfile, outcome: Outcome, query: ModelData, threads: Threads) -> ClassProfile:
    """The reference's profile of its ``known`` classes, and the query's of its new ones."""
    if outcome.model.n_classes == len(known.mean):
        return known
    X = outcome.model.remove_effects(query.X, query.covariates, np.zeros(len(query.X), dtype=bool))
    return extend_profile(known, describe_classes(X, outcome.posterior, None, query.families, threads))


def tabulate_effects(model: MixtureModel) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The shift and the scale, each terms × features. The terms are the covariates, and any batch that was found."""
    fitted = model.estimator.model_
    adjustment, own = fitted.adjustment, fitted.table_columns
    terms = [] if model.design.covariates is None else list(model.design.covariates.names)
    if model.found_batch:
        terms.append(model.found_batch)
    shift = np.zeros((len(terms), len(fitted.columns.family)))
    scale = np.ones_like(shift)
    if adjustment is not None:
        scale[:, adjustment.columns] = np.exp(adjustment.log_scale[1:])
        shift[:, adjustment.columns] = adjustment.shift[1:]
    shift = shift * scale if fitted.axes is None else fitted.axes.lift(shift * scale)
    stretch = np.ones_like(shift)  # an axis is stretched, and no single column of reads is
    stretch[:, own] = scale[:, : len(own)]
    index = pd.Index(terms, dtype="str", name="term")
    return pd.DataFrame(shift, index, model.design.names), pd.DataFrame(stretch, index, model.design.names)


def describe_batch(model: MixtureModel) -> list[str]:
    """A paragraph on a batch that ``adjust`` did not name, if there is one."""
    if not model.found_batch:
        return []
    shift, scale = (table.iloc[-1] for table in tabulate_effects(model))
    if not shift.any() and (scale == 1).all():
        return ["The query shows no shift from the reference."]
    spread = np.fmax.reduce(model.estimator.profile_.sd, axis=0)
    change = shift.abs() / np.where(spread > 0, spread, np.inf) + np.log(scale).abs()
    largest = change[change > 0].nlargest(MOST_FEATURES)
    text = (
        "The query's shift and scale were estimated and taken out."
        if model.is_annotation
        else "The unlabeled rows look like the known classes under one common shift and scale, as another batch "
        "would. That explanation was taken, rather than new classes. "
        "Any group of them that lay apart is a lead in .candidates."
    )
    return [f"{text} The shift is largest in {list_names(largest.index)} (see .adjustment)."]


def describe_misplacing(model: MixtureModel) -> list[str]:
    """A paragraph on the chance that a query was shifted onto the wrong class, if that is notable."""
    chance = model.estimator.model_.chance_misplaced
    if chance < NOTABLE_CHANCE:
        return []
    return [
        "The query shows little more than a single class, and lies off it. So it could as well be another class, "
        f"known or new. Its probabilities allow a chance of {chance:.0%} for that."
    ]
