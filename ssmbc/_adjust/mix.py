"""The mix of classes in a batch without labels, which need not be the reference's (Saerens and others 2002)."""

import numpy as np

from ssmbc._discovery.labeling import label_rates
from ssmbc._typing import Floats

ROUNDS = 3  # of EM: more let a rare class grow on the rows that a batch's quirks have moved toward it
# A row counts toward each class that is at least this likely beside its best. With less, a rare class grows on the
# little that every row gives it. With more, one of two classes that the features cannot part takes the rows of both.
CONTENDER = 0.1


def unlabeled_shares(probabilities: Floats, sizes: Floats) -> Floats:
    """The factors, up to 1, that turn the batch's ``probabilities`` under the known classes' ``sizes`` into posteriors.

    The two mixes differ as rates of labels would in one table of both, and so only where the counts show it. Any
    further class is new, and keeps its probability."""
    factor, n_known = np.ones(probabilities.shape[1]), len(sizes)
    for _ in range(ROUNDS):
        posterior = probabilities * factor
        posterior *= posterior >= CONTENDER * posterior.max(axis=1, keepdims=True)
        counts = (1 / posterior.sum(axis=1)) @ posterior
        odds = 1 / label_rates(sizes, counts[:n_known] + 1) - 1
        factor[:n_known] = odds / odds.max()
    return factor[:n_known]
