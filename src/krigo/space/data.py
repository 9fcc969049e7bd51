"""Variables and constraints as JSON data, in which every choice keeps its type."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from functools import partial
from numbers import Integral
from typing import Any

from krigo.plain import pack, unpack
from krigo.space.candidates import Candidates
from krigo.space.constraints import Linear
from krigo.space.descriptors import descriptor_rows
from krigo.space.distributed import Distributed
from krigo.space.exclusion import Exclude
from krigo.space.region import Constraint
from krigo.space.sparsity import AtMost
from krigo.space.tables import read_table
from krigo.space.variables import Choice, Fidelity, Integer, Real, Variable

_MOST_CELLS = 200_000  # of a stored table, which is written again whenever a setting changes
_KINDS: dict[str, type[Variable]] = {
    "real": Real,
    "integer": Integer,
    "fidelity": Fidelity,
    "choice": Choice,
}


def variable_to_data(name: str, variable: Variable) -> dict[str, Any]:
    if isinstance(variable, Distributed):
        return {"name": name, "type": "distribution", **variable.to_data(name)}
    data: dict[str, Any] = {
        "name": name,
        "type": next(kind for kind, cls in _KINDS.items() if isinstance(variable, cls)),
    }
    if isinstance(variable, Choice):
        data["values"] = [_pack(name, value) for value in variable.values]
        data["ordered"] = bool(variable.ordered)
        if variable.descriptors is not None:
            data["descriptors"] = pack(descriptor_rows(variable))
    else:
        data["low"], data["high"] = _number(variable.low), _number(variable.high)
        data["log"], data["step"] = bool(variable.log), _number(variable.step)
    if variable.earlier is not None:
        kind = {Real: float, Integer: int}.get(type(variable), partial(_pack, name))
        data["earlier"] = kind(variable.earlier)
    if isinstance(variable, Real) and variable.missing is not None:
        data["missing"] = float(variable.missing)
    if variable.when:
        data["when"] = {
            parent: _pack(name, list(values) if isinstance(values, range) else values)
            for parent, values in variable.when.items()
        }
    return data


def variable_from_data(data: dict[str, Any]) -> Variable:
    if data["type"] == "distribution":
        return Distributed.named(data["name"], data["distribution"], data["parameters"])
    kind = _KINDS[data["type"]]
    settings = {
        f.name: unpack(data[f.name]) for f in fields(kind) if f.name in data.keys() - {"when"}
    }
    when = {parent: unpack(values) for parent, values in data.get("when", {}).items()}
    return kind(**settings, when=when or None)


def constraints_to_data(constraints: Sequence[Constraint]) -> dict[str, Any]:
    """Functions are only counted, and so is a table of candidates that is too large."""
    data: dict[str, Any] = {"linear": [], "functions": 0}
    for own in constraints:
        if isinstance(own, Linear):
            data["linear"].append(_linear_to_data(own))
        elif isinstance(own, Exclude):
            values = {n: list(v) if isinstance(v, range) else v for n, v in own.values.items()}
            data.setdefault("exclude", []).append({n: _pack(n, v) for n, v in values.items()})
        elif isinstance(own, AtMost):
            data.setdefault("at_most", []).append([int(own.count), list(own.variables)])
        elif isinstance(own, Candidates) and sum(map(len, own.columns.values())) <= _MOST_CELLS:
            data["candidates"] = {name: pack(column) for name, column in own.columns.items()}
        else:
            data["functions"] += 1
    return data


def constraints_from_data(data: Mapping[str, Any]) -> list[Constraint]:
    constraints: list[Constraint] = [Linear(**item) for item in data["linear"]]
    constraints += [Exclude(unpack({"fields": item})) for item in data.get("exclude", ())]
    constraints += [AtMost(*item) for item in data.get("at_most", ())]
    if table := {name: unpack(own) for name, own in data.get("candidates", {}).items()}:
        constraints.append(Candidates(read_table(table, list(table))[1]))
    return constraints


def _linear_to_data(constraint: Linear) -> dict[str, Any]:
    """The keyword arguments that rebuild the constraint."""
    return {
        "coefficients": {name: _number(a) for name, a in constraint.coefficients.items()},
        "low": _number(constraint.low),
        "high": _number(constraint.high),
        "equals": _number(constraint.equals),
    }


def _number(value: float | None) -> float | None:
    if value is None:
        return None
    return int(value) if isinstance(value, Integral) else float(value)


def _pack(name: str, value: Any) -> Any:
    def refuse(choice: Any) -> Any:
        raise TypeError(
            f"variable {name!r}: the choice {choice!r} cannot be stored. A file holds numbers, "
            f"strings, booleans, None, and tuples, lists and dicts of them; use names as the "
            f"choices, and look the objects up in your function"
        )

    return pack(value, refuse)
