import io
import json
import math
import sys
from contextlib import suppress
from types import SimpleNamespace

import pandas as pd
import psutil
import pytest
from typer.testing import CliRunner

import krigo as kg
from krigo.cli import app
from krigo.cli.programs.output import NoResult, printed_result

X = "x = { low = 0, high = 1 }"
RANK = {"goal": "rank", "alternatives": ["a", "b/c"], "budget": 12, "replicates": 2}


@pytest.fixture
def home(tmp_path):
    (tmp_path / "my wing").mkdir()
    return tmp_path / "my wing"


def write(home, script, *arguments, tables=X, **settings):
    (home / "my solver").write_text(f"#!/bin/sh\n{script}\n")
    (home / "my solver").chmod(0o755)
    command = ["./my solver", *arguments]
    settings = {"goal": "minimize", "budget": 2, "seed": 0, "command": command} | settings
    lines = [f"{key} = {json.dumps(value)}" for key, value in settings.items()]
    (home / "s.toml").write_text("\n".join([*lines, "[variables]", tables]))


def krigo(command, *arguments, code=0):
    result = CliRunner().invoke(app, [command, "my wing/s.toml", *arguments])
    assert result.exit_code == code, (result.output, result.exception)
    return result


def trials(home):
    return kg.load(home / "s.krigo").trials


@pytest.mark.parametrize(
    ("printed", "value"),
    [
        (b"step 1\n 1.5D-03 \r\n\n", 0.0015),
        (b"0.15-102", 0.15e-102),
        (b"\xff\n50%\r-.5e+1", -5),
        (b"-Infinity", -math.inf),
        (b'{"value": [1, 2]}\n', {"value": [1, 2]}),
    ],
)
def test_the_last_line_is_the_result(tmp_path, printed, value):
    (tmp_path / "log").write_bytes(printed)
    assert printed_result(tmp_path / "log") == value


@pytest.mark.parametrize("printed", ["", "\n", "Submitted batch job 7", "1\ndone", "1,5", "true"])
def test_no_other_line_is_a_result(tmp_path, printed):
    (tmp_path / "log").write_text(printed)
    with pytest.raises(NoResult):
        printed_result(tmp_path / "log")


@pytest.mark.parametrize("goal", ["minimize", "maximize"])
def test_a_run_equals_the_same_study_in_python(home, goal):
    write(home, 'echo "$1"', "{x}", goal=goal, budget=5)
    status = json.loads(krigo("run", "--json").stdout)
    best = getattr(kg, goal)(lambda x: x, {"x": (0, 1)}, budget=5, seed=0)
    assert trials(home)["x"].tolist() == best.trials["x"].tolist()
    assert (status["params"], status["value"]) == (best.params, best.value)
    assert json.loads(krigo("show", "--json").stdout) == status


def test_only_declared_names_are_filled_in(home):
    (home / "mesh.dat").write_text("7")
    (home / "in.txt").write_bytes(b'{"x": {x}} ${HOME} ${x} {other} \xe9 {flow rate}|{off}|\r\n')
    tables = X + '\n"flow rate" = { choices = ["$(a) {x}"] }\non = { choices = [true, false] }'
    tables += "\noff = { low = 0, high = 1, when = { on = [true] } }"
    script = 'cp "$1" seen; echo "$3"; cat "$2"'
    arguments = "in.txt", "mesh.dat", "{seed} {on} *"
    write(home, script, *arguments, tables=tables, templates=["in.txt"], budget=3)
    krigo("run")

    assert set(trials(home)["on"]) == {True, False}
    for trial in trials(home).to_dict("records"):
        folder = home / "s.trials" / f"{trial['id']:04d}"
        x, off = trial["x"], trial["off"] if trial["on"] else ""
        expected = f'{{"x": {x}}} ${{HOME}} ${{x}} {{other}} é $(a) {{x}}|{off}|\r\n'
        assert (folder / "seen").read_bytes() == expected.encode("latin-1")
        assert (folder / "stdout.log").read_text() == f"{trial['seed']} {trial['on']} *\n7".lower()
        assert json.loads((folder / "params.json").read_text()).items() <= trial.items()


@pytest.mark.parametrize(
    ("script", "settings", "reason"),
    [
        ("echo 1; echo diverged >&2; exit 3", {}, "exit code 3: diverged"),
        ("echo 1; kill -s KILL $$", {}, "signal 9"),
        ("echo done", {}, "not a number or a JSON object: 'done'"),
        ("echo NaN", {}, "value is nan"),
        ("echo 4711", {"result": "out.json"}, "it wrote no out.json"),
    ],
)
def test_a_failure_keeps_its_reason_and_the_run_goes_on(home, script, settings, reason):
    write(home, script, **settings)
    status = json.loads(krigo("run", "--json", code=1).stdout)
    assert (status["trials"]["failed"], status["params"], status["value"]) == (2, None, None)
    assert reason in krigo("show").stdout
    assert reason in krigo("run", "--dry-run", code=1).stdout


def test_a_dry_run_shows_what_was_read_and_records_nothing(home):
    script = 'echo meshing; echo \'{\n"drag": 2.5, "mesh": "fine"}\' > out.json'
    write(home, script, "{x}", objective="drag", result="out.json")
    printed = krigo("run", "--dry-run").stdout
    for part in ("my solver' 0.", "meshing", "drag = 2.5", "mesh = fine"):
        assert part in printed
    (account,) = json.loads(krigo("run", "--dry-run", "--json").stdout)
    assert account["outputs"] == {"drag": 2.5, "mesh": "fine"}
    assert not (home / "s.krigo").exists()


def test_a_retry_code_runs_the_trial_again_in_a_clean_folder(home):
    script = "[ -e ../licence ] || { touch ../licence stale; exit 75; }; [ ! -e stale ] && echo 1"
    write(home, script, retry_codes=[75], retry_wait=0)
    krigo("run")
    assert trials(home)["status"].tolist() == ["ok", "ok"]
    assert (home / "s.trials/0000.earlier-1/stale").exists()


@pytest.mark.parametrize(
    ("script", "settings", "message"),
    [("echo '{\"drag\": 1}'", {}, "without 'value'"), ("exit 3", RANK, "exit code 3")],
)
def test_a_stopped_run_goes_on_once_the_program_is_fixed(home, script, settings, message):
    write(home, script, **settings)
    assert message in krigo("run", code=1).stderr
    assert json.loads(krigo("show", "--json").stdout)["trials"]["pending"] == 1
    assert "pending" in krigo("export").stdout
    write(home, "echo 1", **settings)
    krigo("run")
    assert set(trials(home)["status"]) == {"ok"}


def test_a_new_study_does_not_collect_from_a_deleted_one(home):
    for value in (1, 2):
        (home / "s.krigo").unlink(missing_ok=True)
        write(home, f"echo {value}")
        krigo("run")
        assert trials(home)["value"].tolist() == [value, value]


@pytest.mark.parametrize("paired", [False, True])
def test_each_sample_of_a_ranking_has_the_seed_that_a_function_would_get(home, paired):
    write(home, 'echo "$1"', "{seed}", paired=paired, **RANK)
    krigo("run")
    functions = dict.fromkeys(RANK["alternatives"], lambda x, seed: seed)
    twin = kg.rank(functions, {"x": (0, 1)}, budget=12, replicates=2, paired=paired, seed=0)
    columns = ["x", "alternative", "value", "sd"]
    pd.testing.assert_frame_equal(trials(home)[columns], twin.trials[columns])
    assert len(list(home.rglob("stdout.log"))) == 12


def test_a_ranking_in_lists_and_its_predictions(home):
    script = '[ "$1" = a ] && v=$2 || v=0.5; echo "{\\"value\\": [$v, $v], \\"n\\": [$3, $3]}"'
    write(home, script, "{alternative}", "{x}", "{replicates}", **RANK | {"budget": 20})
    assert json.loads(krigo("run", "--json", "--workers", "2").stdout)["samples"] == 20
    assert len(list(home.rglob("stdout.log"))) == 10
    assert set(trials(home)["n"]) == {2}

    (home / "in.csv").write_text("x\n0.1\n0.9\n")
    rows = json.loads(krigo("predict", "my wing/in.csv", "--json").stdout)
    assert [row["best"] for row in rows] == ["a", "b/c"]
    assert [row["a mean"] for row in rows] == pytest.approx([0.1, 0.9], abs=0.1)


def test_reading_leaves_the_study_and_the_inputs_as_they_are(home):
    script = 'echo "{\\"value\\": $1, \\"load\\": $1}"'
    write(home, script, "{x}", tables=X + "\n[limits]\nload = { low = 0.5 }", budget=6)
    krigo("run")
    before = (home / "s.krigo").read_bytes()
    (home / "s.toml").write_text("half edited")
    (home / "in.csv").write_text("case,x\nslack,0.2\ntaut,0.8\n")
    assert "settings that the study last ran with" in krigo("show").stderr

    table = pd.read_csv(io.StringIO(krigo("predict", "my wing/in.csv").stdout))
    assert table["case"].tolist() == ["slack", "taut"]
    assert table["mean"].tolist() == pytest.approx([0.2, 0.8], abs=0.1)
    assert table["feasible"].round().tolist() == [0, 1]
    krigo("export", "-o", "trials.csv")
    assert pd.read_csv("trials.csv")["load"].tolist() == pytest.approx(trials(home)["x"].tolist())
    krigo("export", "-o", "my wing/s.krigo", code=2)
    krigo("predict", "my wing/in.csv", "-o", "my wing/in.csv", code=2)
    assert (home / "s.krigo").read_bytes() == before


def test_a_changed_command_stops_the_run_until_the_old_results_are_settled(home):
    write(home, 'echo "$2"', "{x}", "1")
    krigo("run")
    write(home, 'echo "$2"', "{x}", "2", budget=3)
    assert "has changed since 2 trials were run" in krigo("run", code=2).output
    krigo("run", "--earlier", "keep")
    krigo("run")
    assert trials(home)["value"].tolist() == [1, 1, 2]
    write(home, 'echo "$2"', "{x}", "3", budget=3)
    krigo("run", "--earlier", "withdraw")
    assert trials(home).query("status == 'ok'")["value"].tolist() == [3, 3, 3]


def test_an_outage_stops_the_run_and_costs_no_budget(home):
    script = 'echo >> ../calls; [ "$(wc -l < ../calls)" -le 3 ] && echo "$1"'
    write(home, script, "{x}", budget=30)
    assert "so did a repeat of trial 2" in krigo("run", code=1).output
    assert trials(home)["status"].tolist() == ["ok"] * 3 + ["withdrawn"] * 5


def test_a_program_that_is_told_to_end_is_run_again(home):
    script = '[ -e ../once ] && echo "$1" && exit; touch ../once; kill -s TERM $$'
    write(home, script, "{x}", retry_wait=0)
    krigo("run")
    assert trials(home)["status"].tolist() == ["ok", "ok"]


def test_a_program_that_is_told_to_end_twice_has_failed(home):
    write(home, "echo >> ../calls; exit 143", budget=1, retry_wait=0)
    krigo("run", code=1)
    assert trials(home)["status"].tolist() == ["failed"]
    assert (home / "s.trials/calls").read_text() == "\n" * 2


def test_a_program_may_delete_its_logs(home):
    write(home, "rm -f stderr.log; echo 1", budget=1)
    krigo("run")
    assert trials(home)["status"].tolist() == ["ok"]


CANCELLED = "slurmstepd: error: *** STEP 2.0 ON n1 CANCELLED AT 2027-01-03T01:30:12 DUE TO"


@pytest.mark.parametrize(
    ("notice", "code", "status", "calls"),
    [
        (f"{CANCELLED} TIME LIMIT ***", 143, "failed", 1),
        (f"{CANCELLED} TIME LIMIT ***", 0, "failed", 1),
        (f"{CANCELLED} PREEMPTION ***", 143, "ok", 3),
        ("srun: error: Node failure on n1", 0, "ok", 3),
    ],
)
def test_slurms_notice_says_whose_fault_it_was(home, notice, code, status, calls):
    ending = f'echo "{notice}" >&2; echo "srun: Job step aborted" >&2; exit {code}'
    script = f'echo 1; echo >> ../calls; [ "$(wc -l < ../calls)" = 3 ] && exit; {ending}'
    write(home, script, budget=1, retry_wait=0)
    krigo("run", code=int(status == "failed"))
    assert trials(home)["status"].tolist() == [status]
    assert (home / "s.trials/calls").read_text() == "\n" * calls


def test_a_study_may_be_linked_to_a_local_disk_from_a_folder_without_flock(
    home, tmp_path, monkeypatch
):
    def flock(*_):
        raise OSError(524, "as on Cray's DVS")

    monkeypatch.setattr("fcntl.flock", flock)
    (tmp_path / "local").mkdir()
    (home / "s.krigo").symlink_to(tmp_path / "local/s.krigo")
    write(home, 'ls ../.. > seen; echo "$0" > program; echo 1', budget=1)
    krigo("run")
    assert kg.load(tmp_path / "local/s.krigo").trials["status"].tolist() == ["ok"]
    assert (home / "s.trials/0000/program").read_text().strip() == str(home / "my solver")
    assert "s.krigo-" not in (home / "s.trials/0000/seen").read_text()


def test_processes_that_a_program_leaves_behind_end(home):
    write(
        home, "sleep 600 & echo $! > child; setsid sleep 600 & echo $! >> child; echo 1", budget=1
    )
    krigo("run")
    for pid in (home / "s.trials/0000/child").read_text().split():
        with suppress(psutil.NoSuchProcess):
            assert psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE


def test_programs_are_given_the_place_that_a_linked_folder_leads_to(home, tmp_path):
    (tmp_path / "shared").mkdir()
    (home / "s.trials").symlink_to(tmp_path / "shared")
    write(home, 'echo "$1" > seen; echo 1', "{trial_dir}", budget=1)
    krigo("run")
    assert (tmp_path / "shared/0000/seen").read_text().strip() == str(tmp_path / "shared/0000")


def test_another_system_is_refused_by_name(home, monkeypatch):
    write(home, "echo 1")
    monkeypatch.setattr(sys.modules["krigo.cli.run"], "os", SimpleNamespace(name="nt"))
    assert "needs a POSIX system" in krigo("run", code=2).output


def test_progress_names_each_output_and_no_empty_point(home):
    write(home, "echo 1", tables="", goal="rank", alternatives=["a", "b"], budget=4)
    assert "] trial 0: a = 1 (" in krigo("run").stderr
    (home / "s.krigo").unlink()
    script = """echo '{"value": [1, 1], "late": [0, 0]}'"""
    tables = X + "\n[limits]\nlate = { high = 1 }"
    write(home, script, "{replicates}", tables=tables, paired=True, **RANK)
    assert ": a value = 1, b/c value = 1, a late = 0, b/c late = 0 (" in krigo("run").stderr
