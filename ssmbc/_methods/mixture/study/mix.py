"""Class probabilities for a batch whose mix of classes is not the reference's (Saerens and others 2002)."""

import numpy as np

from ssmbc._discovery.labeling import label_rates
from ssmbc._typing import Floats

ROUNDS = 3  # of EM: more let a rare class grow on the rows that a batch's quirks have moved toward it


def follow_mix(probabilities: Floats, sizes: Floats) -> Floats:
    """The batch's posteriors, from those under the ``sizes`` of the reference's classes. Any further class is new.

    The two mixes differ as rates of labels would in one table of both, and so only where the counts show it."""
    posterior, factor = probabilities, np.ones(probabilities.shape[1])
    for _ in range(ROUNDS):
        odds = 1 / label_rates(sizes, posterior.sum(axis=0)[: len(sizes)] + 1) - 1
        factor[: len(sizes)] = odds / np.average(odds, weights=sizes)
        posterior = probabilities * factor
        posterior /= posterior.sum(axis=1, keepdims=True)
    return posterior
