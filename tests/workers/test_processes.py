"""Processes are slow to start and know no goal, so most of these tests take one task each."""

import os
import signal
import subprocess
import threading
import time
import warnings

import loky
import pytest
import threadpoolctl

import krigo as kg

SPACE = {"x": (0.0, 1.0)}


@pytest.mark.parametrize("task", ["minimize"])
def test_six_workers_spend_the_budget_once_on_a_closure(run, tmp_path, note, caplog):
    def closure(x, seed):
        note(seed)
        return {"value": (x - 0.3) ** 2, "pid": os.getpid()}

    trials = run(closure, 20, workers=6, path=tmp_path / "s.krigo").trials
    assert trials["status"].tolist() == ["ok"] * 20
    assert os.getpid() not in set(trials["pid"])
    again = run(closure, 20, workers=6, path=tmp_path / "s.krigo").trials
    assert sorted(note()) == sorted(trials["seed"])
    assert again["value"].equals(trials["value"])
    assert "already finished" in caplog.text


@pytest.mark.parametrize("task", ["rank"])
def test_a_death_costs_the_other_worker_nothing(run, first, note, until, tmp_path):
    def function(x, seed):
        note(seed)
        if first("bystander"):
            until((tmp_path / "retried").exists)
        elif first("victim"):
            os.kill(os.getpid(), signal.SIGKILL)
        elif note().count(seed) == 2:
            first("retried")
        return x

    assert run(function, workers=2).trials["status"].tolist() == ["ok"] * 8
    assert len(note()) == 9


@pytest.mark.parametrize("task", ["minimize"])
def test_a_trial_that_always_kills_its_worker_is_lost(run, first, note):
    def function(x, seed):
        if seed in note() or first("victim"):
            note(seed)
            os._exit(7)
        return x

    trials = run(function, workers=2, retries=1).trials
    (lost,) = trials.query("status != 'ok'").itertuples()
    assert (lost.status, len(trials), note()) == ("lost", 9, [lost.seed] * 2)
    assert "exit code 7" in lost.error


def test_a_death_is_seen_though_a_fork_holds_the_pipe(first, note, until, gone):
    def function(x):
        if first("victim"):
            if child := os.fork():
                note(child)
                os._exit(1)
            time.sleep(3600)
        return x

    assert set(kg.minimize(function, SPACE, budget=2, timeout=3000).trials["status"]) == {"ok"}
    until(lambda: gone(*note()))


def test_a_timeout_ends_the_process_tree_and_the_run_goes_on(run, task, note, until, gone):
    def function(x, seed):
        calls = note()
        note(os.getpid())
        if len(calls) == 1:
            note(subprocess.Popen(["sleep", "3600"], start_new_session=True).pid)
            note(int(subprocess.check_output("sleep 3600 >/dev/null & echo $!", shell=True)))
            time.sleep(3600)
        return x

    options = {"on_error": "drop", "initial": 6} if task == "rank" else {}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "nothing has succeeded")  # of the second alternative
        trials = run(function, timeout=2, **options).trials
    assert trials["status"].tolist() == ["ok", "failed"] + ["ok"] * 6
    assert "limit of 2 s" in trials["error"][1]
    until(lambda: all(map(gone, note())))


@pytest.mark.parametrize("task", ["rank"])
def test_a_mistake_keeps_the_trial_that_is_still_running(run, first, until, tmp_path):
    def function(x, seed):
        if first("slow"):
            until((tmp_path / "mistaken").exists)
            time.sleep(0.2)
            return 123.0
        return (1, 2) if first("mistaken") else x

    with pytest.raises(kg.TrialError, match="tuple") as caught:
        run(function, workers=2)
    trials = caught.value.study.trials
    assert 123.0 in set(trials["value"])
    assert trials["status"][caught.value.trial.id] == "pending"


def test_a_function_that_cannot_be_pickled_is_refused(run):
    lock = threading.Lock()
    with pytest.raises(TypeError, match=r"cannot be sent to a worker.*lock"):
        run(lambda x, seed: lock.locked(), workers=2)


@pytest.mark.parametrize(
    ("loading", "message"),
    [((int, ("one",)), r"(?s)cannot load the function.*'one'"), ((os._exit, (1,)), "workers die")],
)
def test_a_function_that_cannot_be_loaded_blames_no_point(loading, message):
    class Unloadable:
        def __reduce__(self):
            return loading

    thing = Unloadable()
    with pytest.raises(kg.TrialError, match=message) as caught:
        kg.minimize(lambda x: id(thing), SPACE, timeout=3000)
    assert set(caught.value.study.trials["status"]) <= {"pending"}


@pytest.mark.parametrize("chosen", [None, "2"])
def test_workers_share_the_cores_unless_the_user_has_chosen(monkeypatch, chosen):
    for name in [name for name in os.environ if name.endswith("_THREADS")]:
        monkeypatch.delenv(name)
    if chosen:
        monkeypatch.setenv("OMP_NUM_THREADS", chosen)
    monkeypatch.setattr(loky, "cpu_count", lambda: 2)

    def function(x):
        threads = max((pool["num_threads"] for pool in threadpoolctl.threadpool_info()), default=1)
        return {"value": x, "threads": threads, "asked": os.environ["OMP_NUM_THREADS"]}

    study = kg.Study(SPACE, kg.Minimize(), budget=8, seed=0)
    before = dict(os.environ), threadpoolctl.threadpool_info()
    trials = study.run(function, workers=2).trials
    assert set(trials["asked"]) == {chosen or "1"}
    assert trials["threads"].max() <= int(chosen or 1)
    assert dict(os.environ) == before[0]
    assert all(pool in threadpoolctl.threadpool_info() for pool in before[1])


def test_a_death_in_a_chunk_is_held_against_none_of_its_trials(note, monkeypatch):
    monkeypatch.setattr("krigo.execution.batching.Batching.chunk_size", lambda self: 4)

    def function(x, seed):
        note(seed)
        if seed == note()[0]:
            os._exit(1)
        return x

    trials = kg.minimize(function, SPACE, budget=8, seed=0, workers=2, retries=0).trials
    assert trials.query("status != 'ok'")["seed"].tolist() == note()[:1]
