"""Independent tasks, shared out through joblib once that pays."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import joblib
import sklearn
from sklearn.utils import parallel as sklearn_parallel

from ssmbc._runtime.progress import progress_bar
from ssmbc._runtime.threads import count_threads, joblib_choices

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
    n_workers, backend = count_threads(n_jobs), joblib_choices()[0]
    is_chosen = backend is not None and not backend.nesting_level
    may_share = n_jobs != 1 and (n_workers > 1 or is_chosen)
    start = time.perf_counter()
    for n_done, item in enumerate(items, start=1):
        yield function(item)
        seconds_left = (time.perf_counter() - start) / n_done * (len(items) - n_done)
        if may_share and len(items) - n_done > 1 and (is_chosen or seconds_left >= WORTH_SHARING[prefer]):
            break
    else:
        return
    n_batches = max(BATCHES_PER_WORKER * joblib.effective_n_jobs(n_workers), int(seconds_left / BATCH_SECONDS))
    size = -(-(len(items) - n_done) // n_batches)
    # scikit-learn's wrappers take the warning filters along to other processes. In threads they would garble them.
    tools = sklearn_parallel if backend is None and prefer == "processes" else joblib
    streams = backend is None or backend.supports_return_generator
    if not streams:  # the multiprocessing backend, whose plain pickle takes no closure either
        function = joblib.wrap_non_picklable_objects(function, keep_wrapper=False)
    task, config = tools.delayed(_run_batch), sklearn.get_config()
    batches = (task(function, items[at : at + size], config) for at in range(n_done, len(items), size))
    for results in tools.Parallel(n_workers, prefer=prefer, return_as="generator" if streams else "list")(batches):
        yield from results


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


def _run_batch(function: Callable[[Item], Result], items: Sequence[Item], config: dict[str, Any]) -> list[Result]:
    with sklearn.config_context(**config):
        return [function(item) for item in items]
