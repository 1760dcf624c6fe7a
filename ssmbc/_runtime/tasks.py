"""Independent tasks, shared out through joblib once that pays."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from joblib import effective_n_jobs
from joblib.parallel import LokyBackend, get_active_backend
from sklearn.utils.parallel import Parallel, delayed

from ssmbc._runtime.progress import progress_bar
from ssmbc._runtime.threads import count_threads

Item = TypeVar("Item")
Result = TypeVar("Result")

# Seconds of work below which joblib's default workers cost more than they save.
WORTH_SHARING = {"threads": 0.05, "processes": 1.0}
# A thread cannot be interrupted, so batches stay about this short, in seconds.
BATCH_SECONDS = 0.25
BATCHES_PER_WORKER = 2


def map_tasks(
    function: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None, prefer: str = "processes"
) -> Iterator[Result]:
    """``function`` of each item, in order. ``prefer`` is joblib's hint, "threads" or "processes".

    The first items run here, which shows how long the rest will take. A backend that the user chose, such as Dask,
    gets all but the first however quick they are. With ``n_jobs=1`` joblib is not involved.
    """
    n_workers = count_threads(n_jobs)
    least_seconds = WORTH_SHARING[prefer] if isinstance(get_active_backend()[0], LokyBackend) else 0
    start = time.perf_counter()
    for n_done, item in enumerate(items, start=1):
        yield function(item)
        n_left = len(items) - n_done
        seconds_left = (time.perf_counter() - start) / n_done * n_left
        if n_jobs != 1 and n_left > 1 and seconds_left >= least_seconds:
            n_batches = max(BATCHES_PER_WORKER * effective_n_jobs(n_workers), int(seconds_left / BATCH_SECONDS))
            size = -(-n_left // n_batches)
            batches = (delayed(_run_batch)(function, items[at : at + size]) for at in range(n_done, len(items), size))
            for results in Parallel(n_workers, prefer=prefer, return_as="generator")(batches):
                yield from results
            return


def run_fits(
    function: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None, progress: bool, description: str
) -> list[Result]:
    """``map_tasks`` in worker processes, under a progress bar."""
    results = []
    with progress_bar(progress, description, len(items), "fit") as bar:
        for result in map_tasks(function, items, n_jobs):
            results.append(result)
            bar.update()
    return results


def _run_batch(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    return [function(item) for item in items]
