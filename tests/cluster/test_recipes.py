"""The manual's recipes on a real Slurm, which `make test-slurm` starts."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import krigo as kg
from krigo.cli import app

DOCS = Path(__file__).parents[2] / "docs"
# Only .ci/slurm sets this, so no test can reach somebody's real cluster.
LOCAL = os.environ.get("KRIGO_TEST_LOCAL_DISK")
pytestmark = pytest.mark.skipif(not LOCAL, reason="run `make test-slurm`")


def recipe(page, word, changes=()):
    """The block of code that has this word, scaled down."""
    blocks = re.findall(r"^```\w+\n(.*?)^```", (DOCS / page).read_text("utf-8"), re.S | re.M)
    (block,) = (block for block in blocks if word in block)
    for old, new in dict(changes).items():
        assert old in block
        block = block.replace(old, new)
    return block


@pytest.fixture(autouse=True)
def _in_a_shared_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_program(word, name, script, budget):
    link = recipe("command-line.md", "ln -s", {"/var/tmp/": f"{LOCAL}/{Path.cwd().name}-"})
    subprocess.run(link, shell=True, check=True)
    Path(name).write_text(f"#!/bin/sh\n{script}\n")
    Path(name).chmod(0o755)
    Path("wing.toml").write_text(
        f'goal = "minimize"\nbudget = {budget}\nretry_wait = 1\n{recipe("command-line.md", word)}'
        "[variables]\nangle = { low = 0.0, high = 15.0 }"
    )
    result = CliRunner().invoke(app, ["run", "wing.toml"])
    assert result.exit_code == 0, result.output
    return kg.load("wing.krigo").trials


def starts():
    return sorted(Path("wing.trials/starts").read_text().split())


# Of the eight tasks, the first speaks.
FIRST_TASK = '[ "$SLURM_PROCID" = 0 ] || exit 0; trial=${PWD##*/}; echo "$trial" >> ../starts'


def test_srun_runs_each_trial_once_and_one_that_reaches_its_time_has_failed():
    script = f"""{FIRST_TASK}
[ "$trial" = 0002 ] && scontrol update JobId="$SLURM_JOB_ID" EndTime=now+2 && exec sleep 300
echo "$2"
"""
    trials = run_program('"srun"', "solver", script, 5)
    assert trials["status"].tolist() == ["ok", "ok", "failed", "ok", "ok"]
    assert "time limit" in trials["error"][2]
    assert trials["value"].drop(2).tolist() == trials["angle"].drop(2).tolist()
    assert starts() == [f"000{number}" for number in range(5)]


def test_srun_runs_a_trial_again_when_its_node_fails():
    node = 'scontrol update NodeName="$SLURMD_NODENAME"'
    script = f"""{FIRST_TASK}
if mkdir ../failed; then
    trap "" TERM; echo 999; {node} State=down Reason=test; {node} State=resume; exit
fi
echo "$2"
"""
    trials = run_program('"srun"', "solver", script, 1)
    assert trials["value"].tolist() == trials["angle"].tolist()
    assert starts() == ["0000"] * 2


def test_sbatch():
    trials = run_program('"sbatch"', "job.sh", 'echo "$1" > result.json', 1)
    assert trials["value"].tolist() == trials["angle"].tolist()


def run_script(train, block):
    """What it logged. Each trial's value must be its x."""
    Path("script.py").write_text(
        f"import os, subprocess, time\nimport krigo as kg\nspace = {{'x': (0.0, 1.0)}}\n"
        f"{train}\n{block}"
    )
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    study = kg.load("wing.krigo")
    assert study.trials["status"].tolist() == ["ok"] * study.budget
    assert study.trials["value"].tolist() == study.trials["x"].tolist()
    assert study.superseded.empty
    return done.stderr


def test_dask_lets_a_trial_hold_the_interpreters_lock(monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL", "1s")  # it allows 5 at least
    train = """
def train(x):
    import ctypes
    os.close(os.open("started", os.O_CREAT | os.O_EXCL))
    ctypes.PyDLL(None).sleep(8)
    return x
"""
    changes = {"workers=4": "workers=1", "budget=200": "budget=1, path='wing.krigo'"}
    run_script(train, recipe("running.md", "n_workers", changes))


def jobqueue(**changes):
    changes |= {"=64": "=2", "budget=1000": "budget=8", '"ib0"': '"lo"'}
    return recipe("running.md", "SLURMCluster", changes)


def test_jobqueue_survives_the_loss_of_all_its_jobs():
    train = """
def train(x):
    with open("calls", "a") as calls:
        print(os.environ["SLURM_JOB_ID"], file=calls, flush=True)
    if len(open("calls").readlines()) >= 4 and not os.path.exists("lost"):
        open("lost", "w").close()
        subprocess.run(["scancel", "--name", "dask-worker"])
        time.sleep(300)
    return x
"""
    assert "Waiting for workers" in run_script(train, jobqueue())
    jobs = Path("calls").read_text().split()
    assert jobs[-1] not in jobs[:4]
    assert 9 <= len(jobs) <= 10  # only what was running is run again


def test_jobqueue_replaces_workers_at_the_end_of_their_lifetime():
    train = """
def train(x):
    if int(os.environ["SLURM_JOB_ID"]) <= int(open("last").read()) + 2:
        time.sleep(300)  # on the first two workers
    return x

subprocess.run("srun printenv SLURM_JOB_ID > last", shell=True, check=True)
"""
    run_script(train, jobqueue(**{"230m": "15s", "4m": "1s"}))
