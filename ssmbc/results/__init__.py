"""What ``ssmbc.fit`` returns: a fit in the user's names, units and index."""

from ssmbc.results._base import Results
from ssmbc.results._bootstrap import Bootstrap
from ssmbc.results._constrained import CLWCResults, MPCKMResults
from ssmbc.results._kmf import KMFResults
from ssmbc.results._mixture import MixtureResults

__all__ = ["Bootstrap", "CLWCResults", "KMFResults", "MPCKMResults", "MixtureResults", "Results"]
