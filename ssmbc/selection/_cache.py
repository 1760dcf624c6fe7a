"""Merits of subsets, each computed once."""

import hashlib
from collections.abc import Sequence
from itertools import chain

import numpy as np

from ssmbc._runtime.tasks import map_tasks
from ssmbc._typing import Floats, Ints
from ssmbc.selection._cfs import CorrelationFilter
from ssmbc.selection._wrapper import Wrapper

# A batch holds about this many values of X: enough to hide Python's overhead, and over within a few milliseconds.
BATCH_VALUES = 2**20
FEWEST_BATCHES = 16  # so that there is something to share out

# Each has ``merits(subsets)``, its ``n_rows``, and joblib's hint ``prefer``: "threads" or "processes".
Criterion = CorrelationFilter | Wrapper


class CachedMerits:
    """Maps subsets, as sorted column positions, to merits. Where a merit is computed never changes its value."""

    def __init__(self, criterion: Criterion, n_jobs: int | None) -> None:
        self.criterion, self.n_jobs = criterion, n_jobs
        self.known: dict[bytes, float] = {}

    def __call__(self, subsets: Sequence[Ints]) -> Floats:
        keys = [hashlib.blake2b(columns.tobytes(), digest_size=16).digest() for columns in subsets]
        new = {key: columns for key, columns in zip(keys, subsets, strict=True) if key not in self.known}
        waiting = list(new.values())
        n_batches = max(sum(map(len, waiting)) * self.criterion.n_rows // BATCH_VALUES, FEWEST_BATCHES)
        size = max(len(waiting) // n_batches, 1) if self.criterion.prefer == "threads" else 1
        batches = [waiting[at : at + size] for at in range(0, len(waiting), size)]
        merits = map_tasks(self.criterion.merits, batches, self.n_jobs, self.criterion.prefer)
        self.known.update(zip(new, chain.from_iterable(batch.tolist() for batch in merits), strict=True))
        return np.array([self.known[key] for key in keys])
