"""Sheets as files: what is written reads back, however people have saved it since."""

import csv

import openpyxl
import pandas as pd
import pytest

import krigo as kg
from krigo.cli.sheets import SheetError, label_choices, read_points, write_sheet

SPACE = kg.Space({"flow rate": (0.0, 5000.0), "gas": kg.Choice(["air", "argon"])})
TEXTS = [
    "=1+1",
    "+a",
    "-a",
    "@a",
    " =a",
    "\ta",
    "'=a",
    "'a",
    "a;=b",
    "#N/A",
    "é\n\x1b_x0041_",
    " a",
]
formats = pytest.mark.parametrize("name", ["sheet.csv", "sheet.xlsx"])


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        path = tmp_path / "sheet.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_points(path, SPACE, **options)

    return read


@formats
def test_choices_floats_and_text_come_back_as_they_were(tmp_path, name):
    choices = [(8,), (8, 8), None, True, 1, 1.0, "1", "None", "", "=a", "A", "a"]
    space = kg.Space({"=x": (0.0, 1.0), "c": kg.Choice(choices)})
    table = pd.DataFrame({"=x": 0.1 + 0.2, "c": pd.Series(choices, dtype=object), "note": TEXTS})
    write_sheet(label_choices(table, space), tmp_path / name)
    back = read_points(tmp_path / name, space)
    assert repr(back.to_dict("list")) == repr(table.to_dict("list"))
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_text_is_never_a_formula(tmp_path):
    table = pd.DataFrame({"=name": TEXTS, "number": -1.5})
    write_sheet(table, tmp_path / "a.xlsx")
    texts, numbers = openpyxl.load_workbook(tmp_path / "a.xlsx").active.iter_cols()
    assert {cell.data_type for cell in texts} == {"s"}
    assert {cell.value for cell in numbers[1:]} == {-1.5}

    write_sheet(table, tmp_path / "a.csv")
    for delimiter in ",;":
        with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
            cells = [cell for row in csv.reader(file, delimiter=delimiter) for cell in row]
        assert {cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))} <= {"-1.5"}


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "a.csv").write_text("old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(SheetError, match="No space left"):
        write_sheet(pd.DataFrame({"a": [1]}), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    "text",
    [
        "flow rate,gas\n1234.5,air\n0.25,argon",
        "\ufeffflow rate;gas\r\n1234,5;air\r\n0,25;argon\r\n",
        "sep=;\nflow rate;gas\n1.234,5;air\n,25;argon\n",
        "Gas, runs of May\n\n GAS , Flow_Rate \nAir, 1234.5\n,\n\nARGON ,2.5E-01\n",
        'flow rate,gas,\r"1,234.5",air,\r"0.25",argon,\r',
        "flow rate\tgas\n1\u202f234,5\tair\nflow rate\tgas\n2,5D-1\targon\n",
        "flow rate,gas\n１２３４．５,ａｉｒ\n0.25,argon\n",
        "flow rate,gas\n1234.5,air,\n0.25,argon,\n",
        '"Gas" trials\nflow rate,gas\n1234.5,air\n"0.25" ,argon\n',
    ],
)
def test_files_as_people_save_them(read, text):
    assert read(text).to_dict("list") == {"flow rate": [1234.5, 0.25], "gas": ["air", "argon"]}


@pytest.mark.parametrize(
    ("text", "decimal", "expected"),
    [
        ("flow rate,gas\n1.234,air", None, 1.234),
        ("flow rate;gas\n1,234;air", None, 1.234),
        ("flow rate;gas\n1.234;air\n0.5;air", None, 1.234),
        ("flow rate;gas\n1.234;air\n987,5;air", None, 1234),
        ("flow rate;gas\n1.234;air", ",", 1234),
        ("flow rate;gas\n1.234;air", ".", 1.234),
    ],
)
def test_a_mark_before_three_digits_follows_the_evidence(read, text, decimal, expected):
    assert read(text, decimal=decimal)["flow rate"][0] == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("flow rate;gas\n1.234;air", r"row 2, column 'flow rate'.* 1\.234 or 1234.*--decimal"),
        ('flow rate,gas\n"1,234",air', r"1234 or 1\.234"),
        ("gas,flow rate\nair,1,5", "row 2: 3 cells under a header of 2"),
        ("gas,flow rate,note\nair,2,\nair,1,5,", "row 3: 4 cells"),
        (
            "title\nflow rate,gas\n\n1,neon",
            "row 4, column 'gas': 'neon' must be one of: air, argon",
        ),
        ("flow rate,gas\n,air", "row 2, column 'flow rate': it is blank"),
        ("flow rate,gas\n1e999,air", "row 2, column 'flow rate'.*not a number"),
        ("flow rate (l/h),gas\n1,air", r"no column 'flow rate'; if 'flow rate \(l/h\)' is meant"),
        ("flow rate,gas,Gas\n1,air,air", "two columns are named 'gas'"),
        ('flow rate,gas,note\n1,air,"open\n2,air,', "row 2: a quotation mark"),
        ("flow rate,gas,note\n1,air,5 µl".encode("cp1252"), "line 2.*not UTF-8.*CSV UTF-8"),
        ("flow rate,gas\n1,air".encode("utf-16"), "not UTF-8"),
        ("flow rate,gas\n10²,air", "not a number"),
        ("", "no header"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(read, text, message):
    with pytest.raises(SheetError, match=message):
        read(text)


def test_the_table_is_found_in_a_workbook(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "a.xlsx"
    book.active.append(["Read me"])
    runs = book.create_sheet("runs")
    for row in [["May"], [], [None, "Gas", "Flow rate"], [None, "air", 1.234]]:
        runs.append(row)
    book.save(path)
    assert read_points(path, SPACE).to_dict("list") == {"gas": ["air"], "flow rate": [1.234]}

    runs["C4"] = "=1+1"  # never calculated
    book.save(path)
    with pytest.raises(SheetError, match=r"row 4.*'=1\+1' is not a number"):
        read_points(path, SPACE)

    book.copy_worksheet(runs)
    book.save(path)
    with pytest.raises(SheetError, match="tables in 'runs' and 'runs Copy'"):
        read_points(path, SPACE)

    path.write_text("gas,flow rate")
    with pytest.raises(SheetError, match="not an Excel workbook"):
        read_points(path, SPACE)
