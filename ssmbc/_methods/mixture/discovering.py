"""What the rule for a new class is shown of a fitted mixture, and what it says of all the rows."""

import numpy as np

from ssmbc._data.dependence import choose_representatives
from ssmbc._data.encoded import Encoded
from ssmbc._discovery.rule import Discovery, Wanted, discover
from ssmbc._methods.mixture.model.em import Fit, relevant_coordinates
from ssmbc._numerics.moments import CLIP, complete
from ssmbc._typing import Ints


def discover_classes(data: Encoded, fit: Fit, wanted: Wanted, reach: float = CLIP) -> tuple[Discovery, Ints]:
    """What the rule says, and the representatives that it saw: one row for each unit in each component.

    It sees them on the fit's transforms and relevant columns, and takes the components as one of its proposals.
    Values are clipped at ``reach`` standard deviations."""
    used = relevant_coordinates(data, fit)
    # One component ties no column to another, so a discrete one's steps are no valleys, unless a split is asked for.
    if not data.labels.n_classes and fit.size == 1 and wanted.fewest == 1:
        used = used[used < len(data.columns.numeric)]
    z = complete(data.points(fit.problem.transformation.transform, used), fit.component, reach)

    rows, representative_of = choose_representatives(data.blocks.units, fit.component, data.labeled)
    blocks = data.blocks.take(rows)._replace(n_replicates=np.bincount(representative_of))
    found = discover(z[rows], data.labels.take(rows).shares(), fit.component[rows], wanted, fit.problem.threads, blocks)
    whole = [one._replace(rows=np.flatnonzero(np.isin(representative_of, one.rows))) for one in found.candidates]
    return found._replace(candidates=whole), rows
