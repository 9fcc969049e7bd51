"""A space's variables in words."""

from krigo.report.content import Table
from krigo.report.words import listed, shown
from krigo.space import Choice, Params, Space
from krigo.space.variables import Variable


def free_names(space: Space) -> list[str]:
    return [name for name, free in zip(space.names, space.free, strict=True) if free]


def settings_table(space: Space, params: Params) -> Table:
    rows = [
        (name, _setting(variable, params[name]), _extent(variable))
        for name, variable in space.variables.items()
    ]
    return Table(["Variable", "Setting", "Searched"], rows, [False] * 3)


def ranges(space: Space) -> str:
    return "; ".join(f"{name}: {_extent(variable)}" for name, variable in space.variables.items())


def at_an_edge(space: Space, params: Params) -> list[str]:
    """The numeric variables that a point sets to one of their bounds."""
    return [
        name
        for name in free_names(space)
        if not isinstance(variable := space.variables[name], Choice)
        and params[name] in (variable.low, variable.high)
    ]


def _setting(variable: Variable, value: object) -> str:
    if value is None and variable.when:
        return "not used"
    return str(value) if isinstance(variable, Choice) else shown(value)


def _extent(variable: Variable) -> str:
    if isinstance(variable, Choice):
        return listed([str(value) for value in variable.values], most=12)
    if variable.low == variable.high:
        return f"fixed at {shown(variable.low)}"
    return f"{shown(variable.low)} to {shown(variable.high)}{', log scale' * variable.log}"
