"""What a cell holds: text that must not run as a formula, or a number as people write it."""

import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Any, TypeAlias

import pandas as pd

from krigo.space.variables import is_number, plain

# Only a workbook has numbers: in a CSV file, every cell is text. A blank cell is "".
Cell: TypeAlias = str | int | float

# Text that has apostrophes in front already gets one more, so that `unguarded` is exact.
_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")
_MOST_SHOWN = 30


class SheetError(ValueError):
    """A sheet that cannot be read or written as it is. Each argument is one mistake."""

    def __init__(self, *mistakes: str, causes: Sequence[BaseException] = ()) -> None:
        super().__init__(*mistakes)
        self.causes = causes  # the errors that single cells raised

    def __str__(self) -> str:
        more = [f"and {len(self.args) - _MOST_SHOWN:,} more"] * (len(self.args) > _MOST_SHOWN)
        return "\n".join([*self.args[:_MOST_SHOWN], *more])


class Percentage(float):
    """A workbook's number that is shown as a percentage: 0.684, for 68.4%."""


def as_cell(value: Any) -> Cell:
    value = plain(value)
    if value is None or value is pd.NA or (is_number(value) and math.isnan(value)):
        return ""
    # A program's output may hold bytes that were not text.
    return value if is_number(value) else str(value).encode(errors="backslashreplace").decode()


def is_blank(cell: Cell) -> bool:
    return not str(cell).strip()


def folded(cell: Cell) -> str:
    """Text without what people and keyboards change freely: case, spaces and Unicode form."""
    return "".join(unicodedata.normalize("NFKC", str(cell)).split()).casefold()


def guarded(text: str) -> str:
    """Text for a CSV file, behind an apostrophe if a spreadsheet would take it for a formula."""
    return "'" + text if _FORMULA.match(text) else text


def unguarded(text: str) -> str:
    return text.removeprefix("'") if _FORMULA.match(text) else text


def is_absent(cell: Cell) -> bool:
    """Blank, or as R and NumPy write a number that is not known."""
    return is_blank(cell) or str(cell).casefold() in ("na", "nan")
