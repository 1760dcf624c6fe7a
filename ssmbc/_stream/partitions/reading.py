"""A formula and a Dask DataFrame, read in two passes: one counts the labels, and one draws and checks a sample."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ssmbc._data.columns import read_numbers
from ssmbc._data.counts.narrowing import read_depth
from ssmbc._data.covariates import read_adjust
from ssmbc._data.design import Design
from ssmbc._data.frame import Frame
from ssmbc._data.labels import MAX_CLASSES, Labels, Markers, read_labels
from ssmbc._data.levels import factorize, merge_levels, recode
from ssmbc._data.model_data import ModelData, read_model_data
from ssmbc._data.terms import read_label, resolve_formula
from ssmbc._stream.partitions.checksums import hash_levels
from ssmbc._stream.partitions.passes import Partitions, read_in_place
from ssmbc._stream.partitions.witnesses import Gathered, stack
from ssmbc._stream.plan import SamplingPlan
from ssmbc._typing import Ints
from ssmbc.exceptions import OptionError

ENOUGH = 1000  # rows with one label: no check of a label column tells more from as many


@dataclass(frozen=True)
class Reader:
    """Makes a partition into what a method fits. It holds no row."""

    design: Design
    classes: list[Hashable]
    families: dict[int, str]
    groups: Hashable | None
    weights: Hashable | None

    def read(self, data: pd.DataFrame) -> ModelData:
        """A group's code is a hash, which is the same in every partition. Missing values are not counted."""
        design = self.design
        frame = Frame(data, design.missing)
        groups = None
        if self.groups is not None:
            groups = hash_levels(frame.raw_column(self.groups)).view(np.int64)
        return ModelData(
            design.transform(data),
            Labels(_code_labels(data, design.label, self.classes), self.classes, {}),
            data.index,
            design,
            self.families,
            np.zeros(len(design.features), dtype=np.int64),
            groups,
            None if self.weights is None else read_numbers(frame.column(self.weights)),
            design.transform_covariates(data),
        )


class PartitionedData(NamedTuple):
    """A table that has passed its checks, and the rows that were drawn from it."""

    partitions: Partitions
    reader: Reader
    held: ModelData  # its ``unlabeled_counts`` are the whole table's
    position: Ints  # of each held row
    plan: SamplingPlan
    n_labeled: Ints  # per class


def read_partitions(
    formula: str, table: Any, rng: np.random.Generator, check: Callable[[ModelData], None], **options: Any
) -> PartitionedData:
    """The ``options`` are those of ``read_model_data``, and ``check`` raises for rows that the method cannot take."""

    def read(frame: pd.DataFrame) -> ModelData:
        data = read_model_data(formula, frame.reindex(columns=[*frame, *unread]), **options)
        check(data)
        return data

    if not isinstance(formula, str):
        read_model_data(formula, table._meta)  # it says where the formula goes
    label, columns, unread, width = _list_columns(formula, table, options)
    partitions, counted = Partitions.measure(table, columns, partial(_count_labels, label))
    if not counted:
        read(partitions.table._meta)  # it refuses a table with no rows
    values, counts = _add_counts(counted, label)
    classes = _find_classes(values, counts, options.get("unlabeled"))
    strata_sizes = _count_codes(values, counts, classes)
    plan = SamplingPlan.of(strata_sizes, width, rng)

    frame, position, is_drawn = partitions.fold(partial(_gather, label, classes, plan), Gathered.join)
    checked = read_in_place(read, frame, position)
    reader = Reader(checked.design, classes, checked.families, options.get("groups"), options.get("weights"))
    held = reader.read(frame[is_drawn])
    labels = replace(held.labels, unlabeled_counts=_count_markers(values, counts, classes))
    held = replace(held, labels=labels)
    return PartitionedData(partitions, reader, held, position[is_drawn], plan, n_labeled=strata_sizes[1:])


def _list_columns(
    formula: str, table: Any, options: Mapping[str, Any]
) -> tuple[Hashable | None, list[Hashable], list[Hashable], int]:
    """The label, the columns that are needed, those that are only named, and the number of features."""
    frame = Frame(table._meta)
    adjust, missing = options.get("adjust"), options.get("missing")
    if options.get("label_probabilities") is not None:
        raise OptionError("label_probabilities does not work with a Dask DataFrame. Give such rows one label, or none.")
    label = read_label(formula, frame.names)
    products = [] if adjust is None else read_adjust(adjust, frame.names, label)
    aside = [name for product in products for term in product for name in term.columns]
    for option in ("groups", "weights"):
        name = options.get(option)
        if name is None:
            continue
        if not (pd.api.types.is_scalar(name) and name in frame):
            raise OptionError(f"With a Dask DataFrame, {option} must be the name of one of its columns.")
        aside.append(frame.names[str(name)])
    total = read_depth(options.get("depth", "auto"), frame, label)[1]
    aside += [] if total is None else [total]
    resolved = resolve_formula(formula, frame.names.values(), aside)
    needed = [*aside, *(name for term in resolved.terms for name in term.columns), *([] if label is None else [label])]
    frame.require(needed)
    wanted = set(map(str, needed))
    coded = set(map(str, missing)) if isinstance(missing, Mapping) else set()
    named = [name for text, name in frame.names.items() if resolved.dots or text in formula or text in coded]
    columns = [name for text, name in frame.names.items() if text in wanted]
    return label, columns, [name for name in named if str(name) not in wanted], len(resolved.terms)


def _count_labels(label: Hashable | None, frame: pd.DataFrame) -> pd.DataFrame:
    """A row for each ``value`` and for the missing one, unless there are too many, with its ``count``."""
    column = pd.Series(np.full(len(frame), np.nan)) if label is None else Frame(frame).raw_column(label)
    codes = factorize(column)[0] + 1
    first = pd.Series(codes).drop_duplicates()[: MAX_CLASSES + 2]
    return pd.DataFrame({"value": column.iloc[first.index].array, "count": np.bincount(codes)[first]})


def _add_counts(counted: list[pd.DataFrame], label: Hashable | None) -> tuple[pd.Series, Ints]:
    both = stack(counted).groupby("value", dropna=False, sort=False, observed=True)["count"].sum().reset_index()
    return both["value"].rename(label), both["count"].to_numpy()


def _find_classes(values: pd.Series, counts: Ints, unlabeled: Markers) -> list[Hashable]:
    return read_labels(values.repeat(np.minimum(counts, ENOUGH)), unlabeled).classes


def _count_codes(values: pd.Series, counts: Ints, classes: list[Hashable]) -> Ints:
    """The unlabeled rows, then those of each class."""
    return np.bincount(_recode(values, classes) + 1, counts).astype(np.int64)


def _count_markers(values: pd.Series, counts: Ints, classes: list[Hashable]) -> dict[str, int]:
    """As ``Labels.unlabeled_counts``."""
    is_marker = _recode(values, classes) < 0
    codes, markers = merge_levels(*factorize(values[is_marker]))
    totals = np.bincount(codes + 1, counts[is_marker], len(markers) + 1)
    return {name: int(total) for name, total in zip(["missing", *map(repr, markers)], totals, strict=True) if total}


def _code_labels(frame: pd.DataFrame, label: Hashable | None, classes: list[Hashable]) -> Ints:
    return np.full(len(frame), -1) if label is None else _recode(Frame(frame).raw_column(label), classes)


def _recode(column: pd.Series, classes: list[Hashable]) -> Ints:
    codes, values = factorize(column)
    return recode(codes, values.tolist(), classes)


def _gather(
    label: Hashable | None, classes: list[Hashable], plan: SamplingPlan, frame: pd.DataFrame, positions: range
) -> Gathered:
    is_drawn = np.zeros(len(frame), dtype=bool)
    is_drawn[plan.draw(_code_labels(frame, label, classes), positions.start)] = True
    return Gathered(frame, np.arange(positions.start, positions.stop), is_drawn).thin()
