import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from types import SimpleNamespace

import pytest

import krigo as kg

SPACE = {"x": (0.0, 1.0)}


@pytest.fixture(scope="module")
def pool():
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        yield pool


@pytest.fixture
def cluster():
    """A new one for each test, so that none relies on Dask to replace a killed worker."""
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client.get_executor()


def test_threads_need_no_pickling(run):
    lock = threading.Lock()
    with ThreadPoolExecutor(3) as threads:
        trials = run(lambda x, seed: x + lock.locked(), 20, executor=threads, workers=3).trials
        assert threads.submit(int).result() == 0  # it is still the user's
    assert trials["status"].tolist() == ["ok"] * 20


def test_a_process_pool_takes_lambdas(run, pool):
    trials = run(lambda x, seed: {"value": x, "pid": os.getpid()}, executor=pool, workers=2).trials
    assert trials["status"].tolist() == ["ok"] * 8
    assert os.getpid() not in set(trials["pid"])


def test_a_function_that_cannot_travel_spares_the_pool_and_the_points(pool):
    class Unloadable:
        def __reduce__(self):
            return int, ("one",)

    for thing, message in [
        (threading.Lock(), "cannot be sent"),
        (Unloadable(), "cannot load"),
    ]:
        with pytest.raises(kg.TrialError, match=message) as caught:
            kg.minimize(lambda x, thing=thing: x, SPACE, executor=pool, workers=2)
        assert set(caught.value.study.trials["status"]) == {"pending"}
    assert pool.submit(int).result() == 0


def test_a_broken_pool_stops_the_run_and_loses_nothing(note):
    def function(x, seed):
        note(seed)
        return x if len(note()) < 3 else os._exit(1)

    with (
        ProcessPoolExecutor(1, get_context("spawn")) as pool,
        pytest.raises(kg.TrialError, match="BrokenProcessPool") as caught,
    ):
        kg.minimize(function, SPACE, executor=pool, workers=1)
    assert caught.value.study.trials["status"].tolist() == ["ok", "ok", "pending"]


# The scheduler runs in this process, and a warning made an error would break it.
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("task", ["rank"])
def test_dask_survives_a_killed_worker_and_runs_a_retry_afresh(run, cluster, first, note, tmp_path):
    def function(x, seed):
        note(seed)
        if first("retry"):
            raise kg.Retry
        if len(note()) > 4 and first("victim"):
            os.kill(os.getpid(), signal.SIGKILL)
        return x

    trials = run(function, 12, executor=cluster, workers=2, path=tmp_path / "s.krigo").trials
    assert trials["status"].tolist() == ["ok"] * 12
    assert len(note()) >= 14


def test_a_late_result_replaces_its_timeout(note):
    timed_out = threading.Event()

    def function(x, seed):
        note(seed)
        if len(note()) == 2:
            timed_out.wait(120)
        return x

    def release(result):
        if "failed" in set(result.trials["status"]):
            timed_out.set()

    study = kg.Study(SPACE, kg.Minimize(), budget=4, seed=0)
    with ThreadPoolExecutor(1) as threads:
        study.run(function, executor=threads, workers=1, timeout=0.5, callback=release)
    assert study.trials["status"].tolist() == ["ok"] * 4
    assert "limit of 0.5 s" in study.superseded.set_index("id")["error"][1]


def test_a_run_ends_without_a_task_that_hangs(note):
    ended = threading.Event()

    def function(x, seed):
        note(seed)
        return x if len(note()) < 4 else ended.wait(120)

    with ThreadPoolExecutor(1) as threads:
        best = kg.minimize(function, SPACE, budget=4, executor=threads, workers=1, timeout=0.5)
        ended.set()
    assert best.trials["status"].tolist() == ["ok", "ok", "ok", "failed"]


def test_a_refusal_to_submit_keeps_the_trial_that_is_running():
    class Full(ThreadPoolExecutor):
        def submit(self, *task):
            if submitted:
                refused.set()
                raise OSError("the queue is full")
            submitted.append(task)
            return super().submit(*task)

    submitted, refused = [], threading.Event()
    with Full(2) as threads, pytest.raises(kg.TrialError, match="queue is full") as caught:
        kg.minimize(lambda x: x * refused.wait(120), SPACE, executor=threads, workers=2)
    assert caught.value.study.trials["status"].tolist() == ["ok", "pending"]


def test_a_large_function_is_sent_to_each_worker_once():
    class Counting(ProcessPoolExecutor):
        def submit(self, work, function, *rest):
            sent.append(function is not None)
            return super().submit(work, function, *rest)

    sent, table = [], bytes(300_000)
    with Counting(1, get_context("spawn")) as pool:
        options = {"executor": pool, "workers": 1, "budget": 8}
        best = kg.minimize(lambda x: x + table[0], {"x": (0.0, 1.0)}, **options)
    assert best.status_counts["ok"] == 8
    assert sum(sent) <= 2


def test_a_run_leaves_other_threads_free_to_limit_blas():
    script = """
from concurrent.futures import ThreadPoolExecutor
from threadpoolctl import threadpool_info, threadpool_limits
import krigo as kg

def limited():
    with threadpool_limits(1, "blas"):
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

kg.minimize(lambda x: x * x, {"x": (0.0, 1.0)}, budget=5)
assert ThreadPoolExecutor(1).submit(limited).result() == {1}
"""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    assert subprocess.run([sys.executable, "-c", script], env=environment).returncode == 0


def test_an_object_that_only_looks_like_an_executor_is_sent_nothing():
    lookalike = SimpleNamespace(submit=pytest.fail)
    with pytest.raises(TypeError, match="Executor or a Dask Client"):
        kg.minimize(lambda x: x, SPACE, executor=lookalike, workers=1)
