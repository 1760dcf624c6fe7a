"""Threads, worker processes and interrupts."""

import multiprocessing
import os
import subprocess
import sys

import numpy as np
import pytest
from mixture_data import MODELS, draw
from numpy.testing import assert_allclose, assert_array_equal

from ssmbc import SubspaceMixture
from ssmbc._runtime.threads import count_threads


def messy(n_rows, n_features, model):
    X, y, _ = draw([n_rows // 3] * 3, n_features=n_features, shift=4.0)
    if model == "auto":
        X[:, 6], X[:, 7], X[::9, 2] = np.exp(X[:, 6] + X[:, 5]), X[:, 7] > 0, np.nan
    return X, y


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("shape", [(150, 8), (600, 40), (15_000, 21)], ids=["no threads", "whole moves", "sweeps"])
def test_one_and_two_threads_give_the_same_bits(model, shape):
    X, y = messy(*shape, model)

    one, two = (SubspaceMixture(model, tol=1e-3, n_jobs=n_jobs, random_state=0).fit(X, y) for n_jobs in (1, 2))

    assert one.bic_path_.equals(two.bic_path_)
    assert_array_equal(one.posterior_, two.posterior_)
    assert_array_equal(one.profile_.relevance, two.profile_.relevance)
    assert_array_equal(one.score_samples(X), two.score_samples(X))


@pytest.mark.parametrize("model", MODELS)
def test_both_kernel_paths_give_the_same_fit(model, monkeypatch):
    fits = []
    for portable in "01":
        monkeypatch.setenv("SSMBC_PORTABLE", portable)
        fits.append(SubspaceMixture(model).fit(*messy(300, 9, model)))

    assert_allclose(fits[0].posterior_, fits[1].posterior_, atol=1e-6)


def fit_and_count_threads():
    return SubspaceMixture(n_jobs=2).fit(*messy(600, 40, "diagonal")).bic_, count_threads(None)


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_fits_after_its_parent_and_defaults_to_one_thread():
    bic, _ = fit_and_count_threads()

    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(fit_and_count_threads).get(timeout=120) == (bic, 1)


ENDLESS_FIT = """
import os, signal, threading
import numpy as np
from ssmbc import SubspaceMixture

signal.signal(signal.SIGINT, signal.default_int_handler)
for n_rows, n_jobs in [(100, 1), (1000, 2), (4500, 2)]:
    X, y = np.random.default_rng(0).normal(size=(n_rows, 70)), np.arange(n_rows) % 3 - 1
    try:
        (timer := threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))).start()
        SubspaceMixture(tol=0, max_iter=10**12, n_jobs=n_jobs).fit(X, y)
    except KeyboardInterrupt:
        timer.join()
        print(sum("ThreadPool" in thread.name for thread in threading.enumerate()))
"""


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_ctrl_c_stops_an_endless_fit_and_its_threads():
    done = subprocess.run([sys.executable, "-Pc", ENDLESS_FIT], capture_output=True, text=True, timeout=120, check=True)

    assert done.stdout.split() == ["0"] * 3
