"""How much of the machine a fit may use: threads and SIMD."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Self, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

from ssmbc.exceptions import OptionError

Item = TypeVar("Item")
Result = TypeVar("Result")


def use_simd() -> bool:
    """Whether kernels may take their AVX2 path. ``SSMBC_PORTABLE=1`` keeps them on the portable one."""
    return os.environ.get("SSMBC_PORTABLE") != "1"


def count_threads(n_jobs: int | None) -> int:
    """Threads for ``n_jobs``. None is every usable core, or one in a worker process; negatives count as in joblib."""
    if n_jobs is None:
        return joblib.cpu_count() if multiprocessing.current_process().name == "MainProcess" else 1
    if n_jobs == 0:
        raise OptionError("n_jobs=0 has no meaning. Use None for every core, or a number of threads.")
    return n_jobs if n_jobs > 0 else max(joblib.cpu_count() + 1 + n_jobs, 1)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def single_blas_thread() -> Iterator[None]:
    """Keep BLAS to the calling thread, so that it neither competes with ``Threads`` nor changes the order of sums."""
    if all(library.num_threads == 1 for library in _blas().lib_controllers):
        yield  # whichever overlapping fit set the limit also lifts it
    else:
        with _blas().limit(limits=1):
            yield


class Threads:
    """A thread pool that lives for one fit, so that a later fork inherits no threads."""

    def __init__(self, n_jobs: int | None = 1) -> None:
        self.count = count_threads(n_jobs)
        self.closing = False  # a long task should poll this, so that Ctrl-C need not wait for it
        self._owner = threading.get_ident()
        self._pool = ThreadPoolExecutor(self.count) if self.count > 1 else None

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """``function`` of each item, in the items' order. Called from a task, it runs on that task's thread."""
        items = list(items)
        if self._pool is None or len(items) < 2 or threading.get_ident() != self._owner:
            return [function(item) for item in items]
        return list(self._pool.map(function, items))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.closing = True
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)
