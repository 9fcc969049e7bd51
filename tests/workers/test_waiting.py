"""Executors whose workers are away, or go silent."""

import logging
import math
import time
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from threading import Event
from types import SimpleNamespace

import pytest

import krigo as kg
from krigo.execution import dask, executors

SPACE = {"x": (0.0, 1.0)}
# Dask's scheduler runs in this process, and a warning made an error would break it.
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def on_waiting(monkeypatch):
    """A list of functions to call when a run says that it waits, which it soon does."""
    monkeypatch.setattr(executors, "START_WITHIN", 0.1)
    monkeypatch.setattr(dask, "_ASK_EVERY", 0)
    actions, handler = [], logging.Handler()
    handler.addFilter(lambda record: record.getMessage().startswith("Waiting for workers"))
    handler.emit = lambda record: [action() for action in actions]
    logging.getLogger("krigo").addHandler(handler)
    yield actions
    logging.getLogger("krigo").removeHandler(handler)


@pytest.fixture
def client():
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=False,
            protocol="tcp",
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


class Workerless(Executor):
    def submit(self, *task):
        self.future = Future()
        return self.future


def test_a_study_survives_the_loss_of_all_its_workers(client, on_waiting, until, tmp_path):
    def lose_workers(result):
        if result.status_counts["ok"] >= 3 and not waits:
            client.cluster.scale(0)
            until(lambda: not client.nthreads())

    waits, path = [], tmp_path / "s.krigo"
    on_waiting += [lambda: waits.append(1), lambda: client.cluster.scale(2)]
    options = {"executor": client, "workers": 2, "callback": lose_workers, "path": path}
    kg.minimize(lambda x: x, SPACE, budget=8, **options)
    study = kg.load(path)
    assert waits
    assert study.trials["status"].tolist() == ["ok"] * 8
    assert study.trials["value"].tolist() == study.trials["x"].tolist()
    assert study.superseded.empty


def test_a_time_limit_ends_a_wait_for_dask_and_the_next_run_goes_on(client, on_waiting, until):
    client.cluster.scale(0)
    until(lambda: not client.nthreads())
    study = kg.Study(SPACE, kg.Minimize(), budget=3)
    options = {"executor": client.get_executor(), "workers": 2, "timeout": 0.01}
    assert study.run(lambda x: x, time_limit=0.5, **options).stop_reason == "time limit"
    assert set(study.trials["status"]) <= {"pending"}
    assert study.run(lambda x: x).trials["status"].tolist() == ["ok"] * 3


def test_a_wait_is_announced_once_and_is_no_timeout(on_waiting, until):
    executor, waits = Workerless(), []
    on_waiting.append(lambda: waits.append(1))
    pool = executors.ExecutorPool(abs, executor, 1, timeout=0.01)
    pool.start([-1])
    while not pool.is_stalled:
        assert not pool.collect(wait=True)
    assert not pool.collect(wait=True)
    assert waits == [1]
    executor.future.set_running_or_notify_cancel()
    assert [failure.kind for _, failure in until(lambda: pool.collect(wait=True))] == ["timeout"]


def test_a_time_limit_lets_a_running_trial_finish_and_starts_no_queued_one(monkeypatch, until):
    class Counting(ThreadPoolExecutor):
        def submit(self, *task):
            submitted.append(task)
            return super().submit(*task)

    def function(x):
        until(lambda: len(submitted) == 3)
        clock.time = clock.monotonic = lambda: 3600
        return x

    submitted, clock = [], SimpleNamespace(time=int, monotonic=int, perf_counter=time.perf_counter)
    monkeypatch.setattr("krigo.study.runner.time", clock)
    monkeypatch.setattr("krigo.execution.simulators.time", clock)
    with Counting(1) as thread:
        best = kg.minimize(function, SPACE, time_limit=60, executor=thread, workers=3, retries=0)
    assert best.trials["status"].tolist() == ["ok", "pending", "pending"]


def test_dask_keeps_a_silent_worker_only_while_runs_last(client):
    scheduler, check = client.cluster.scheduler, Event()
    before = scheduler.worker_ttl

    async def after_an_hour_of_silence():
        for worker in scheduler.workers.values():
            worker.last_seen -= 3600
        await scheduler.check_worker_ttl()
        return len(scheduler.workers)

    def callback(result):
        kg.minimize(lambda x: x, SPACE, budget=1, executor=client, workers=1)
        assert scheduler.worker_ttl == math.inf
        assert client.sync(after_an_hour_of_silence) == 2
        check.set()

    kg.minimize(lambda x: x, SPACE, budget=1, executor=client, workers=1, callback=callback)
    assert check.is_set()
    assert scheduler.worker_ttl == before
