"""Limits, no inputs and pairing, from a study file and sheets alone."""

import io
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from krigo.cli import app

LINE = "\n[variables]\nx = { low = 0.0, high = 1.0 }\n"


def krigo(command, *arguments, code=0):
    result = CliRunner().invoke(app, [command, "s.toml", *arguments], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.stdout


def run_batch(count, **outputs):
    sheet = pd.read_csv(io.StringIO(krigo("ask", "-n", str(count))), dtype={"x": str})
    sheet.assign(**outputs).to_csv("batch.csv", index=False)
    krigo("tell", "batch.csv")
    return sheet


def test_a_ranking_under_limits_exports_its_rules(rng):
    goal = 'goal = "rank"\nalternatives = [1, 2]\nreplicates = 2\nseed = 0'
    Path("s.toml").write_text(goal + LINE + "[limits]\nload = { high = 0.4 }")
    for _ in range(2):
        run_batch(
            24,
            value=lambda rows: rng.normal(rows.alternative, 0.1),
            load=lambda rows: rng.normal(rows.x.astype(float) / rows.alternative, 0.01),
        )
    for options, code in [([], 0), ([], 2), (["--force"], 0)]:
        krigo("export", "--rules", "-o", "rules.csv", *options, code=code)
    rules = pd.read_csv("rules.csv")
    assert rules["alternative"].tolist() == pytest.approx([1, 2, np.nan], nan_ok=True)
    assert rules["x high"].tolist() == pytest.approx([0.4, 0.8, 1], abs=0.03)
    shown = json.loads(krigo("show", "--json"))
    assert shown["shares"] == pytest.approx({"1": 0.4, "2": 0.4}, abs=0.03)
    assert shown["break_probability"] < 0.01
    Path("points.csv").write_text("x\n0.1\n0.95\n")
    assert [row["best"] for row in json.loads(krigo("predict", "points.csv", "--json"))] == [
        1,
        None,
    ]
    krigo("export", "-o", "trials.csv")
    krigo("tell", "trials.csv")
    assert json.loads(krigo("show", "--json")) == shown


@pytest.mark.parametrize("paired", ["false", "true"])
def test_a_ranking_without_inputs_runs_from_sheets(paired, rng):
    goal = f'goal = "rank"\nalternatives = [0, 5, 9]\npaired = {paired}\nmaximize = true\nseed = 0'
    Path("s.toml").write_text(goal)
    sheet = run_batch(15, value=lambda rows: rng.normal(rows.alternative))
    assert ("seed" in sheet) == (paired == "true")
    shown = json.loads(krigo("show", "--json"))
    assert shown["best"] == shown["contenders"][0]["alternative"] == 9
    krigo("report")
    krigo("export", "--rules", code=2)


def test_a_paired_optimizations_sheet_gives_the_seeds():
    Path("s.toml").write_text('goal = "minimize"\npaired = true\nbudget = 40\nseed = 0' + LINE)
    sheet = run_batch(6, value=lambda rows: rows.x.astype(float) + rows.seed % 3)
    assert sheet["seed"].value_counts().tolist() == [2, 2, 2]


@pytest.mark.skipif(sys.platform == "win32", reason="`krigo run` needs a POSIX system")
def test_a_time_limit_ends_a_run_that_has_no_budget():
    Path("s.toml").write_text('goal = "minimize"\ncommand = ["echo", "{x}"]\ntime_limit = 1' + LINE)
    assert json.loads(krigo("run", "--json"))["stop_reason"] == "time limit"


def test_a_lab_asks_in_todays_context_and_records_the_real_one():
    context = '[context]\nhumidity = { low = 0.0, high = 1.0 }\nline = { choices = ["a", "b"] }'
    Path("s.toml").write_text('goal = "minimize"\nseed = 0' + LINE + context)
    for day, forecast in enumerate([0.1, 0.8, 0.5, 0.0, 0.9, 0.3]):
        arguments = "--context", f"humidity={forecast}", "--context", f"line={'ab'[day % 2]}"
        sheet = pd.read_csv(io.StringIO(krigo("ask", "-n", "4", *arguments)))
        assert set(sheet["humidity"]) == {forecast}
        real = forecast + 0.07
        sheet.assign(humidity=real, value=(sheet.x - real) ** 2).to_csv("batch.csv", index=False)
        krigo("tell", "batch.csv")
    Path("days.csv").write_text("humidity,line\n0.3,a\n0.6,b\n")
    answer = pd.read_csv(io.StringIO(krigo("predict", "days.csv")))
    assert answer["x"].tolist() == pytest.approx([0.3, 0.6], abs=0.03)
    assert answer["mean"].tolist() == pytest.approx([0, 0], abs=0.02)
    assert json.loads(krigo("show", "--json"))["expected_loss"] < 0.01
    krigo("ask", "--context", "x=0.5", code=2)


def test_a_trade_off_from_sheets():
    Path("s.toml").write_text('goal = "pareto"\nobjectives = { gain = "max", cost = "min" }' + LINE)
    for _ in range(3):
        run_batch(4, gain=lambda rows: np.sin(3 * rows.x.astype(float)), cost=lambda rows: rows.x)
    shown = json.loads(krigo("show", "--json"))
    assert max(point["gain"] for point in shown["points"]) > 0.98
    assert 0.1 < shown["compromise"]["x"] < 0.35
    Path("inputs.csv").write_text("x\n0.5\n")
    assert json.loads(krigo("predict", "inputs.csv", "--json"))[0]["cost mean"] == pytest.approx(
        0.5, abs=0.02
    )


def test_a_paired_ranking_under_limits_may_have_rows_of_one_alternative(rng):
    goal = 'goal = "rank"\nalternatives = [1, 2]\npaired = true\nbudget = 600\nseed = 0'
    Path("s.toml").write_text(goal + LINE + "[limits]\nload = { high = 0.4 }")
    for _ in range(4):
        sheet = run_batch(
            15,
            value=lambda rows: rng.normal(rows.alternative, 0.1),
            load=lambda rows: rng.normal(rows.x.astype(float) / rows.alternative, 0.05),
        )
    assert sheet.groupby("id")["alternative"].nunique().min() == 1
    assert json.loads(krigo("show", "--json"))["trials"]["ok"] == 60


def test_yield_against_known_cost_from_a_shelf_whose_ligand_runs_out():
    shelf = pd.DataFrame({"ligand": list("abcd") * 5, "x": np.repeat([0.1, 0.3, 0.5, 0.7, 0.9], 4)})
    shelf["Cost"] = shelf.x + shelf.ligand.map("abcd".index)
    shelf.to_csv("shelf.csv", index=False, sep=";", decimal=",")
    Path("ligands.csv").write_text("ligand,smiles,mass\na,C,1\nb,CC,2\nc,CCC,3\nd,O,4\ne,N,9\n")
    study = (
        'goal = "pareto"\nobjectives = { cost = "min", yield = "max" }\ncandidates = "shelf.csv"'
    )
    study += LINE + 'ligand = { choices = ["a", "b", "c", "d"], descriptors = "ligands.csv" }\n'
    Path("s.toml").write_text(study + "[limits]\ncost = { high = 3 }")
    measured = {"yield": lambda rows: rows.x.astype(float) * rows.ligand.map("_abcd".index)}
    first = run_batch(6, **measured)
    assert list(first) == ["id", "x", "ligand", "yield", "cost"]
    assert "d" not in set(first.ligand)
    Path("s.toml").write_text(study + '[[constraints]]\nexclude = { ligand = "a" }')
    assert "a" not in set(run_batch(6, **measured).ligand)
    for point in json.loads(krigo("show", "--json"))["points"]:
        assert point["cost"] == pytest.approx(point["x"] + "abcd".index(point["ligand"]))
    krigo("export", "-o", "all.csv")
    assert "12 known already" in krigo("tell", "all.csv")


def test_a_blend_of_few_parts_gains_a_variable():
    parts = "".join(f"{name} = {{ low = 0, high = 1 }}\n" for name in "xyz")
    rule = '[[constraints]]\nat_most = 1\nof = ["x", "y", "z"]'
    Path("s.toml").write_text(f'goal = "minimize"\n[variables]\n{parts}{rule}')
    sheet = run_batch(5, value=lambda rows: rows.y)
    assert ((sheet[["x", "y", "z"]].astype(float) > 0).sum(axis=1) == 1).all()
    more = "heat = { low = 10, high = 90, earlier = 25 }\n"
    Path("s.toml").write_text(f'goal = "minimize"\n[variables]\n{parts}{more}{rule}')
    assert "heat" in run_batch(2, value=1.0)
    assert pd.read_csv(io.StringIO(krigo("export")))["heat"][:5].tolist() == [25] * 5


def test_progress_shows_the_budget_used_and_the_best_feasible_run():
    Path("f.py").write_text(
        "import json, sys; x = float(sys.argv[1]); print(json.dumps({'value': x, 'load': x}))"
    )
    command = json.dumps([sys.executable, "f.py", "{x}"])
    study = f'goal = "maximize"\nbudget = 4\ndeterministic = true\ncommand = {command}'
    Path("s.toml").write_text(study + LINE + "[limits]\nload = { high = 0.6 }")
    result = CliRunner().invoke(app, ["run", "s.toml", "--json"])
    best = json.loads(result.stdout)["value"]
    assert result.stderr.splitlines()[-1].startswith(f"[4 of 4, best run {best:.6g}] trial 3 at")


def test_help_gives_a_flag_no_type():
    assert "bool" not in CliRunner().invoke(app, ["tell", "--help"]).stdout
