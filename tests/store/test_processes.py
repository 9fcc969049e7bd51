"""Several processes on one file, and processes that die. What knows no goal takes one task."""

import itertools
import os
import pickle
import shutil
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from pandas.testing import assert_frame_equal

import krigo as kg
from krigo.storage.database import StorageError


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def die_at(fatal):
    return lambda call: call == fatal and die()


def trace_statements(trace):
    """For a child: show every SQL statement to `trace` just before it runs."""
    connect = sqlite3.connect

    def traced(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(trace)
        return connection

    sqlite3.connect = traced


@pytest.mark.parametrize("told", [0, 8], ids=["while it is created", "from the model"])
def test_eight_processes_ask_at_once(task, forking, start, told):
    def ask_and_tell():
        barrier.wait(60)
        study = task.study(seed=None)
        trial = study.ask()
        barrier.wait(60)
        study.tell(trial, trial.id)

    if told:
        task.run(told)
        copy = shutil.copy(task.path, task.path.with_name("copy.krigo"))
    barrier = forking.Barrier(8)
    for child in [start(ask_and_tell) for _ in range(8)]:
        child.join(120)
        assert child.exitcode == 0
    study = kg.load(task.path)
    trials = study.trials[told:]
    assert trials["id"].tolist() == trials["value"].tolist() == list(range(told, told + 8))
    assert not trials.filter(["seed", "alternative"]).duplicated().any()
    if task.kind == "rank" and told:  # whose model may well want a replicate at a pending site
        twin = task.study(path=copy)
        assert trials["x"].tolist() == [twin.ask().params["x"] for _ in range(8)]
    else:
        assert not trials.filter(["x", "alternative"]).duplicated().any()
    assert len(study.settings) == 1 + bool(told)


def test_processes_share_one_budget(task, start):
    for child in [start(task.run, 10) for _ in range(3)]:
        child.join(120)
        assert child.exitcode == 0
    assert task.statuses() == ["ok"] * 10


@pytest.mark.parametrize("kept", [True, False])
def test_threads_share_one_study(task, kept):
    def ask_and_tell(_):
        trial = study.ask()
        study.tell(trial, trial.id)
        return len(study.trials)

    study = task.study(path=task.path if kept else None)
    with ThreadPoolExecutor(4) as pool:
        assert max(pool.map(ask_and_tell, range(8))) == 8
    assert study.trials["value"].tolist() == list(range(8))


def test_a_pickled_study_shares_its_file(path):
    study = kg.Study({"x": (0.0, 1.0)}, kg.Minimize(), path=path)
    trial = study.ask()
    pickle.loads(pickle.dumps(study)).tell(trial, 1.0)
    assert study.trials["value"].tolist() == [1.0]


@pytest.mark.parametrize("task", ["rank"], indirect=True)  # the statements are alike for all goals
def test_a_kill_before_any_statement_of_the_creation_does_no_harm(task, exit_code, tmp_path):
    def create(fatal):
        count = itertools.count()
        trace_statements(lambda statement: next(count) == fatal and die())
        task.study()

    for fatal in itertools.count():
        task.path = tmp_path / f"{fatal}.krigo"
        code = exit_code(create, fatal)
        assert len(task.study().settings) == 1
        if code != -signal.SIGKILL:
            break
    assert code == 0
    assert fatal > 15


def test_a_killed_run_resumes_as_if_uninterrupted(task, exit_code):
    assert exit_code(task.run, 14, die_at(8)) == -signal.SIGKILL
    assert task.statuses() == ["ok"] * 7 + ["pending"]
    assert exit_code(task.run, 14, die_at(4)) == -signal.SIGKILL
    resumed = task.run(14).trials
    assert task.calls == 4
    whole = task.run(14, path=None).trials
    assert_frame_equal(*(t.drop(columns="seconds") for t in (resumed, whole)), check_exact=True)
    assert list(task.path.parent.iterdir()) == [task.path]


@pytest.mark.parametrize("task", ["minimize"], indirect=True)
def test_a_live_runner_keeps_its_trial_and_a_dead_one_does_not(task, forking, start):
    def hang(call):
        if call == 3:
            hanging.set()
            signal.pause()

    hanging = forking.Event()
    child = start(task.run, 8, hang)
    assert hanging.wait(60)
    assert task.statuses() == ["ok", "ok", "pending"]
    task.run(8)
    assert task.statuses() == ["ok", "ok", "pending"] + ["ok"] * 5
    child.kill()
    child.join()
    task.run(8)
    assert (task.calls, task.statuses()) == (6, ["ok"] * 8)


@pytest.mark.parametrize("task", ["rank"], indirect=True)
def test_a_trial_that_keeps_killing_its_runner_is_lost(task, exit_code):
    for _ in range(8):
        assert exit_code(task.run, 6, die_at(1)) == -signal.SIGKILL
    task.run(6)
    assert task.statuses() == ["lost"] + ["ok"] * 6
    kg.load(task.path).tell(0, 0.5)
    assert task.statuses() == ["ok"] * 7


def test_a_dead_runners_trial_outside_new_bounds_is_withdrawn(task, exit_code):
    exit_code(task.run, 6, die_at(1))
    task.run(6, space={"x": (2.0, 3.0)})
    assert task.statuses() == ["withdrawn"] + ["ok"] * 6


@pytest.mark.parametrize("task", ["minimize"], indirect=True)
def test_a_trial_asked_by_hand_outlives_its_process(task, exit_code):
    exit_code(lambda: task.study().ask() and die())
    task.run(8)
    assert task.statuses() == ["pending"] + ["ok"] * 7
    kg.load(task.path).tell(0, 0.5)
    assert task.statuses() == ["ok"] * 8


@pytest.mark.parametrize("task", ["rank"], indirect=True)
def test_a_deleted_study_does_not_come_back_from_its_log(task, exit_code):
    exit_code(task.run, 8, die_at(4))
    task.path.unlink()
    assert task.study().trials.empty


@pytest.mark.parametrize("task", ["rank"], indirect=True)
def test_a_reader_follows_a_run_and_never_holds_it_up(task, forking, start):
    def read():
        with closing(sqlite3.connect(task.path)) as slow:
            slow.execute("BEGIN")
            slow.execute("SELECT * FROM settings").fetchone()
            for call in range(8):
                barrier.wait(60)
                assert task.statuses() == ["ok"] * call + ["pending"]
                barrier.wait(60)

    task.study()
    barrier = forking.Barrier(2)
    reader = start(read)
    task.run(8, lambda call: (barrier.wait(60), barrier.wait(60)))
    reader.join(60)
    assert (reader.exitcode, task.statuses()) == (0, ["ok"] * 8)


@pytest.mark.parametrize("task", ["rank"], indirect=True)
def test_the_main_file_alone_has_what_was_told(task, exit_code, tmp_path):
    def tell_and_die():
        study = task.study()
        with closing(sqlite3.connect(task.path)) as idle:  # keeps the log from being folded in
            idle.execute("SELECT * FROM settings").fetchall()
            study.tell(study.ask(), 1.5)
            die()

    exit_code(tell_and_die)
    assert task.path.with_name("study.krigo-wal").exists()
    copy = shutil.copy(task.path, tmp_path / "copy.krigo")
    assert kg.load(copy).trials["value"].tolist() == [1.5]


@pytest.mark.parametrize("room", [1000, 40_000, 50_001, 70_123])
@pytest.mark.parametrize("task", ["rank"], indirect=True)
def test_a_full_disk_keeps_every_acknowledged_result(task, forking, exit_code, room):
    def fill():
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
        with pytest.raises(StorageError, match="disk"):
            tell_all()

    def tell_all():
        for trial in trials:
            study.tell(trial, {"value": 1.0, "log": "x" * 15_000})
            told.value += 1

    study, told = task.study(), forking.RawValue("i")
    trials = study.ask(10)
    assert exit_code(fill) == 0
    assert task.statuses() == ["ok"] * told.value + ["pending"] * (10 - told.value)
    study.tell(trials[-1], 2.0)
    assert task.statuses()[-1] == "ok"


@pytest.mark.parametrize("task", ["rank"], indirect=True)
def test_a_run_on_a_full_disk_shows_the_result_that_it_could_not_keep(task, exit_code):
    def fill(call):
        import resource

        if call == 3:
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    def run():
        with pytest.raises(kg.TrialError, match=r"disk.*not saved.*'id': 2.*'value'"):
            task.run(8, fill)

    assert exit_code(run) == 0
    assert task.statuses() == ["ok", "ok", "pending"]
    task.run(8)
    assert task.statuses() == ["ok"] * 8


def test_no_model_works_inside_a_transaction(task):
    def mean(x):
        if not looks or looks[-1] != task.calls:
            with closing(sqlite3.connect(task.path, timeout=0)) as other:
                other.execute("BEGIN IMMEDIATE")
            looks.append(task.calls)
        return 0.0

    task.study()
    looks, option = [], "models" if task.kind == "rank" else "model"
    task.run(10, goal=task.goal(**{option: kg.GP(mean=mean)}))
    assert {6, 8} <= set(looks)
