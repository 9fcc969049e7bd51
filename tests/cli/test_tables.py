"""Logs, candidates and descriptors as files, in the forms that spreadsheets give them."""

import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from typer.testing import CliRunner

import krigo as kg
from krigo.cli import app
from krigo.cli.studyfile import read_study_file
from krigo.space.descriptors import descriptor_rows

RANK = 'goal = "rank"\nalternatives = ["a", "b"]\nseed = 0\n'
MAXIMIZE = 'goal = "maximize"\nseed = 0\n'
LINE = "[variables]\nx = { low = 0.0, high = 1.0 }\n"
BASES = '[variables]\nbase = { choices = ["A", "B", "C"], descriptors = "d.csv" }\n'


def krigo(command, *arguments, code=0):
    result = CliRunner().invoke(app, [command, "s.toml", *arguments], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def write(name, *parts):
    Path(name).write_text("".join(parts), "utf-8")


def trials():
    return kg.load("s.krigo").trials


def means_of(log):
    by_site = log.groupby(["x", "alternative"])
    means = by_site["value"].agg(mean="mean", sd="std", replicates="size")
    return means.assign(late=by_site["late"].mean(), **{"late sd": 0.1}).reset_index()


@pytest.mark.parametrize(
    ("form", "options"),
    [
        (lambda log: log, ""),
        (lambda log: log, "paired = true\n"),
        (means_of, ""),
        (lambda log: log.assign(value=log.value > 0), ""),
        (lambda log: log.assign(late=log.late.mask(log.seed % 3 == 0)), ""),
        (lambda log: log.assign(status=np.resize(["ok", "failed", "skipped"], len(log))), ""),
    ],
    ids=["samples", "paired", "means", "true and false", "not measured", "status"],
)
def test_the_command_reads_a_long_log_as_add_table_does(form, options, rng):
    columns = {"alternative": ["a", "b"] * 1600, "seed": np.arange(3200) // 2}
    log = pd.DataFrame({"x": columns["seed"] % 3 / 2, **columns, "value": rng.normal(size=3200)})
    table = form(log.assign(late=rng.random(3200)))
    table.to_csv("log.csv", index=False)
    write("s.toml", RANK, options, "limits = { late = { high = 0.6 } }\n", LINE)
    in_python = read_study_file(Path("s.toml")).study()
    added = in_python.add_table(table).added
    assert f"{added:,} added, 0 known" in krigo("tell", "log.csv")
    assert f"0 added, {added:,} known" in krigo("tell", "log.csv")
    assert_frame_equal(trials(), in_python.trials)


def test_another_studys_export_is_told_with_its_means():
    other = kg.maximize(lambda x, rng: rng.normal(x), {"x": (0.0, 1.0)}, budget=9, replicates=3)
    other.trials.to_csv("other.csv", index=False)
    write("s.toml", MAXIMIZE, LINE)
    krigo("tell", "other.csv", "--past")
    columns = ["x", "replicates", "value", "sd", "seconds"]
    assert_frame_equal(trials()[columns], other.trials[columns])


def test_any_column_may_have_a_heading():
    write("s.toml", RANK, LINE, '[columns]\nalternative = "Variant"\nx = "Load (%)"\nid = "Run"')
    assert krigo("ask").startswith("Run,Variant,replicate,Load (%),value")
    write("log.csv", "Load (%),variant,value\n0.5,a,1\n0.5,b,2\n")
    krigo("tell", "log.csv")
    assert trials()["alternative"][1:].tolist() == ["a", "b"]
    assert krigo("predict", "log.csv").startswith("x,variant,value,best")


def test_a_title_may_be_the_name_of_a_variable():
    write("s.toml", MAXIMIZE, BASES)
    write("d.csv", "Base\n\nbase,pka\nA,4.7\nB,9.2\nC,5.1\n")
    assert "describes base by pka" in krigo("ask")


def test_descriptors_leave_out_row_numbers_and_refuse_units():
    write("s.toml", MAXIMIZE, BASES)
    write("d.csv", ",base,pka,kind\n0,A,4.7,2-butyl\n1,B,9.2,3-amino\n2,C,5.1,4-nitro\n")
    assert "d.csv describes base by pka. Columns not used: column 1, kind." in krigo("ask")
    table = pd.read_csv("d.csv", index_col="base").drop(columns="kind")
    assert descriptor_rows(kg.Choice(list("ABC"), descriptors=table)).T.tolist() == [
        [4.7, 9.2, 5.1]
    ]
    write("d.csv", "base,pka,mass\nA,4.7,98 g/mol\nB,9.2,191 g/mol\nC,5.1,140 g/mol\n")
    assert "row 2, column 'mass': '98 g/mol' is not a number" in krigo("ask", code=2)


def test_candidates_say_what_they_list_and_refuse_a_near_miss():
    study = f'{MAXIMIZE}candidates = "c.csv"\n{LINE}temp = {{ low = 90, high = 120 }}\n'
    write("s.toml", study)
    write("c.csv", "x,Temp (°C),shelf\n0.1,90,A\n0.2,105,B\n")
    assert "no column 'temp'; did you mean Temp (°C)?" in krigo("ask", code=2)
    write("s.toml", study, 'time = { low = 1, high = 2 }\n[columns]\ntemp = "Temp (°C)"')
    said = "c.csv lists x, temp. Variables that stay free: time. Columns not used: shelf."
    assert said in krigo("ask", "-n", "4")
    assert set(trials()["temp"]) == {90, 105}


def save_workbook(edit):
    write("s.toml", MAXIMIZE, LINE, '[columns]\nvalue = "Yield (%)"')
    book = openpyxl.Workbook()
    book.active.append(["x", "Yield (%)"])
    book.active.append([0.5, 62])
    edit(book.active)
    book.save("b.xlsx")


@pytest.mark.parametrize("number_format", ["0.0_%", "0.0*%", "0.0[$%-409]"])
def test_a_percent_sign_that_only_pads_or_labels_changes_nothing(number_format):
    save_workbook(lambda sheet: setattr(sheet["B2"], "number_format", number_format))
    krigo("tell", "b.xlsx")
    assert trials()["value"].tolist() == [62]


def test_a_formatted_cell_at_the_far_end_costs_nothing():
    save_workbook(lambda sheet: setattr(sheet["XFD1048576"], "number_format", "0.00"))
    assert "1 added" in krigo("tell", "b.xlsx")


def test_a_workbooks_main_part_may_have_any_name():
    save_workbook(id)
    with zipfile.ZipFile("b.xlsx") as source, zipfile.ZipFile("c.xlsx", "w") as target:
        for name in source.namelist():
            content = source.read(name).replace(b"workbook.xml", b"book2.xml")
            target.writestr(name.replace("workbook.xml", "book2.xml"), content)
    assert "1 added" in krigo("tell", "c.xlsx")


def test_a_setting_whose_trailing_zeros_were_dropped_is_as_planned():
    space, start = {"c": kg.Real(1e-5, 1e-2, log=True)}, {"c": 0.000160360497}
    kg.Study(space, kg.Maximize(initial_points=start), seed=0, path="s.krigo").ask()
    write("s.toml", MAXIMIZE, "[variables]\nc = { low = 1e-5, high = 1e-2, log = true }\n")
    write("b.csv", "id,c,value\n0,0.00016036,1\n")
    assert "1 told." in krigo("tell", "b.csv")


def test_a_later_batch_under_the_same_name_keeps_the_extra_runs_of_the_last():
    write("s.toml", MAXIMIZE, LINE)
    for extra in (0.25, 0.75):
        krigo("ask", "-o", "b.csv")
        write("b.csv", Path("b.csv").read_text().rstrip(), f"1\n,{extra},2\n")
        assert "1 added, 0 known" in krigo("tell", "b.csv", "--correct")
    assert trials()["status"].tolist() == ["ok"] * 4
