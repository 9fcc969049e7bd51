"""Numbers as people write them: 1.5 or 1,5, and 1,234.5 or 1.234,5 or 1 234,5, or 12%."""

import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from krigo.cli.sheets.cells import Cell, Percentage


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"\d*|[1-9]\d{{0,2}}(?P<gap>[{thousands}'’\s])\d{{3}}(?:(?P=gap)\d{{3}})*"
    return re.compile(
        rf"(?P<sign>[+-]?)(?=[{decimal}]?\d)(?P<whole>{whole})"
        rf"(?:[{decimal}](?P<fraction>\d*))?(?:[eEdD](?P<power>[+-]?\d+))?(?P<percent>\s*%)?"
    )


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
# Most cells: with a point that cannot stand for thousands, or with none.
_PLAIN = re.compile(r"-?[0-9]{1,99}(?:(\.)(?:[0-9]{4,}|[0-9]{1,2}))?")
# Not Unicode's own normalisation, which would turn 10² into 102.
_ASCII = str.maketrans("０１２３４５６７８９．，＋－−", "0123456789.,+--")


def readings(cell: Cell) -> dict[str, float]:
    """The cell's number under each decimal mark with which it is one."""
    if not isinstance(cell, str):
        return dict.fromkeys(_PATTERNS, float(cell) if isinstance(cell, Percentage) else cell)
    if plain := _PLAIN.fullmatch(cell):
        return {".": float(cell)} if plain[1] else dict.fromkeys(_PATTERNS, float(cell))
    found: dict[str, float] = {}
    for mark, pattern in _PATTERNS.items():
        if match := pattern.fullmatch(cell.strip().translate(_ASCII)):
            if match["gap"] and match["power"]:
                continue
            whole = match["sign"] + re.sub(r"\D", "", match["whole"])
            power = int(match["power"] or 0) - 2 * bool(match["percent"])
            text = f"{whole}.{match['fraction'] or 0}e{power}"
            if math.isfinite(number := float(text)):
                found[mark] = number
    return found


def as_written(cell: Cell) -> Cell:
    """A number if writing it gives the same text again, so that -1.5 is not guarded as text."""
    number = readings(cell).get(".")
    if isinstance(cell, str) and number is not None:
        whole = [int(number)] if number.is_integer() else []
        return next((form for form in [number, *whole] if repr(form) == cell), cell)
    return float(cell) if isinstance(cell, Percentage) else cell


def is_percentage(cell: Cell) -> bool:
    return isinstance(cell, Percentage) or str(cell).rstrip().endswith("%")


def is_rounding_of(cell: Cell, number: float) -> bool:
    """Whether the cell is the number as a spreadsheet shows it, and not as a person rounds it."""
    mantissa, has_power, _ = str(cell).upper().partition("E")
    digits = len(re.sub(r"\D", "", mantissa).lstrip("0"))
    # Trailing zeros are dropped, so it may have been cut to more digits than it shows.
    shown = float(f"{number:.{max(digits, 3 if has_power else 6)}g}")
    return shown in readings(cell).values()


class Numbers:
    """Reads the numeric columns of one sheet. Most cells can be read in one way only.

    One such as 1,234 follows the others in its column. If they show no decimal mark, its own mark
    must be the one that the rest of the sheet shows, or else the one that goes with the delimiter.
    In a column that is `in_percent`, 68% is 68.
    """

    def __init__(
        self,
        columns: Mapping[str, Sequence[Cell]],
        delimiter: str,
        decimal: str | None,
        in_percent: Collection[str] = (),
    ) -> None:
        self._decimal, self._in_percent = decimal, in_percent
        self.percentages = [
            name
            for name, cells in columns.items()
            if name not in in_percent and _are_percentages(cells)
        ]
        self._shown = {name: _marks_shown(set(cells)) for name, cells in columns.items()}
        self._usual = set().union(*self._shown.values()) or {"," if delimiter == ";" else "."}

    def note(self, cell: Cell) -> Cell:
        """`as_written`, but 1.251 stays text in a sheet that may use points for thousands."""
        has_points = (self._decimal or "".join(self._usual)) == "."
        return as_written(cell) if has_points or len({*readings(cell).values()}) < 2 else cell

    def read(self, cell: Cell, column: str) -> float:
        found = readings(cell)
        if not found:
            raise ValueError(f"{cell!r} is not a number")
        if is_percentage(cell) and column in self._in_percent:
            found = {mark: float(f"{100 * number:.15g}") for mark, number in found.items()}
        elif is_percentage(cell) and column not in self.percentages:
            raise ValueError("it is a percentage among plain numbers; write them all in one way")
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
            f"separator or with a fourth decimal. For a sheet given to `tell` or `predict`, "
            f"--decimal names the decimal mark"
        )


def _are_percentages(cells: Sequence[Cell]) -> bool:
    numbers = filter(readings, cells)
    return is_percentage(next(numbers, "")) and all(map(is_percentage, numbers))


def _marks_shown(cells: Iterable[Cell]) -> set[str]:
    return {mark for found in map(readings, cells) if len(found) == 1 for mark in found}
