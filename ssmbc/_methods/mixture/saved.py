"""The subspace mixture in a file."""

import numpy as np

from ssmbc._data.numeric.columns import Columns
from ssmbc._data.numeric.relations import Relations
from ssmbc._discovery.boundary import Boundary
from ssmbc._methods.common.mapping import Record, Tabulated
from ssmbc._methods.common.saved import PROFILE, Saved
from ssmbc._methods.mixture.estimator import SubspaceMixture
from ssmbc._methods.mixture.model.adjustment import Adjustment
from ssmbc._methods.mixture.model.em import Mixture
from ssmbc._methods.mixture.model.fitted import Model
from ssmbc._methods.mixture.model.view import View
from ssmbc._typing import Floats


def _is_sound(estimator: SubspaceMixture) -> bool:
    model, columns, view = estimator.model_, estimator.model_.columns, estimator.model_.view
    family, n_levels = columns.family, np.diff(columns.first_level)
    place = np.argsort(view.order)
    return bool(
        np.array_equal(columns.numeric, np.flatnonzero(np.isin(family, ("continuous", "count", "inflated"))))
        and np.array_equal(
            columns.discrete, np.flatnonzero(np.isin(family, ("inflated", "binary", "ordinal", "categorical")))
        )
        and np.where(family[columns.discrete] == "inflated", n_levels == 2, n_levels > 0).all()
        and (place[view.parent] < np.repeat(place, np.diff(view.first_parent))).all()
        and len(model.mixture.mean) == (2 if estimator.model == "thesis" else 1)
        and model.core.any()
        and (model.boundary is None or len(model.boundary.intercept) <= model.n_classes)
        and estimator.bic_path_["selected"].any()
    )


def _find_rows(estimator: SubspaceMixture, X: Floats) -> str | None:
    """A boundary without axes comes from a file of version 1, whose anchors are rows."""
    boundary = estimator.model_.boundary
    return None if boundary is None or boundary.axes.size else "its boundary is drawn from labeled rows; fit it again"


_MODEL = Record(
    Model,
    "model",
    columns=Columns,
    relations=Relations,
    view=View,
    mixture=Mixture,
    boundary=Boundary,
    adjustment=Adjustment,
)
SAVED = Saved(
    "3smbc",
    SubspaceMixture,
    {
        "model_": _MODEL,
        "profile_": PROFILE,
        "bic_path_": Tabulated("bic_path", "step"),
        "evidence_": Tabulated("evidence"),
        "candidates_": Tabulated("candidates"),
    },
    _is_sound,
    _find_rows,
)
