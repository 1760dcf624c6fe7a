"""The migration from format version 1, whose header is a tree of the classes of ssmbc 0.1.0."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from ssmbc._saving.entry import Entry, fill_defaults, measure
from ssmbc._saving.format import entries_of
from ssmbc._saving.header import JOINS, Joins, decode
from ssmbc._saving.placeholders import Omitted, Part

METHODS = {"SubspaceMixture": "3smbc", "KMF": "kmf", "MPCKMeans": "mpckm", "CLWC": "clwc"}


class Fields(dict[str, Any]):
    """A record's fields or a table's columns, as opposed to a dict that the record holds."""


def migrate(
    header: Mapping[str, Any], read_array: Callable[[str], np.ndarray]
) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """The file's method, its options, and its values by their names in the present format."""
    joins: Joins = {
        **JOINS,
        "array": lambda number: read_array(f"{number:d}"),
        "record": lambda name, fields: Omitted(**fields) if name == "Omitted" else Fields(fields),
        "frame": lambda index, names, columns: Fields(zip(names, columns, strict=True)),
        "estimator": lambda name, options, fitted: Part(name, options),
    }
    data = decode(header["data"], joins)
    name, options, fitted = decode(header["estimator"]["estimator"], joins)
    tree = Fields({key.removesuffix("_"): value for key, value in fitted.items()}, design=data.pop("design"), data=data)
    _reshape(tree, options)
    if options.get("n_clusters") == "auto":  # the name that the thesis's rule had
        options["n_clusters"] = "thesis"
    entries = entries_of(METHODS[name])
    old = dict(_flatten(tree))
    values = {name: _as_read(entry, old.get(name)) for name, entry in entries.items()}
    fill_defaults(entries, values, measure(entries, values), 1)
    return METHODS[name], options, values


def _reshape(tree: Fields, options: Mapping[str, Any]) -> None:
    """Turn each list of records into a record of lists, and each list of arrays into one array."""
    design = tree["design"]
    constants = _transpose(design["constants"], "position", "feature", "value")
    constants["position"] = np.array(constants["position"], np.int64)
    constants["value"] = np.array(constants["value"])
    constants["feature"] = _transpose_features(constants["feature"])
    design["features"] = _transpose_features(design["features"])
    design["constants"] = constants
    if boundary := tree.get("model", {}).get("boundary"):
        _convert_boundary(boundary)
    if metrics := tree.get("stage_metrics"):
        cells = np.concatenate([metric.ravel() for metric in metrics], casting="no")
        tree["stage_metrics"] = Fields(ndim=np.array([metric.ndim for metric in metrics], np.int64), cells=cells)
    if (path := tree.get("objective_path")) is not None:
        # No other array has its length. The greedy rule ends with a count that was not kept, or at the limit.
        most = min(options["max_clusters"], len(tree["labels"])) if options["n_clusters"] == "auto" else 0
        if path[-1, 0] < most and (len(path) < 2 or path[-2, 1] != tree["objective"]):
            raise ValueError("objective_path: it ends too early")


def _convert_boundary(boundary: Fields) -> None:
    """It had one kernel, with stretched anchors, no axes, and its vote beside the mixture's."""
    stretch = boundary["stretch"]
    vote, model_vote = boundary["votes"]
    if any(np.asarray(boundary[name]).dtype != float for name in ("anchors", "coefficients", "intercept", "votes")):
        raise ValueError("model.boundary: its arrays should be float64")
    boundary["anchors"] = boundary["anchors"] / np.where(stretch > 0, stretch, 1)
    boundary["coefficients"] = vote * boundary["coefficients"]
    boundary["intercept"] = vote * boundary["intercept"]
    boundary["axes"] = np.empty((len(stretch), 0))
    boundary["votes"] = np.array([model_vote, 0.0])


def _transpose(records: list[Fields], *names: str) -> Fields:
    return Fields({name: [record[name] for record in records] for name in names})


def _transpose_features(features: list[Fields]) -> Fields:
    lists = _transpose(features, "term", "levels", "moments")
    return Fields(lists, term=_transpose(lists["term"], "name", "columns", "factors"))


def _flatten(record: Fields) -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, Fields):
            yield from ((f"{name}.{path}", leaf) for path, leaf in _flatten(value))
        else:
            yield name, value


def _as_read(entry: Entry, value: Any) -> Any:
    """Single numbers were in the header. An array keeps its dtype, which is yet to be checked."""
    return entry.convert(value) if isinstance(value, int | float) else value
