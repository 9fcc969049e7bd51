"""What a cell holds: text that must not run as a formula, or a number as people write it."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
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


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"\d*|[1-9]\d{{0,2}}(?P<gap>[{thousands}'’\s])\d{{3}}(?:(?P=gap)\d{{3}})*"
    return re.compile(
        rf"(?P<sign>[+-]?)(?=[{decimal}]?\d)(?P<whole>{whole})"
        rf"(?:[{decimal}](?P<fraction>\d*))?(?:[eEdD](?P<power>[+-]?\d+))?"
    )


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
# Not Unicode's own normalisation, which would turn 10² into 102.
_ASCII = str.maketrans("０１２３４５６７８９．，＋－−", "0123456789.,+--")


def readings(cell: Cell) -> dict[str, float]:
    """The cell's number under each decimal mark with which it is one."""
    if not isinstance(cell, str):
        return dict.fromkeys(_PATTERNS, cell)
    found: dict[str, float] = {}
    for mark, pattern in _PATTERNS.items():
        if match := pattern.fullmatch(cell.strip().translate(_ASCII)):
            if match["gap"] and match["power"]:
                continue
            whole = match["sign"] + re.sub(r"\D", "", match["whole"])
            text = f"{whole}.{match['fraction'] or 0}e{match['power'] or 0}"
            if math.isfinite(number := float(text)):
                found[mark] = number
    return found


def as_written(cell: Cell) -> Cell:
    """A number if writing it gives the same text again, so that -1.5 is not guarded as text."""
    number = readings(cell).get(".")
    if isinstance(cell, str) and number is not None:
        whole = [int(number)] if number.is_integer() else []
        return next((form for form in [number, *whole] if repr(form) == cell), cell)
    return cell


class Numbers:
    """Reads the numeric columns of one sheet. Most cells can be read in one way only.

    One such as 1,234 follows the others in its column. If they show no decimal mark, its own mark
    must be the one that the rest of the sheet shows, or else the one that goes with the delimiter.
    """

    def __init__(
        self, columns: Mapping[str, Sequence[Cell]], delimiter: str, decimal: str | None
    ) -> None:
        self._decimal = decimal
        self._shown = {name: _marks_shown(cells) for name, cells in columns.items()}
        self._usual = set().union(*self._shown.values()) or {"," if delimiter == ";" else "."}

    def read(self, cell: Cell, column: str) -> float:
        found = readings(cell)
        if not found:
            raise ValueError(f"{cell!r} is not a number")
        if self._decimal:
            if self._decimal not in found:
                raise ValueError(f"{cell!r} is not a number with --decimal {self._decimal}")
            return found[self._decimal]
        if len(set(found.values())) == 1:
            return next(iter(found.values()))
        own = "." if "." in str(cell).translate(_ASCII) else ","
        if len(self._shown[column]) == 1:
            return found[next(iter(self._shown[column]))]
        if self._usual == {own}:
            return found[own]
        raise ValueError(
            f"{cell!r} may mean {found['.']:g} or {found[',']:g}: write it without a thousands "
            f"separator or with a fourth decimal, or name the decimal mark with --decimal"
        )


def _marks_shown(cells: Iterable[Cell]) -> set[str]:
    return {mark for found in map(readings, cells) if len(found) == 1 for mark in found}
