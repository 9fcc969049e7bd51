"""Choices, or combinations of them, that must not be proposed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from krigo.arrays import Bools, Floats
from krigo.space.encoding import Encoding, encode_values


@dataclass(frozen=True)
class Exclude:
    """No point has all of these at once: for each variable, a value or one of a list."""

    values: Mapping[str, Any]


class Exclusion:
    def __init__(self, constraint: Exclude, encoding: Encoding) -> None:
        values = constraint.values
        if not isinstance(values, Mapping) or not values:
            raise ValueError(f"Exclude needs a dict such as {{'ligand': 'XPhos'}}, got {values!r}")
        if stray := set(values) - set(encoding.names):
            raise ValueError(f"{constraint} names {min(stray)!r}, which is not a variable")
        self._encoding, self.where = encoding, [encoding.names.index(name) for name in values]
        try:
            columns = (encoding.columns[j] for j in self.where)
            self._values = list(map(encode_values, columns, values.values()))
        except ValueError as error:
            raise ValueError(f"{constraint} cannot apply: {error}") from None

    def holds(self, x: Floats, *, snap: bool = True) -> Bools:
        matches = [np.isin(x[:, j], own) for j, own in zip(self.where, self._values, strict=True)]
        return np.asarray(~(np.transpose(matches) & self._encoding.active(x)[:, self.where]).all(1))
