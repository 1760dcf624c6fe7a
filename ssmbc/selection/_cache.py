"""Merits of subsets, each computed once, and in parallel when that pays."""

import hashlib
import time
from collections.abc import Sequence
from typing import Protocol

import numpy as np
from joblib import effective_n_jobs
from joblib.parallel import LokyBackend, get_active_backend
from sklearn.utils.parallel import Parallel, delayed

from ssmbc._drivers.cpu import count_threads
from ssmbc._typing import Floats, Ints

# Seconds of work below which joblib's default workers cost more than they save.
WORTH_SHARING = {"threads": 0.05, "processes": 0.5}
# A thread cannot be interrupted, so its tasks stay this short, in seconds.
TASK_SECONDS = 0.25


class Criterion(Protocol):
    """What scores a subset. ``prefer`` is joblib's hint: "threads" or "processes"."""

    prefer: str

    def merit(self, columns: Ints) -> float: ...


def compute_merits(criterion: Criterion, subsets: Sequence[Ints]) -> list[float]:
    """One task: the merit of each subset."""
    return [criterion.merit(columns) for columns in subsets]


class CachedMerits:
    """Maps subsets, as sorted column positions, to merits. Where a merit is computed never changes its value."""

    def __init__(self, criterion: Criterion, n_jobs: int | None) -> None:
        self.criterion, self.n_jobs = criterion, n_jobs
        self.known: dict[bytes, float] = {}

    def __call__(self, subsets: Sequence[Ints]) -> Floats:
        keys = [hashlib.blake2b(columns.tobytes(), digest_size=16).digest() for columns in subsets]
        new = {key: columns for key, columns in zip(keys, subsets, strict=True) if key not in self.known}
        if new:
            self.known.update(zip(new, self._compute(list(new.values())), strict=True))
        return np.array([self.known[key] for key in keys])

    def _compute(self, subsets: list[Ints]) -> list[float]:
        if self.n_jobs == 1:
            return compute_merits(self.criterion, subsets)
        start = time.perf_counter()
        first, rest = self.criterion.merit(subsets[0]), subsets[1:]
        seconds = (time.perf_counter() - start) * len(rest)
        n_jobs = count_threads(self.n_jobs)
        is_default_backend = isinstance(get_active_backend()[0], LokyBackend)
        if not rest or (is_default_backend and seconds < WORTH_SHARING[self.criterion.prefer]):
            return [first, *compute_merits(self.criterion, rest)]
        size = -(-len(rest) // max(effective_n_jobs(n_jobs), int(seconds / TASK_SECONDS)))
        tasks = (delayed(compute_merits)(self.criterion, rest[at : at + size]) for at in range(0, len(rest), size))
        return [first, *(merit for task in Parallel(n_jobs, prefer=self.criterion.prefer)(tasks) for merit in task)]
