# The public names, one a line. Type checkers read this file, and so does __init__.py, which needs relative imports.

from . import datasets as datasets
from . import exceptions as exceptions
from . import metrics as metrics
from . import neurons as neurons
from . import results as results
from . import selection as selection
from ._api.fit import fit as fit
from ._api.load import load as load
from ._api.lrt import lrt as lrt
from ._data.hide_labels import hide_labels as hide_labels
from ._evaluate import Evaluation as Evaluation
from ._evaluate import evaluate as evaluate
from ._methods.constrained.clwc_estimator import CLWC as CLWC
from ._methods.constrained.mpckm_estimator import MPCKMeans as MPCKMeans
from ._methods.gaussian.estimator import ParsimoniousMixture as ParsimoniousMixture
from ._methods.kmf.estimator import KMF as KMF
from ._methods.mixture.estimator import SubspaceMixture as SubspaceMixture

__version__: str
