"""Choices as cells, and back again with their types."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

import pandas as pd

from krigo.cli.sheets.cells import Cell, folded, is_blank
from krigo.cli.sheets.numbers import readings
from krigo.space import Choice, Space
from krigo.space.variables import is_number


class Labels:
    """A cell for each choice, distinct from the others even after a spreadsheet has had its way."""

    def __init__(self, choices: Sequence[Any]) -> None:
        self._choices = choices
        alike = Counter(_gist(str(choice)) for choice in choices)
        self._labels = [_label(choice, alike[_gist(str(choice))] > 1) for choice in choices]
        self._exact = dict(zip(map(str, self._labels), choices, strict=True))
        self._by_repr = dict(zip(map(repr, choices), self._labels, strict=True))

    def write(self, choice: Any) -> Any:
        return self._by_repr.get(repr(choice), choice)

    def read(self, cell: Cell) -> Any:
        if (text := str(cell).strip()) in self._exact:
            return self._exact[text]
        gist = _gist("None" if is_blank(cell) else text)
        each = zip(self._choices, self._labels, strict=True)
        near = [choice for choice, label in each if _gist(str(label)) == gist]
        if len(near) != 1:
            raise ValueError(f"{cell!r} must be one of: {', '.join(self._exact)}")
        return near[0]


def labels_of(space: Space) -> dict[str, Labels]:
    """For each variable that is not a number on a scale."""
    each = zip(space.variables.items(), space.categorical, strict=True)
    return {
        name: Labels(variable.values)
        for (name, variable), categorical in each
        if categorical and isinstance(variable, Choice)
    }


def label_choices(table: pd.DataFrame, space: Space) -> pd.DataFrame:
    """The table with its choices as they are written in a sheet. Inactive ones stay None."""
    table, active = table.copy(), space.active(space.encode(table))
    for name, labels in labels_of(space).items():
        each = zip(table[name].tolist(), active[:, space.names.index(name)], strict=True)
        cells = [labels.write(choice) if applies else None for choice, applies in each]
        table[name] = pd.Series(cells, index=table.index, dtype=object)
    return table


def _label(choice: Any, has_twin: bool) -> Cell:
    if isinstance(choice, str):
        return f'"{choice}"' if has_twin or not choice or choice != choice.strip() else choice
    if has_twin and isinstance(choice, float):
        return f"float({choice})"
    return choice if is_number(choice) else repr(choice)


def _gist(text: str) -> Hashable:
    """What is left of a label when True has become TRUE, 1.0 has become 1, and 0.5 is 0,5."""
    found = readings(text)
    mark = "," if "," in text and "." not in text else "."
    return float(f"{found[mark]:.12g}") if mark in found else folded(text)
