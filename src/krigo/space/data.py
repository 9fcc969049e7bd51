"""Variables and linear constraints as JSON data, in which every choice keeps its type."""

from dataclasses import fields
from numbers import Integral
from typing import Any

from krigo.plain import pack, unpack
from krigo.space.constraints import Linear
from krigo.space.variables import Choice, Integer, Real, Variable

_KINDS: dict[str, type[Variable]] = {"real": Real, "integer": Integer, "choice": Choice}


def variable_to_data(name: str, variable: Variable) -> dict[str, Any]:
    data: dict[str, Any] = {
        "name": name,
        "type": next(kind for kind, cls in _KINDS.items() if isinstance(variable, cls)),
    }
    if isinstance(variable, Choice):
        data["values"] = [_pack(name, value) for value in variable.values]
        data["ordered"] = bool(variable.ordered)
    else:
        data["low"], data["high"] = _number(variable.low), _number(variable.high)
        data["log"], data["step"] = bool(variable.log), _number(variable.step)
    if variable.when:
        data["when"] = {
            parent: _pack(name, list(values) if isinstance(values, range) else values)
            for parent, values in variable.when.items()
        }
    return data


def variable_from_data(data: dict[str, Any]) -> Variable:
    kind = _KINDS[data["type"]]
    settings = {f.name: unpack(data[f.name]) for f in fields(kind) if f.name != "when"}
    when = {parent: unpack(values) for parent, values in data.get("when", {}).items()}
    return kind(**settings, when=when or None)


def linear_to_data(constraint: Linear) -> dict[str, Any]:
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
