"""What a lab sees of a study with headings, and with candidates that have a price and a maker."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from krigo.cli import app

STUDY = """
seed = 0
candidates = "shelf.csv"
[variables]
heat = { low = 40, high = 120 }
solvent = { choices = ["dioxane", "toluene"] }
[columns]
heat = "Temp (°C)"
yield = "Yield (%)"
price = "Price (EUR)"
"""
FRONT = 'goal = "pareto"\nobjectives = { yield = "max", price = "min" }'
BEST = 'goal = "maximize"\nobjective = "yield"\nlimits = { price = { high = 3 } }'


def krigo(command, *arguments):
    result = CliRunner().invoke(app, [command, "s.toml", *arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def table(command, *arguments):
    return pd.read_csv(io.StringIO(krigo(command, *arguments)))


def screen(goal, count):
    """Hotter costs more and yields more, so that every run in dioxane is a best trade-off."""
    heat = np.arange(40, 120, 2)
    shelf = {"Temp (°C)": heat, "solvent": "dioxane", "Price (EUR)": heat / 40 - 0.35}
    pd.DataFrame(shelf).assign(supplier="=Acme <b>").to_csv("shelf.csv", index=False)
    Path("s.toml").write_text(f"deterministic = true\n{goal}{STUDY}", encoding="utf-8")
    krigo("ask", "-n", str(count), "-o", "batch.csv")
    batch = pd.read_csv("batch.csv")
    batch["Yield (%)"] = batch["Temp (°C)"] / 2
    batch.to_csv("batch.csv", index=False)
    krigo("tell", "batch.csv")
    return batch


def test_a_sheet_has_the_candidates_columns_which_do_not_come_back_as_notes():
    batch = screen(BEST, 6)
    assert list(batch) == ["id", "Temp (°C)", "solvent", "Yield (%)", "supplier", "Price (EUR)"]
    assert [*batch["Price (EUR)"]] == pytest.approx(batch["Temp (°C)"] / 40 - 0.35)
    export = table("export")
    assert [name for name in export if "price" in name.lower()] == ["price"]
    assert export["supplier"].str.endswith("=Acme <b>").all()


def test_a_changed_cell_of_the_candidates_is_a_note():
    batch = screen(BEST, 6)
    batch.loc[0, "supplier"] = "Brenner"
    batch.to_csv("batch.csv", index=False)
    krigo("tell", "batch.csv", "--correct")
    suppliers = table("export")["supplier"]
    assert suppliers[0] == "Brenner"
    assert suppliers[1:].str.endswith("=Acme <b>").all()


@pytest.mark.parametrize("goal", [BEST, FRONT])
def test_an_export_has_the_objective_once_and_can_be_told_again(goal):
    screen(goal, 6)
    krigo("export", "-o", "all.csv")
    assert {"yield", "value"} & {*pd.read_csv("all.csv")} == {"yield"}
    assert "6 known already" in krigo("tell", "all.csv")


def test_show_gives_the_recipe_in_the_headings_and_every_row_of_a_front():
    screen(FRONT, 30)
    text, data = krigo("show"), json.loads(krigo("show", "--json"))
    assert data["headline"].startswith("A balanced compromise is Temp (°C) = ")
    assert "Yield (%) = " in data["headline"]
    assert text.count("=Acme <b>") == len(data["points"]) == 30
    assert "hypervolume" not in text


def test_a_known_price_is_predicted_exactly():
    screen(FRONT, 6)
    Path("points.csv").write_text("heat,solvent\n40,dioxane\n")
    (row,) = json.loads(krigo("predict", "points.csv", "--json"))
    prices = [value for name, value in row.items() if "price" in name and "sd" not in name]
    assert set(prices) == {0.65}
    assert row["supplier"] == "=Acme <b>"


def test_the_report_has_the_headings_and_no_jargon():
    screen(FRONT, 6)
    krigo("report")
    page = Path("s.html").read_text("utf-8")
    assert "highest Yield (%) and the lowest Price (EUR)" in page
    assert "=Acme &lt;b&gt;" in page
    assert "hypervolume" not in page
