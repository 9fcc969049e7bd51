"""Read the variables of a space out of a sheet's rows."""

from pathlib import Path
from typing import Any

import pandas as pd

from krigo.cli.sheets.cells import Cell, is_blank
from krigo.cli.sheets.choices import labels_of
from krigo.cli.sheets.numbers import Numbers, as_written, readings
from krigo.cli.sheets.sheet import Row, Sheet, read_sheet
from krigo.space import Params, Space
from krigo.trials.table import typed_column


def read_points(path: Path, space: Space, decimal: str | None = None) -> pd.DataFrame:
    """A sheet's variables in their own types, None where inactive, and its other columns as is."""
    sheet = read_sheet(path, space.names)
    sheet.require(unconditional(space))
    reader = PointReader(sheet, space, sheet.numbers(numeric(space), decimal))
    rows = [row.cells | reader.read(row) for row in sheet.rows]
    table = {}
    for name in dict.fromkeys([*sheet.columns, *space.names]):
        values = [row[name] if name in space.names else as_written(row[name]) for row in rows]
        table[name] = typed_column(values)
    return pd.DataFrame(table)


def unconditional(space: Space) -> list[str]:
    return [name for name, variable in space.variables.items() if not variable.when]


def numeric(space: Space) -> list[str]:
    return [name for name, no in zip(space.names, space.categorical, strict=True) if not no]


class PointReader:
    def __init__(self, sheet: Sheet, space: Space, numbers: Numbers) -> None:
        self._sheet, self._space, self._numbers = sheet, space, numbers
        self._labels = labels_of(space)

    def read(self, row: Row, planned: Params | None = None) -> Params:
        """The row's point. A blank is as planned; the cell of an inactive variable is ignored."""
        params: Params = dict.fromkeys(self._space.names)
        encoded: dict[int, float] = {}
        for j, conditions in self._space.conditions.items():
            if all(encoded.get(parent) in allowed for parent, allowed in conditions):
                column = self._space.columns[j]
                with self._sheet.at(row, column.name) as cell:
                    value = self._value(cell, column.name, (planned or {}).get(column.name))
                    params[column.name] = column.check(value)
                encoded[j] = column.encode_one(value)
        return params

    def _value(self, cell: Cell, name: str, planned: Any) -> Any:
        if is_blank(cell) and planned is not None:
            return planned
        if name in self._labels:
            return self._labels[name].read(cell)
        if is_blank(cell):
            raise ValueError("it is blank, and needs a number")
        if planned in readings(cell).values():
            return planned
        return self._numbers.read(cell, name)
