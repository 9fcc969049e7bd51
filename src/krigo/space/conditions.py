"""Variables that exist only for some values of others."""

import math
from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

import numpy as np

from krigo.space.categories import Categories
from krigo.space.columns import Column
from krigo.space.variables import When


class Condition(NamedTuple):
    """Column `parent` is active and holds one of the encoded values `allowed`."""

    parent: int
    allowed: tuple[float, ...]


def read_conditions(
    columns: Sequence[Column], whens: Sequence[When | None]
) -> dict[int, list[Condition]]:
    """The conditions of every column, with parents before their children."""
    conditions = {j: _read(columns[j].name, when, columns) for j, when in enumerate(whens)}
    parents = {j: [condition.parent for condition in own] for j, own in conditions.items()}
    try:
        return {j: conditions[j] for j in TopologicalSorter(parents).static_order()}
    except CycleError as error:
        cycle = " -> ".join(repr(columns[j].name) for j in error.args[1])
        raise ValueError(f"the `when` conditions form a cycle: {cycle}") from None


def _read(name: str, when: When | None, columns: Sequence[Column]) -> list[Condition]:
    if when is None:
        return []
    if not isinstance(when, Mapping):
        raise ValueError(
            f"variable {name!r}: `when` must look like {{'kernel': ['poly']}}, got {when!r}"
        )
    names = [column.name for column in columns]
    conditions = []
    for parent, values in when.items():
        if parent not in names:
            raise ValueError(f"variable {name!r} depends on {parent!r}, which is not a variable")
        j = names.index(parent)
        try:
            conditions.append(Condition(j, _encode_allowed(columns[j], values)))
        except ValueError as error:
            raise ValueError(f"variable {name!r} has an impossible `when`: {error}") from None
    return conditions


def _encode_allowed(parent: Column, values: Any) -> tuple[float, ...]:
    if parent.size == math.inf:
        raise ValueError(f"{parent.name!r} is continuous")
    is_choice = isinstance(parent, Categories) and parent.find(values) is not None
    if is_choice or not isinstance(values, list | tuple | range):
        values = [values]
    if not values:
        raise ValueError(f"it lists no value of {parent.name!r}")
    for value in values:
        x = np.array([parent.encode_one(value)])
        if parent.snap(x) != x:
            raise ValueError(f"{parent.name!r} is never {value!r}")
    return tuple(map(parent.encode_one, values))
