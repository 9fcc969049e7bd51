"""Reading columns out of the kinds of table that users have, without importing their libraries."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray


class Frame(Protocol):
    """A pandas or Polars DataFrame."""

    @property
    def columns(self) -> Any: ...

    def __getitem__(self, name: str, /) -> Any: ...

    def __len__(self) -> int: ...


Table: TypeAlias = Mapping[str, Any] | Sequence[Mapping[str, Any]] | Frame


def read_table(
    points: Table,
    names: Sequence[str],
    is_choice: Callable[[str, Any], bool] = lambda name, value: False,
) -> tuple[int, dict[str, NDArray[Any]]]:
    """The number of points, and those of the named columns that the table has.

    `is_choice` tells a single choice such as (8, 8) from a column of two values.
    """
    if isinstance(points, Mapping):
        given = {name: points[name] for name in names if name in points}
        columns = {
            name: _as_column(name, values)
            for name, values in given.items()
            if _is_column(values) and not is_choice(name, values)
        }
        lengths = {name: len(column) for name, column in columns.items()}
        if len(set(lengths.values())) > 1:
            raise ValueError(f"the columns differ in length: {lengths}")
        n = next(iter(lengths.values()), 1)
        for name in given.keys() - columns.keys():
            single = given[name]
            columns[name] = _as_column(name, [single]).repeat(n)
        return n, columns
    if isinstance(points, Sequence) and all(isinstance(row, Mapping) for row in points):
        present = [name for name in names if any(name in row for row in points)]
        return len(points), {
            name: _as_column(name, [row.get(name) for row in points]) for name in present
        }
    if not isinstance(points, Sequence) and hasattr(points, "columns"):
        present = [name for name in names if name in points.columns]
        return len(points), {name: _as_column(name, points[name]) for name in present}
    raise TypeError(
        f"points must be a dict of columns, a list of dicts or a DataFrame, with the variables "
        f"{list(names)}; got {type(points).__name__}"
    )


def is_named(points: Any) -> bool:
    """Whether it is a table, and not a bare array."""
    rows_are_named = isinstance(points, list) and any(isinstance(row, Mapping) for row in points)
    return isinstance(points, Mapping) or hasattr(points, "columns") or rows_are_named


def columns_of(table: Table) -> list[Any]:
    if isinstance(table, Sequence):
        return list({name: 0 for row in table if isinstance(row, Mapping) for name in row})
    return list(table if isinstance(table, Mapping) else getattr(table, "columns", ()))


def object_array(values: Iterable[Any]) -> NDArray[np.object_]:
    """One element per value, even where NumPy would unpack tuples or unify types."""
    return np.fromiter(values, dtype=object)


def _is_column(values: Any) -> bool:
    if isinstance(values, str | bytes | Mapping) or getattr(values, "ndim", 1) == 0:
        return False
    return isinstance(values, Collection) or hasattr(values, "to_numpy")


def _as_column(name: str, values: Any) -> NDArray[Any]:
    if getattr(values, "ndim", 1) != 1:
        raise ValueError(f"variable {name!r} needs one column of values, got shape {values.shape}")
    if hasattr(values, "to_numpy"):
        column: NDArray[Any] = values.to_numpy()
        return column if column.ndim == 1 else object_array(column)
    if isinstance(values, np.ndarray):
        return values
    if set(map(type, values)) in ({float}, {int}, {np.float64}):
        return np.array(list(values))
    return object_array(values)
