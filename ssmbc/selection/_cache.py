"""Merits of subsets, each computed once."""

import hashlib
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from ssmbc._runtime.tasks import map_tasks
from ssmbc._typing import Floats, Ints


class Criterion(Protocol):
    """What scores a subset. ``prefer`` is joblib's hint: "threads" or "processes"."""

    prefer: str

    def merit(self, columns: Ints) -> float: ...


class CachedMerits:
    """Maps subsets, as sorted column positions, to merits. Where a merit is computed never changes its value."""

    def __init__(self, criterion: Criterion, n_jobs: int | None) -> None:
        self.criterion, self.n_jobs = criterion, n_jobs
        self.known: dict[bytes, float] = {}

    def __call__(self, subsets: Sequence[Ints]) -> Floats:
        keys = [hashlib.blake2b(columns.tobytes(), digest_size=16).digest() for columns in subsets]
        new = {key: columns for key, columns in zip(keys, subsets, strict=True) if key not in self.known}
        merits = map_tasks(self.criterion.merit, list(new.values()), self.n_jobs, self.criterion.prefer)
        self.known.update(zip(new, merits, strict=True))
        return np.array([self.known[key] for key in keys])
