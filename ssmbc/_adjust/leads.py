"""The other reading of a batch that nobody declared: its groups could be new classes. A few labels would tell."""

import numpy as np

from ssmbc._adjust.adjustment import Adjustment
from ssmbc._data.dataset import FEWEST_ROWS, Dataset
from ssmbc._discovery.candidate import Candidate
from ssmbc._numerics.embedding import embed
from ssmbc._numerics.moments import complete
from ssmbc._numerics.separation import SEPARATE, separate
from ssmbc._typing import Ints


def add_batch_leads(
    candidates: list[Candidate], data: Dataset, classes: Ints, adjustment: Adjustment | None
) -> list[Candidate]:
    """Return the candidates, with a lead for each known class whose unlabeled rows lay apart until they were shifted.

    ``data`` has been adjusted, and these are its ``classes``. The leads follow any that have some evidence."""
    if adjustment is None or not adjustment.found_batch:
        return candidates
    undeclared = adjustment.complete(data.covariates, ~data.labeled)
    undeclared[:, :-1] = 0
    measured = adjustment.restore(data.X, undeclared)[:, adjustment.columns]
    embedding = embed(complete(measured, 2 * classes + data.labeled))[0]

    groups = []
    for code in range(data.labels.n_classes):
        stayed, moved = (np.flatnonzero((classes == code) & side) for side in (data.labeled, ~data.labeled))
        if len(moved) >= FEWEST_ROWS and separate(embedding, stayed, moved).distance > SEPARATE:
            groups.append(Candidate(moved, 1.0, "batch"))
    groups.sort(key=lambda one: -len(one.rows))
    n_stronger = sum(one.accepted or one.p_value < 1 for one in candidates)
    return candidates[:n_stronger] + groups + candidates[n_stronger:]
