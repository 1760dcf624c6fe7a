"""Which part of a neuron each feature describes."""

import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ssmbc._data import Design, ModelData, as_pandas, did_you_mean
from ssmbc._data.labels import as_list
from ssmbc._describe.profile import RELEVANT_FROM
from ssmbc.exceptions import OptionError

Parts: TypeAlias = Mapping[Any, Any] | pd.Series | None

OTHER = "other"
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")
_NEURITES = {
    "axon": re.compile(r"(?<![a-z])(axon|initial.segment)"),
    "dendrite": re.compile(r"(?<![a-z])(dend|apical|basal)|^stems|^d\."),
}
_SOMA = re.compile(r"(?<![a-z])soma(?!to)")


def assign_parts(features: Iterable[Hashable], parts: Parts = None) -> pd.Series:
    """The part of the neuron that each feature describes.

    Parameters
    ----------
    features : names, or a DataFrame for its columns
    parts : mapping, optional
        From each feature to its part, or from each part to one or more names or patterns. A pattern is a wildcard such
        as ``"axon_*"`` or, if that matches nothing, a regular expression for the start of the name. The first part to
        match a feature gets it. By default, the words in a name decide between "axon", "dendrite" and "soma".

    Returns
    -------
    Series of parts, indexed by feature
        ``"other"`` for a feature in no part, and by default for one that names both axon and dendrite.
    """
    names = list(as_pandas(features) if hasattr(features, "columns") else features)
    if parts is None:
        found = {name: _part_in_name(str(name)) for name in names}
    elif not isinstance(parts, Mapping | pd.Series):
        raise OptionError("parts must be a mapping, as in parts={'axon': 'axon_*', 'soma': ['radius', 'depth']}.")
    elif _maps_features_to_parts(dict(parts), set(names)):
        found = dict(parts)
    else:
        found = {}
        for part, patterns in parts.items():
            found = {name: part for pattern in as_list(patterns) for name in _match(pattern, names)} | found
    index = pd.Index(names, name="feature", tupleize_cols=False)
    return pd.Series([found.get(name, OTHER) for name in names], index, name="part")


def relevance_by_part(relevance: pd.DataFrame, parts: Parts = None, threshold: float = RELEVANT_FROM) -> pd.DataFrame:
    """Classes × parts: how many of a part's features have a relevance of ``threshold`` or more.

    ``relevance`` is a fit's, classes × features. ``parts`` is as for ``assign_parts``.
    """
    return (relevance >= threshold).T.groupby(assign_parts(relevance, parts), sort=False).sum().T


def design_parts(design: Design, columns: Iterable[Hashable], parts: Parts) -> pd.Series:
    """The part of each of a design's features. An expression belongs to the one part that its ``columns`` describe."""
    by_column = assign_parts(columns, parts).to_dict()
    found = [{by_column[name] for name in feature.term.columns} for feature in design.features]
    return pd.Series([among.pop() if len(among) == 1 else OTHER for among in found], design.names, name="part")


def keep_part(model_data: ModelData, feature_parts: pd.Series, part: Hashable | Iterable[Hashable]) -> ModelData:
    """``model_data`` with only the features of one part, or of several, or of "all"."""
    wanted, present = as_list(part), feature_parts.unique().tolist()
    if wanted == ["all"]:
        return model_data
    for name in wanted or [None]:
        if name not in present:
            raise OptionError(
                f"No feature is in the part {name!r}.{did_you_mean(name, present)} The parts found are "
                f"{', '.join(map(repr, present))}. Say which are which, as in parts={{'axon': 'a_*', 'soma': 's_*'}}."
            )
    kept = np.flatnonzero(feature_parts.isin(wanted)).tolist()
    return replace(
        model_data,
        X=model_data.X.take(kept, axis=1),
        design=replace(model_data.design, features=tuple(model_data.design.features[old] for old in kept)),
        families={new: model_data.families[old] for new, old in enumerate(kept) if old in model_data.families},
        n_missing=model_data.n_missing[kept],
    )


def _part_in_name(name: str) -> str:
    words = _WORD_START.sub(" ", name).lower()
    neurites = [part for part, pattern in _NEURITES.items() if pattern.search(words)]
    if len(neurites) == 1:
        return neurites[0]
    return "soma" if not neurites and _SOMA.search(words) else OTHER


def _maps_features_to_parts(parts: dict[Any, Any], names: set[Hashable]) -> bool:
    return not any(map(pd.api.types.is_list_like, parts.values())) and 2 * len(names & parts.keys()) > len(parts)


def _match(pattern: Any, names: list[Hashable]) -> list[Hashable]:
    if pattern in names:
        return [pattern]
    matches = [name for name in names if fnmatchcase(str(name), str(pattern))]
    if not matches:
        try:
            expression = re.compile(pattern if isinstance(pattern, re.Pattern) else str(pattern))
        except re.error:
            expression = re.compile(re.escape(pattern))
        matches = [name for name in names if expression.match(str(name))]
    if not matches:
        raise OptionError(f"parts holds {pattern!r}, which matches no feature.{did_you_mean(pattern, names)}")
    return matches
