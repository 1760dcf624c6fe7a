"""Format version 3: every value that a file holds. docs/saving.md has the rule for changing it."""

import numpy as np
import pandas as pd

from ssmbc._saving.entry import Entry

FORMAT, FORMAT_VERSION = "ssmbc", 3
Entries = dict[str, Entry]


def _terms(name: str, count: str, optional: bool = False) -> Entries:
    """The recipes of some features, with an item for each in every list."""
    fields = ("term.name", "term.columns", "term.factors", "levels", "moments")
    return {f"{name}.{field}": Entry(list, count, optional=optional) for field in fields}


def _profile(optional: bool, name: str = "profile", classes: str = "classes") -> Entries:
    """What sets each class apart."""
    fields = ("mean", "sd", "background_mean", "background_sd", "effect", "relevance")
    return {f"{name}.{field}": Entry(float, f"{classes} features", optional=optional) for field in fields}


def _marginals(name: str, classes: str) -> Entries:
    """Each class's distribution on each feature, for a model that is saved alone."""
    entries = {
        "has_levels": Entry(bool, "features"),
        "feature": Entry(int, "counted_levels", "0:features"),
        "value": Entry(float, "counted_levels"),
        "counts": Entry(float, f"{classes} counted_levels"),
        **dict.fromkeys(["weight", "mean", "sd"], Entry(float, f"{classes} features")),
    }
    return {f"{name}.{field}": entry._replace(optional=True, since=3) for field, entry in entries.items()}


_GROUNDS = (
    *("gap", "uneven", "claimed", "slice", "apart", "batch", "group", "one_group", "shape"),
    *("bic", "component", "whole", "asked", "capped"),
)
_CANDIDATES: Entries = {
    "candidates.size": Entry(int, "candidates", "0:rows+1", optional=True),
    "candidates.n_labeled": Entry(int, "candidates", "0:rows+1", optional=True),
    "candidates.p_value": Entry(float, "candidates", optional=True),
    "candidates.nearest": Entry(int, "candidates", "0:classes", optional=True),
    "candidates.distance": Entry(float, "candidates", optional=True),
    "candidates.ground": Entry(str, "candidates", _GROUNDS, optional=True),
    "candidate_of": Entry(int, "rows", "-1:candidates", optional=True, per_row=True),
    "detectable_size": Entry(float, optional=True),
}

_ENUMERATION: Entries = {
    "enumeration.n_classes": Entry(int, "enumerated", "1:rows+1", "ascending", optional=True, since=3),
    "enumeration.loglik": Entry(float, "enumerated", optional=True, since=3),
    "enumeration.df": Entry(int, "enumerated", "0:", optional=True, since=3),
    **{
        f"enumeration.{name}": Entry(float, "enumerated", optional=True, since=3)
        for name in ("aic", "bic", "sabic", "icl", "entropy", "smallest")
    },
}

# How the user's classes are made of the estimator's. All are absent if they are the same.
_CURATION: Entries = {
    "curation.names.known": Entry(list, "curated_known"),
    "curation.names.new": Entry(list, "curated-curated_known"),
    "curation.names.last_number": Entry(int, "", "0:"),
    "curation.names.hierarchy.parent_of": Entry(dict),
    "curation.names.decisions.before": Entry(list, "decisions"),
    "curation.names.decisions.after": Entry(list, "decisions"),
    "curation.names.aliases": Entry(dict),
    "curation.parts.name": Entry(list, "parts"),
    "curation.parts.parent": Entry(list, "parts"),
    "curation.parts.is_decided": Entry(bool, "parts"),
    "curation.splits.sources": Entry(list, "splits"),
    "curation.splits.model": Entry(list, "splits"),  # see nested.py
    "curation.splits.is_anonymous": Entry(bool, "splits"),
    "curation.lead_parents": Entry(list),
    "curation.description.tally.sizes": Entry(int, "curated", "0:rows+1"),
    "curation.description.tally.n_labeled": Entry(int, "curated", "0:rows+1"),
    **_profile(True, "curation.description.profile", "curated"),
    "curation.description.expected_accuracy": Entry(float),
    "curation.description.entropy": Entry(float),
    **_marginals("curation.description.marginals", "curated"),
    "curation.labels.codes": Entry(int, "rows", "-1:labels", per_row=True),
    "curation.labels.probabilities": Entry(float, "rows labels", per_row=True),
    "curation.labels.classes": Entry(list, "labels"),
    "curation.labels.unlabeled_counts": Entry(dict),
    "curation.rows.part": Entry(int, "rows", "0:parts", per_row=True),
    "curation.rows.posterior": Entry(float, "rows parts", per_row=True),
}

# Of a table that holds reads, or some of whose columns were chosen.
_COUNTS: Entries = {
    "design.layer": Entry(object),
    "design.reads.names": Entry(tuple, "counted"),
    "design.reads.total": Entry(object),
    "design.reads.depth.shares": Entry(float, "counted"),
    "design.reads.depth.common": Entry(float),
    "design.reads.depth.usual": Entry(float),
    "design.reads.depth.is_whole": Entry(bool),
    "design.reads.depth.normalization.units": Entry(float, "1"),
    "design.reads.depth.normalization.log_base": Entry(float),
    "design.reads.depth.normalization.levels": Entry(float, "1"),
    **{
        f"design.reads.depth.scaling.{name}": Entry(float, "counted")
        for name in ("median", "sd", "zero", "slope", "step", "negative")
    },
    "data.variables.names": Entry(list, "variables", per_row=True),
    "data.variables.values": Entry(np.float32, "nonzero", per_row=True),
    "data.variables.columns": Entry(np.int32, "nonzero", "0:variables", per_row=True),
    "data.variables.first": Entry(int, "rows+1", "0:nonzero+1", "offsets", per_row=True),
    "data.variables.libraries.totals": Entry(float, "rows", per_row=True),
    "data.variables.libraries.normalization.units": Entry(float, "rows", per_row=True),
    "data.variables.libraries.normalization.log_base": Entry(float, per_row=True),
    "data.variables.libraries.normalization.levels": Entry(float, "rows", per_row=True),
}

EVERY_METHOD: Entries = {
    **{name: entry._replace(optional=True, since=3) for name, entry in (_CURATION | _COUNTS).items()},
    "data.X": Entry(float, "rows features", per_row=True),
    "data.measured": Entry(float, "rows features", optional=True, per_row=True),
    "data.index": Entry(pd.Index, "rows", per_row=True),
    "data.groups": Entry(int, "rows", "0:rows", optional=True, per_row=True),
    "data.weights": Entry(float, "rows", optional=True, per_row=True),
    "data.covariates": Entry(float, "rows covariates", optional=True, per_row=True),
    "data.label_sets": Entry(bool, "rows known", optional=True, per_row=True, since=3),
    "data.families": Entry(dict),
    "data.n_missing": Entry(int, "features", "0:rows+1"),
    "data.labels.codes": Entry(int, "rows", "-1:known", per_row=True),
    "data.labels.probabilities": Entry(float, "rows known", optional=True, per_row=True),
    "data.labels.classes": Entry(list, "known"),
    "data.labels.unlabeled_counts": Entry(dict),
    "design.formula": Entry(object),
    "design.label": Entry(object, optional=True),
    "design.missing": Entry(dict, default={}),
    "design.label_matches": Entry(tuple, default=()),
    "design.booleans": Entry(tuple, since=3, default=()),
    "design.n_unchosen": Entry(int, "", "0:", since=3, default=0),
    **_terms("design.features", "features"),
    **_terms("design.constants.feature", "constants"),
    "design.constants.position": Entry(int, "constants", "0:features+constants", "ascending"),
    "design.constants.value": Entry(float, "constants"),
    "design.constants.n_rows": Entry(int, "constants", "0:", since=3, default=0),
    "design.covariates.formula": Entry(object, optional=True),
    **_terms("design.covariates.factors", "covariate_factors", optional=True),
    "design.covariates.terms": Entry(tuple, "covariate_terms", optional=True),
    "design.covariates.names": Entry(tuple, "covariates", optional=True),
    "design.covariates.term_of_column": Entry(tuple, "covariates", optional=True),
    "n_features_in": Entry(int, "", "features:features+1"),
    "n_known_classes": Entry(int, "", "known:known+1"),
    "classes": Entry(int, "classes", "0:classes", "ascending"),
    "labels": Entry(int, "rows", "0:classes", per_row=True),
    "n_iter": Entry(int, "", "0:"),
    "converged": Entry(bool),
    **_CANDIDATES,
    "labels_are_random": Entry(bool, optional=True, since=3),
    # A model that is saved alone has these in place of the rows from which they come.
    "tally.sizes": Entry(int, "classes", "0:rows+1", optional=True),
    "tally.n_labeled": Entry(int, "classes", "0:rows+1", optional=True),
    **_profile(optional=True),
    **{f"ranges.{field}": Entry(float, "features", optional=True) for field in ("low", "high", "size", "spread")},
    "ranges.whole": Entry(float, "features", optional=True, since=3),
    "digest.most_misfit": Entry(float, optional=True),
    "digest.expected_accuracy": Entry(float, optional=True, since=3),
    "digest.entropy": Entry(float, optional=True, since=3),
    **_marginals("marginals", "classes"),
    "digest.unlike": Entry(float, optional=True),
}

_FAMILIES = (
    *("continuous", "count", "inflated", "binary", "ordinal", "categorical"),
    *("constant", "redundant", "screened", "spread"),
)
# The modeled columns are the features, unless principal axes and a spread stand in for some.
_AXES: Entries = {
    "model.axes.others": Entry(int, "beside_reads", "0:", "ascending"),
    "model.axes.reads": Entry(int, "reads", "0:", "ascending"),
    "model.axes.center": Entry(float, "reads"),
    "model.axes.scale": Entry(float, "reads"),
    "model.axes.loadings": Entry(float, "reads loadings"),
    "model.axes.shrinkage": Entry(float, "loadings"),
    "model.axes.n_spare": Entry(int, "", "0:loadings"),
    "model.axes.noise": Entry(float),
    "model.axes.ratio": Entry(float),
}
_MIXTURE: Entries = {
    **{name: entry._replace(optional=True, since=3) for name, entry in _AXES.items()},
    "model.columns.family": Entry(str, "modeled", _FAMILIES),
    "model.columns.numeric": Entry(int, "numeric", "0:modeled", "ascending"),
    "model.columns.center": Entry(float, "numeric"),
    "model.columns.scale": Entry(float, "numeric"),
    "model.columns.low": Entry(float, "numeric"),
    "model.columns.origin": Entry(float, "numeric"),
    "model.columns.step": Entry(float, "numeric"),
    "model.columns.fences": Entry(float, "2 numeric"),
    "model.columns.point": Entry(float, "numeric"),
    "model.columns.discrete": Entry(int, "discrete", "0:modeled", "ascending"),
    "model.columns.first_level": Entry(int, "discrete+1", "0:levels+1", "offsets"),
    "model.columns.level_value": Entry(float, "levels"),
    "model.columns.bend": Entry(float, default=1.5),
    "model.columns.farthest": Entry(float, default=1e50),
    "model.relations.constant": Entry(float, "modeled"),
    "model.relations.target": Entry(int, "relations", "0:modeled"),
    "model.relations.source": Entry(int, "relations", "0:modeled"),
    "model.relations.slope": Entry(float, "relations"),
    "model.relations.noise": Entry(float, "modeled", optional=True),
    "model.relations.knots": Entry(float, "curves 2 knots", optional=True),
    "model.view.transform": Entry(int, "numeric", "0:5"),  # none, square root, log, asinh, square
    "model.view.floor": Entry(float, "numeric"),
    "model.view.order": Entry(int, "numeric", "0:numeric", "distinct"),
    "model.view.first_parent": Entry(int, "numeric+1", "0:parents+1", "offsets"),
    "model.view.parent": Entry(int, "parents", "0:numeric"),
    "model.view.slope": Entry(float, "parents"),
    "model.mixture.owner": Entry(int, "components", "-components-classes:known"),
    "model.mixture.weight": Entry(float, "components"),
    "model.mixture.mean": Entry(float, "blocks components numeric"),  # two blocks in the thesis model, else one
    "model.mixture.var": Entry(float, "blocks components numeric"),
    "model.mixture.rho": Entry(float, "components blocks*numeric-numeric"),
    "model.mixture.log_level": Entry(float, "components levels"),
    "model.mixture.own": Entry(np.uint8, "components numeric+discrete", "0:2"),
    "model.mixture.rate": Entry(float, "known"),
    "model.mixture.error": Entry(float),
    "model.mixture.nu": Entry(float),
    "model.is_thesis": Entry(bool, optional=True, since=3),
    "model.class_of": Entry(int, "components", "0:classes", "covering"),
    "model.core": Entry(bool, "components"),
    "model.label_rate": Entry(float, "known", optional=True),  # in formats 1 and 2; nothing reads it
    "model.n_rows": Entry(int, "", "1:rows+1"),
    "model.chance_misplaced": Entry(float, since=3, default=0.0),
    "model.outlier_chance": Entry(float, default=0.01),
    "model.lightest_tails": Entry(float, default=15.0),
    "model.adjustment.columns": Entry(int, "moved", "0:modeled", "ascending", optional=True),
    "model.adjustment.center": Entry(float, "moved", optional=True),
    "model.adjustment.point": Entry(float, "moved", optional=True),
    "model.adjustment.shift": Entry(float, "conditions+1 moved", optional=True),
    "model.adjustment.log_scale": Entry(float, "conditions+1 moved", optional=True),
    "model.adjustment.usual": Entry(float, "batches conditions", optional=True),
    "model.adjustment.found_batch": Entry(str, "", ("", "unlabeled", "query"), optional=True, since=3),
    "model.boundary.used": Entry(int, "used", "0:2*numeric+levels", "ascending", optional=True),
    "model.boundary.center": Entry(float, "used", optional=True),
    "model.boundary.scale": Entry(float, "used", optional=True),
    "model.boundary.anchors": Entry(float, "anchors used", optional=True),
    "model.boundary.stretch": Entry(float, "used", optional=True),
    "model.boundary.axes": Entry(float, "used axes", optional=True),
    "model.boundary.coefficients": Entry(float, "anchors voted", optional=True),
    "model.boundary.block_stretch": Entry(float, "used", optional=True, default=0.0),
    "model.boundary.block_coefficients": Entry(float, "anchors voted", optional=True, default=0.0),
    "model.boundary.slopes": Entry(float, "used voted", optional=True, default=0.0),
    "model.boundary.offsets": Entry(float, "voted", optional=True, default=0.0),
    "model.boundary.intercept": Entry(float, "voted", optional=True),
    "model.boundary.votes": Entry(float, "2", optional=True),
    "model.boundary.floors": Entry(float, "2", optional=True, default=0.1),
    "model.boundary.reach": Entry(float, optional=True, default=4.0),
    "model.boundary.sharpness": Entry(float, optional=True, default=2.0),
    "model.boundary.spans_units": Entry(bool, optional=True, since=3, default=False),
    "model.factors.used": Entry(int, "factored", "0:2*numeric+levels", "ascending", optional=True),
    **{f"model.factors.{field}": Entry(float, "points", optional=True) for field in ("center", "scale", "noise")},
    "model.factors.sizes": Entry(float, "filling", optional=True),
    "model.factors.means": Entry(float, "filling points", optional=True),
    "model.factors.loadings": Entry(float, "points factors", optional=True),
    "held_out": Entry(int, "rows", "-1:classes", optional=True, per_row=True),
    "posterior": Entry(float, "rows classes", per_row=True),
    "label_posterior": Entry(float, "rows classes", per_row=True),
    "outliers": Entry(bool, "rows", per_row=True),
    **_profile(optional=False),
    "bic_path.n_classes": Entry(int, "steps", "0:"),
    "bic_path.n_components": Entry(int, "steps", "0:"),
    "bic_path.loglik": Entry(float, "steps"),
    "bic_path.df": Entry(int, "steps", "0:"),
    "bic_path.bic": Entry(float, "steps"),
    "bic_path.icl": Entry(float, "steps"),
    "bic_path.nobs": Entry(int, "steps", "0:rows+1"),
    "bic_path.selected": Entry(bool, "steps"),
    **_ENUMERATION,
    "enumeration.n_at_best": Entry(int, "enumerated", "0:", optional=True, since=3),  # starts that reached the loglik
    "evidence.size": Entry(int, "classes-known", "0:rows+1"),
    "evidence.bic_gain": Entry(float, "classes-known"),
    "evidence.p_unlabeled": Entry(float, "classes-known"),
    "evidence.nearest": Entry(int, "classes-known", "0:classes"),
    "evidence.distance": Entry(float, "classes-known"),
    "loglik": Entry(float),
    "df": Entry(int, "", "0:"),
    "bic": Entry(float),
    "icl": Entry(float),
}

_GAUSSIAN: Entries = {
    "varies": Entry(bool, "features"),
    "constants": Entry(float, "features-varying"),
    "mixture.proportions": Entry(float, "classes+1"),  # the last is the noise's
    "mixture.means": Entry(float, "classes varying"),
    "mixture.covariances": Entry(float, "classes covariance_cells"),  # whole matrices, or their diagonals
    "mixture.log_noise": Entry(float),
    "model_name": Entry(str),
    "counts": Entry(int, "counts", "1:rows+1", "ascending"),
    "models": Entry(str, "models"),
    "criteria": Entry(float, "counts models 2"),  # BIC and ICL
    **_ENUMERATION,
    "enumeration.model": Entry(str, "enumerated", optional=True, since=3),
    **{name: _MIXTURE[name] for name in ("posterior", "outliers", "loglik", "df", "bic", "icl")},
}

_KMF: Entries = {
    "origin": Entry(float, "features"),
    "scale": Entry(float, "features"),
    "stage_sizes": Entry(int, "known+rounds", "1:centers+1"),
    "stage_subspaces": Entry(bool, "known+rounds features"),
    "stage_metrics.ndim": Entry(int, "known+rounds", "1:3"),  # a weight for each feature of the subspace, or a matrix
    "stage_metrics.cells": Entry(float, "metric_cells"),  # those of each stage in turn
    "centers": Entry(float, "centers features"),
    "center_classes": Entry(int, "centers", "-1:classes", "covering"),
    "subspaces": Entry(bool, "classes features"),
    "index_names": Entry(str, "indices"),
    "votes": Entry(int, "rounds indices", "0:rows+1"),
    "round_sizes": Entry(int, "rounds", "0:rows+1"),
    "claims": Entry(bool, "rows known", per_row=True),
    "memberships": Entry(bool, "rows classes", per_row=True),
}

_CLUSTERS: Entries = {
    "n_clusters": Entry(int, "", "clusters:clusters+1"),
    "cluster_labels": Entry(int, "clusters", "0:classes", "distinct"),
    "cluster_prices": Entry(float, "clusters", since=3, default=0.0),
    "cluster_centers": Entry(float, "clusters features"),
    "scale": Entry(float, "features"),
    "objective": Entry(float),
}
_MPCKM: Entries = {
    **_CLUSTERS,
    "metrics": Entry(float, "metrics features | metrics features features"),  # one metric, or one for each cluster
    "spans": Entry(float, "clusters features", per_row=True),  # under a full metric, each is made of one row
    "objective_path": Entry(float, "tried 2"),
}
_CLWC: Entries = {**_CLUSTERS, "weights": Entry(float, "clusters features")}

METHODS: dict[str, Entries] = {"3smbc": _MIXTURE, "gaussian": _GAUSSIAN, "kmf": _KMF, "mpckm": _MPCKM, "clwc": _CLWC}


def entries_of(method: str) -> Entries:
    """All that a file of this method may hold."""
    return EVERY_METHOD | METHODS[method]
