"""Each kernel takes sound arguments, and refuses any one array that is cut short or holds an index out of range."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.sparse import csr_array

from ssmbc._ext.em import _em, _structure
from ssmbc._ext.mpckm import _mpckm
from ssmbc._ext.pairs import _pairs


def floats(*shape):
    return np.random.default_rng(0).uniform(0.5, 1, shape)


def ints(*values):
    return np.array(values, dtype=np.int64)


def parents():
    return {"order": ints(0, 1, 2), "first_parent": ints(0, 0, 1, 1), "parent": ints(0), "slope": floats(1)}


def rows():
    return parents() | {
        "x": floats(5, 3),
        "gaps": np.zeros(5, np.uint8),
        "floor": floats(3),
        "levels": np.array([[0], [1], [-1], [0], [1]], np.int32),
        "first_level": ints(0, 2),
        "label": ints(-1, 0, 1, 2, -1),
        "soft": floats(1, 2),
        "weight": floats(5),
    }


def run_engine(**arrays):
    rules = {"tol": 0, "least_mass": 0, "least_error": 0.01, "most_error": 0.05, "fewest_new": 0}
    given = SimpleNamespace(**arrays, **rules, model_labels=True, error=0.01, nu=5.0)
    given.rho = np.empty((2, 0))
    engine = _em.Engine(_em.Rows(**rows()), given, given, given, True)
    engine.sweep(0, engine.n_chunks)
    engine.collect()
    engine.run(2)
    return engine


def engine():
    outputs = {"resp": floats(5, 2), "density": floats(5), "distance": floats(5), "precision": floats(5)}
    shapes = {"weight": [2], "rate": [2], "mean": [1, 2, 3], "var": [1, 2, 3], "log_level": [2, 2]}
    switches = {"owner": ints(0, 1), "own": np.zeros((2, 4), np.uint8)}
    return outputs | switches | {name: floats(*shape) for name, shape in shapes.items()}


def link(X, starts, centers, metrics, offsets, ceilings, labels, later, must, cannot, counts):
    linked = _mpckm.LinkedRows(X, starts, csr_array((2, 2)), csr_array(1 - np.eye(2)), 2, 1, False)
    linked.assign(centers, metrics, offsets, ceilings, 1.0, 1.0, labels)
    linked.add_broken_links(later, must, cannot, counts)


def arrays(**shapes):
    return {name: floats(*np.atleast_1d(shape)) for name, shape in shapes.items()}


KERNELS = {
    _em.Rows: rows,
    run_engine: engine,
    _structure.subtract_parents: lambda: parents() | {"x": floats(5, 3), "gaps": np.zeros(5, np.uint8)},
    _structure.choose_parents: lambda: (
        arrays(cross=(3, 3), spread=3, floor=3, rows=3, slope=(3, 2)) | {"cost": 0.0, "parent": np.full((3, 2), -1)}
    ),
    _structure.best_cuts: lambda: arrays(ordered=(2, 9), gain=2, threshold=2),
    _pairs.sweep_distances: lambda: (
        arrays(X=(35, 3), panel=(3, _pairs.PANEL_ROWS), own=35, nearest=35)
        | {"bounds": ints(0, 2, 35), "start": 0, "stop": 35, "keys": np.zeros(595, np.int64), "simd": True}
    ),
    _mpckm.nearest_centers: lambda: (
        arrays(X=(5, 3), centers=(3, 3), weights=(3, 3), factors=(3, 3, 3), offsets=3, costs=5)
        | {"labels": ints(0, 0, 0, 0, 0), "simd": True}
    ),
    _mpckm.add_moments: lambda: (
        arrays(X=(3, 3), centers=(2, 3), counts=2, sums=(2, 3), scatter=(2, 9))
        | {"labels": ints(0, 1, 1), "simd": True}
    ),
    link: lambda: (
        arrays(X=(3, 3), centers=(2, 3), metrics=(1, 3), offsets=2, ceilings=2, must=(2, 3), cannot=(2, 3), counts=2)
        | {"starts": ints(0, 2, 3), "labels": ints(0, 1, 1), "later": ints(0, 1, 1)}
    ),
    _mpckm.place_chunklets: lambda: (
        {"costs": floats(2, 1), "order": ints(0, 1), "sizes": ints(1, 1), "clusters": ints(-1, -1)}
        | {"neighbor_starts": ints(0, 1, 2), "neighbors": ints(1, 0)}
    ),
}
# Lengths that nothing else must match, and integers that are no index.
FREE_LENGTHS = {"Rows soft 1", "choose_parents cross 1", "best_cuts ordered 1", "place_chunklets order 0"}
NO_INDEX = {"choose_parents parent", "sweep_distances keys", "nearest_centers labels"}
NO_INDEX |= {"place_chunklets sizes"}


def spoiled(kernel):
    for name, array in KERNELS[kernel]().items():
        for axis in range(np.ndim(array)):
            if f"{kernel.__name__} {name} {axis}" not in FREE_LENGTHS:
                yield name, np.ascontiguousarray(np.delete(array, -1, axis))
        if np.ndim(array) and array.dtype.kind == "i" and f"{kernel.__name__} {name}" not in NO_INDEX:
            yield name, np.full_like(array, 99)
            if name not in ("levels", "owner"):  # any negative one is missing, or new
                yield name, np.full_like(array, -2)


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.__name__)
def test_a_kernel_refuses_each_spoiled_argument(kernel):
    kernel(**KERNELS[kernel]())
    for name, array in spoiled(kernel):
        with pytest.raises(ValueError, match="The kernel needs"):
            kernel(**KERNELS[kernel]() | {name: array})


@pytest.mark.parametrize("order", [(1, 0, 2), (0, 1, 1)])
def test_an_order_names_each_column_once_and_after_its_parents(order):
    with pytest.raises(ValueError, match="after its parents"):
        _em.Rows(**rows() | {"order": ints(*order)})


@pytest.mark.parametrize("chunks", [(-1, 1), (0, 2)])
def test_a_sweep_stays_within_its_chunks(chunks):
    with pytest.raises(ValueError, match="chunks"):
        run_engine(**engine()).sweep(*chunks)
