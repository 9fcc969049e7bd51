"""The installed command, with real programs and real signals."""

import io
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from typer.testing import CliRunner

import krigo as kg
from krigo.cli import app

KRIGO = Path(sys.executable).with_name("krigo")
CIRCUIT = Path(__file__).parents[2] / "examples" / "circuit"

# Until its gate opens, the solver waits with one child in its group and one that has detached.
SOLVER = """\
import os, subprocess, sys, time
from pathlib import Path

number = sys.argv[1]
with open("../../starts", "a") as starts:
    starts.write(number + "\\n")
print("meshing", flush=True)
gate, end = Path(f"../../gate{number}"), time.monotonic() + 120
if not gate.exists():
    child = subprocess.Popen(["sleep", "120"])
    detach = ["sh", "-c", "sleep 120 >/dev/null & echo $!"]
    daemon = int(subprocess.check_output(detach, start_new_session=True))
    Path("draft").write_text(f"{os.getpid()} {child.pid} {daemon}")
    Path("draft").rename("pids")
    while not gate.exists() and time.monotonic() < end:
        time.sleep(0.02)
    child.kill()
    os.kill(daemon, 9)
print(number)
"""


@pytest.fixture
def start():
    Path("solver.py").write_text(SOLVER)
    runs = []

    def start(settings):
        write(settings)
        runs.append(subprocess.Popen([KRIGO, "run", "s.toml"], start_new_session=True))
        return runs[-1]

    yield start
    for number in range(2):
        Path(f"gate{number}").touch()
    for run in runs:
        run.kill()
        run.wait()


def write(settings):
    command = json.dumps([sys.executable, "-S", "solver.py", "{id}"])
    variables = "[variables]\nx = { low = 0, high = 1 }"
    Path("s.toml").write_text(f'goal = "minimize"\ncommand = {command}\n{settings}\n{variables}')


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def tree(number):
    pids = Path(f"s.trials/{number:04d}/pids")
    until(pids.exists)
    return [int(pid) for pid in pids.read_text().split()]


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def show():
    return json.loads(CliRunner().invoke(app, ["show", "s.toml", "--json"]).stdout)


def run_beside(action, then_open):
    """Run the study in this process, while a thread acts and then opens a gate."""
    with ThreadPoolExecutor(1) as thread:
        acting = thread.submit(action)
        acting.add_done_callback(lambda _: Path(then_open).touch())
        result = CliRunner().invoke(app, ["run", "s.toml"])
    acting.result()
    assert result.exit_code == 0, result.output


def starts():
    return sorted(map(int, Path("starts").read_text().split()))


@pytest.mark.usefixtures("start")
def test_a_timeout_ends_the_tree_keeps_the_logs_and_goes_on():
    write("budget = 2\ntimeout = 2")
    Path("gate1").touch()
    assert CliRunner().invoke(app, ["run", "s.toml"]).exit_code == 0
    until(lambda: not any(map(is_alive, tree(0))))
    assert Path("s.trials/0000/stdout.log").read_text() == "meshing\n"
    assert "time limit" in show()["failures"][0]["error"]
    assert show()["value"] == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_ends_the_tree_and_the_trial_is_run_again(start, number):
    run, pids = start("budget = 1"), tree(0)
    os.killpg(run.pid, number)
    assert run.wait(60) == 130
    assert not any(map(is_alive, pids))
    assert Path("s.trials/0000/stdout.log").read_text() == "meshing\n"
    assert show()["trials"]["pending"] == 1

    Path("gate0").touch()
    assert CliRunner().invoke(app, ["run", "s.toml"]).exit_code == 0
    assert starts() == [0, 0]


def test_after_a_kill_one_trial_is_collected_and_another_waited_for(start):
    run, first, second = start("budget = 2\nworkers = 2"), tree(0), tree(1)
    assert show()["trials"]["pending"] == 2
    os.killpg(run.pid, signal.SIGKILL)
    run.wait()
    Path("gate0").touch()
    until(lambda: not is_alive(first[0]))

    def check_the_second_is_awaited():
        until(lambda: len(kg.load("s.krigo").pending) == 1)
        assert is_alive(second[0])

    run_beside(check_the_second_is_awaited, then_open="gate1")
    assert kg.load("s.krigo").trials["value"].tolist() == [0, 1]
    assert starts() == [0, 1]


@pytest.mark.usefixtures("start")
def test_a_program_that_loses_its_supervisor_is_ended_and_not_blamed():
    def kill_the_supervisor():
        program, child, daemon = tree(0)
        psutil.Process(program).parent().kill()
        until(lambda: starts() == [0, 0])
        os.kill(daemon, signal.SIGKILL)  # only the supervisor knew of it
        assert not is_alive(program)
        assert not is_alive(child)

    write("budget = 1\nretry_wait = 0")
    run_beside(kill_the_supervisor, then_open="gate0")
    assert kg.load("s.krigo").trials["status"].tolist() == ["ok"]


@pytest.mark.skipif(not shutil.which("ngspice"), reason="ngspice is not installed")
def test_the_circuit_example():
    def krigo(*arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)))
        assert result.exit_code == 0, result.output
        return result.stdout_bytes

    shutil.copytree(CIRCUIT, "a b", ignore=shutil.ignore_patterns("*.krigo*", "*.trials"))
    study = Path("a b/filter.toml")
    study.write_text(study.read_text().replace("budget = 60", "budget = 10"))
    assert b"ripple = " in krigo("run", study, "--dry-run")
    best = json.loads(krigo("run", study, "--json"))
    trials = pd.read_csv(io.BytesIO(krigo("export", study)))

    assert trials["status"].tolist() == ["ok"] * 10
    assert (trials["r1"] + trials["r2"]).max() <= 40_000
    assert best["value"] == pytest.approx(trials["leak"][trials["ripple"] <= 1].min())
    # With an ideal op-amp, 1 / H(s) = 1 + s C2 (R1 + R2) + s² R1 R2 C1 C2.
    r1, r2, c1, c2 = (trials[name].to_numpy() for name in ("r1", "r2", "c1", "c2"))
    s = 2j * np.pi * 10e3 * 1e-9  # at 10 kHz, for capacitances in nF
    ideal = -20 * np.log10(abs(1 + s * c2 * (r1 + r2) + s**2 * r1 * r2 * c1 * c2))
    assert trials["leak"].to_numpy() == pytest.approx(ideal, abs=1)
    assert len(json.loads(krigo("predict", study, "a b/stock.csv", "--json"))) == 3


@pytest.mark.skipif(not shutil.which("ngspice"), reason="ngspice is not installed")
def test_the_circuit_at_two_time_steps():
    shutil.copytree(CIRCUIT, "c", ignore=shutil.ignore_patterns("*.krigo*", "*.trials"))
    study = Path("c/step.toml")
    study.write_text(study.read_text().replace("budget = 400", "budget = 160"))
    best = json.loads(CliRunner().invoke(app, ["run", str(study), "--json"]).stdout)

    counts = kg.load("c/step.krigo").trials["timestep"].value_counts()
    assert counts["50u"] > counts["0.04u"]
    assert counts["50u"] + 20 * counts["0.04u"] <= 160
    assert best["params"]["timestep"] == "0.04u"
    assert 200 < best["value"] < 230
    rows = CliRunner().invoke(app, ["predict", str(study), "c/stock.csv", "--json"]).stdout
    assert {row["timestep"] for row in json.loads(rows)} == {"0.04u"}
