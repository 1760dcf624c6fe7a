"""A fit to a table that has been edited since an earlier fit, whose names and decisions it keeps."""

from collections.abc import Mapping
from typing import Any

from ssmbc._api.fit import find_method
from ssmbc._data import read_model_data
from ssmbc._data.hierarchy import read_hierarchy
from ssmbc._methods.common.results import Results
from ssmbc._methods.curation.carrying import carry_to_table
from ssmbc._methods.curation.labeling import list_names_in_use


def fit_after(
    earlier: Results,
    formula: str,
    data: Any,
    method: str = "3smbc",
    *,
    hierarchy: Mapping[Any, Any] | None = None,
    **options: Any,
) -> Results:
    """As ``ssmbc.fit``, for a table in memory that has the features of the ``earlier`` fit.

    The earlier fit classifies the table, so rows may have been sorted, added or removed, and it needs none of its own.
    The labels may have the names from before its decisions. A ``hierarchy`` adds to the earlier one."""
    reading = {name: options.pop(name, None) for name in ("unlabeled", "missing", "layer")}
    chosen = find_method(method, options)
    reading |= {name: options.pop(name) for name in chosen.data_options if name in options}
    model_data = read_model_data(formula, data, **reading)
    tree = read_hierarchy(hierarchy, [*list_names_in_use(earlier._model.names), *model_data.labels.classes])
    table, _ = earlier.model_data.design.as_table(data)
    model_data, carried = carry_to_table(
        earlier._fitted_model, earlier._fitted_rows, earlier._decided, table, model_data, tree
    )
    return chosen.fit_curated(chosen.estimator(**options), model_data, carried)
