"""The start of a search from the components of an earlier fit, which had fewer labels."""

import numpy as np

from ssmbc._data.encoded import Encoded
from ssmbc._numerics.moments import indicators
from ssmbc._typing import Floats, Ints


def resume_components(data: Encoded, earlier: Ints) -> tuple[Ints, Floats]:
    """The owner of each component, and the rows' first posteriors.

    An ``earlier`` component goes to the class that has most of its labels, or else of a discriminant's guesses for its
    rows. A class that gets none has a further one, from its labeled rows and those guesses."""
    member, shares = indicators(earlier), data.labels.shares()
    votes = member.T @ shares
    owner = np.where(votes.any(axis=1), votes.argmax(axis=1), (member.T @ data.guess).argmax(axis=1))
    lacking = np.setdiff1d(np.arange(data.labels.n_classes), owner)
    if not len(lacking):
        return owner, member
    added = np.where(data.labeled[:, None], shares, data.guess)[:, lacking]
    return np.append(owner, lacking), np.hstack([member * np.maximum(1 - added.sum(axis=1, keepdims=True), 0), added])
