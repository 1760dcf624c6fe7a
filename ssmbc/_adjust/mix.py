"""The mix of classes in a batch without labels, which need not be the reference's (Saerens and others 2002)."""

import numpy as np

from ssmbc._discovery.labeling import label_rates
from ssmbc._typing import Floats

ROUNDS = 3  # of EM: more let a rare class grow on the rows that a batch effect has moved toward it
# A row counts toward each class that is at least this likely beside its best. With less, a rare class grows on the
# little that every row gives it. With more, one of two classes that the features cannot part takes the rows of both.
CONTENDER = 0.1


def unlabeled_shares(probabilities: Floats, sizes: Floats) -> Floats:
    """Return the factors, up to 1, that turn ``probabilities`` under the known classes' ``sizes`` into the batch's.

    The two mixes differ as rates of labels would in one table of both, and so only where the counts show it. Any
    further class is new, and keeps its probability."""
    n_known = len(sizes)
    factor = np.ones(probabilities.shape[1])
    for _ in range(ROUNDS):
        posterior = probabilities * factor
        posterior *= posterior >= CONTENDER * posterior.max(axis=1, keepdims=True)
        counts = (posterior / posterior.sum(axis=1, keepdims=True)).sum(axis=0)
        odds = 1 / label_rates(sizes, counts[:n_known] + 1) - 1
        factor[:n_known] = odds / odds.max()
    return factor[:n_known]
