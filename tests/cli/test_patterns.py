"""Outputs in a program's plain text."""

import json

import pytest
from typer.testing import CliRunner

from krigo.cli import app
from krigo.cli.programs.output import NoResult
from krigo.cli.programs.patterns import matched_result


@pytest.fixture
def read(tmp_path):
    def read(text, pattern, samples=None):
        (path := tmp_path / "log").write_bytes(text.encode())
        return matched_result(path, {"drag": pattern, "lift": "absent"}, ["drag"], samples)

    return read


@pytest.mark.parametrize(
    ("text", "pattern", "value"),
    [
        ("Cd = 1.5D-03 N", "Cd", 1.5e-3),
        ("Cd: -0.15-102", "Cd", -0.15e-102),
        ("Cd 1.5E+03", r"Cd ([\d.]+)", 1500),
        ("Cd 3\r\nCd 2\rCd 1.\r\ndone\r\n", "^Cd", 1),
        ("\ufeffCd 7\r\n", r"^Cd (\S+)$", 7),
        ("\x1b[1mCd\x1b[0m 4", "^Cd", 4),
        ("Cd .... 12mN", r"Cd \.+", 12),
        ("total,1,5,6", "^total,.*?,(.*?),", 5),
    ],
)
def test_the_number_at_the_last_match_is_read_whole(read, text, pattern, value):
    assert read(text, pattern) == {"drag": value}


@pytest.mark.parametrize(
    ("text", "pattern", "reason"),
    [
        ("Cl 1", "Cd", "matches no line"),
        ("Cd (N) 1", "Cd (N)", "has brackets"),
        ("Cd 1\nCd *****", "Cd", "no number"),
        ("Cd info", "Cd", "no number"),
        ("Cd 1", "Cd(x)?", "no number"),
        ("Cd 1,5", "Cd", "part of a number"),
        ("Cd 1,5 N", r"Cd (\S+) N", "part of a number"),
        ("Cd -15", r"Cd.*?(\d+)", "part of a number"),
        ("Cd 15", r"Cd.*(\d+)", "part of a number"),
        ("Cd 1.5E-03", r"Cd.*(-\d+)", "part of a number"),
    ],
)
def test_a_doubtful_match_gives_no_result(read, text, pattern, reason):
    with pytest.raises(NoResult, match=reason):
        read(text, pattern)


def test_replicates_need_a_match_each(read):
    assert read("Cd 1 Cd 2\nCd 3", "Cd", 3) == {"drag": [1, 2, 3]}
    with pytest.raises(NoResult, match="each of 2 replicates, but has 3"):
        read("Cd 1 Cd 2\nCd 3", "Cd", 2)


def dry_run(folder, goal, patterns):
    (path := folder / "s.toml").write_text(
        f'{goal}\nbudget = 20\ncommand = ["echo", "Cd = 2.5D-01, Cl = 3"]\n'
        f"[variables]\nx = {{ low = 0, high = 1 }}\n[patterns]\n{patterns}\n"
    )
    return CliRunner().invoke(app, ["run", str(path), "--dry-run", "--json"])


@pytest.mark.parametrize(
    "goal",
    [
        'goal = "minimize"\nobjective = "drag"',
        'goal = "maximize"\nobjective = "drag"\ncontext = { z = { low = 0, high = 1 } }',
        'goal = "pareto"\nobjectives = { drag = "min", lift = "max" }',
        'goal = "rank"\nobjective = "drag"\nalternatives = ["a", "b"]',
    ],
)
def test_every_goal_reads_by_patterns(tmp_path, goal):
    result = dry_run(tmp_path, goal, "drag = 'Cd'\nlift = 'Cl'")
    assert json.loads(result.stdout)[0]["outputs"] == {"drag": 0.25, "lift": 3}


@pytest.mark.parametrize(
    ("patterns", "message"),
    [
        ("value = 'Cd ('", "patterns.value: it is not a regular expression"),
        ("value = '(a)(b)'", "2 groups"),
        ("value = ''", "empty"),
        ("drag = 'Cd'", "none for the output 'value'"),
        ('value = "\\d"', "single quotes"),
    ],
)
def test_a_bad_pattern_is_refused_before_anything_runs(tmp_path, patterns, message):
    result = dry_run(tmp_path, 'goal = "minimize"', patterns)
    assert result.exit_code == 2
    assert message in result.stderr
