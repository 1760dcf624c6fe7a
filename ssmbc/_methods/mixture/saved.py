"""The subspace mixture in a file."""

from dataclasses import replace

import numpy as np

from ssmbc._adjust.adjustment import Adjustment
from ssmbc._classify.ensemble import Ensemble
from ssmbc._data import ModelData
from ssmbc._data.counts.axes import NOISE_COLUMNS, Axes
from ssmbc._data.dataset import Dataset
from ssmbc._data.encoded import Encoded
from ssmbc._data.numeric.columns import SPREAD, Columns
from ssmbc._data.numeric.relations import Relations
from ssmbc._discovery.rule import detectable_size
from ssmbc._methods.common.enumeration import Enumerated
from ssmbc._methods.common.mapping import Record, Tabulated
from ssmbc._methods.common.rows import GAUGED_ROWS, Digest
from ssmbc._methods.common.saved import PROFILE, Saved
from ssmbc._methods.mixture.estimator import SubspaceMixture
from ssmbc._methods.mixture.model.em import Mixture
from ssmbc._methods.mixture.model.factors import Factors
from ssmbc._methods.mixture.model.fitted import Model
from ssmbc._methods.mixture.model.gaps import learn_gaps
from ssmbc._methods.mixture.model.transformation import Transformation
from ssmbc._methods.mixture.query.annotate import REFERENCE_ROWS, draw_rows
from ssmbc._numerics.sampling import balancing_labels, evenly
from ssmbc._runtime.threads import Threads, single_blas_thread

FIRST_SEARCH_SHARE = 0.5  # of alpha, which the version that wrote format 2 gave to its first sample of a long table


def _is_sound(estimator: SubspaceMixture) -> bool:
    has_its_blocks = len(estimator.model_.mixture.mean) == (2 if estimator.model == "thesis" else 1)
    has_its_tables = estimator.bic_path_["selected"].any() and (
        estimator.model != "latent" or _is_enumerated(estimator)
    )
    has_its_columns = estimator.model_.width == estimator.n_features_in_
    return bool(has_its_blocks and has_its_columns and is_sound_model(estimator.model_) and has_its_tables)


def _is_enumerated(estimator: SubspaceMixture) -> bool:
    table = estimator.enumeration_
    is_whole = table is not None and list(table) == [*Enumerated._fields, "n_at_best"]
    return is_whole and table is not None and estimator.model_.n_classes in table["n_classes"].tolist()


def is_sound_model(model: Model) -> bool:
    """Whether a loaded model's arrays agree in the ways that shapes and ranges cannot state."""
    columns = model.columns
    transformation = model.transformation
    family = columns.family
    n_levels = np.diff(columns.first_level)
    place = np.argsort(transformation.order)
    return bool(
        np.array_equal(columns.numeric, np.flatnonzero(np.isin(family, ("continuous", "count", "inflated"))))
        and np.array_equal(
            columns.discrete, np.flatnonzero(np.isin(family, ("inflated", "binary", "ordinal", "categorical")))
        )
        and np.where(family[columns.discrete] == "inflated", n_levels == 2, n_levels > 0).all()
        and (place[transformation.parent] < np.repeat(place, np.diff(transformation.first_parent))).all()
        and model.core.any()
        and (model.ensemble is None or len(model.ensemble.intercept) <= model.n_classes)
        and (model.factors is None or _covers(model.factors, model))
        and (model.axes is None or _spans(model.axes, family))
    )


def _spans(axes: Axes, family: np.ndarray) -> bool:
    """Whether the axes read each of a table's columns once, and give the modeled ones."""
    is_each_once = np.array_equal(np.union1d(axes.others, axes.reads), np.arange(axes.n_columns))
    return is_each_once and family[len(axes.others) + axes.loadings.shape[1] :].tolist() == [SPREAD] * NOISE_COLUMNS


def _covers(factors: Factors, model: Model) -> bool:
    """Whether the factor model has the coordinates that the voters read, and no component that the mixture lacks."""
    n_redundant = np.count_nonzero(model.columns.family == "redundant")
    return bool(
        len(factors.center) == len(factors.used) + n_redundant
        and 0 < len(factors.sizes) <= len(model.class_of)
        and (model.ensemble is None or np.isin(model.ensemble.used, factors.used).all())
    )


def _upgrade(estimator: SubspaceMixture, data: ModelData, digest: Digest | None) -> None:
    is_old = estimator.model_.is_thesis is None
    _name_kinds(estimator, data)
    estimator.set_params(depth=data.design.reads is not None)
    if is_old:
        _add_factors(estimator, data, use_rows=digest is None and data.n_missing.max() < len(data.X))
    if digest is None:
        _add_detectable_size(estimator, len(data.X), int(np.count_nonzero(data.labels.codes >= 0)))
    else:
        _add_detectable_size(estimator, digest.tally.sizes.sum(), digest.tally.n_labeled.sum())


def _add_detectable_size(estimator: SubspaceMixture, n_rows: int, n_labeled: int) -> None:
    """Formats 1 and 2 lack it. Where a sample was searched, it is the size that leaves enough rows in the sample."""
    n_searched = estimator.bic_path_["nobs"].min()
    if estimator.detectable_size_ is not None or n_searched == estimator.bic_path_["nobs"].max():
        return
    n_unlabeled = n_rows - n_labeled
    unlabeled, labeled = balancing_labels(np.array([n_unlabeled, n_labeled]), n_searched)
    in_sample = detectable_size(labeled / (labeled + unlabeled), FIRST_SEARCH_SHARE * estimator.alpha)
    estimator.detectable_size_ = float(np.ceil(in_sample * max(n_unlabeled / unlabeled, 1)))


def _name_kinds(estimator: SubspaceMixture, data: ModelData) -> None:
    """Formats 1 and 2 do not say whether a model is the thesis's, or which kind of batch it found."""
    adjustment = estimator.model_.adjustment
    if adjustment is not None and adjustment.found_batch is None:
        n_declared = 0 if data.design.covariates is None else len(data.design.covariates.names)
        in_batch = adjustment.usual[:, n_declared:]
        kind = "" if not in_batch.size else "query" if in_batch.all() else "unlabeled"
        adjustment = replace(adjustment, found_batch=kind)
    estimator.model_ = replace(estimator.model_, is_thesis=estimator.model == "thesis", adjustment=adjustment)


def _add_factors(estimator: SubspaceMixture, data: ModelData, use_rows: bool) -> None:
    """Formats 1 and 2 hold no factor model. It is fitted to the file's rows, or to rows drawn from the mixture."""
    model = estimator.model_
    if model.factors is not None or estimator.model != "auto" or model.n_classes < 2:
        return
    if use_rows:
        rows = evenly(len(data.X), GAUGED_ROWS)
        X, classes = data.X[rows], estimator.labels_[rows]
    else:
        X, classes = draw_rows(model, estimator.profile_, REFERENCE_ROWS[1])
    sample = Encoded.of(Dataset.unlabeled(X), model.columns)
    voted = classes[:0] if model.ensemble is None else model.ensemble.used
    with single_blas_thread():
        component = model.components(X, classes, Threads())
        factors = learn_gaps(sample, model.transformation.transform, component, len(model.class_of), voted)
    estimator.model_ = replace(model, factors=factors)


MODEL = Record(
    Model,
    "model",
    columns=Columns,
    relations=Relations,
    transformation=Record(Transformation, "model.view"),
    mixture=Mixture,
    ensemble=Record(Ensemble, "model.boundary"),
    adjustment=Adjustment,
    factors=Factors,
    axes=Axes,
)
SAVED = Saved(
    "3smbc",
    SubspaceMixture,
    {
        "model_": MODEL,
        "profile_": PROFILE,
        "bic_path_": Tabulated("bic_path", "step"),
        "enumeration_": Tabulated("enumeration"),
        "evidence_": Tabulated("evidence"),
    },
    _is_sound,
    _upgrade,
)
