"""What an estimator gives the rule for a new class, and what it keeps of the answer."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ssmbc._data.sampling import code_groups
from ssmbc._discovery.partition import Verdict
from ssmbc._typing import Ints
from ssmbc.exceptions import OptionError


def read_groups(groups: ArrayLike | None, n_rows: int) -> Ints | None:
    """A code for each row's group."""
    if groups is None:
        return None
    if np.shape(groups) != (n_rows,):
        raise OptionError(f"groups has shape {np.shape(groups)}, but X has {n_rows} rows. Give one value for each.")
    return code_groups(pd.Series(groups))


def list_candidates(
    verdict: Verdict | None, classes: Ints, codes: Ints, n_classes: int, otherwise: str = "asked"
) -> tuple[pd.DataFrame | None, Ints | None]:
    """``candidates_`` and ``candidate_of_``, as ``Verdict.tabulate`` has them; None if the rule was not asked."""
    if verdict is None:
        return None, None
    table, membership = verdict.tabulate(classes, codes, n_classes, otherwise)
    return pd.DataFrame(table._asdict()), membership
