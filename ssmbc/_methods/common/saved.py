"""What every method saves, and what a method's own saved.py has to say."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from ssmbc._data import Constant, Covariates, Design, Feature, Labels, ModelData, Term
from ssmbc._data.ranges import Ranges
from ssmbc._data.safety import require_safe_terms
from ssmbc._describe.profile import ClassProfile
from ssmbc._methods.common.mapping import Each, Mapper, Named, Record, as_mapper
from ssmbc._saving import NO_ROWS, Contents, Omitted, Part, entries_of
from ssmbc._typing import Ints


class Tally(NamedTuple):
    """How many rows each class was given, and how many have its label."""

    sizes: Ints
    n_labeled: Ints


def _feature(prefix: str) -> Record:
    return Record(Feature, prefix, term=Term)


_DESIGN = Record(
    Design,
    "design",
    features=Each(_feature("design.features")),
    constants=Each(Record(Constant, "design.constants", feature=_feature("design.constants.feature"))),
    covariates=Record(Covariates, "design.covariates", factors=Each(_feature("design.covariates.factors"))),
)
DATA = Record(ModelData, "data", labels=Labels, design=_DESIGN)
PROFILE = Record(ClassProfile, "profile")
# What a model that is saved alone has in place of its rows, by the name of the results' cached property.
DIGEST: dict[str, Mapper] = {
    "_tally": Record(Tally, "tally"),
    "_profile": PROFILE,
    "_ranges": Record(Ranges, "ranges"),
    "_most_misfit": Named("digest.most_misfit"),
}


@dataclass(frozen=True)
class Saved:
    """How a method's estimator is kept in a file.

    Attributes
    ----------
    method : str
        Its name in the table of methods and in the format.
    estimator : type
    attributes : mapping
        A mapper, a record's class or an entry's name, by fitted attribute. Any other entry ``x`` whose name has no dot
        is the attribute ``x_``.
    is_sound : function of a loaded estimator
        Whether its arrays agree in the ways that shapes and ranges cannot state.
    upgrade : function of a loaded estimator and its data
        Fits to them what the file's format did not hold yet.
    """

    method: str
    estimator: type
    attributes: Mapping[str, str | type | Mapper] = field(default_factory=dict)
    is_sound: Callable[[Any], Any] = lambda estimator: True
    upgrade: Callable[[Any, ModelData], None] = lambda estimator, data: None

    def write(self, data: ModelData, estimator: Any) -> Contents:
        """The fit as the entries of a file."""
        require_safe_terms(data.design)
        values = DATA.write(data)
        for name, mapper in self._mappers().items():
            values |= mapper.write(getattr(estimator, name))
        return Contents(self.method, _as_part(estimator).options, values)

    def read(self, contents: Contents, parts: Mapping[str, type]) -> tuple[ModelData, Any]:
        """The data and the fitted estimator. ``parts`` are the only estimators that its options may name."""
        data = DATA.read(contents.values)
        require_safe_terms(data.design)
        estimator = _build(self.estimator, contents.options, parts)
        for name, mapper in self._mappers().items():
            setattr(estimator, name, mapper.read(contents.values))
        if not (self.is_sound(estimator) and _codes_are_levels(data)):
            raise ValueError("its arrays do not agree with each other")
        self.upgrade(estimator, data)
        return data, estimator

    def _mappers(self) -> dict[str, Mapper]:
        renamed = [given for given in self.attributes.values() if isinstance(given, str)]
        plain = {f"{name}_": name for name in entries_of(self.method) if "." not in name and name not in renamed}
        return {name: as_mapper(given, name.removesuffix("_")) for name, given in {**plain, **self.attributes}.items()}


def _codes_are_levels(data: ModelData) -> bool:
    if data.X is NO_ROWS:
        return True
    columns = ((data.X[:, j], feature.levels) for j, feature in enumerate(data.design.features) if feature.levels)
    return not any(np.any((codes < 0) | (codes >= len(levels))) for codes, levels in columns)


def _as_part(estimator: BaseEstimator) -> Part:
    options = estimator.get_params(deep=False)
    for name, option in options.items():
        if isinstance(option, BaseEstimator) and type(option).__module__.startswith("ssmbc."):
            options[name] = _as_part(option)
    return Part(type(estimator).__name__, options)


def _build(kind: type, options: Mapping[str, Any], parts: Mapping[str, type]) -> Any:
    """An unfitted estimator. Options steer only a refit, so one that it no longer takes is dropped."""
    kept = {name: option for name, option in options.items() if name in inspect.signature(kind).parameters}
    for name, part in kept.items():
        if isinstance(part, Part):
            kept[name] = _build(parts[part.name], part.options, parts) if part.name in parts else Omitted(part.name)
    return kind(**kept)
