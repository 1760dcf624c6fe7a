"""Tables to try the methods on, each a DataFrame with its class column."""

from ssmbc.datasets._classic import load_iris, load_wine
from ssmbc.datasets._subspace import make_subspace_clusters

__all__ = ["load_iris", "load_wine", "make_subspace_clusters"]
