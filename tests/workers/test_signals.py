"""A user's script, with no `__main__` guard, stopped from outside."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

import krigo as kg

SCRIPT = """
import ctypes, os, pathlib, subprocess, sys
import krigo as kg

task, workers = sys.argv[1], int(sys.argv[2])

def function(x):
    with open("calls", "a") as calls:
        print(file=calls)
    if os.path.getsize("calls") > 4:
        if workers > 1:
            subprocess.Popen(["sleep", "3600"])
        pathlib.Path(f"stuck-{os.getpid()}").touch()
        while True:
            ctypes.PyDLL(None).sleep(3600 if workers > 1 else 0)  # holds the interpreter's lock
    print("ran\\n", end="")  # in one write, or two workers may interleave
    return x

space, options = {"x": (0.0, 1.0)}, dict(budget=12, seed=0, path="s.krigo", workers=workers)
if task == "rank":
    simulators = {"a": function, "b": lambda x: function(1 - x)}
    result = kg.rank(simulators, space, replicates=1, **options)
else:
    result = kg.minimize(lambda x: function(x), space, **options)
print(result.stop_reason, (result.trials["status"] == "ok").sum())
"""


@contextmanager
def script(folder, task, workers):
    (folder / "script.py").write_text(SCRIPT)
    with subprocess.Popen(
        [sys.executable, "script.py", task, str(workers)],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("task", "workers", "number"),
    [
        ("minimize", 1, signal.SIGINT),
        ("rank", 1, signal.SIGTERM),
        ("rank", 2, signal.SIGINT),
        ("minimize", 2, signal.SIGTERM),
        ("rank", 2, signal.SIGKILL),
    ],
)
def test_a_signal_loses_no_result_and_leaves_no_orphan(
    run, task, workers, number, tmp_path, until, gone
):
    with script(tmp_path, task, workers) as process:
        until(lambda: len(list(tmp_path.glob("stuck-*"))) == workers)
        family = [child.pid for child in psutil.Process(process.pid).children(recursive=True)]
        (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
        out, errors = process.communicate(timeout=120)
    until(lambda: all(map(gone, family)))

    before = kg.load(tmp_path / "s.krigo").trials.query("status == 'ok'")
    # Two calls at once may both count themselves as the fifth.
    assert len(before) >= 5 - workers
    if number == signal.SIGINT:
        assert out.splitlines() == ["ran"] * len(before) + [f"interrupted {len(before)}"]
        assert errors == "Interrupted. The results so far are kept.\n"
    else:
        assert (process.returncode, errors) == (-number, "")

    after = run(lambda x, seed: x + 10, 12, path=tmp_path / "s.krigo").trials
    assert after["status"].tolist() == ["ok"] * 12
    assert after.query("value < 10")["id"].tolist() == before["id"].tolist()


def test_ctrl_c_while_workers_start_is_as_clean(tmp_path, until):
    with script(tmp_path, "minimize", 2) as process:
        until(lambda: len(psutil.Process(process.pid).children()) >= 4)  # two are loky's helpers
        os.killpg(process.pid, signal.SIGINT)
        out, errors = process.communicate(timeout=120)
    assert "interrupted" in out
    assert errors == "Interrupted. The results so far are kept.\n"


def test_a_short_soak():
    soak, root = [sys.executable, "-m", "benchmarks.running.soak", "4"], Path(__file__).parents[2]
    done = subprocess.run(soak, cwd=root, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert [row.split(" | ")[2] for row in done.stdout.splitlines()[2:]] == ["1"] * 4
