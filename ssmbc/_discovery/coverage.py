"""How much of a table the label-gap test saw, and so how large a class must be for that test to find it."""

import numpy as np

from ssmbc._data.dependence import design_effect
from ssmbc._discovery.rule import detectable_size
from ssmbc._numerics.moments import indicators
from ssmbc._typing import Bools, Ints


def detectable_in_table(
    codes: Ints, is_new: Bools, searched: Ints, tested: Ints, groups: Ints | None, alpha: float
) -> float:
    """Return about the fewest rows of the table that a class needs for its lack of labels to pass the test.

    ``codes`` are each row's label or -1. The ``searched`` rows are a sample, and the ``tested`` ones are one for each
    set of replicates among those. A class must lack labels among the tested rows, and among the groups."""
    labeled = codes >= 0
    if not labeled[tested].any():
        return np.inf
    is_known = labeled | ~is_new
    rows_per_searched = 1.0 if labeled[searched].all() else (~labeled).sum() / (~labeled[searched]).sum()
    rows_per_tested = rows_per_searched * len(searched) / len(tested)
    rows_per_group = 1.0 if groups is None else _moulton_factor(codes[is_known], groups[is_known])
    among_tested = detectable_size(labeled[tested][is_known[tested]].mean(), alpha) * rows_per_tested
    among_groups = detectable_size(labeled[is_known].mean(), alpha) * rows_per_group
    return float(np.round(max(among_tested, among_groups)))


def _moulton_factor(codes: Ints, groups: Ints) -> float:
    """Return the design effect for the association of a class with having a label (Moulton 1986).

    It is 1 + (m - 1) rho_label rho_class, for groups of m rows and their intraclass correlations. That is m if each
    group holds one class and is labeled whole, and 1 if either is left to chance."""
    labeled = codes >= 0
    of_labels = design_effect(labeled - labeled.mean(), groups)
    members = indicators(codes[labeled])
    of_classes = np.mean([design_effect(member - member.mean(), groups[labeled]) for member in members.T])
    if_pure = design_effect(np.ones(len(members)), groups[labeled])
    rho_class = min((of_classes - 1) / max(if_pure - 1, 1e-9), 1)
    return float(1 + (of_labels - 1) * rho_class)
