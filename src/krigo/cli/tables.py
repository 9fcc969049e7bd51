"""The tables that a study file names: candidates, and the descriptors of a choice."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from krigo.cli.sheets.cells import SheetError, is_blank
from krigo.cli.sheets.numbers import readings
from krigo.cli.sheets.points import Labels, read_points
from krigo.cli.sheets.sheet import Sheet, all_mistakes, read_sheet
from krigo.space import Space
from krigo.space.candidates import HOW_TO_DROP


def read_candidates(
    path: Path, space: Space, outputs: Sequence[str], headings: Mapping[str, str]
) -> dict[str, Any]:
    """The variables that it has, its known outputs, and its other columns as they are."""
    sheet = read_sheet(path, [*space.names, *outputs], headings)
    try:
        points = read_points(path, space.part(set(space.names) & set(sheet.columns)))
    except SheetError as error:
        raise SheetError(f"{error}{HOW_TO_DROP * ('one of' in str(error))}") from None
    known = [name for name in outputs if name in sheet.columns]
    others = {name: points[name] for name in points.columns if name in sheet.columns}
    return others | _numbers(sheet, known)


def read_descriptors(path: Path, name: str, choices: Sequence[Any]) -> dict[Any, Any]:
    """A row of numbers for each choice. Columns of text, and other choices' rows, are left out."""
    sheet, labels = read_sheet(path, [name]), Labels(choices)
    sheet.require([name])
    numeric = [
        c for c in sheet.columns if c != name and any(readings(r.cells[c]) for r in sheet.rows)
    ]
    if not numeric:
        raise SheetError(f"{path} has no column of numbers")
    table, rows = np.transpose(list(_numbers(sheet, numeric).values())), dict[Any, Any]()
    for row, values in zip(sheet.rows, table, strict=True):
        try:
            choice = labels.read(row.cells[name])
        except ValueError:
            continue
        if choice in rows:
            raise SheetError(f"{path}, row {row.number}: {choice!r} has a row already")
        rows[choice] = values
    return rows


def _numbers(sheet: Sheet, names: Sequence[str]) -> dict[str, list[float]]:
    """NaN where a cell is blank."""
    numbers, columns = sheet.numbers(names, None), {name: list[float]() for name in names}
    with all_mistakes() as step:
        for row in sheet.rows:
            for name in names:
                with step(), sheet.at(row, name) as cell:
                    columns[name].append(np.nan if is_blank(cell) else numbers.read(cell, name))
    return columns
