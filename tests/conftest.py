import os
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data sets."""
    if not os.environ.get("SSMBC_DATA"):
        pytest.skip("SSMBC_DATA is not set")
    return Path(os.environ["SSMBC_DATA"])


@pytest.fixture(params=["simd", "portable"])
def each_kernel_path(request, monkeypatch):
    """Run a test on the AVX2 kernels, where the CPU has them, and on the portable ones."""
    monkeypatch.setenv("SSMBC_PORTABLE", "1" if request.param == "portable" else "0")


@pytest.fixture(scope="session")
def dask_client():
    """A Dask cluster of two worker processes on loopback."""
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        yield client


@pytest.fixture
def on_dask(dask_client):
    """Calls a function under joblib's Dask backend, and checks that the cluster got work."""
    from distributed import get_task_stream

    def call(function):
        with get_task_stream(dask_client) as stream, joblib.parallel_config(backend="dask"):
            result = function()
        assert stream.data
        return result

    return call


@pytest.fixture
def cells():
    """Three types of 40 neurons. The axon's length sets MT apart, and the dendrites' tips set HT apart."""
    names = ["axon_length", "axon_angle", "dend_tips", "dend_length", "soma_area"]
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 5)), [f"c{row}" for row in range(120)], names)
    table["type"] = np.tile(["B", "HT", "MT"], 40)
    table["axon_length"] += 12 * (table["type"] == "MT")
    table["dend_tips"] += 12 * (table["type"] == "HT")
    return table
