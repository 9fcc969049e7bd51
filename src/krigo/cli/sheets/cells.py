"""What a cell holds, and how text is kept from being run as a formula."""

import math
import re
import unicodedata
from typing import Any, TypeAlias

import pandas as pd

from krigo.space.variables import is_number, plain

# Only a workbook has numbers: in a CSV file, every cell is text. A blank cell is "".
Cell: TypeAlias = str | int | float

# Text that has apostrophes in front already gets one more, so that `unguarded` is exact.
_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")


class SheetError(ValueError):
    """A sheet that cannot be read or written as it is."""


def as_cell(value: Any) -> Cell:
    value = plain(value)
    if value is None or value is pd.NA or (is_number(value) and math.isnan(value)):
        return ""
    return value if is_number(value) else str(value)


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
