"""What a saved fit says of how a further table is to be read and fitted."""

import ast
from argparse import Namespace
from collections.abc import Hashable
from typing import Any

import pandas as pd

from ssmbc._api.command.reading import BLANKS, Sheet
from ssmbc._data import Design, Feature
from ssmbc._data.levels import level_key
from ssmbc._data.numeric.columns import READS
from ssmbc._methods.common.results import Results
from ssmbc._methods.curation.training import with_more_classes
from ssmbc.exceptions import OptionError


def with_saved_flags(args: Namespace, earlier: Results) -> Namespace:
    """The flags, with the ``earlier`` fit's for any that are absent."""
    data, design = earlier.model_data, earlier.model_data.design
    for name in ("groups", "weights"):
        if getattr(data, name) is not None and getattr(args, name) is None:
            raise OptionError(
                f"The fit in {args.earlier} had {name}, and does not hold their column's name. Add --{name} COLUMN."
            )
    markers = [level_key(ast.literal_eval(marker)) for marker in data.labels.unlabeled_counts if marker != "missing"]
    classes = {*map(level_key, data.labels.classes)}
    is_usual = {*markers} <= {"?"} and not {"?", "-1"} & classes
    saved = {
        "formula": earlier.formula,
        "method": earlier._saved.method,
        "adjust": design.covariates and design.covariates.formula,
        "depth": design.depth,
        "layer": design.layer,
        "missing": design.missing.get(None),
        "unlabeled": None if is_usual else sorted({"?", *markers} - classes),
    }
    return Namespace(**vars(args) | {name: value for name, value in saved.items() if getattr(args, name) is None})


def saved_options(args: Namespace, earlier: Results) -> dict[str, Any]:
    """The options of its estimator, if the method is the same. They have no flag, or one that overrides them."""
    if args.method != earlier._saved.method:
        return {}
    estimator = earlier._model.unfitted()
    if hasattr(estimator, "n_classes"):  # a refit of the same rows may hold the number that was chosen
        estimator.set_params(n_classes=earlier.estimator.n_classes)
    options = with_more_classes(estimator, earlier._decided.n_added).get_params(deep=False)
    options = {
        name: value for name, value in options.items() if name not in ("n_jobs", "progress", "families", "depth")
    }
    if isinstance(earlier.estimator.random_state, int):
        options["random_state"] = earlier.estimator.random_state
    features, families = earlier.model_data.design.features, earlier.model_data.families
    declared = {
        features[at].term.name: family
        for at, family in families.items()
        if features[at].levels is None and family != READS
    }
    return options | ({"families": declared} if declared and args.formula == earlier.formula else {})


def list_features(design: Design) -> list[Feature]:
    """The features, and the factors of the covariates."""
    return [*design.features, *(design.covariates.factors if design.covariates else ())]


def read_as_fitted(sheet: Sheet, args: Namespace, res: Results, *labels: Hashable) -> pd.DataFrame:
    """The sheet's values. A category such as 01 must not become a number just because these rows hold no other kind."""
    features = list_features(res.model_data.design)
    named = [str(name) for each in features if str in map(type, each.levels or ()) for name in each.term.columns]
    literal = [str(name) for each in features if {*BLANKS} & {*(each.levels or ())} for name in each.term.columns]
    data = sheet.with_names(args, [*named, args.groups], [*literal, *labels])
    categories = {each.term.name for each in features if each.levels}
    return data.astype({name: "category" for name in data if name in categories})
