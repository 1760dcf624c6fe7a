from scipy.sparse import csr_array

from ssmbc._typing import Floats, Ints

def nearest_centers(
    X: Floats,
    centers: Floats,
    weights: Floats,
    factors: Floats,
    offsets: Floats,
    labels: Ints,
    costs: Floats,
    simd: bool,
) -> None: ...
def add_moments(
    X: Floats, labels: Ints, centers: Floats, counts: Floats, sums: Floats, scatter: Floats, simd: bool
) -> None: ...
def place_chunklets(
    costs: Floats, order: Ints, sizes: Ints, neighbor_starts: Ints, neighbors: Ints, clusters: Ints
) -> None: ...

class LinkedRows:
    def __init__(
        self, X: Floats, starts: Ints, must: csr_array, cannot: csr_array, n_clusters: int, n_metrics: int, full: bool
    ) -> None: ...
    def assign(
        self,
        centers: Floats,
        metrics: Floats,
        offsets: Floats,
        ceilings: Floats,
        must_weight: float,
        cannot_weight: float,
        labels: Ints,
    ) -> None: ...
    def add_broken_links(
        self, labels: Ints, must_scatter: Floats, cannot_scatter: Floats, cannot_counts: Floats
    ) -> None: ...
