"""What ``ssmbc.fit`` returns: a fit in the user's names, units and index."""

from ssmbc._methods.common.bootstrap import Bootstrap
from ssmbc._methods.common.results import Results
from ssmbc._methods.constrained.results import CLWCResults, MPCKMResults
from ssmbc._methods.gaussian.results import GaussianResults
from ssmbc._methods.kmf.results import KMFResults
from ssmbc._methods.mixture.latent.results import LatentResults
from ssmbc._methods.mixture.long.results import PartitionedResults
from ssmbc._methods.mixture.results import MixtureResults

__all__ = [
    "Bootstrap",
    "CLWCResults",
    "GaussianResults",
    "KMFResults",
    "LatentResults",
    "MPCKMResults",
    "MixtureResults",
    "PartitionedResults",
    "Results",
]
