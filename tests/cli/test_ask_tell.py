"""The scientist's day: ask for a sheet, fill it in, and tell it."""

import csv
import io
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import openpyxl
import pytest
from typer.testing import CliRunner

import krigo as kg
from krigo.cli import app
from krigo.cli.sheets import check_replaceable, label_choices, write_sheet

VARIABLES = """
seed = 0
[variables]
x = { low = 3e-5, high = 0.7, log = true }
kind = { choices = [true, 1, "1", "-a"] }
dose = { low = 1, high = 9, type = "integer", when = { kind = [true] } }
"""
MINIMIZE = 'goal = "minimize"\nbudget = 12'
RANK = 'goal = "rank"\nalternatives = ["a", "b"]\nreplicates = 3'


@pytest.fixture(autouse=True)
def lab(_in_a_folder):
    start(MINIMIZE)


def start(goal):
    Path("lab.toml").write_text(goal + VARIABLES)


def krigo(command, *arguments, code=0):
    result = CliRunner().invoke(app, [command, "lab.toml", *arguments], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def ask(count, *options):
    return list(csv.DictReader(io.StringIO(krigo("ask", "-n", str(count), *options).stdout)))


def save(rows):
    with Path("batch.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list({name: 0 for row in rows for name in row}))
        writer.writeheader()
        writer.writerows(rows)


def tell(rows, *options, code=0):
    save(rows)
    return krigo("tell", "batch.csv", *options, code=code).output


def filled(rows, *values):
    return [row | {"value": value} for row, value in zip(rows, values, strict=True)]


def trials():
    return kg.load("lab.krigo").trials


def record():
    study = kg.load("lab.krigo")
    return study.trials.to_csv(), study.superseded.to_csv()


def tell_the_whole_record():
    study = kg.load("lab.krigo")
    write_sheet(label_choices(study.trials, study.space), Path("all.csv"))
    krigo("tell", "all.csv")
    check_replaceable(Path("all.csv"), study)


def test_asking_again_lists_the_open_batch_and_more_only_on_request():
    batch = ask(8)
    assert list(batch[0]) == ["id", "x", "kind", "dose", "value"]
    assert {row["kind"] for row in batch} == {"True", "1", '"1"', "'-a"}
    assert all((row["dose"] != "") == (row["kind"] == "True") for row in batch)
    assert ask(3) == batch
    assert ask(3, "--more")[:8] == batch
    assert "no further trials to give (budget)" in krigo("ask", "-n", "5", "--more").stderr
    assert len(trials()) == 12


@pytest.mark.parametrize("digits", [17, 15, 9])
def test_a_spreadsheets_rounding_is_no_actual_setting(digits):
    batch = ask(8)
    planned = trials()[["x", "kind", "dose"]]
    for row in batch:
        row.update(x=f"{float(row['x']):.{digits}G}", kind=row["kind"].upper(), value=row["id"])
    assert "8 told." in tell(batch[::-1])
    assert trials()["value"].tolist() == list(range(8))
    assert trials()[["x", "kind", "dose"]].equals(planned)


def test_a_workbook_makes_the_trip():
    krigo("ask", "-n", "8", "-o", "batch.xlsx")
    book = openpyxl.load_workbook("batch.xlsx")
    for number, row in enumerate(book.active.iter_rows(min_row=2)):
        row[-1].value = number + 0.125
    book.save("batch.xlsx")
    assert "8 told." in krigo("tell", "batch.xlsx").output
    assert trials()["value"].tolist() == [number + 0.125 for number in range(8)]


def test_blanks_failures_skips_and_notes():
    batch = filled(ask(5), "1.5", "", "Failed", "skipped", "7")
    batch[0]["remark"], batch[3]["remark"], batch[4]["Status"] = "=cloudy", "no stock", "failed"
    tell(batch)
    table = trials()
    assert table["status"].tolist() == ["ok", "pending", "failed", "withdrawn", "failed"]
    assert table["remark"].dropna().tolist() == ["=cloudy", "no stock"]
    assert table["measured value"][4] == 7
    before = record()
    assert "4 known already." in tell(batch)
    assert record() == before
    batch[2]["remark"] = "boiled dry"
    assert "1 known already, with new notes" in tell(batch)
    assert trials()["remark"][2] == "boiled dry"


def test_actual_settings_are_learned_and_the_plan_is_kept():
    batch = filled(ask(2), 1, 2)
    planned, batch[0]["x"] = float(batch[0]["x"]), 0.75
    tell(batch)
    table = trials()
    assert table["status"].tolist() == ["withdrawn", "ok", "ok"]
    assert (table["x"][0], table["run as"][0]) == (planned, [2])
    assert table.loc[2, ["x", "value", "planned as"]].tolist() == [0.75, 1, 0]
    assert type(table.loc[2, "planned as"]) is int
    before = record()
    tell(batch)
    tell(batch, "--correct")
    tell_the_whole_record()
    assert record() == before

    batch[0]["x"] = 0.5
    assert "other settings" in tell(batch, code=2)
    tell(batch, "--correct")
    assert trials()["status"].tolist() == ["withdrawn", "ok", "withdrawn", "ok"]
    batch[0]["x"] = planned
    tell(batch, "--correct")
    assert trials()["status"].tolist() == ["ok", "ok", "withdrawn", "withdrawn"]


def test_a_batch_that_was_all_rounded_is_not_asked_for_again():
    first = [row | {"x": f"{float(row['x']):.2g}", "value": row["id"]} for row in ask(3)]
    tell(first)
    assert not {row["x"] for row in first} & {f"{float(row['x']):.2g}" for row in ask(3)}


def test_a_changed_value_needs_a_correction_which_an_old_sheet_does_not_undo():
    batch = ask(2)
    tell(old := filled(batch, 1, ""))
    before = record()
    refusal = tell(new := filled(batch, 10, 2), code=2)
    assert "row 2, column 'value': trial 0 already has value = 1" in refusal
    assert "--correct" in refusal
    assert "1 corrected" in tell(new, "--correct", "--dry-run")
    assert record() == before
    tell(new, "--correct")
    tell(old)
    assert trials()["value"].tolist() == [10, 2]
    assert kg.load("lab.krigo").superseded["value"].tolist() == [1]


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("value", "n/a"),
        ("value", "1e999"),
        ("x", "-1"),
        ("kind", "2"),
        ("id", "99"),
        ("id", "0"),
        ("id", "1.5"),
        ("status", "odd"),
    ],
)
def test_one_wrong_cell_is_named_and_nothing_is_recorded(column, cell):
    batch = filled(ask(3), 1, 2, 3)
    batch[2][column] = cell
    assert f"row 4, column '{column}'" in tell(batch, code=2)
    assert set(trials()["status"]) == {"pending"}


def test_ids_and_values_suffice_but_a_misspelt_setting_is_refused():
    row, _ = ask(2)
    row["x (m)"] = row.pop("x")
    assert "no column 'x'" in tell([row | {"value": 1}], code=2)
    assert "1 told" in tell([{"id": 1, "value": 1}])


def test_outputs_with_limits_are_asked_for_and_needed():
    start('goal = "maximize"\nobjective = "yield"\nlimits = { cost = { high = 5 } }')
    batch = [row | {"yield": 10 + i, "cost": 3 * i} for i, row in enumerate(ask(3))]
    assert "row 2, column 'cost': it is blank" in tell([batch[0] | {"cost": ""}], code=2)
    tell(batch)
    assert trials()[["yield", "cost"]].to_numpy().tolist() == [[10, 0], [11, 3], [12, 6]]


def test_past_experiments_count_once_and_their_replicates_all_count():
    past = filled([{"x": 0.1, "kind": 1}] * 3, 5, 5, 6)
    assert "3 added" in tell(past)
    assert "1 added, 3 known" in tell([*past[::-1], past[0]])
    edited = filled([past[0]] * 4, 5, 5, 5, 60)
    assert "row 5: 'batch.csv' was given before" in tell(edited, code=2)
    tell(edited, "--correct")
    tell([*past, past[0]])
    assert "--correct. If these are further results, pass --new" in tell(past[:1], code=2)
    tell(filled(past[:1], 7), "--new")
    assert "0 added, 1 known" in tell(filled(past[:1], 7))
    assert trials()["value"].tolist() == [5, 5, 60, 5, 7]


def test_ids_of_ones_own_become_notes():
    past = [{"ID": "A-17", "x": 0.1, "kind": "true", "dose": 3, "value": 1}]
    assert "--past" in tell(past, code=2)
    tell(past, "--past")
    assert trials().loc[0, ["ID", "kind", "dose"]].tolist() == ["A-17", True, 3]


def test_a_sheet_with_untold_work_is_never_overwritten():
    batch = ask(2)
    for rows in filled(batch, 1, ""), filled(batch, "1 mg", ""), [batch[0] | {"by": "B"}], [{0: 1}]:
        save(rows)
        content = Path("batch.csv").read_bytes()
        assert "another name" in krigo("ask", "--more", "-o", "batch.csv", code=2).stderr
        assert Path("batch.csv").read_bytes() == content
    assert "no folder" in krigo("ask", "--more", "-o", "absent/batch.csv", code=2).stderr
    assert len(trials()) == 2
    tell(filled(batch, 1, 2))
    krigo("ask", "-o", "batch.csv")
    assert Path("batch.csv").read_text().splitlines()[1].startswith("2,")


def test_a_ranking_waits_for_all_of_a_trials_replicates():
    start(RANK)
    batch = ask(3)
    assert list(batch[0])[:3] == ["id", "alternative", "replicate"]
    assert "2 of its 3 rows" in tell(filled(batch, 1, 2, 6, 4, 5, "", "", "", "")[::-1])
    assert trials()["status"].tolist() == ["ok", "pending", "pending"]
    assert "study lacks" in krigo("ask", "-o", "batch.csv", code=2).stderr

    done = filled(batch, 1, 2, 6, 4, 5, "skipped", 7, "failed", 9)
    assert "Budget used: 8" in tell(done)
    told = trials().query("status == 'ok'")[["value", "replicates", "dropped"]]
    assert told.to_numpy().tolist() == [[3, 3, 0], [8, 3, 1], [4.5, 2, 0]]
    assert "3 known already" in tell(done[::-1])
    assert len(ask(1)) == 3
    before = record()
    tell_the_whole_record()
    assert record() == before


def test_replicates_at_other_settings_become_trials_of_their_own():
    start(RANK)
    batch = filled(ask(1), 1, 2, 9)
    batch[2]["x"] = 0.5
    tell(batch)
    assert trials()[["replicates", "value"]][1:].to_numpy().tolist() == [[2, 1.5], [1, 9]]
    assert "1 known already" in tell(batch[::-1])


def test_a_paired_ranking_keeps_its_pairs_in_any_order():
    start(RANK + "\npaired = true")
    batch = ask(1)
    broken = filled(batch, 1, "skipped", "skipped", 12, 6, 16)
    assert "each replicate needs every alternative" in tell(broken, code=2)
    batch = filled(batch, 1, 11, 2, 12, 6, 16)
    tell([batch[i] for i in (5, 0, 3, 4, 1, 2)])
    moments = kg.load("lab.krigo").history.outcomes[0].moments
    assert moments.mean.tolist() == [3, 13]
    assert moments.comoment.tolist() == [[14, 14], [14, 14]]


def test_the_example_runs_as_its_page_says(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).parents[2] / "examples" / "lab", tmp_path, dirs_exist_ok=True)
    script = Path("README.md").read_text().split("```sh\n")[1].split("```")[0]
    for program, *arguments in (shlex.split(line, comments=True) for line in script.splitlines()):
        if program == "python":
            monkeypatch.setattr(sys, "argv", arguments)
            runpy.run_path(arguments[0], run_name="__main__")
        else:
            assert (program, CliRunner().invoke(app, arguments).exit_code) == ("krigo", 0)
    table = trials()
    assert table["status"].value_counts().to_dict() == {"ok": 10, "failed": 1}
    assert table.loc[3, ["temperature", "surfactant", "Remark"]].tolist() == [75.5, 1.5, "cloudy"]


def test_an_export_of_means_is_replaced_after_a_withdrawal_but_not_after_a_remark():
    start(MINIMIZE + "\nreplicates = 2")
    batch = filled(ask(3), 1, 2, 3, 4, "failed", 6)
    tell([row | {"by": "B"} for row in batch])
    krigo("export", "-o", "all.csv")
    krigo("withdraw", "0", "--failed")
    before = record()
    krigo("tell", "all.csv")
    assert record() == before
    krigo("export", "-o", "all.csv")

    with Path("all.csv").open() as file:
        save([row | {"remark": "cloudy"} for row in csv.DictReader(file)])
    assert "holds notes" in krigo("export", "-o", "batch.csv", code=2).stderr


def test_mistaken_arguments_are_named():
    assert "name of a study" in krigo("ask", "-o", "new.krigo", code=2).stderr
    assert "x: '4,5' is not a number" in krigo("ask", "--context", "x=4,5", code=2).stderr
    Path("batch.xlsx").write_bytes(b"\xff")
    assert "comes first" in CliRunner().invoke(app, ["tell", "batch.xlsx", "lab.toml"]).stderr
