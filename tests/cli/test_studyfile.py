import re

import pytest
from typer.testing import CliRunner

import krigo as kg
from krigo.cli import app
from krigo.cli.studyfile import read_study_file

X = "\n[variables]\nx = { low = 0, high = 1 }\n"
LAB = 'goal = "minimize"\n'
RUN = LAB + "budget = 3\n"
ECHO = RUN + 'command = ["echo", "{x}"]\n'


@pytest.mark.parametrize("goal", ["minimize", "maximize", "rank"])
def test_init_writes_a_file_that_holds_with_every_setting_switched_on(tmp_path, goal):
    assert CliRunner().invoke(app, ["init", "--goal", goal]).exit_code == 0
    path = tmp_path / "study.toml"
    file = read_study_file(path)
    assert (file.goal.identity["kind"], file.settings.command is None) == (goal, False)

    path.write_text(re.sub(r"(?m)^# (?=\w+ = |\[)", "", path.read_text()))
    file = read_study_file(path)
    assert file.space.variables["cells"] == kg.Integer(10, 500, log=True)
    assert file.space.variables["gap"] == kg.Real(0.5, 4.0, step=0.25)
    assert file.space.variables["blend"].when == {"model": ["k-omega"]}
    assert file.space.constraints == (kg.Linear({"angle": 1, "gap": 2}, high=16),)
    assert file.goal.objective == "drag"
    assert file.goal.paired if goal == "rank" else file.goal.limits == {"stress": (None, 250)}


@pytest.mark.parametrize("goal", ["calibrate", "explore"])
def test_init_writes_a_file_for_a_question_about_a_model(tmp_path, goal):
    assert CliRunner().invoke(app, ["init", "--goal", goal, "--lab"]).exit_code != 0
    assert CliRunner().invoke(app, ["init", "--goal", goal]).exit_code == 0
    (tmp_path / "measured.csv").write_text("day,cases\n1,3\n2,8\n3,20\n4,31\n")
    path = tmp_path / "study.toml"
    assert read_study_file(path).goal.identity["kind"] == goal
    path.write_text(re.sub(r"(?m)^# (?=\w+ = |\[)", "", path.read_text()))
    assert read_study_file(path).space.distributed.any()


def test_measures_and_levels_reach_the_goal(tmp_path):
    further = "[measures]\nvalue = { cvar = 0.9 }\n"
    further += "[fidelity]\nn = { levels = [8, 64], costs = [0, 2] }"
    (path := tmp_path / "study.toml").write_text(LAB + X + further)
    goal = read_study_file(path).goal
    assert (goal.measures, goal.fidelity) == ({"value": kg.CVaR(0.9)}, {"n": {8: 0, 64: 2}})


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "study.toml").write_text("mine")
    result = CliRunner().invoke(app, ["init"])
    assert (result.exit_code, (tmp_path / "study.toml").read_text()) == (2, "mine")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LAB + X + "[measures]\nvalue = {}", "give either `quantile` or `cvar`"),
        (LAB + X + "[fidelity]\nn = { levels = [1, 2], costs = [1] }", "one of the `costs` for"),
        (LAB + "budjet = 3" + X, "budjet: unknown key; did you mean budget?"),
        (LAB + "time_limit = 3" + X, "time_limit: it needs a `command`"),
        (LAB + X + "budget = 3", "variables.budget: this key belongs at the top"),
        (LAB + X + "workers = [1, 8]", "variables.workers: it should be a table"),
        (LAB + X + "y = { min = 0, high = 1 }", "variables.y.min: unknown key; did you mean low?"),
        (LAB + X + "y = [0, 1]", "variables.y: it should be a table, but is [0, 1]; for example"),
        (LAB + X + "y = { low = 0 }", "variables.y: give both `low` and `high`"),
        (LAB + X + "y = { choices = [1], log = true }", "`log` does not go with `choices`"),
        (LAB + X + "y = { low = 2, high = 1 }", "variable 'y': the bounds are reversed"),
        (LAB + X + 'y = { low = 0, high = 1, type = "int" }', "'real' or 'integer'"),
        (LAB + X + "y = { choices = [2020-01-01] }", "choices (item 1): a choice is text"),
        (LAB + X + "[[constraints]]\nhigh = 1", "constraints (item 1): give `coefficients`"),
        (LAB + X + "[limits]\nx = { high = 1 }", "an output cannot be named 'x'"),
        (LAB + 'budget = "3"' + X, 'budget: it should be a whole number, but is "3"'),
        (LAB + "maximize = true" + X, 'maximize: it does not go with goal = "minimize"'),
        (LAB + "workers = 2" + X, "workers: it needs a `command`"),
        (LAB + 'command = ["echo"]' + X, "budget: a study with a command needs one"),
        (LAB + X, "`krigo ask`"),
        ("goal = minimize", "line 1"),
        ('goal = "minimise"' + X, "'calibrate' or 'explore'"),
        ('goal = "rank"' + X, "alternatives: a ranking needs them"),
        (RUN + 'command = "echo {x}"' + X, "command: it should be a list"),
        (RUN + 'command = ["echo {x}"]' + X, '["echo", "{x}"]'),
        (RUN + 'command = ["./absent"]' + X, "'./absent' was not found"),
        (RUN + 'command = ["./s.toml"]' + X, "chmod +x"),
        (RUN + 'command = ["echo", "{X}"]' + X, "{X} is not a variable; did you mean x?"),
        (RUN + 'command = ["echo", "{x}", ">", "out"]' + X, "needs a shell"),
        (RUN + 'command = ["sbatch", "--parsable", "job"]\nresult = "r"' + X, "job id"),
        (RUN + 'command = ["sbatch", "--wait", "job"]' + X, "job id"),
        (RUN + 'command = ["sh", "-c", "cd a; /bin/sbatch job"]' + X, "job id"),
        (ECHO + 'templates = ["absent"]' + X, "templates: there is no file"),
        (ECHO + 'result = "../result.json"' + X, "result: it must be a file"),
        (ECHO + "timeout = 0" + X, "timeout: it should be greater than 0"),
    ],
)
def test_a_mistake_is_named_before_anything_is_made(tmp_path, text, message):
    (tmp_path / "s.toml").write_text(text)
    result = CliRunner().invoke(app, ["run", "s.toml"])
    assert result.exit_code == 2
    assert result.stderr.startswith("Error: s.toml")
    assert message in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["s.toml"]


@pytest.mark.parametrize("name", ["s.toml", "s.krigo", "absent.toml"])
@pytest.mark.parametrize("command", ["show", "export"])
def test_reading_creates_nothing(tmp_path, command, name):
    (tmp_path / "s.toml").write_text(ECHO + X)
    result = CliRunner().invoke(app, [command, name])
    assert (result.exit_code, name in result.stderr) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == ["s.toml"]
