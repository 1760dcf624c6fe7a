"""The loops of the neighbor graph, against sorting and counting."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from ssmbc._ext.graph import _graph


@pytest.mark.parametrize("step", [1e-6, 1, 100], ids=["distinct", "tied", "all equal"])
@pytest.mark.parametrize(("n", "k"), [(1, 1), (15, 15), (31, 4), (32, 32), (100, 1), (100, 33), (1000, 11)])
def test_the_smallest_are_those_of_a_stable_sort(n, k, step):
    sums = (np.random.default_rng(0).normal(size=(21, n)) / step).round().astype(np.float32)
    found = np.empty((20, k), dtype=np.int64)

    _graph.smallest(sums[1:], sums[0], found)

    assert_array_equal(found, np.argsort(sums[1:] + sums[0], kind="stable")[:, :k])


def graph_arguments(n=30):
    """A graph in which some links are listed twice and point 0 has none, and the count of links between each pair."""
    rng = np.random.default_rng(0)
    links = np.pad(rng.random((n - 1, n - 1)) < 0.15, (1, 0)).astype(int)
    links += links.T
    listed = csr_array(links)
    return links, {
        "first": np.append(0, links.sum(axis=1).cumsum()).astype(np.int32),
        "neighbor": listed.indices.repeat(listed.data).astype(np.int32),
        "rank": np.array([rng.permutation(n) for _ in range(3)]),
        "cut": np.full((3, n), np.nan),
    }


def test_a_cut_counts_the_links_that_leave_the_first_points():
    links, given = graph_arguments()

    _graph.sweep_cuts(**given)

    expected = [[links[rank <= last][:, rank > last].sum() for last in range(len(links))] for rank in given["rank"]]
    assert_array_equal(given["cut"], expected)


@pytest.mark.parametrize(("name", "value"), [("first", 10**6), ("neighbor", -1), ("neighbor", 30), ("rank", 30)])
def test_a_position_outside_the_graph_is_refused(name, value):
    given = graph_arguments()[1]
    given[name].flat[5] = value

    with pytest.raises(ValueError, match="must"):
        _graph.sweep_cuts(**given)


@pytest.mark.parametrize("simd", [True, False])
@pytest.mark.parametrize(("width", "n_anchors"), [(0, 3), (3, 0), (1, 1), (4, 8), (7, 45)])
def test_block_distances_are_scipys(width, n_anchors, simd):
    values = np.random.default_rng(0).normal(size=(9 + n_anchors, width)).astype(np.float32)
    out = np.full((9, n_anchors), np.nan, dtype=np.float32)

    _graph.block_distances(values[:9], values[9:].T.copy(), out, simd)

    assert_allclose(out, cdist(values[:9], values[9:], "cityblock"), rtol=1e-5)


def ones(*shape):
    return np.ones(shape, dtype=np.float32)


@pytest.mark.parametrize(
    ("kernel", "arrays", "others"),
    [
        (_graph.smallest, {"values": ones(3, 5), "offset": ones(5), "found": np.ones((3, 1), dtype=np.int64)}, {}),
        (_graph.sweep_cuts, graph_arguments()[1], {}),
        (_graph.block_distances, {"points": ones(3, 5), "anchors": ones(5, 4), "out": ones(3, 4)}, {"simd": True}),
    ],
)
def test_an_array_that_is_cut_short_is_refused(kernel, arrays, others):
    kernel(**arrays, **others)
    for name, array in arrays.items():
        for axis in range(array.ndim):
            with pytest.raises(ValueError, match=r"need|must"):
                kernel(**arrays | {name: np.delete(array, -1, axis).copy()}, **others)


def test_more_positions_than_values_are_refused():
    with pytest.raises(ValueError, match="needs"):
        _graph.smallest(ones(3, 5), ones(5), np.empty((3, 6), dtype=np.int64))
