"""Read the parameters of a scikit-learn search as a space, and its points as their settings."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from krigo.space import Choice, Integer, Params, Real, Space
from krigo.space.variables import Variable, is_number

_BRANCH = "branch"  # which dict of a list applies


class EstimatorParameter(NamedTuple):
    """An estimator's parameter, the variable that stands for it, and how to read its values."""

    name: str
    variable: Variable
    read: Callable[[Any], Any] = lambda value: value


class Settings:
    """The `space` that a search covers, given a `Space`, a dict, or a list of dicts."""

    def __init__(self, declared: Space | Mapping[str, Any] | Sequence[Mapping[str, Any]]) -> None:
        if isinstance(declared, Space):
            self.space = declared
            self._parameters = {
                name: EstimatorParameter(name, v) for name, v in declared.variables.items()
            }
            return
        branches = [declared] if isinstance(declared, Mapping) else declared
        if not branches or not all(isinstance(branch, Mapping) for branch in branches):
            raise TypeError(f"space must be a dict or a list of dicts, not {declared!r}")
        self._parameters, variables = {}, dict[str, Variable]()
        for k, branch in enumerate(branches):
            # Numbered, no name is reserved or clashes with another, and errors still show it.
            aliases = {name: f"{name} #{len(variables) + j}" for j, name in enumerate(branch, 1)}
            own = {name: _parameter(name, values) for name, values in branch.items()}
            for name, parameter in own.items():
                when = _conditions(parameter, branch, aliases)
                when |= {_BRANCH: [k]} if len(branches) > 1 else {}
                variables[aliases[name]] = replace(parameter.variable, when=when or None)
                self._parameters[aliases[name]] = parameter
        if len(branches) > 1 or not variables:
            variables[_BRANCH] = Choice(range(len(branches)))
        self.space = Space(variables)

    def at(self, point: Params) -> Params:
        """The arguments of `set_params`. An inactive parameter is left as the estimator has it."""
        active = self.space.active(self.space.encode_point(point)[None])[0]
        return {
            parameter.name: parameter.read(point[alias])
            for alias, is_active in zip(self.space.names, active, strict=True)
            if is_active and (parameter := self._parameters.get(alias))
        }


def _conditions(
    parameter: EstimatorParameter, branch: Mapping[str, Any], aliases: Mapping[str, str]
) -> dict[str, Any]:
    when = parameter.variable.when or {}
    for parent in when:
        if not isinstance(branch.get(parent), Choice | Integer | Real):
            raise ValueError(
                f"parameter {parameter.name!r} depends on {parent!r}, "
                f"which must be in the same dict, as a Choice or an Integer"
            )
    return {aliases[parent]: values for parent, values in when.items()}


def _parameter(name: str, declared: Any) -> EstimatorParameter:
    if isinstance(declared, Real | Integer | Choice):
        return EstimatorParameter(name, declared)
    if hasattr(declared, "ppf"):
        return _distributed(name, declared)
    if isinstance(declared, tuple) and len(declared) == 2 and all(map(is_number, declared)):
        low, high = declared
        if isinstance(low, float) or isinstance(high, float):
            return EstimatorParameter(name, Real(low, high))
        raise ValueError(
            f"parameter {name!r}: ({low}, {high}) is ambiguous; write Integer({low}, {high}) or "
            f"Real({low}, {high}) for a range, or [{low}, {high}] for these two values"
        )
    if isinstance(declared, list | tuple | range | np.ndarray) and len(declared):
        return _listed(name, list(declared))
    raise TypeError(
        f"parameter {name!r}: expected a list of at least one value, a scipy.stats distribution, "
        f"Real, Integer or Choice, got {declared!r}"
    )


def _listed(name: str, values: list[Any]) -> EstimatorParameter:
    if all(is_number(value) and not math.isnan(value) for value in values):
        # By rank, so that 0.01, 0.1, 1 are as evenly spaced as 1, 2, 3.
        return EstimatorParameter(name, Integer(0, len(values) - 1), sorted(values).__getitem__)
    return EstimatorParameter(name, Choice(range(len(values))), values.__getitem__)


def _distributed(name: str, law: Any) -> EstimatorParameter:
    low, high = law.support()
    if math.isnan(low):
        raise ValueError(f"parameter {name!r}: its distribution has invalid arguments")
    if getattr(law, "dist", law).name == "randint":
        return EstimatorParameter(name, Integer(int(low), int(high)))

    if hasattr(law, "pmf"):  # two quantiles with one value would be scored twice
        values = np.unique(law.ppf(np.linspace(1e-3, 1 - 1e-3, 4096))).tolist()
        return _listed(name, [int(value) if value.is_integer() else value for value in values])
    # A draw never hits an end, and estimators rely on that: C = 0 is refused.
    below, above = (1e-6 if math.isfinite(end) else 1e-3 for end in (low, high))
    return EstimatorParameter(name, Real(below, 1 - above), lambda u: float(law.ppf(u)))
