"""The variables of a space as a sheet's cells, and back again with their types."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from krigo.checks import suggestion
from krigo.cli.sheets.cells import Cell, SheetError, folded, is_absent, is_blank
from krigo.cli.sheets.numbers import Numbers, as_written, is_rounding_of, readings
from krigo.cli.sheets.sheet import Mistakes, Row, Sheet, read_sheet
from krigo.space import Choice, Params, Space
from krigo.space.columns import UnknownChoice
from krigo.space.variables import is_number
from krigo.trials.table import typed_column


class Labels:
    """A cell for each choice, distinct from the others even after a spreadsheet reformats it."""

    def __init__(self, choices: Sequence[Any]) -> None:
        self._choices = choices
        alike = Counter(_normalized(str(choice)) for choice in choices)
        self.cells = [_label(choice, alike[_normalized(str(choice))] > 1) for choice in choices]
        self._exact = dict(zip(map(str, self.cells), choices, strict=True))
        self._by_repr = dict(zip(map(repr, choices), self.cells, strict=True))

    def write(self, choice: Any) -> Any:
        return self._by_repr.get(repr(choice), choice)

    def read(self, cell: Cell) -> Any:
        if (text := str(cell).strip()) in self._exact:
            return self._exact[text]
        normal = _normalized("None" if is_blank(cell) else text)
        each = zip(self._choices, self.cells, strict=True)
        near = [choice for choice, label in each if _normalized(str(label)) == normal]
        if len(near) != 1:
            hint = suggestion(text, self._exact)
            raise UnknownChoice(f"{cell!r} must be one of: {', '.join(self._exact)}{hint}")
        return near[0]


def labels_of(space: Space) -> dict[str, Labels]:
    """For each variable that is not a number on a scale."""
    each = zip(space.variables.items(), space.categorical, strict=True)
    return {
        name: Labels(variable.values)
        for (name, variable), categorical in each
        if categorical and isinstance(variable, Choice)
    }


def label_rules(rules: pd.DataFrame, space: Space) -> pd.DataFrame:
    """A ranking's rules with each set of choices in one cell, in the order declared."""
    cells = {
        name: [" | ".join(str(v) for v in variable.values if v in own) for own in rules[name]]
        for name, variable in space.variables.items()
        if isinstance(variable, Choice) and name in rules
    }
    return rules.assign(**cells)


def label_choices(table: pd.DataFrame, space: Space) -> pd.DataFrame:
    """The table with its choices as they are written in a sheet. Inactive ones stay None."""
    table, active = table.copy(), space.active(space.encode(table))
    for name, labels in labels_of(space).items():
        each = zip(table[name].tolist(), active[:, space.names.index(name)], strict=True)
        cells = [labels.write(choice) if applies else None for choice, applies in each]
        table[name] = pd.Series(cells, index=table.index, dtype=object)
    return table


def _label(choice: Any, is_ambiguous: bool) -> Cell:
    if isinstance(choice, str):
        return f'"{choice}"' if is_ambiguous or not choice or choice != choice.strip() else choice
    if is_ambiguous and isinstance(choice, float):
        return f"float({choice})"
    return choice if is_number(choice) else repr(choice)


def _normalized(text: str) -> Hashable:
    """What is left of a label when True has become TRUE, 1.0 has become 1, and 0.5 is 0,5."""
    found = readings(text)
    mark = "," if "," in text and "." not in text else "."
    return float(f"{found[mark]:.12g}") if mark in found else folded(text)


def read_points(
    path: Path, space: Space, decimal: str | None = None, headings: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """A sheet's variables in their own types, None where inactive, and its other columns as is."""
    sheet = read_sheet(path, space.names, headings)
    usual = {name: last for name, last in space.last_level.items() if name not in sheet.columns}
    sheet.require([name for name in unconditional(space) if name not in usual])
    numbers = sheet.numbers(numeric(space), decimal)
    for name in numbers.percentages:
        if space.widths[space.names.index(name)] > 2:
            raise SheetError(f"{path}, column {name!r}: 50% would be 0.5; leave out the % signs")
    reader = PointReader(sheet, space, numbers)
    rows = []
    with Mistakes() as mistakes:
        for row in sheet.rows:
            with mistakes.step:
                rows.append(row.cells | reader.read(row, usual))
    table = {}
    for name in dict.fromkeys([*sheet.columns, *space.names]):
        values = [row[name] if name in space.names else as_written(row[name]) for row in rows]
        table[name] = typed_column(values)
    return pd.DataFrame(table)


def read_settings(pairs: Sequence[str], space: Space) -> Params:
    """Values of variables, from arguments such as humidity=40."""
    settings, labels = {}, labels_of(space)
    for name, _, text in (pair.partition("=") for pair in pairs):
        if name not in space.names or not text:
            raise ValueError(
                f"give a variable and its value, as in {space.names[-1]}=1, not {name!r}"
            )
        try:
            settings[name] = labels[name].read(text) if name in labels else _number(text)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    return settings


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a number; write one such as 40.5") from None


def unconditional(space: Space) -> list[str]:
    """The variables that every table must have."""
    return [
        name
        for name, variable in space.variables.items()
        if not variable.when and name not in space.earlier
    ]


def numeric(space: Space) -> list[str]:
    return [name for name, no in zip(space.names, space.categorical, strict=True) if not no]


class PointReader:
    def __init__(self, sheet: Sheet, space: Space, numbers: Numbers) -> None:
        self._sheet, self._space, self._numbers = sheet, space, numbers
        self._labels = labels_of(space)
        self._seen: dict[Hashable, Params] = {}  # a long log has few distinct points

    def read(self, row: Row, planned: Params | None = None) -> Params:
        """The row's point. A blank is as planned; the cell of an inactive variable is ignored."""
        if planned:
            return self._read(row, planned)
        cells = tuple(map(row.cells.get, self._space.names))
        if (key := (cells, *map(type, cells))) not in self._seen:
            self._seen[key] = self._read(row, {})
        return self._seen[key]

    def _read(self, row: Row, planned: Params) -> Params:
        params: Params = dict.fromkeys(self._space.names)
        encoded: dict[int, float] = {}
        with Mistakes() as mistakes:
            for j, conditions in self._space.conditions.items():
                if all(encoded.get(parent) in allowed for parent, allowed in conditions):
                    column = self._space.columns[j]
                    with mistakes.step, self._sheet.at(row, column.name) as cell:
                        value = self._value(cell, column.name, planned.get(column.name))
                        params[column.name] = column.check(value)
                        encoded[j] = column.encode_one(value)
        return params

    def _value(self, cell: Cell, name: str, planned: Any) -> Any:
        if is_blank(cell) and planned is not None:
            return planned
        if name in self._space.earlier and name not in self._sheet.columns:
            return self._space.earlier[name]
        if name in self._labels:
            return self._labels[name].read(cell)
        missing = getattr(self._space.variables[name], "missing", None)
        if missing is not None and is_absent(cell):
            return missing
        if is_blank(cell):
            raise ValueError("it is blank, and needs a number")
        if planned in readings(cell).values() or (planned and is_rounding_of(cell, planned)):
            return planned
        return self._numbers.read(cell, name)
