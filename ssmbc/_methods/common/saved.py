"""What every method saves, and what a method's own saved.py has to say."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone

from ssmbc._data import Constant, Covariates, Design, Feature, Labels, ModelData, Term
from ssmbc._data.counts.depth import Depth, Libraries
from ssmbc._data.counts.normalization import Normalization
from ssmbc._data.counts.reads import Reads
from ssmbc._data.counts.scaling import Scaling
from ssmbc._data.counts.variables import Variables
from ssmbc._data.ranges import Ranges
from ssmbc._data.safety import require_safe_terms
from ssmbc._describe.marginals import Marginals
from ssmbc._describe.profile import ClassProfile
from ssmbc._methods.common.mapping import Each, Mapper, Record, Tabulated, Values, as_mapper
from ssmbc._methods.common.rows import Digest, Tally
from ssmbc._saving import NO_ROWS, Contents, Omitted, Part, entries_of


def _feature(prefix: str) -> Record:
    return Record(Feature, prefix, term=Term)


_DESIGN = Record(
    Design,
    "design",
    features=Each(_feature("design.features")),
    constants=Each(Record(Constant, "design.constants", feature=_feature("design.constants.feature"))),
    covariates=Record(Covariates, "design.covariates", factors=Each(_feature("design.covariates.factors"))),
    reads=Record(
        Reads, "design.reads", depth=Record(Depth, "design.reads.depth", normalization=Normalization, scaling=Scaling)
    ),
)
_LIBRARIES = Record(Libraries, "data.variables.libraries", normalization=Normalization)
_VARIABLES = Record(Variables, "data.variables", libraries=_LIBRARIES)
DATA = Record(ModelData, "data", labels=Labels, design=_DESIGN, variables=_VARIABLES)
PROFILE = Record(ClassProfile, "profile")
DIGEST = Record(
    Digest,
    "digest",
    baseline_distance="digest.unlike",
    tally=Record(Tally, "tally"),
    profile=PROFILE,
    ranges=Record(Ranges, "ranges"),
    marginals=Record(Marginals, "marginals"),
)


@dataclass(frozen=True)
class Saved:
    """How a method's estimator is kept in a file.

    Attributes
    ----------
    method : str
        Its name in the table of methods and in the format.
    estimator : type
    attributes : mapping
        A mapper or a record's class, by fitted attribute. Any other entry ``x`` whose name has no dot
        is the attribute ``x_``, and every method has ``candidates_``.
    is_sound : function of a loaded estimator
        Whether its arrays agree in the ways that shapes and ranges cannot state.
    upgrade : function of a loaded estimator, its data, and the digest if the file has no rows
        Gives the estimator what the file's format did not hold yet.
    """

    method: str
    estimator: type
    attributes: Mapping[str, type | Mapper] = field(default_factory=dict)
    is_sound: Callable[[Any], Any] = lambda estimator: True
    upgrade: Callable[[Any, ModelData, Digest | None], None] = lambda estimator, data, digest: None

    def write(self, data: ModelData, estimator: Any, digest: Digest | None) -> Contents:
        """The fit as the entries of a file. A ``digest`` takes the place of the rows."""
        require_safe_terms(data.design)
        values = DIGEST.write(digest) | self._take_apart(data, estimator)
        return Contents(self.method, _as_part(estimator).options, values, has_rows=digest is None)

    def read(self, contents: Contents, parts: Mapping[str, type]) -> tuple[ModelData, Any, Digest | None]:
        """What ``write`` was given. ``parts`` are the only estimators that the options may name."""
        data = DATA.read(contents.values)
        require_safe_terms(data.design)
        estimator = self._fill(_build(self.estimator, contents.options, parts), contents.values)
        digest = None if contents.has_rows else DIGEST.read(contents.values)
        is_complete = _codes_are_levels(data) if contents.has_rows else _is_whole(digest, data.design)
        if not (is_complete and self.is_sound(estimator)):
            raise ValueError("its arrays do not agree with each other")
        if estimator.labels_are_random_ is None:
            _assume_random_labels(estimator, data, digest)
        self.upgrade(estimator, data, digest)
        return data, estimator, digest

    def without_rows(self, data: ModelData, estimator: Any) -> tuple[ModelData, Any]:
        """Copies of both, with ``NO_ROWS`` wherever a file of the model alone would have it."""
        entries = entries_of(self.method)
        values = dict.fromkeys(entries) | self._take_apart(data, estimator)
        values |= {name: NO_ROWS for name, entry in entries.items() if entry.per_row and values[name] is not None}
        return DATA.read(values), self._fill(clone(estimator), values)

    def _take_apart(self, data: ModelData, estimator: Any) -> dict[str, Any]:
        values = DATA.write(data)
        for name, mapper in self._mappers().items():
            values |= mapper.write(getattr(estimator, name))
        return values

    def _fill(self, estimator: Any, values: Values) -> Any:
        """The estimator, once it has been given its fitted attributes."""
        for name, mapper in self._mappers().items():
            setattr(estimator, name, mapper.read(values))
        return estimator

    def _mappers(self) -> dict[str, Mapper]:
        plain = {f"{name}_": name for name in entries_of(self.method) if "." not in name}
        attributes = {**plain, "candidates_": Tabulated("candidates"), **self.attributes}
        return {name: as_mapper(given, name.removesuffix("_")) for name, given in attributes.items()}


def _assume_random_labels(estimator: Any, data: ModelData, digest: Digest | None) -> None:
    """The versions that wrote formats 1 and 2 took any labels for a random sample, and so does a refit of theirs."""
    if digest is None:
        estimator.labels_are_random_ = bool((data.labels.codes >= 0).any() or data.labels.probabilities is not None)
    else:
        estimator.labels_are_random_ = bool(digest.tally.n_labeled.any())
    if "labeling" in estimator.get_params(deep=False):
        estimator.set_params(labeling="random")


def _is_whole(digest: Digest | None, design: Design) -> bool:
    if digest is None or None in (digest.tally, digest.profile, digest.ranges, digest.most_misfit):
        return False
    return are_sound_marginals(digest.marginals, design.features)


def are_sound_marginals(marginals: Marginals | None, features: Sequence[Feature]) -> bool:
    """Whether loaded marginals, if there are any, are complete and count only categories that the features have."""
    if marginals is None:
        return True
    if any(part is None for part in marginals) or not marginals.has_levels[marginals.feature].all():
        return False
    n_codes = np.array([len(feature.levels or ()) for feature in features])[marginals.feature]
    is_known = (n_codes == 0) | ((marginals.value >= 0) & (marginals.value < n_codes))
    return bool(is_known.all() and (np.diff(marginals.feature) >= 0).all())


def _codes_are_levels(data: ModelData) -> bool:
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
