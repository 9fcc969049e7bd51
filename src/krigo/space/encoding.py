"""Points in the user's terms, and the rows of floats that models see.

n   points
d   variables; each has one column, in the order declared
x   encoded points, (n, d)
"""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from krigo.arrays import Bools, Floats, at_last_level
from krigo.space.columns import Categories, Column, FidelityLevels, Numeric
from krigo.space.descriptors import descriptor_features, descriptor_rows
from krigo.space.discrete import Discrete
from krigo.space.distributed import Scores
from krigo.space.tables import Table, read_table
from krigo.space.validation import check_names, column_for
from krigo.space.variables import Choice, Params, Variable, When, as_variable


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
            conditions.append(Condition(j, encode_values(columns[j], values)))
        except ValueError as error:
            raise ValueError(f"variable {name!r} has an impossible `when`: {error}") from None
    return conditions


def encode_values(parent: Column, values: Any) -> tuple[float, ...]:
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


def _features(name: str, variable: Variable) -> Floats | None:
    if not isinstance(variable, Choice) or variable.descriptors is None:
        return None
    try:
        return descriptor_features(descriptor_rows(variable))
    except ValueError as error:
        raise ValueError(f"variable {name!r}: {error}") from None


class Encoding:
    """The variables of a space, without its known constraints.

    A numeric column runs 0..1 over the bounds, and a categorical one holds the choice's index.
    An inactive variable rests at 0.5, or at −1 if it is categorical.
    """

    def __init__(self, variables: Mapping[str, Any]) -> None:
        if not isinstance(variables, Mapping):
            raise TypeError(
                f"a space is a dict of variables such as {{'x': (0.0, 1.0)}}, got {variables!r}"
            )
        check_names(variables)
        self.variables: Mapping[str, Variable] = {
            name: as_variable(name, declared) for name, declared in variables.items()
        }
        self.names = tuple(self.variables)
        self.dimension = len(self.names)
        self.columns = tuple(column_for(*item) for item in self.variables.items())
        self.conditions = read_conditions(self.columns, [v.when for v in self.variables.values()])
        self.categorical: Bools = np.array([isinstance(c, Categories) for c in self.columns], bool)
        self.continuous: Bools = np.array([c.size == math.inf for c in self.columns], bool)
        self.distributed: Bools = np.array([isinstance(c, Scores) for c in self.columns], bool)
        self.free: Bools = np.array([c.size > 1 for c in self.columns], bool)
        each_column = enumerate(self.columns)
        # The column of the levels at which the function can be run, if there are several.
        self.fidelity = next((j for j, c in each_column if isinstance(c, FidelityLevels)), None)
        self.widths: Floats = np.array([c.width for c in self.columns])
        self.discrete_columns = [(j, c) for j, c in enumerate(self.columns) if c.size < math.inf]
        # Those in which uniform points are not simply uniform on 0..1.
        self.uneven_columns = self.discrete_columns + [
            (j, c) for j, c in enumerate(self.columns) if self.distributed[j]
        ]
        self._conditional = {j: own for j, own in self.conditions.items() if own}
        self.descriptors = {  # by column, as a model takes them
            j: features
            for j, (name, variable) in enumerate(self.variables.items())
            if (features := _features(name, variable)) is not None
        }
        each = zip(self.columns, self.variables.values(), strict=True)
        self.earlier = {c.name: c.check(v.earlier) for c, v in each if v.earlier is not None}
        self._resting = np.array([c.resting for c in self.columns])

    @cached_property
    def is_screen(self) -> bool:
        """Whether it is mostly a matter of combining unordered choices, as of reagents."""
        choices = np.count_nonzero(self.categorical & self.free)
        return bool(choices >= max(2, self.free.sum() / 2) and not self._conditional)

    def check(self, params: Mapping[str, Any]) -> Params:
        """One point from a user, in canonical types. Numbers may lie outside the bounds."""
        if not isinstance(params, Mapping):
            raise TypeError(f"a point is a dict with the keys {list(self.names)}, got {params!r}")
        for name in params:
            if name not in self.variables:
                raise ValueError(f"unknown variable {name!r}; the space has {list(self.names)}")
        encoded = self._encode_active(params := {**self.earlier, **params})
        return {
            column.name: column.check(params[column.name]) if j in encoded else None
            for j, column in enumerate(self.columns)
        }

    def encode_point(self, params: Mapping[str, Any]) -> Floats:
        encoded = self._encode_active(params)
        return np.array([encoded.get(j, column.resting) for j, column in enumerate(self.columns)])

    def _encode_active(self, params: Mapping[str, Any]) -> dict[int, float]:
        encoded: dict[int, float] = {}
        for j, own in self.conditions.items():
            if not own or all(encoded.get(parent) in allowed for parent, allowed in own):
                if self.names[j] not in params:
                    raise ValueError(f"variable {self.names[j]!r} is missing from the point")
                encoded[j] = self.columns[j].encode_one(params[self.names[j]])
        return encoded

    def decode_point(self, x: Floats) -> Params:
        """The allowed point nearest to one row, in plain Python types."""
        params = {c.name: c.decode_one(v) for c, v in zip(self.columns, x.tolist(), strict=True)}
        if self._conditional:
            encoded = self._encode_active(params)
            params.update({self.names[j]: None for j in self._conditional if j not in encoded})
        return params

    def as_seen(self, x: Floats) -> Floats:
        """A few rows after a trip through the user's units, which may round them."""
        return np.array([self.encode_point(self.decode_point(row)) for row in x])

    def encode(self, points: Table) -> Floats:
        """Encode a dict of columns, a list of dicts or a DataFrame. Other columns are ignored."""
        n, given = read_table(points, self.names, self._is_choice)
        x = np.tile(self._resting, (n, 1))
        active = np.ones(x.shape, dtype=bool)
        for j, own in self.conditions.items():
            for parent, allowed in own:
                active[:, j] &= active[:, parent] & np.isin(x[:, parent], allowed)
            rows = active[:, j] if own else slice(None)
            if self.names[j] in given:
                x[rows, j] = self.columns[j].encode(given[self.names[j]][rows])
            elif self.names[j] in self.earlier:
                x[rows, j] = self.columns[j].encode_one(self.earlier[self.names[j]])
            elif active[:, j].any() and j != self.fidelity:
                raise ValueError(f"variable {self.names[j]!r} is missing from the points")
        return x

    def rows(self, table: Table, others: Sequence[str] = ()) -> list[dict[str, Any]]:
        """A table's rows, with whichever of the variables and the other columns it has."""
        n, given = read_table(table, [*self.names, *others], self._is_choice)
        columns = {name: column.tolist() for name, column in given.items()}
        return [{name: column[i] for name, column in columns.items()} for i in range(n)]

    def table_columns(self, table: Table, names: Sequence[str]) -> dict[str, NDArray[Any]]:
        """Those of the named columns that a table has."""
        return read_table(table, names, self._is_choice)[1]

    def _is_choice(self, name: str, value: Any) -> bool:
        column = self.columns[self.names.index(name)] if name in self.variables else None
        return isinstance(column, Categories) and column.find(value) is not None

    def decode(self, x: Floats, *, snap: bool = True) -> dict[str, NDArray[Any]]:
        """The nearest allowed points, as columns. Conditional ones hold objects, to allow None."""
        decoded = {column.name: column.decode(x[:, j]) for j, column in enumerate(self.columns)}
        for j, column in enumerate(() if snap else self.columns):
            if isinstance(column, Numeric) and column.size > 1:
                exact = column.unsnapped(x[:, j])
                decoded[column.name] = exact.round().astype(np.int64) if column.whole else exact
        active = self.active(x)
        for j in self._conditional:
            decoded[self.names[j]] = decoded[self.names[j]].astype(object)
            decoded[self.names[j]][~active[:, j]] = None
        return decoded

    @property
    def last_level(self) -> Params:
        """The setting of the fidelity that counts, if there is one."""
        j = self.fidelity
        return {} if j is None else {self.names[j]: self.columns[j].decode_one(0)}

    def at_last_level(self, x: Floats) -> Bools:
        """Which rows are of the fidelity that counts."""
        return at_last_level(x, self.fidelity)

    def active(self, x: Floats) -> Bools:
        active = np.ones(x.shape, dtype=bool)
        for j, own in self._conditional.items():
            for parent, allowed in own:
                held = self.columns[parent].snap(x[:, parent])
                active[:, j] &= active[:, parent] & np.isin(held, allowed)
        return active

    def snap(self, x: Floats) -> Floats:
        """Clip into the bounds, round to allowed values, and put inactive columns to rest."""
        snapped = x.clip(0.0, 1.0)
        for j, column in self.discrete_columns:
            snapped[:, j] = column.snap(x[:, j])
        return self.rest(snapped)

    def rest(self, x: Floats) -> Floats:
        """Put inactive columns to rest."""
        return np.where(self.active(x), x, self._resting) if self._conditional else x

    def from_quantiles(self, u: Floats) -> Floats:
        """Allowed values in every column, even inactive ones. Uniform u gives uniform points."""
        x = u.copy()
        for j, column in self.uneven_columns:
            x[:, j] = column.from_quantile(u[:, j])
        return x

    def from_scores(self, z: Floats) -> Floats:
        """Standard normal z gives uniform points, and the whole tails of distributions."""
        x = np.empty(z.shape, order="F")
        for j, column in enumerate(self.columns):
            x[:, j] = (
                column.from_scores(z[:, j])
                if isinstance(column, Scores)
                else column.from_quantile(ndtr(z[:, j]))
            )
        return self.rest(np.ascontiguousarray(x))

    def axis(self, name: str, n: int) -> Floats:
        """Up to n evenly spread allowed values of one variable, encoded."""
        if name not in self.variables:
            raise ValueError(f"unknown variable {name!r}; the space has {list(self.names)}")
        column = self.columns[self.names.index(name)]
        if isinstance(column, Categories | Discrete) and column.size <= n:
            return column.at(np.arange(column.size))
        even = np.linspace(0.0, 1.0, n)
        return even if isinstance(column, Scores) else np.unique(column.from_quantile(even))
