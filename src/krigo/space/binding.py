"""Calling a user's function with the variables as keyword arguments."""

import functools
import keyword
from collections.abc import Callable, Iterable, Mapping
from inspect import Parameter
from typing import Any

from krigo.checks import signature_of


class Binding:
    """A function whose signature has been checked against the variables' names.

    The function must accept every variable or, with `partial`, any of them. It is given one of
    the `extras` only if it names it: `**kwargs` receives the variables alone. `label` says in
    error messages what the function is for.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        names: Iterable[str],
        label: str,
        extras: Iterable[str] = (),
        partial: bool = False,
    ) -> None:
        names = tuple(names)

        def refusal(reason: str) -> TypeError:
            return TypeError(f"{label} {reason}; this would work: {_example(function, names)}")

        if not callable(function):
            raise refusal(f"must be a function, got {function!r}")
        try:
            parameters = signature_of(function).parameters.values()
        except ValueError:
            raise refusal("has no signature to read its arguments from") from None

        named = {p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
        takes_all = any(p.kind is p.VAR_KEYWORD for p in parameters)
        bound = function.keywords if isinstance(function, functools.partial) else {}
        self.function = function
        self.variables = tuple(name for name in names if takes_all or name in named)
        self.named = tuple(name for name in names if name in named)
        self.extras = frozenset(named.intersection(extras).difference(bound))

        for parameter in parameters:
            if reason := _obstacle(parameter, names, self.extras):
                raise refusal(reason)
        left_out = [name for name in names if name not in self.variables]
        if left_out and not partial:
            raise refusal(f"does not accept {', '.join(map(repr, left_out))}")
        if not self.variables and any(p.kind is p.VAR_POSITIONAL for p in parameters):
            raise refusal("takes only positional arguments, but variables are passed by name")

    def __call__(self, params: Mapping[str, Any], /, **extras: Any) -> Any:
        arguments = {name: params[name] for name in self.variables}
        for name in self.extras:
            if name in extras:
                arguments[name] = extras[name]
        return self.function(**arguments)


def _obstacle(parameter: Parameter, names: tuple[str, ...], extras: frozenset[str]) -> str | None:
    """Why a call by keyword cannot serve this parameter, if it cannot."""
    name, required = parameter.name, parameter.default is Parameter.empty
    if parameter.kind in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD):
        return None
    if parameter.kind is Parameter.POSITIONAL_ONLY and (required or name in names):
        return f"takes {name!r} by position only, but variables are passed by name"
    if required and name not in names and name not in extras:
        return f"requires {name!r}, which is not a variable and has no default"
    return None


def _example(function: object, names: tuple[str, ...]) -> str:
    title = getattr(function, "__name__", "")
    arguments = [name for name in names if name.isidentifier() and not keyword.iskeyword(name)]
    if len(arguments) < len(names):
        arguments.append("**others")
    return f"def {title if title.isidentifier() else 'f'}({', '.join(arguments)})"
