"""One point well inside a set of linear constraints, by a small mixed-integer program.

v   the p constrained variables, in the user's units: v = origin + basis @ y
y   the program's unknowns: a fraction of a range, a count of steps, or an indicator per level
s   the margin, which the program makes large
"""

import numpy as np

from krigo.arrays import Floats
from krigo.space.columns import Interval
from krigo.space.constraints import LinearRows
from krigo.space.discrete import Lattice, Levels


def interior_point(rows: LinearRows) -> Floats | None:
    """Allowed values that meet the constraints, or None if there are none."""
    from scipy.optimize import Bounds, LinearConstraint, milp

    floor, ceiling = _tightened(rows)
    origin, basis, top = _unknowns(rows, floor, ceiling)
    continuous = np.array([isinstance(column, Interval) for column in rows.columns])
    fractions = basis[continuous].any(axis=0)

    # low + margin s ≤ a @ v ≤ high − margin s, with each row scaled to suit the solver's tolerance
    a, offset = rows.a @ basis, rows.a @ origin
    unit = np.abs(a).max(axis=1, initial=0.0)
    unit[unit == 0] = 1.0
    a = np.vstack([a / unit[:, None], np.eye(len(top))[fractions]])
    low = np.append((rows.low - offset) / unit, np.zeros(fractions.sum()))
    high = np.append((rows.high - offset) / unit, np.ones(fractions.sum()))
    margin = np.linalg.norm(a * top, axis=1) * (low < high)
    program = [
        LinearConstraint(np.column_stack([a, -margin]), lb=low),
        LinearConstraint(np.column_stack([a, margin]), ub=high),
    ]
    for i, column in enumerate(rows.columns):
        if isinstance(column, Levels):
            program.append(LinearConstraint(np.append(basis[i] != 0, 0.0), ub=1.0))

    solution = milp(
        np.append(np.zeros(len(top)), -1.0),
        constraints=program,
        integrality=np.append(~fractions, False).astype(int),
        bounds=Bounds(0.0, np.append(top, 1.0)),
        # Any fair margin will do, since the point only starts a random walk.
        options={"mip_rel_gap": 1.0, "node_limit": 20_000},
    ).x
    if solution is None:
        return None
    v: Floats = origin + basis @ np.where(fractions, solution[:-1], np.rint(solution[:-1]))

    # The solver meets equalities to about 1e-7; continuous variables take up the rest.
    equal = rows.low == rows.high
    reach = (ceiling - floor) * continuous
    v += reach * np.linalg.lstsq(rows.a[equal] * reach, (rows.low - rows.a @ v)[equal])[0]
    v = v.clip(rows.floor, rows.ceiling)
    return v if rows.holds(v[None]).all() else None


def _tightened(rows: LinearRows) -> tuple[Floats, Floats]:
    """The bounds that the constraints imply. A log variable's may be decades narrower."""
    everywhere = np.ones((1, len(rows.a)), dtype=bool)
    box = rows.floor[None], rows.ceiling[None]
    floor, ceiling = np.hstack([rows.room(i, *box, everywhere) for i in range(len(rows.columns))])
    return floor, np.maximum(floor, ceiling)


def _unknowns(rows: LinearRows, floor: Floats, ceiling: Floats) -> tuple[Floats, Floats, Floats]:
    """The origin (p,), the basis (p, q) and the upper bounds (q,) of y."""
    origin, identity = rows.floor.copy(), np.eye(len(rows.columns))
    basis, top = [], []
    for i, column in enumerate(rows.columns):
        if isinstance(column, Levels):
            lengths = column.value(np.arange(column.size)) - column.low
        elif isinstance(column, Lattice):
            lengths = np.array([column.spacing])
        else:
            origin[i], lengths = floor[i], np.array([ceiling[i] - floor[i]])
        basis.append(np.outer(identity[i], lengths))
        top.append(np.full(len(lengths), column.size - 1.0 if isinstance(column, Lattice) else 1.0))
    return origin, np.hstack(basis), np.concatenate(top)
