"""How much of the machine a fit may use: threads and SIMD."""

import multiprocessing
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from numbers import Integral
from typing import Any, Self, TypeVar

import joblib
from threadpoolctl import LibController, ThreadpoolController

from ssmbc.exceptions import OptionError

Item = TypeVar("Item")
Result = TypeVar("Result")

_count_cores = cache(joblib.cpu_count)
# BLAS's limit belongs to the process. The first of any overlapping fits lowers it, and the last puts it back.
_blas_lock = threading.Lock()
_blas_holders: list[None] = []
_blas_limits: dict[LibController, int] = {}


def use_simd() -> bool:
    """Whether kernels may use wide vectors. ``SSMBC_PORTABLE=1`` keeps them on the portable path."""
    return os.environ.get("SSMBC_PORTABLE") != "1"


def joblib_choices() -> tuple[joblib.ParallelBackendBase | None, int | None]:
    """The backend and the ``n_jobs`` of the enclosing ``parallel_config``, each None if it was not given."""
    with joblib.parallel_config() as config:
        backend, n_jobs = config["backend"], config["n_jobs"]
    return (
        backend if isinstance(backend, joblib.ParallelBackendBase) else None,
        int(n_jobs) if isinstance(n_jobs, Integral) else None,
    )


def count_threads(n_jobs: int | None) -> int:
    """Threads for ``n_jobs``, whose negatives count as in joblib.

    None is one in a worker, and else the ``n_jobs`` of ``parallel_config``. Without that it is every core that
    ``OMP_NUM_THREADS`` and ``threadpool_limits`` allow.
    """
    if n_jobs is None:
        backend, n_jobs = joblib_choices()
        if multiprocessing.current_process().name != "MainProcess" or (backend and backend.nesting_level):
            return 1
    if n_jobs is None:
        with _blas_lock:
            limits = [_blas_limits.get(library) or library.num_threads for library in _thread_pools()]
        if (asked := os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()).isdecimal():
            limits.append(int(asked))
        return min(filter(None, [_count_cores(), *limits]))
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise OptionError(f"n_jobs={n_jobs!r} has no meaning. Use None for every core, or a number of threads.")
    return int(n_jobs if n_jobs > 0 else max(_count_cores() + 1 + n_jobs, 1))


@cache
def _thread_pools() -> list[LibController]:
    """The OpenMP and BLAS libraries. One built without threads always reports 1, which is nobody's wish."""
    libraries = ThreadpoolController().lib_controllers
    return [each for each in libraries if each.info().get("threading_layer") not in ("disabled", "sequential")]


@contextmanager
def single_blas_thread() -> Iterator[None]:
    """Keep BLAS to the calling thread, so that it neither competes with ``Threads`` nor changes the order of sums."""
    with _blas_lock:
        _blas_holders.append(None)
        for library in _thread_pools():
            if library.user_api == "blas" and (limit := library.num_threads) != 1:
                _blas_limits.setdefault(library, limit)
                library.set_num_threads(1)
    try:
        yield
    finally:
        with _blas_lock:
            _blas_holders.pop()
            while _blas_limits and not _blas_holders:
                library, limit = _blas_limits.popitem()
                library.set_num_threads(limit)


class Threads:
    """A thread pool that lives for one fit, so that a later fork inherits no threads. The caller is one of them."""

    def __init__(self, n_jobs: int | None = 1) -> None:
        self.count = count_threads(n_jobs)
        self.closing = False  # a long task should poll this, so that Ctrl-C need not wait for it
        self._busy = threading.Lock()
        self._pool = ThreadPoolExecutor(self.count - 1) if self.count > 1 else None

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """``function`` of each item, in the items' order. Called from a task, it runs on that task's thread."""
        items = list(items)
        if self._pool is None or len(items) < 2 or not self._busy.acquire(blocking=False):
            return [function(item) for item in items]
        waiting, errors = deque(enumerate(items)), {}
        results: list[Any] = [None] * len(items)

        def work() -> None:
            with suppress(IndexError):  # nothing is waiting
                while True:
                    position, item = waiting.popleft()
                    try:
                        results[position] = function(item)
                    except Exception as error:
                        errors[position] = error
                        waiting.clear()

        try:
            others = [self._pool.submit(work) for _ in range(min(self.count, len(items)) - 1)]
            work()
            for other in others:
                if not other.cancel():  # quick work is done before another thread wakes
                    other.result()
        finally:
            waiting.clear()
            self._busy.release()
        if errors:
            raise errors[min(errors)]
        return results

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.closing = True
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)
