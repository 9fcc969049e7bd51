"""The tables that a study file names: candidates, a choice's descriptors, and observations."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from krigo.cli.sheets.cells import SheetError, is_absent, is_blank
from krigo.cli.sheets.numbers import readings
from krigo.cli.sheets.points import Labels, read_points
from krigo.cli.sheets.sheet import Mistakes, Row, Sheet, read_sheet
from krigo.space import Space
from krigo.space.candidates import HOW_TO_DROP
from krigo.space.columns import UnknownChoice
from krigo.space.descriptors import is_row_index

_QUANTITY = re.compile(r"\s*[+-]?\d+([.,]\d+)?(\s|°)")  # such as 98 g/mol, and not 2-butanol


def read_candidates(
    path: Path,
    space: Space,
    outputs: Sequence[str],
    headings: Mapping[str, str],
    remarks: list[str],
) -> dict[str, Any]:
    """The variables that it has, its known outputs, and its other columns as they are."""
    sheet = read_sheet(path, [*space.names, *outputs], headings)
    listed = [name for name in space.names if name in sheet.columns]
    try:
        points = read_points(path, space.part(listed), headings=headings)
    except SheetError as error:
        fix = HOW_TO_DROP * any(isinstance(cause, UnknownChoice) for cause in error.causes)
        raise SheetError(f"{error}{fix}") from None
    known = [name for name in outputs if name in sheet.columns]
    others = {name: points[name] for name in points.columns if name in sheet.columns}
    remarks.append(
        f"{path} lists {', '.join([*listed, *known])}."
        + _listing("Variables that stay free", [n for n in space.names if n not in listed])
        + _listing("Columns not used", [n for n in others if n not in [*listed, *known]])
    )
    return others | _numbers(sheet, known)


def read_descriptors(
    path: Path, name: str, choices: Sequence[Any], headings: Mapping[str, str], remarks: list[str]
) -> dict[Any, Any]:
    """A row of numbers for each choice. Columns of text, and other choices' rows, are left out."""
    sheet, labels = read_sheet(path, [name], headings), Labels(choices)
    sheet.require([name])
    others = [column for column in sheet.columns if column != name]
    numeric = [column for column in others if _is_descriptor(sheet, column)]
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
    used = ", ".join(numeric) if len(numeric) < 10 else f"{len(numeric)} columns"
    unused = _listing("Columns not used", [column for column in others if column not in numeric])
    remarks.append(f"{path} describes {name} by {used}.{unused}")
    return rows


def read_observed(path: Path, series: Sequence[str], sd: Any) -> tuple[dict[str, Any], Any]:
    """The data, and their sd: as given, or else from columns such as "cases sd"."""
    sheet = read_sheet(path, series, optional=(sds := [f"{name} sd" for name in series]))
    sheet.require(series)
    columns = {
        name: column for name, column in zip(series, sds, strict=True) if column in sheet.columns
    }
    if not columns:
        return _series(sheet, series), sd
    if sd is not None:
        raise SheetError(f"{path} has a column of sds, so the study file takes no `sd`")
    return _series(sheet, series), dict(
        zip(columns, _series(sheet, [*columns.values()]).values(), strict=True)
    )


def read_series(path: Path, series: Sequence[str]) -> dict[str, list[float]]:
    """A model's outputs, in the form of the data."""
    sheet = read_sheet(path, series)
    sheet.require(series)
    return _series(sheet, series)


def _series(sheet: Sheet, names: Sequence[str]) -> dict[str, list[float]]:
    """In a table of one column, a missing value is a blank row, which keeps its place."""
    if len(sheet.columns) == 1 and sheet.rows:
        given = {row.number: row for row in sheet.rows}
        numbers = range(sheet.header + 1, max(given) + 1)
        sheet = replace(sheet, rows=[given.get(number, Row(number, {})) for number in numbers])
    return _numbers(sheet, names)


def _is_descriptor(sheet: Sheet, column: str) -> bool:
    """Numbers with units count, so that they are refused and not lost."""
    cells = [row.cells[column] for row in sheet.rows if not is_blank(row.cells[column])]
    if is_row_index(column):
        return False
    return any(map(readings, cells)) or bool(cells and all(_QUANTITY.match(str(c)) for c in cells))


def _listing(label: str, names: Sequence[str]) -> str:
    return f" {label}: {', '.join(names)}." if names else ""


def _numbers(sheet: Sheet, names: Sequence[str]) -> dict[str, list[float]]:
    """NaN where a cell is blank or NA."""
    numbers, columns = sheet.numbers(names, None), {name: list[float]() for name in names}
    with Mistakes() as mistakes:
        for row in sheet.rows:
            for name in names:
                with mistakes.step, sheet.at(row, name) as cell:
                    columns[name].append(np.nan if is_absent(cell) else numbers.read(cell, name))
    return columns
