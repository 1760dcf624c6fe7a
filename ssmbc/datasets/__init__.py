"""Tables to try the methods on, each with its class column."""

from ssmbc.datasets._cells import make_cells
from ssmbc.datasets._classic import load_iris, load_wine
from ssmbc.datasets._milligan import make_milligan
from ssmbc.datasets._patchseq import fetch_patchseq_neurons
from ssmbc.datasets._subspace import make_subspace_clusters

__all__ = ["fetch_patchseq_neurons", "load_iris", "load_wine", "make_cells", "make_milligan", "make_subspace_clusters"]
