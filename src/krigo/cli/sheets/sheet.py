"""Find the table in a file, by the names that its header must have."""

import csv
import io
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Self

from krigo.cli.sheets.cells import Cell, SheetError, folded, is_blank, unguarded
from krigo.cli.sheets.headings import bare
from krigo.cli.sheets.numbers import Numbers
from krigo.cli.sheets.workbook import is_workbook, read_workbook

_DELIMITERS = ",;\t|"
_LAST_HEADER = 1000  # the last row in which one is looked for


class Row(NamedTuple):
    number: int  # as a spreadsheet shows it
    cells: dict[str, Cell]


@dataclass(frozen=True)
class Sheet:
    """A table whose known columns have krigo's spelling of their names."""

    path: Path
    delimiter: str  # empty in a workbook
    header: int  # the number of its row
    columns: list[str]
    rows: list[Row]
    headings: Mapping[str, str]  # of the columns that the study file gives one

    def heading(self, column: str) -> str:
        return self.headings.get(column, column)

    def require(self, names: Collection[str]) -> None:
        for name in names:
            if name not in self.columns:
                others = [column for column in self.columns if column not in names]
                near = [column for column in others if folded(column).startswith(folded(name))]
                near += get_close_matches(self.heading(name), others, 1)
                fix = f"if {near[0]!r} is meant, rename it" if near else "add it"
                raise SheetError(
                    f"{self.path}, row {self.header}: no column {self.heading(name)!r}; {fix}"
                )

    def numbers(self, names: Collection[str], decimal: str | None) -> Numbers:
        columns = {name: [row.cells.get(name, "") for row in self.rows] for name in names}
        in_percent = [name for name, heading in self.headings.items() if "%" in heading]
        return Numbers(columns, self.delimiter, decimal, in_percent)

    def at(self, row: Row, column: str) -> "_Place":
        """A context that gives a cell, blank if its column is absent, and places any error."""
        return _Place(self, row, column)


class _Place(NamedTuple):
    sheet: Sheet
    row: Row
    column: str

    def __enter__(self) -> Cell:
        return self.row.cells.get(self.column, "")

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, ValueError):
            heading = self.sheet.heading(self.column)
            place = f"{self.sheet.path}, row {self.row.number}, column {heading!r}"
            raise SheetError(f"{place}: {error}", causes=[error]) from None


class Mistakes:
    """A context in which each `step` may fail. At its end, their errors are raised as one."""

    def __init__(self) -> None:
        self.step = _Step()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self.step and not error:
            mistakes = dict.fromkeys(mistake for each in self.step for mistake in each.args)
            causes = [cause for each in self.step for cause in each.causes]
            raise SheetError(*mistakes, causes=causes)


class _Step(list[SheetError]):
    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, SheetError):
            self.append(error)
        return isinstance(error, SheetError)


class _Grid(NamedTuple):
    """One way to see a file as rows: a worksheet, or the text split at one delimiter."""

    rows: list[list[Cell]]
    delimiter: str = ""
    title: str = ""
    fault: str = ""  # why the rows end early


def read_sheet(
    path: Path,
    names: Sequence[str],
    headings: Mapping[str, str] | None = None,
    optional: Sequence[str] = (),
) -> Sheet:
    """The table under the row that has the most of these names or their headings.

    The `optional` names get krigo's spelling too, but do not count towards a header.
    """
    headings = {
        name: text for name, text in (headings or {}).items() if name in [*names, *optional]
    }
    if is_workbook(path):
        grids = [_Grid(rows, title=title) for title, rows in read_workbook(path).items()]
    else:
        text = _read_text(path)
        grids = [_split(text, delimiter, _LAST_HEADER) for delimiter in _DELIMITERS]
    spelling = _Spelling(names, headings)
    counts = [[spelling.count(row) for row in grid.rows[:_LAST_HEADER]] or [0] for grid in grids]
    most = max(map(max, counts))
    pairs = zip(grids, counts, strict=True)
    best = [(grid, _header(grid, each)) for grid, each in pairs if most in each]
    if best[0][0].title and most and len(best) > 1:
        titles = " and ".join(repr(grid.title) for grid, _ in best)
        raise SheetError(f"{path} has tables in {titles}: save the one to read as a file by itself")
    grid, start = max(best, key=lambda pair: _width(*pair))
    if grid.delimiter:
        grid = _split(text, grid.delimiter)
    if grid.fault:
        raise SheetError(f"{path}, row {len(grid.rows) + 1}: {grid.fault}")
    if not most:
        raise SheetError(f"{path} has no header: no row names any of {', '.join(names)}")
    return _table(path, grid, start, _Spelling([*optional, *names], headings))


def _header(grid: _Grid, counts: list[int]) -> int:
    """The widest of the rows with the most names, since a title may be a name too."""
    return max(range(len(counts)), key=lambda row: (counts[row], _width(grid, row)))


def _width(grid: _Grid, row: int) -> int:
    return sum(not is_blank(cell) for cells in grid.rows[row : row + 1] for cell in cells)


def _read_text(path: Path) -> str:
    try:
        return path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SheetError(
            f'{path}, line {line}: the text is not UTF-8; save it as "CSV UTF-8", or as .xlsx'
        ) from None


def _split(text: str, delimiter: str, most_rows: int | None = None) -> _Grid:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    lines = io.StringIO(text, newline="").readlines()
    read = partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
    reader, start = read(lines), 0
    rows: list[list[Cell]] = []
    try:
        for row in islice(reader, most_rows):
            # A stray quotation mark is harmless within a line, but must not swallow later rows.
            if reader.line_num > start + 1:
                next(read(lines[start : reader.line_num], strict=True))
            rows.append([unguarded(cell) for cell in row])
            start = reader.line_num
    except csv.Error as error:
        return _Grid(rows, delimiter, fault=f"a quotation mark is not closed ({error})")
    return _Grid(rows, delimiter)


class _Spelling:
    """Knows names in any letter case, and with spaces, hyphens or underscores between words."""

    def __init__(self, names: Sequence[str], headings: Mapping[str, str]) -> None:
        self.headings = headings
        self._exact = {name: name for name in names} | {text: n for n, text in headings.items()}
        self._folded = {folded(text): name for text, name in self._exact.items()}
        self._bare = {bare(text): name for text, name in self._exact.items() if bare(text)}

    def find(self, cell: Cell) -> str | None:
        found = self._exact.get(str(cell)) or self._folded.get(folded(cell))
        return found or self._bare.get(bare(cell))

    def count(self, row: Sequence[Cell]) -> int:
        return len(set(map(self.find, row)) - {None})


def _table(path: Path, grid: _Grid, start: int, spelling: _Spelling) -> Sheet:
    header = grid.rows[start]
    if not grid.delimiter:  # a workbook's rows end with their last filled cell
        header = header + [""] * (max(map(len, grid.rows[start:])) - len(header))
    exact = {cell for cell in header if spelling.find(cell) == cell}
    present = set(map(bare, header))
    headings = {n: text for n, text in spelling.headings.items() if bare(text) in present}
    columns: list[str] = []
    for j, cell in enumerate(header, 1):
        known = spelling.find(cell)
        # An export has "value_" beside "value" if a note had that name.
        if known in exact and cell != known and str(cell).rstrip("_") == known:
            known = None
        # Beside an output's heading, a column under the output's own name is a note.
        if known in headings and bare(cell) != bare(headings[known]):
            known = None
        if known in columns:
            raise SheetError(
                f"{path}, row {start + 1}: two columns are named {headings.get(known, known)!r}; "
                f"rename one"
            )
        name = known or str(cell).strip() or f"column {j}"
        while name in columns or (not known and name in headings):
            name += "_"
        columns.append(name)

    body = [
        (number, cells)
        for number, cells in enumerate(grid.rows[start + 1 :], start + 2)
        if cells != grid.rows[start] and not all(map(is_blank, cells))
    ]
    usual = max(len(header), min((len(cells) for _, cells in body), default=0))
    rows = []
    for number, cells in body:
        # A bare decimal comma pushes the cells after it along, even if the last is blank.
        shifted = grid.delimiter == "," and len(cells) > usual
        if shifted or not all(map(is_blank, cells[len(header) :])):
            raise SheetError(
                f"{path}, row {number}: {len(cells)} cells under a header of {len(header)}; "
                f"name every column, and put quotes around a cell that holds {grid.delimiter!r}"
            )
        rows.append(Row(number, dict(zip(columns, [*cells, *[""] * len(header)], strict=False))))
    unnamed = {name for name, cell in zip(columns, header, strict=True) if is_blank(cell)}
    used = [c for c in columns if c not in unnamed or any(row.cells[c] != "" for row in rows)]
    missing = {name: text for name, text in spelling.headings.items() if name not in used}
    return Sheet(path, grid.delimiter, start + 1, used, rows, headings | missing)
