"""Which names and declarations a space takes, and the column that each variable gets."""

import math
from collections.abc import Collection

from krigo.space.columns import Categories, Column, FidelityLevels, Interval, Numeric
from krigo.space.discrete import Lattice, Levels, count_steps
from krigo.space.distributed import Distributed, Scores
from krigo.space.variables import Choice, Fidelity, Integer, Real, Variable, is_number

RESERVED_NAMES = ("value", "status", "alternative", "replicates", "rng", "seed", "id")
MAX_VARIABLES = 200
# Beyond this many steps, neighbouring values no longer survive encoding as a float.
MAX_STEPS = 10**12


def check_names(names: Collection[object]) -> None:
    if len(names) > MAX_VARIABLES:
        raise ValueError(f"a space takes at most {MAX_VARIABLES} variables, got {len(names)}")
    seen: dict[str, str] = {}
    for name in names:
        if not isinstance(name, str) or not name.strip():
            raise ValueError(f"a variable's name must be a string that is not blank, got {name!r}")
        folded = "".join(name.split()).casefold()
        if folded in RESERVED_NAMES:
            raise ValueError(
                f"variable {name!r} needs another name; these are reserved: "
                + ", ".join(RESERVED_NAMES)
            )
        if folded in seen:
            raise ValueError(
                f"variables {seen[folded]!r} and {name!r} differ only in case or spaces"
            )
        seen[folded] = name


def column_for(name: str, variable: Variable) -> Column:
    if isinstance(variable, Choice):
        _refuse(name, _choice_fault(variable))
        if isinstance(variable, Fidelity):
            return FidelityLevels(name, variable.values)
        return (Levels if variable.ordered else Categories)(name, variable.values)

    if isinstance(variable, Distributed):
        return Scores(name, variable)
    _refuse(name, _range_fault(variable))
    column = _numeric(name, variable)
    if isinstance(variable, Real) and variable.missing is not None:
        column.missing = float(variable.missing)
    return column


def _numeric(name: str, variable: Real | Integer) -> Numeric:
    low, high, log = float(variable.low), float(variable.high), bool(variable.log)
    whole = isinstance(variable, Integer)
    if low == high or (variable.step and count_steps(low, high, variable.step) == 0):
        return Levels(name, [int(low) if whole else low], log, whole)
    if variable.step is None:
        return Interval(name, low, high, log)
    return Lattice(name, low, high, float(variable.step), log, whole)


def _refuse(name: str, fault: str | None) -> None:
    if fault:
        raise ValueError(f"variable {name!r}: {fault}")


def _choice_fault(choice: Choice) -> str | None:
    values = choice.values
    if not isinstance(values, tuple) or not values:
        return f"choices must be a list of at least one value, got {values!r}"
    if choice.ordered and not all(is_number(v) and math.isfinite(v) for v in values):
        return f"ordered choices must be finite numbers, got {list(values)}"
    if choice.ordered and choice.descriptors is not None:
        return "descriptors are for unordered choices"
    if choice.ordered and len(set(values)) < len(values):
        return f"a number is listed twice in {list(values)}"
    return None


def _range_fault(variable: Real | Integer) -> str | None:
    low, high, step = variable.low, variable.high, variable.step
    if not (is_number(low) and is_number(high) and math.isfinite(float(high) - float(low))):
        return f"bounds must be finite numbers, got {low!r} and {high!r}"
    if low > high:
        return f"the bounds are reversed: low is {low} and high is {high}"
    if variable.log not in (True, False):
        return f"log must be True or False, got {variable.log!r}"
    if step is not None and not (is_number(step) and 0 < step < math.inf):
        return f"step must be a positive number, got {step!r}"
    if step is not None and (high - low) / step > MAX_STEPS:
        return f"it has more than {MAX_STEPS:.0e} values; use Real without a step"
    if isinstance(variable, Real):
        if (blank := variable.missing) is not None and not (
            is_number(blank) and low <= blank <= high
        ):
            return f"missing must be a number within the bounds, got {blank!r}"
        return f"log needs positive bounds, got low={low}" if variable.log and low <= 0 else None
    if any(v is None or v != int(v) or abs(v) > 2**53 for v in (low, high, step)):
        return f"bounds and step must be whole numbers up to 2**53, got {low}, {high} and {step}"
    return f"log needs bounds of 0 or more, got low={low}" if variable.log and low < 0 else None
