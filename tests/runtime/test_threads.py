import threading
import time

import joblib
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from ssmbc._runtime import threads
from ssmbc._runtime.threads import Threads, count_threads, single_blas_thread
from ssmbc.exceptions import OptionError


@pytest.fixture
def four_cores(monkeypatch):
    monkeypatch.setattr(threads, "_count_cores", lambda: 4)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    with threadpool_limits(4):
        yield


def blas_limits():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


@pytest.mark.parametrize(("value", "expected"), [("1", 1), ("3,2", 3), ("64", 4), ("", 4), ("0", 4), ("many", 4)])
def test_the_default_obeys_omp_num_threads(four_cores, monkeypatch, value, expected):
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert [count_threads(n_jobs) for n_jobs in (None, 2, -2)] == [expected, 2, 3]


def test_the_default_obeys_threadpool_limits_but_not_our_own(four_cores):
    with single_blas_thread():
        assert count_threads(None) == 4
    with threadpool_limits(2), single_blas_thread():
        assert count_threads(None) == 2


@pytest.mark.parametrize(("n_jobs", "expected"), [(1, 1), (3, 3), (-1, 4), (None, 4)])
def test_the_default_obeys_parallel_config(four_cores, n_jobs, expected):
    with joblib.parallel_config(backend="threading", n_jobs=n_jobs):
        assert (count_threads(None), count_threads(2)) == (expected, 2)


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_a_worker_takes_one_thread(four_cores, backend):
    assert joblib.Parallel(2, backend)(joblib.delayed(count_threads)(None) for _ in range(2)) == [1, 1]


@pytest.mark.parametrize("n_jobs", [0, 1.5, "all"])
def test_an_impossible_count_is_refused(n_jobs):
    with pytest.raises(OptionError, match="n_jobs"):
        count_threads(n_jobs)


def test_blas_is_held_until_the_last_of_overlapping_fits_ends(four_cores):
    before, first, second = blas_limits(), single_blas_thread(), single_blas_thread()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert blas_limits() <= {1}
    second.__exit__(None, None, None)
    assert blas_limits() == before


def test_a_pool_uses_its_threads_keeps_the_order_and_nests():
    barrier, n_threads = threading.Barrier(3, timeout=60), threading.active_count()

    def work(item):
        barrier.wait()
        return item, set(pool.map(lambda _: threading.get_ident(), range(4))) == {threading.get_ident()}

    with Threads(3) as pool:
        assert pool.map(work, range(9)) == [(item, True) for item in range(9)]
    assert threading.active_count() <= n_threads


def test_a_pool_raises_the_error_of_the_first_item_that_fails():
    def work(item):
        time.sleep(0.05 * (item == 0))
        raise IndexError(item)

    with Threads(2) as pool, pytest.raises(IndexError, match="0"):
        pool.map(work, range(9))
