"""The stratified sample of a long table that is held in memory."""

from dataclasses import dataclass

import numpy as np

from ssmbc._stream.plan import SamplingPlan
from ssmbc._stream.table import TableRows
from ssmbc._typing import Floats


@dataclass(frozen=True)
class StratifiedSample:
    """Rows of a table, how many of its rows each ``stands_for``, and the ``seed`` that drew them."""

    rows: TableRows
    stands_for: Floats
    seed: int

    @classmethod
    def draw(cls, table: TableRows, rng: np.random.Generator) -> "StratifiedSample":
        """Return the sample of a table in memory. If every row is drawn, its ``rows`` are the table itself."""
        codes = np.where(table.weight > 0, table.labels.strata - 1, -1)  # a label of weight 0 earns no better chance
        plan = SamplingPlan.of(np.bincount(codes + 1), table.X.shape[1], rng)
        drawn = plan.draw(codes)
        rows = table if len(drawn) == len(table) else table.take(drawn)
        return cls(rows, plan.weights(codes[drawn]), plan.seed)

    def with_stratum(self, stratum: TableRows) -> "StratifiedSample":
        """Return the sample with all these rows of its table, each of which stands for itself alone."""
        is_other = ~self.rows.position.isin(stratum.position)
        stands_for = np.append(self.stands_for[is_other], np.ones(len(stratum)))
        return StratifiedSample(self.rows.take(is_other).join(stratum), stands_for, self.seed)
