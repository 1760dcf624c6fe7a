"""A fit's decisions, carried over to other rows: a query that it annotates, or its own table after an edit."""

from dataclasses import astuple, replace

import numpy as np
import pandas as pd

from ssmbc._data import ModelData
from ssmbc._data.hierarchy import Hierarchy
from ssmbc._describe.profile import ClassProfile, describe_classes
from ssmbc._methods.common.model import FittedModel
from ssmbc._methods.common.names import ClassNames
from ssmbc._methods.common.rows import RowsInMemory, RowSource
from ssmbc._methods.curation.labeling import adopt_labels, translate_labels
from ssmbc._methods.curation.model import CuratedModel, curate
from ssmbc._methods.curation.state import Curation, Description, Part, PartRows
from ssmbc._methods.curation.training import Earlier


def carry_to_query(reference: Curation, query: RowsInMemory) -> Curation:
    """The curation of a ``query`` whose known classes are those of the reference's estimator.

    Every class of the reference is a known one, and keeps its description. The query's own come before the splits'."""
    n_fitted, n_new = len(query.model.names.known), len(query.model.names.new)
    names = replace(reference.names, known=reference.names.all, new=[]).with_new(n_new)
    parts = (*reference.parts[:n_fitted], *map(Part, names.new), *reference.parts[n_fitted:])
    splits = tuple(
        split._replace(sources=[at + n_new * (at >= n_fitted) for at in split.sources]) for split in reference.splits
    )
    curation = Curation(names, parts, reference.description, splits)
    curation = replace(curation, rows=curation.divide(PartRows(query.assigned, query.model.posterior()), query.data.X))

    pairs = zip(astuple(reference.description.profile), astuple(query.profile), strict=True)
    profile = ClassProfile(*(np.vstack([known, own[n_fitted:]]) for known, own in pairs))
    rows = curate(curation, query)
    return replace(curation, description=Description.of(rows, profile))


def carry_to_table(
    model: FittedModel, source: RowSource, curation: Curation, table: pd.DataFrame, data: ModelData, tree: Hierarchy
) -> tuple[ModelData, Earlier]:
    """The ``data`` of an edited ``table`` with their labels in an earlier fit's terms, and what that fit says of them.

    The ``tree`` adds to its hierarchy."""
    curated = CuratedModel(model, source, curation)
    rows, _ = curated.find_parts(model.read_features(table), **model.read_covariates(table))
    profile = describe_classes(data.X, rows.posterior @ curation.membership, data.weights, data.families)
    earlier = Earlier.of(curation, rows, profile)
    earlier = earlier._replace(names=_add_hierarchy(earlier.names, tree))
    labels = translate_labels(data.labels, earlier)
    return replace(data, labels=labels), adopt_labels(earlier, labels, is_new=labels.codes >= 0)


def _add_hierarchy(names: ClassNames, tree: Hierarchy) -> ClassNames:
    """The names with these further links. A former name stands for the present one, and a parent is no class."""
    former = {child: parent for child, parent in tree.parent_of.items() if names.present(child) != child}
    links = {names.present(child): names.present(parent) for child, parent in former.items()}
    links |= {child: names.present(parent) for child, parent in tree.parent_of.items() if child not in former}
    hierarchy = names.hierarchy.with_children({child: parent for child, parent in links.items() if child != parent})
    hierarchy.refuse_circles()
    return replace(names, known=[name for name in names.known if name not in hierarchy.parents], hierarchy=hierarchy)
