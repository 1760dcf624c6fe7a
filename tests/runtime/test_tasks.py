import os
import threading
import time
import warnings

import joblib
import pytest
import sklearn

from ssmbc._runtime import progress
from ssmbc._runtime.tasks import map_tasks, run_fits


def test_quick_work_stays_in_this_process():
    assert list(map_tasks(lambda item: (item, os.getpid()), range(9), 2)) == [(item, os.getpid()) for item in range(9)]


def test_slow_work_is_shared_and_keeps_its_order():
    def work(item):
        time.sleep(0.02 * (item % 2 == 0))
        return item, threading.get_ident()

    items, threads = zip(*map_tasks(work, range(12), 2, "threads"), strict=True)
    assert items == tuple(range(12))
    assert len(set(threads)) > 1


def test_one_job_ignores_the_backend():
    with joblib.parallel_config(backend="threading"):
        assert set(map_tasks(lambda _: threading.get_ident(), range(9), 1)) == {threading.get_ident()}


def test_a_terminal_sees_progress_unless_it_is_turned_off(capsys, monkeypatch):
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    assert run_fits(abs, [-1, -2], 1, False, "Quiet") == run_fits(abs, [-1, -2], 1, True, "Loud") == [1, 2]
    shown = capsys.readouterr().err
    assert "Loud" in shown
    assert "Quiet" not in shown


@pytest.mark.parametrize("backend", ["loky", "threading", "multiprocessing", "sequential"])
def test_every_backend_takes_a_closure_and_changes_no_setting(backend):
    offset, filters = 5, list(warnings.filters)

    def work(item):
        return item + offset, sklearn.get_config()["working_memory"], (os.getpid(), threading.get_ident())

    with joblib.parallel_config(backend=backend, n_jobs=2), sklearn.config_context(working_memory=77):
        items, settings, places = zip(*map_tasks(work, range(12), None), strict=True)

    assert items == tuple(range(5, 17))
    assert set(settings) == {77}
    assert (len(set(places)) > 1) == (backend != "sequential")
    assert warnings.filters == filters
