"""A curation in a file."""

from dataclasses import replace
from typing import Any

from ssmbc._data import Labels
from ssmbc._data.hierarchy import Hierarchy
from ssmbc._describe.marginals import Marginals
from ssmbc._describe.profile import ClassProfile
from ssmbc._methods.common.individuals import refuse
from ssmbc._methods.common.mapping import Each, Record, Values
from ssmbc._methods.common.names import ClassNames, Decision
from ssmbc._methods.common.rows import Tally
from ssmbc._methods.common.saved import DATA, are_sound_marginals
from ssmbc._methods.curation.state import Curation, Description, Part, PartRows, Split
from ssmbc._methods.mixture.model.fitted import Model
from ssmbc._methods.mixture.saved import MODEL, is_sound_model
from ssmbc._saving import pack_model, unpack_model


class _SplitModel:
    """A split's mixture has sizes of its own, so it is one value that holds entries."""

    name = "curation.splits.model"

    def write(self, value: Model | None) -> dict[str, Any]:
        return {self.name: value and pack_model(MODEL.write(value))}

    def read(self, values: Values) -> Model:
        return MODEL.read(unpack_model(values[self.name]))


_CURATION = Record(
    Curation,
    "curation",
    names=Record(
        ClassNames,
        "curation.names",
        hierarchy=Hierarchy,
        decisions=Each(Record(Decision, "curation.names.decisions")),
    ),
    parts=Each(Record(Part, "curation.parts")),
    description=Record(Description, "curation.description", tally=Tally, profile=ClassProfile, marginals=Marginals),
    splits=Each(Record(Split, "curation.splits", model=_SplitModel())),
    labels=Labels,
    rows=PartRows,
)


def write_curation(curation: Curation | None, has_rows: bool) -> dict[str, Any]:
    """Its entries. Without the rows, raises if a split would give an individual away."""
    if curation is None or has_rows:
        return _CURATION.write(curation)
    for split in (split for split in curation.splits if not split.is_anonymous):
        name = curation.parts[split.sources[0]].name
        refuse(f"a part of the class {name!r} rests on too few independent rows or groups. Split it into fewer")
    return _CURATION.write(replace(curation, labels=None, rows=None))


def read_curation(values: Values) -> Curation | None:
    """What ``write_curation`` was given."""
    curation = _CURATION.read(values)
    if curation is None:
        return None
    features = DATA.read(values).design.features
    is_described = are_sound_marginals(curation.description.marginals, features)
    if not (is_described and _is_sound(curation, len(values["classes"]), len(features))):
        raise ValueError("its decisions do not agree with its classes")
    return curation


def _is_sound(curation: Curation, n_parts: int, n_features: int) -> bool:
    """Whether the parts are the estimator's and then each split's, and every class has some."""
    for split in curation.splits:
        is_whole = is_sound_model(split.model) and split.model.width == n_features
        if not (is_whole and set(split.sources) <= set(range(n_parts))):
            return False
        n_parts += split.model.n_classes
    n_split = sum(len(split.sources) for split in curation.splits)
    membership = curation.membership
    return n_parts == len(curation.parts) == membership.sum() + n_split and bool(membership.any(axis=0).all())
