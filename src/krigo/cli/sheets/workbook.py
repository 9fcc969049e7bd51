"""Excel workbooks, as rows of cells."""

import io
import math
import re
import warnings
from collections.abc import Mapping, Sequence
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

from krigo.cli.sheets.cells import Cell, Percentage, SheetError, as_cell
from krigo.space.variables import is_number

_LONGEST_CELL = 32_767
_LAST_ROW = 1_048_576
_CHOICES_TITLE = "krigo choices"
# XML cannot hold most control characters, so a workbook spells them like _x001B_.
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_MAIN_PART = re.compile(r'<Relationship(?=[^>]*/officeDocument")[^>]*Target="/?(?P<part>[^"]+)"')


def is_workbook(path: Path) -> bool:
    """Whether the name is that of a workbook, and one that can be handled."""
    suffix = path.suffix.lower()
    if suffix in (".xls", ".xlsb", ".xlsm", ".ods", ".numbers"):
        raise SheetError(f"{path}: krigo has no {suffix} format; use .xlsx or .csv")
    if suffix == ".xlsx" and find_spec("openpyxl") is None:
        raise SheetError(f"{path} needs openpyxl: pip install openpyxl, or use a .csv file")
    return suffix == ".xlsx"


def workbook_bytes(rows: Sequence[Sequence[Cell]], choices: Mapping[str, Sequence[Cell]]) -> bytes:
    from openpyxl import Workbook
    from openpyxl.utils import get_column_letter

    book = Workbook()
    sheet = book.worksheets[0]
    for i, row in enumerate(rows, 1):
        for j, value in enumerate(row, 1):
            if value != "":
                _fill(sheet.cell(i, j), value)
    for j, column in enumerate(zip(*rows, strict=True), 1):
        longest = max(len(str(value)) for value in column)
        sheet.column_dimensions[get_column_letter(j)].width = min(max(longest + 2, 10), 40)
    for j, name in enumerate(rows[0], 1):
        if options := choices.get(str(name)):
            _add_drop_down(sheet, get_column_letter(j), options)
    sheet.freeze_panes = "A2"
    book.save(content := io.BytesIO())
    return content.getvalue()


def _add_drop_down(sheet: Any, column: str, options: Sequence[Cell]) -> None:
    """The list stands in a hidden worksheet: inline, it could have no comma, nor 256 characters."""
    from openpyxl.worksheet.datavalidation import DataValidation

    book = sheet.parent
    lists = book[_CHOICES_TITLE] if _CHOICES_TITLE in book else book.create_sheet(_CHOICES_TITLE)
    lists.sheet_state = "hidden"
    for i, option in enumerate(options, 1):
        _fill(lists[f"{column}{i}"], as_cell(option))
    validation = DataValidation(
        type="list",
        formula1=f"'{_CHOICES_TITLE}'!${column}$1:${column}${len(options)}",
        sqref=f"{column}2:{column}{_LAST_ROW}",
        allow_blank=True,
        showErrorMessage=True,
        errorStyle="warning",  # the study may gain a choice after the sheet is written
        error="This is not one of the study's choices.",
    )
    sheet.add_data_validation(validation)
    # A choice that is picked counts as typed, so 1-2 would become a date unless the cell is text.
    if any(isinstance(option, str) for option in options):
        for cells in [sheet.column_dimensions[column], *sheet[column]]:
            cells.number_format = "@"


def _fill(cell: Any, value: Cell) -> None:
    if len(str(value)) > _LONGEST_CELL:
        raise SheetError(f"cell {cell.coordinate} is too long for a workbook: write a .csv file")
    if isinstance(value, str) or not math.isfinite(value):
        cell.value = _UNWRITABLE.sub(lambda found: f"_x{ord(found[0]):04X}_", str(value))
        cell.data_type, cell.quotePrefix = "s", True  # text, even after it is edited
    else:
        # Left to itself, openpyxl writes 16 digits, and a float needs 17.
        cell.value, cell.data_type = repr(value), "n"


def read_workbook(path: Path) -> dict[str, list[list[Cell]]]:
    """Each worksheet's rows, by its title. A formula gives the value that was saved with it."""
    try:
        with ZipFile(path) as archive:
            main = _MAIN_PART.search(archive.read("_rels/.rels").decode(errors="replace"))
            settings = archive.read(main["part"] if main else "xl/workbook.xml")
        if b"purl.oclc.org/ooxml" in settings:
            raise SheetError(f'{path} is a Strict Open XML file: save it as an "Excel Workbook"')
        values, formulas = _cells(path, data_only=True), _cells(path, data_only=False)
    except (BadZipFile, KeyError, ParseError) as error:
        raise SheetError(
            f"{path} is not an Excel workbook, or is damaged or locked by a password ({error}): "
            f"save it again as .xlsx, or as .csv"
        ) from None
    # openpyxl takes this flag for set when it is absent, so it is read from the file itself.
    is_calculated = not re.search(rb'fullCalcOnLoad="(1|true)', settings)
    sheets: dict[str, list[list[Cell]]] = {title: [] for title in formulas}
    for title, rows in sheets.items():
        for (i, j), typed in formulas[title].items():
            rows += [[] for _ in range(i - len(rows))]
            rows[i - 1] += [""] * (j - 1 - len(rows[i - 1]))
            rows[i - 1].append(_content(values[title][i, j], typed, is_calculated=is_calculated))
    return sheets


def _cells(path: Path, *, data_only: bool) -> dict[str, dict[tuple[int, int], Any]]:
    """The cells that the file has, by row and column. Of formulas' cells, only those filled."""
    from openpyxl import load_workbook

    # openpyxl warns of styles and extensions that it would lose on saving, which we never do.
    with (
        warnings.catch_warnings(action="ignore", category=UserWarning),
        closing(load_workbook(io.BytesIO(path.read_bytes()), data_only=data_only)) as book,
    ):
        sheets: list[Any] = [sheet for sheet in book.worksheets if sheet.title != _CHOICES_TITLE]
        # Its public iterators would make a cell for every gap, up to the last formatted one.
        return {
            sheet.title: {
                place: cell
                for place, cell in sorted(sheet._cells.items())
                if data_only or cell.value is not None
            }
            for sheet in sheets or book.worksheets
        }


def _content(saved: Any, typed: Any, *, is_calculated: bool) -> Cell:
    from openpyxl.utils.escape import unescape

    # A formula that was never calculated must pass for neither a blank nor the 0 saved with it.
    is_blank = saved.value is None and saved.data_type == "n"
    value = typed.value if is_blank or (saved.value == 0 and not is_calculated) else saved.value
    # A % is only shown if it is quoted, in brackets or escaped, and only pads after _ or *.
    if is_number(value) and "%" in re.sub(r'"[^"]*"|\[[^]]*]|[\\_*].', "", saved.number_format):
        return Percentage(value)
    return unescape(value) if isinstance(value, str) else as_cell(value)
