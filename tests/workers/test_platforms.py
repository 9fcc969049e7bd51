"""What other systems and later Pythons need, against stand-ins that follow their manuals."""

import os
import pickle
import subprocess
import sys
from dataclasses import dataclass
from functools import wraps
from multiprocessing import Pipe, connection
from types import SimpleNamespace

import pytest

import krigo as kg
from krigo.execution import processes
from krigo.execution.pool import PickledFunction, Unsendable
from krigo.gp import threads


def test_more_pipes_are_heard_than_windows_can_wait_on(monkeypatch):
    def wait(pipes, timeout, wait=connection.wait):
        assert len(pipes) <= 63
        return wait(pipes, timeout)

    monkeypatch.setattr(processes, "_MOST_PIPES", 60)
    monkeypatch.setattr(connection, "wait", wait)
    ours, theirs = zip(*(Pipe() for _ in range(130)), strict=True)
    for number in (0, 60, 129):
        theirs[number].send(None)
    assert processes._readable(list(ours), 60) == [ours[0], ours[60], ours[129]]


def test_without_process_groups_a_worker_and_its_program_end_with_the_runner(until, gone):
    worker = """
import os, subprocess, sys
from krigo.execution.processes import start_guard
guard, program = start_guard(int(sys.argv[1])), subprocess.Popen(["sleep", "300"])
print(os.getpid(), guard.pid, program.pid, flush=True)
program.wait()
"""
    with subprocess.Popen(["sleep", "300"]) as runner:
        command = [sys.executable, "-c", worker, str(runner.pid)]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            family = list(map(int, process.stdout.readline().split()))
            were_gone = list(map(gone, family))
            runner.kill()
            runner.wait()
            until(lambda: all(map(gone, family)))
    assert were_gone == [False] * 3


def test_accelerate_has_one_thread_for_models_and_its_own_setting_for_the_function(monkeypatch):
    settings, seen = [0], []
    library = SimpleNamespace(
        BLASGetThreading=lambda: settings[-1], BLASSetThreading=settings.append
    )
    monkeypatch.setattr(threads, "_accelerate", lambda: library)
    kg.minimize(lambda x: seen.append(settings[-1]) or x, {"x": (0.0, 1.0)}, budget=3)
    assert 1 in settings
    assert [*seen, settings[-1]] == [0] * 4


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are evaluated at once")
def test_workers_take_annotations_that_are_not_imported():
    @dataclass
    class Wing:
        span: Length = 2  # noqa: F821

        def lift(self, x: Angle) -> Force:  # noqa: F821
            return self.span * x

    def lift(x: Angle, depth=1, *, sign=-1) -> Force:  # noqa: F821
        return lift(x, 0) if depth else sign * Wing().lift(x)

    @wraps(lift)
    def logged(x):
        return {"value": lift(x), "pid": os.getpid()}

    trials = kg.minimize(logged, {"x": (0.0, 1.0)}, budget=2, timeout=300).trials
    assert trials["value"].tolist() == (-2 * trials["x"]).tolist()
    assert os.getpid() not in set(trials["pid"])


def test_open_files_are_blamed_only_where_they_may_be_the_cause():
    class Odd:
        def __reduce__(self):
            raise KeyError("mesh")

    with pytest.raises(Unsendable, match=r"KeyError\('mesh'\)\)$"):
        pickle.dumps(PickledFunction(Odd()))
