"""What a fit says of the rows of a Dask DataFrame: the same, a partition at a time, once it is computed."""

from collections.abc import Callable
from copy import copy
from dataclasses import fields, replace
from functools import partial, wraps
from typing import Any, TypeVar, cast

import pandas as pd

from ssmbc._data.partitions.passes import is_partitioned, map_partitions
from ssmbc._saving import NO_ROWS, entries_of

Method = TypeVar("Method", bound=Callable[..., Any])


def by_partition(method: Method) -> Method:
    """Let a method of the results, whose first argument is a table of new rows, take a Dask DataFrame too."""

    @wraps(method)
    def call(results: Any, newdata: Any, *arguments: Any, **options: Any) -> Any:
        if not is_partitioned(newdata):
            return method(results, newdata, *arguments, **options)
        return map_partitions(newdata, partial(_call, for_workers(results), method.__name__, arguments, options))

    return cast(Method, call)


def without_rows(results: Any, kind: type) -> Any:
    """Results of this ``kind`` that hold what ``save(rows=False)`` keeps."""
    per_row = {name for name, entry in entries_of(results._saved.method).items() if entry.per_row}

    def strip(record: Any, prefix: str) -> Any:
        names = (field.name for field in fields(record) if getattr(record, field.name) is not None)
        return replace(record, **{name: NO_ROWS for name in names if f"{prefix}.{name}" in per_row})

    data, estimator = strip(results.model_data, "data"), copy(results.estimator)
    for name in per_row:
        if "." not in name and vars(estimator).get(f"{name}_", True) is not None:
            setattr(estimator, f"{name}_", NO_ROWS)
    light = kind(replace(data, labels=strip(data.labels, "data.labels")), estimator)
    for name in results._digest:
        setattr(light, name, getattr(results, name))
    return light


def for_workers(results: Any) -> Any:
    """A copy that is light to send, and that leaves the cores to Dask."""
    light = without_rows(results, type(results))
    light.estimator.set_params(n_jobs=1)
    return light


def _call(results: Any, name: str, arguments: tuple[Any, ...], options: dict[str, Any], frame: pd.DataFrame) -> Any:
    said = getattr(results, name)(frame, *arguments, **options)
    # Every partition must have the same categories, whether or not it has an unknown row.
    return said.cat.set_categories([*results.classes, results._unknown]) if name == "predict" else said
