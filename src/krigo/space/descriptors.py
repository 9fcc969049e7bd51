"""The numbers that describe choices, from the user's table to what a model takes."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from krigo.arrays import Floats
from krigo.space.variables import Choice

_MOST_FEATURES = 24  # each costs the model a parameter, which a study's few runs must settle


def is_row_index(heading: object) -> bool:
    """Whether it is what becomes of a table's row numbers when that is saved and read again."""
    return bool(re.fullmatch(r"unnamed: \d+|column 1|index|id|#|no\.?", str(heading).casefold()))


def _numbers_the_rows(column: Any) -> bool:
    """A column named "ID" or "index" may also be an inner diameter or a refractive index."""
    has_fractions = column.dtype.kind == "f" and (column.dropna() % 1).any()
    return is_row_index(column.name) and not has_fractions


def descriptor_rows(choice: Choice) -> Floats:
    """A row for each value, from a DataFrame indexed by them, a dict by them, or a list of rows."""
    table: Any = choice.descriptors
    if hasattr(table, "index") and hasattr(table, "columns"):
        if not table.index.is_unique:
            raise ValueError(
                f"the descriptors have two rows for {table.index[table.index.duplicated()][0]!r}"
            )
        table = table[[name for name in table.columns if not _numbers_the_rows(table[name])]]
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


def descriptor_features(rows: Floats) -> Floats | None:
    """Standardised, so that squared distances have a mean of 1, or None if they say nothing.

    A wide table gives way to its leading principal components. The last row is for an inactive
    variable, whose code is −1. A missing number counts as its column's mean.
    """
    values = np.ma.masked_invalid(rows)
    values = values[:, np.ma.filled(np.ma.ptp(values, axis=0) > 1e-12 * abs(values).max(0), False)]
    if len(rows) < 3 or not values.shape[1]:
        return None
    standard = np.ma.filled((values - values.mean(0)) / values.std(0), 0.0)
    if standard.shape[1] > _MOST_FEATURES:
        scores, sizes, _ = np.linalg.svd(standard, full_matrices=False)
        standard = (scores * sizes)[:, sizes > 1e-6 * sizes[0]][:, :_MOST_FEATURES]
    standard /= np.sqrt(2 * standard.var(0, ddof=1).sum())
    return np.vstack([standard, np.zeros(standard.shape[1])])
