"""How unlike each other the choices are, by numbers that describe them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from krigo.arrays import Floats
from krigo.space.variables import Choice


def is_row_index(heading: object) -> bool:
    """Whether it is what becomes of a table's row numbers when that is saved and read again."""
    return bool(re.fullmatch(r"unnamed: \d+|column 1|index|id|#|no\.?", str(heading).casefold()))


def descriptor_rows(choice: Choice) -> Floats:
    """A row for each value, from a DataFrame indexed by them, a dict by them, or a list of rows."""
    table: Any = choice.descriptors
    if hasattr(table, "index") and hasattr(table, "columns"):
        if not table.index.is_unique:
            raise ValueError(
                f"the descriptors have two rows for {table.index[table.index.duplicated()][0]!r}"
            )
        table = table[[name for name in table.columns if not is_row_index(name)]]
        cells = table.astype(object).where(table.notna(), np.nan).to_numpy()
        table = dict(zip(table.index, cells, strict=True))
    if isinstance(table, Mapping):
        if lacking := [value for value in choice.values if value not in table]:
            raise ValueError(
                f"the descriptors have no row for {lacking[0]!r}; index them by choice"
            )
        table = [table[value] for value in choice.values]
    if not isinstance(table, Sequence | np.ndarray) or len(table) != len(choice.values):
        raise ValueError("descriptors must be a DataFrame that is indexed by the choices")
    try:
        return np.array(table, dtype=float).reshape(len(table), -1)
    except (TypeError, ValueError) as error:
        raise ValueError(f"descriptors must all be numbers ({error})") from None


def descriptor_distances(rows: Floats) -> Floats | None:
    """Squared distances with a mean of 1, or None if they say nothing.

    The last row and column are for an inactive variable, whose code is −1. A missing number counts
    as its column's mean.
    """
    values = np.ma.masked_invalid(rows)
    values = values[:, np.ma.filled(np.ma.ptp(values, axis=0) > 1e-12 * abs(values).max(0), False)]
    if len(rows) < 3 or not values.shape[1]:
        return None
    standard = np.ma.filled((values - values.mean(0)) / values.std(0), 0.0)
    standard = np.vstack([standard, np.zeros(standard.shape[1])])
    distances = np.array([((standard - row) ** 2).sum(1) for row in standard])
    return np.asarray(distances * len(rows) * (len(rows) - 1) / distances[:-1, :-1].sum())
