import os
from pathlib import Path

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
