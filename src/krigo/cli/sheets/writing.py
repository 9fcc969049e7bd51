"""Write a table as a sheet."""

import csv
import io
import os
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
import typer

from krigo.cli.sheets.cells import Cell, SheetError, as_cell, guarded
from krigo.cli.sheets.workbook import is_workbook, workbook_bytes


def write_sheet(
    table: pd.DataFrame, path: Path | None, choices: Mapping[str, Sequence[Cell]] | None = None
) -> None:
    """Write a workbook if the name ends in .xlsx, else CSV; with no path, print CSV.

    None and NaN are left blank. The file is replaced whole, or not at all. In a workbook, the
    columns named in `choices` get drop-down lists.
    """
    lines = [tuple(table.columns), *table.itertuples(index=False, name=None)]
    rows = [[as_cell(value) for value in line] for line in lines]
    if path is None:
        typer.echo(_csv_text(rows).encode(), nl=False)
        return
    check_destination(path)
    if is_workbook(path):
        _replace(path, workbook_bytes(rows, choices or {}))
    else:
        # Excel needs a byte-order mark to see UTF-8, but it trips up scripts: ASCII goes without.
        text = _csv_text(rows)
        _replace(path, text.encode("ascii" if text.isascii() else "utf-8-sig"))


def check_destination(path: Path) -> None:
    is_workbook(path)  # raises for a format that cannot be written
    if not path.parent.is_dir():
        raise SheetError(f"cannot write {path}: there is no folder {path.parent}")
    if path.exists() and not path.is_file():
        raise SheetError(f"cannot write {path}: it is not a regular file")


def _csv_text(rows: Sequence[Sequence[Cell]]) -> str:
    text = io.StringIO()
    plain = csv.writer(text, lineterminator="\n")
    quoted = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    for row in rows:
        cells = [guarded(cell) if isinstance(cell, str) else cell for cell in row]
        # Where lists are split at semicolons, what follows a bare one would start a cell.
        # Readers also drop spaces in front of bare text.
        fragile = any(mark in str(cell) for cell in cells for mark in ";\t\r")
        fragile |= any(str(cell).startswith(" ") for cell in cells)
        (quoted if fragile else plain).writerow(cells)
    return text.getvalue()


def _replace(path: Path, content: bytes) -> None:
    target = path.resolve()
    draft = target.with_name(f".krigo-{secrets.token_hex(8)}")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise SheetError(f"cannot write {path}: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)
