"""Sheets as people really fill them in give the right result, or are refused by name."""

import csv
import io
import re
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from typer.testing import CliRunner

import krigo as kg
from krigo.cli import app

STUDY = """goal = "maximize"
objective = "yield"
seed = 0
[variables]
temperature = { low = 40, high = 120 }
ligand = { choices = ["X-Phos", "S-Phos"] }
"""
HEADER = "temperature,ligand,yield"
ROWS = [f"{t},X-Phos,{50 - (t - 90) ** 2 / 100}" for t in range(40, 121, 10)]


@pytest.fixture(autouse=True)
def lab(_in_a_folder):
    Path("lab.toml").write_text(STUDY)


def krigo(command, *arguments, code=0):
    result = CliRunner().invoke(app, [command, "lab.toml", *arguments], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def tell(lines, *options, code=0):
    Path("in.csv").write_text("\n".join(lines))
    return krigo("tell", "in.csv", *options, code=code)


def trials():
    return kg.load("lab.krigo").trials


def add_to_study(text):
    Path("lab.toml").write_text(STUDY + text)


def save_workbook(yields, formats=(), edit=lambda name, xml: xml):
    book = openpyxl.Workbook()
    book.active.append(HEADER.split(","))
    for i, value in enumerate(yields):
        book.active.append([50 + i, "X-Phos", value])
    for row, number_format in enumerate(formats, 2):
        book.active.cell(row, 3).number_format = number_format
    book.save(saved := io.BytesIO())
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile("in.xlsx", "w") as target:
        for name in source.namelist():
            target.writestr(name, edit(name, source.read(name).decode()))


def test_a_percentage_among_plain_numbers_is_refused():
    save_workbook([71.2, 0.684, 65], ["General", "0.0%"])
    assert "row 3, column 'yield': it is a percentage" in krigo("tell", "in.xlsx", code=2)
    assert "it is a percentage" in tell([HEADER, "50,X-Phos,71.2", "51,X-Phos,68.4%"], code=2)
    assert trials().empty


def test_a_column_of_percentages_is_read_as_fractions_from_either_format():
    save_workbook([0.712, 0.684], ["0.0%"] * 2)
    assert "read as fractions" in krigo("tell", "in.xlsx")
    assert "2 known already" in tell(
        [HEADER, "50,X-Phos,71.2%", "51,X-Phos,68.4 %"], "--source", "in.xlsx"
    )
    assert trials()["yield"].tolist() == [0.712, 0.684]


def test_a_percent_sign_that_is_only_a_label_changes_nothing():
    save_workbook([71.2, 68.4], ["General", '0.0"%"'])
    krigo("tell", "in.xlsx")
    assert trials()["yield"].tolist() == [71.2, 68.4]


@pytest.mark.parametrize("is_calculated", [False, True])
def test_a_formula_saved_as_zero_counts_only_if_it_was_calculated(is_calculated):
    def edit(name, xml):
        xml = re.sub(r"</f><v ?(/>|></v>)", "</f><v>0</v>", xml)
        return xml.replace('fullCalcOnLoad="1"', "") if is_calculated else xml

    save_workbook(["=A2-50"], edit=edit)
    output = krigo("tell", "in.xlsx", code=0 if is_calculated else 2)
    assert ("never calculated" not in output) == is_calculated
    assert trials()["value"].tolist() == [0] * is_calculated


def test_a_strict_workbook_is_named_as_the_cause():
    def edit(name, xml):
        usual = "schemas.openxmlformats.org/spreadsheetml/2006/main"
        return xml.replace(usual, "purl.oclc.org/ooxml/spreadsheetml/main")

    save_workbook([1.0], edit=edit)
    assert "Strict Open XML" in krigo("tell", "in.xlsx", code=2)


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("1070,X-Phos,47,", "row 11, column 'temperature': 1070 is far outside"),
        ("80,X-Phos,42.3,Average:", "row 11: this looks like a summary"),
    ],
)
def test_a_row_that_is_no_experiment_needs_confirming(last, message):
    lines = [f"{HEADER},remark", *(f"{row}," for row in ROWS), last]
    assert message in tell(lines, code=2)
    assert trials().empty
    tell(lines, "--confirm")
    assert "10 known already" in tell(lines)


def test_a_result_far_from_its_prediction_is_named_until_it_is_corrected():
    named = "Check trial 9: its yield is 471.1, where the other results predict about 47.1"
    assert named in tell([HEADER, *ROWS, "107,X-Phos,471.1"])
    assert named in krigo("show")
    assert named in kg.load("lab.krigo").result()._repr_html_()
    assert "Check" not in tell([HEADER, *ROWS, "107,X-Phos,47.11"], "--correct")


def test_the_largest_result_of_an_exponential_growth_is_no_slip():
    heats = [40, 44, 49, 53, 58, 62, 66, 71, 75, 120]
    rows = [f"{t},X-Phos,{2 ** (t / 10 - 5.2) * (1 + 0.05 * (-1) ** t):.0f}" for t in heats]
    assert rows[0].endswith(",0")
    assert "Check" not in tell([HEADER, *rows])


def test_an_impossible_result_is_refused():
    add_to_study("[possible]\nyield = { low = 0, high = 100 }")
    assert "yield is 362.9, but only 0 to 100" in tell([HEADER, "50,X-Phos,362.9"], code=2)
    tell([HEADER, "50,X-Phos,36.29"])
    assert kg.load("lab.krigo").goal.possible == {"yield": (0, 100)}


def test_a_table_with_ids_of_its_own_does_not_withdraw_open_trials():
    krigo("ask", "-n", "4")
    lines = [f"ID,{HEADER}", *(f"{i},{row}" for i, row in enumerate(ROWS[:3], 1))]
    assert "pass --past" in tell(lines, code=2)
    tell(lines, "--past")
    assert trials()["status"].tolist() == ["pending"] * 4 + ["ok"] * 3


@pytest.mark.parametrize("shown", ["{:.9f}", "{:.2E}"])
def test_settings_saved_as_a_spreadsheet_shows_them_are_unchanged(shown):
    add_to_study("dose = { low = 1e-3, high = 9e-3, log = true }")
    rows = list(csv.DictReader(io.StringIO(krigo("ask", "-n", "3").partition("Trials")[0])))
    for row in rows:
        row |= {"dose": shown.format(float(row["dose"])), "yield": "5"}
    assert "3 told." in tell([",".join(rows[0]), *(",".join(row.values()) for row in rows)])


def test_all_the_mistakes_are_given_at_once_with_the_nearest_choice():
    output = tell([HEADER, "warm,XPhos,5", "50,X-Phos,n/a", "60,S-Phos,7", ",S-Phos,<1"], code=2)
    assert re.findall(r"row (\d), column '(\w+)'", output) == [
        ("2", "temperature"),
        ("2", "ligand"),
        ("3", "yield"),
        ("5", "temperature"),
        ("5", "yield"),
    ]
    assert "did you mean X-Phos?" in output


def test_a_limit_added_later_applies_at_once_to_the_recorded_column():
    tell([f"{HEADER},cost", *(f"{row},{row.partition(',')[0]}.50" for row in ROWS)])
    assert "temperature=90" in krigo("show")
    add_to_study("[limits]\ncost = { high = 75 }")
    before = Path("lab.krigo").read_bytes()
    assert "temperature=70" in krigo("show")
    tell([f"{HEADER},cost", "75,X-Phos,47.75,75.5"], "--dry-run", "--new")
    assert Path("lab.krigo").read_bytes() == before


def test_an_output_that_is_measured_later_completes_its_row():
    add_to_study("[limits]\ncost = { high = 75 }")
    tell([f"{HEADER},cost", "50,X-Phos,34,", "60,X-Phos,41,nan", "70,X-Phos,46,70"])
    assert trials()["status"].tolist() == ["ok"] * 3
    tell([f"{HEADER},cost", "50,X-Phos,34,50", "60,X-Phos,41,60", "70,X-Phos,46,70"])
    assert trials()["cost"].tolist() == [50, 60, 70]


def test_predict_replaces_neither_edits_nor_untold_results():
    tell([HEADER, *ROWS[:4]])
    Path("points.csv").write_text("temperature,ligand\n85,X-Phos\n")
    krigo("predict", "points.csv", "-o", "out.csv")
    Path("out.csv").write_text(edited := Path("out.csv").read_text().replace("85", "86"))
    assert "--force" in krigo("predict", "points.csv", "-o", "out.csv", code=2)
    assert Path("out.csv").read_text() == edited
    Path("new.csv").write_text(untold := f"{HEADER}\n55,S-Phos,2\n")
    krigo("predict", "points.csv", "-o", "new.csv", code=2)
    assert Path("new.csv").read_text() == untold


@pytest.mark.parametrize("command", [["ask"], ["export"], ["predict", "points.csv"]])
def test_only_force_replaces_untold_results(command):
    tell([HEADER, *ROWS[:4]])
    Path("points.csv").write_text("temperature,ligand\n85,X-Phos\n")
    Path("out.csv").write_text(untold := f"{HEADER}\n55,S-Phos,2\n")
    krigo(*command, "-o", "out.csv", code=2)
    assert Path("out.csv").read_text() == untold
    krigo(*command, "-o", "out.csv", "--force")
    assert (
        Path("out.csv").read_text()
        == CliRunner().invoke(app, [command[0], "lab.toml", *command[1:]]).stdout
    )


def test_force_replaces_neither_the_inputs_nor_the_study():
    tell([HEADER, *ROWS[:4]])
    assert "inputs" in krigo("predict", "in.csv", "-o", "in.csv", "--force", code=2)
    assert "name of a study" in krigo("export", "-o", "lab.krigo", "--force", code=2)


@pytest.mark.parametrize(
    ("option", "seed_at", "is_paired"),
    [
        ("", lambda x, i: 10 * x + i, True),
        ("", lambda x, i: 10 * x + i if x else "", True),
        ("", lambda x, i: i, True),
        ("", lambda x, i: "", False),
        ("paired = false", lambda x, i: 10 * x + i, False),
    ],
    ids=["distinct", "some blank", "recurring", "blank", "forbidden"],
)
def test_tell_says_whether_seeds_pair_the_rows(option, seed_at, is_paired, rng):
    goal = f'goal = "rank"\nalternatives = ["a", "b"]\n{option}\n'
    Path("lab.toml").write_text(goal + "[variables]\nx = { low = 0, high = 2 }")
    runs = [(x, name, i) for x in range(3) for name in "ab" for i in range(2)]
    rows = [f"{x},{name},{rng.normal()},{seed_at(x, i)},Ann" for x, name, i in runs]
    said = tell(["x,alternative,value,seed,by", *rows])
    assert any(t.paired for t in kg.load("lab.krigo").history.trials.values()) == is_paired
    assert ("are paired" in said) == is_paired
    assert f"kept as notes: {'by' if is_paired else 'seed, by'}." in said


@pytest.mark.parametrize(("row", "has_hint"), [("50,Z-Phos", True), ("one of them,X-Phos", False)])
def test_only_an_unknown_choice_among_candidates_gets_the_hint_to_exclude_it(row, has_hint):
    Path("lab.toml").write_text('candidates = "stock.csv"\n' + STUDY)
    Path("stock.csv").write_text(f"temperature,ligand\n60,X-Phos\n{row}\n")
    assert ("exclude it" in krigo("ask", code=2)) == has_hint


def test_predict_takes_the_decimal_mark_that_it_asks_for():
    tell([HEADER, *ROWS[:4]])
    Path("points.csv").write_text("temperature;ligand\n55.125;X-Phos\n")
    assert "--decimal" in krigo("predict", "points.csv", code=2)
    assert "\n55.125,X-Phos," in krigo("predict", "points.csv", "--decimal", ".")


def test_a_prediction_far_outside_the_range_is_flagged():
    tell([HEADER, *ROWS])
    Path("points.csv").write_text("temperature,ligand\n85,X-Phos\n850,X-Phos\n")
    assert krigo("predict", "points.csv", "-o", "out.csv").count("range of 'temperature'") == 1
    assert pd.read_csv("out.csv")["outside range"].fillna("").tolist() == ["", "temperature"]
    with pytest.warns(RuntimeWarning, match="range of 'temperature'"):
        kg.load("lab.krigo").result().predict({"temperature": 850, "ligand": "X-Phos"})


def test_an_export_takes_a_huge_note_and_one_that_is_not_text():
    krigo("ask")
    study = kg.load("lab.krigo")
    study.tell(0, {"yield": 1.0, "log": "x" * 200_000, "file": "caf\udce9"})
    assert "too long for a workbook" in krigo("export", "-o", "out.xlsx", code=2)
    krigo("export", "-o", "out.csv")
    assert "caf\\udce9" in Path("out.csv").read_text()
    krigo("tell", "out.csv")
    assert study.trials["yield"].tolist() == [1]


def test_an_absurd_batch_is_refused_with_the_limit():
    assert "limit of 100,000 sites for this study: ask for fewer" in krigo(
        "ask", "-n", "999999999", code=2
    )


def test_withdrawing_frees_the_budget():
    tell([HEADER, *ROWS[:3], "100,X-Phos,failed"])
    assert "withdrawn: 2. Budget used: 2." in krigo("withdraw", "1", "--failed")
    assert trials()["status"].tolist() == ["ok", "withdrawn", "ok", "withdrawn"]


def test_percentages_after_plain_numbers_need_confirming():
    tell([HEADER, *ROWS])
    assert "but the study's are over 2" in tell([HEADER, "55,X-Phos,38.4%"], "--new", code=2)


def test_a_later_limit_takes_no_note_that_can_be_read_in_two_ways():
    rows = ["50;X-Phos;1,5;800", "60;X-Phos;9,5;1.251", "70;X-Phos;2,5;900,5"]
    tell(["temperature;ligand;yield;cost", *rows])
    outcomes = kg.load("lab.krigo").history.outcomes.values()
    assert (
        str([outcome.measured("cost")[0].item() for outcome in outcomes]) == "[800.0, nan, 900.5]"
    )


def test_an_export_with_an_unmeasured_output_can_be_told_again():
    add_to_study("[limits]\ncost = { high = 75 }")
    tell([f"{HEADER},cost", "50,X-Phos,34,", "70,X-Phos,46,70"])
    krigo("export", "-o", "out.csv")
    assert "2 known already" in krigo("tell", "out.csv")
