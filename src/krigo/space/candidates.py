"""A table of candidates: the only values that its columns may take together."""

import re
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from krigo.arrays import Bools, Floats
from krigo.checks import suggestion
from krigo.space.columns import UnknownChoice
from krigo.space.encoding import Encoding
from krigo.space.index import PointIndex
from krigo.space.tables import Table, columns_of
from krigo.space.variables import Params, is_number

MOST_CANDIDATES = 1_000_000
HOW_TO_DROP = ". To drop a choice that the table has, keep it among the choices and exclude it"


@dataclass(frozen=True, eq=False)
class Candidates:
    """The table, as a constraint. Columns that are not variables may hold known outputs."""

    columns: dict[str, NDArray[Any]]

    @classmethod
    def of(cls, table: Table, encoding: Encoding) -> Self:
        names = [name for name in columns_of(table) if isinstance(name, str)]
        columns = encoding.table_columns(table, names)
        if not set(columns) & set(encoding.names):
            raise ValueError(f"candidates needs a column for some of {list(encoding.names)}")
        for name in sorted(set(encoding.names) - set(columns)):
            # A heading may have a unit after the name, as in "Temp (°C)" or "temp_C".
            start = re.compile(rf"{re.escape(name)}(?![^\W_])", re.IGNORECASE)
            others = [other for other in columns if other not in encoding.names]
            near = [other for other in others if start.match(other)]
            if hint := suggestion(name, near or others, 0.0 if near else 0.85):
                raise ValueError(f"the candidates have no column {name!r}{hint} Rename it")
        if (count := max(map(len, columns.values()))) > MOST_CANDIDATES:
            raise ValueError(f"there are {count:,} candidates; the limit is {MOST_CANDIDATES:,}")
        # A copy, so that later changes to the caller's table cannot reach a space.
        # Short floats go by their decimals, since 0.1 in 32 bits is no step of 0.1.
        return cls(
            {
                n: c.astype(str).astype(float) if c.dtype == np.float32 else c.copy()
                for n, c in columns.items()
            }
        )

    def numbers(self, name: str) -> Floats:
        column = self.columns[name]
        if column.dtype.kind not in "fiu" and not all(map(is_number, column)):
            raise ValueError(f"the candidates' column {name!r} must hold a number in every row")
        if not np.isfinite(numbers := column.astype(float)).all():
            row = int(np.isfinite(numbers).argmin())
            raise ValueError(f"row {row} of the candidates has no {name!r}")
        return numbers

    def take(self, rows: Bools) -> Self:
        return replace(self, columns={name: own[rows] for name, own in self.columns.items()})

    def __repr__(self) -> str:
        return f"<{max(map(len, self.columns.values())):,} candidates>"


class Listing:
    """The candidates on the columns of a space, which `where` gives."""

    def __init__(self, candidates: Candidates, encoding: Encoding) -> None:
        self.candidates = candidates
        self.where = [j for j, name in enumerate(encoding.names) if name in candidates.columns]
        variables = {n: v for n, v in encoding.variables.items() if n in candidates.columns}
        named = {name for own in variables.values() for name in own.when or ()}
        if parents := named - set(variables):
            raise ValueError(
                f"the candidates need a column for {min(parents)!r}, a condition of theirs"
            )
        self.own = Encoding(variables)
        try:
            self.x = self.own.encode(candidates.columns)
        except ValueError as error:
            fix = HOW_TO_DROP * isinstance(error, UnknownChoice)
            raise ValueError(f"in the candidates, {error}{fix}") from None
        self._index = PointIndex(self.x)
        is_first = self._index.find(self.x) == np.arange(len(self.x))
        self.is_allowed = is_first & (np.abs(self.own.snap(self.x) - self.x) <= 1e-13).all(1)

    def find(self, x: Floats) -> Any:
        """The row of each point, or −1."""
        return self._index.find(x[:, self.where])

    def holds(self, x: Floats) -> Bools:
        rows = self.find(x)
        return np.asarray((rows >= 0) & self.is_allowed[rows])

    def draw(self, n: int, rng: Generator) -> Floats:
        """Rows, which repeat only when all have been drawn."""
        rows = np.flatnonzero(self.is_allowed)
        return self.x[np.resize(rng.choice(rows, min(n, len(rows)), replace=False), n)]

    def as_listed(self, x: Floats) -> Params:
        """A point's values with the table's own digits, if it is there."""
        if (row := self.find(x[None])[0]) < 0:
            return {}
        return self.own.check({name: self.candidates.columns[name][row] for name in self.own.names})

    def known(self, name: str, x: Floats) -> Floats:
        """A column's value at each point, or NaN."""
        rows = self.find(x)
        return np.where(rows >= 0, self.candidates.columns[name][rows].astype(float), np.nan)

    def check_known(self, name: str) -> None:
        numbers = self.candidates.numbers(name)
        if (differs := numbers != numbers[first := self._index.find(self.x)]).any():
            row = int(differs.argmax())
            raise ValueError(
                f"rows {first[row]} and {row} of the candidates are one point, with two values of "
                f"{name!r}"
            )
