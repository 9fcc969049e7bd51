"""A lab's study file, the headings of its results, and drop-down lists."""

import json
import re
from itertools import product
from pathlib import Path

import pandas as pd
import pytest
from openpyxl import load_workbook
from typer.testing import CliRunner

import krigo as kg
from krigo.cli import app
from krigo.cli.studyfile import read_study_file


def krigo(line, code=0):
    result = CliRunner().invoke(app, line.split())
    assert result.exit_code == code, result.output
    return result.output


def write_study(columns='yield = "Yield (%)"', choices=("a", "b")):
    Path("s.toml").write_text(
        f'goal = "maximize"\nobjective = "yield"\n[columns]\n{columns}\n[variables]\n'
        f"x = {{ low = 0, high = 9 }}\nligand = {{ choices = {json.dumps(choices)} }}\n"
    )


def drop_downs(path):
    book = load_workbook(path)
    sheet, lists = book.worksheets[0], {}
    for validation in sheet.data_validations.dataValidation:
        title, cells = validation.formula1.split("!")
        heading = sheet.cell(1, next(iter(validation.sqref)).min_col).value
        lists[heading] = [cell for (cell,) in book[title.strip("'")][cells.replace("$", "")]]
    return lists


@pytest.mark.parametrize(
    ("goal", "switched_on"),
    [("minimize", True), ("maximize", False), *product(["pareto", "rank"], [False, True])],
)
def test_a_labs_study_goes_through_a_workbook(goal, switched_on):
    krigo(f"init s.toml --lab --goal {goal}")
    if switched_on:
        Path("s.toml").write_text(re.sub(r"(?m)^# (?=\w+ = |\[)", "", Path("s.toml").read_text()))
    krigo("ask s.toml -n 4 -o b.xlsx")
    krigo("ask s.toml -o b.xlsx")
    lists = drop_downs("b.xlsx")
    assert "1,4-dioxane" in [cell.value for cell in lists["solvent"]]
    assert ("alternative" in lists) == (goal == "rank")
    book = load_workbook("b.xlsx")
    results = [c for c in book.active.columns if c[0].value.endswith(("(%)", "pressure"))]
    for _, *cells in results:
        for cell in cells:
            cell.value = cell.row
    book.save("b.xlsx")
    assert "4 told" in krigo("tell s.toml b.xlsx")
    krigo("export s.toml -o all.xlsx")
    assert "solvent" in drop_downs("all.xlsx")
    assert "4 known" in krigo("tell s.toml all.xlsx")


def test_init_writes_a_trade_off_for_a_program():
    krigo("init s.toml --goal pareto")
    path = Path("s.toml")
    assert isinstance(read_study_file(path).goal, kg.Pareto)
    path.write_text(re.sub(r"(?m)^# (?=\w+ = |\[)", "", path.read_text()))
    assert list(read_study_file(path).settings.patterns) == ["lift", "drag", "stress"]


def test_a_long_list_of_awkward_choices_stays_text_and_is_read_back():
    choices = ["=1+1", "1-2", 'a "b"', "yield", *(f"{n},4-dimethylpyridine" for n in range(40))]
    write_study(choices=choices)
    krigo("ask s.toml -n 4 -o b.xlsx")
    cells = drop_downs("b.xlsx")["ligand"]
    assert [(cell.value, cell.data_type) for cell in cells] == [(c, "s") for c in choices]
    book = load_workbook("b.xlsx")
    for row, choice in zip(range(2, 6), choices, strict=False):
        cell = book.active.cell(row, 3, choice)
        cell.data_type = "s"
        assert cell.number_format == "@"
        book.active.cell(row, 4, row)
    book.save("b.xlsx")
    krigo("tell s.toml b.xlsx --confirm")
    trials = kg.load("s.krigo").trials
    assert trials[trials["status"] == "ok"].sort_values("value")["ligand"].tolist() == choices[:4]


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        ("Yield (%)", "68.4"),
        ("YIELD(%)", "68.4%"),
        ("yield", "68.4"),
        ("yield,Yield (%)", "7,68.4"),
        ("Yield (%),Yield", "68.4,7"),
    ],
)
def test_a_result_is_read_under_its_heading_or_else_its_name(heading, cell):
    write_study()
    Path("p.csv").write_text(f"x,ligand,{heading}\n1,a,{cell}\n")
    krigo("tell s.toml p.csv")
    assert kg.load("s.krigo").trials["value"].tolist() == [68.4]


def test_messages_name_the_heading():
    write_study()
    assert "Fill in Yield (%)" in krigo("ask s.toml -o b.csv")
    assert pd.read_csv("b.csv").columns[-1] == "Yield (%)"
    Path("p.csv").write_text("x,ligand,Yield (%)\n1,a,much\n")
    assert "row 2, column 'Yield (%)'" in krigo("tell s.toml p.csv", 2)
    Path("p.csv").write_text("x,ligand,Yield (g)\n1,a,2\n")
    assert "no column 'Yield (%)'" in krigo("tell s.toml p.csv", 2)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ('yeild = "Y"', "did you mean yield"),
        ('yield = " "', "it is blank"),
        ('yield = "Ligand"', "the column of ligand"),
        ('yield = "ID"', "the column of id"),
    ],
)
def test_a_heading_that_cannot_work_is_refused(columns, message):
    write_study(columns)
    assert message in krigo("ask s.toml", 2)
