"""Checks of plain options, with messages that name them."""

import difflib
import inspect
import math
import sys
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import wraps
from numbers import Real
from typing import Any, ParamSpec, Self, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


def check_count(name: str, value: Any, *, least: int) -> int:
    """A whole number; 1e6 will do."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and least <= value < math.inf and value == int(value)):
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def check_positive(name: str, value: Any) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < math.inf):
        raise ValueError(f"{name} must be a positive number, not {value!r}")
    return float(value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool):
        raise TypeError(f"{name} must be True or False, not {value!r}")


def check_between(name: str, value: Any, low: float, high: float) -> None:
    if not (isinstance(value, Real) and low <= float(value) <= high and math.isfinite(value)):
        raise ValueError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}")


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """From Python 3.14, annotations would be evaluated, and may name what is not imported."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return inspect.signature(function, annotation_format=Format.STRING)
    return inspect.signature(function)


def check_takes(name: str, function: Callable[..., Any], *arguments: str) -> None:
    """Find a wrong signature now, and not after runs have been paid for."""
    try:
        signature_of(function).bind(*arguments)
    except TypeError:
        raise TypeError(f"{name} must be a function such as f({', '.join(arguments)})") from None


def check_options(given: Iterable[str], known: Collection[str], taker: str) -> None:
    for name in given:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1, cutoff=0.5)
            hint = f"did you mean {close[0]!r}?" if close else f"it has {', '.join(known)}"
            raise TypeError(f"{taker} has no option {name!r}; {hint}")


def checking_options(function: Callable[P, R]) -> Callable[P, R]:
    """Have a misspelt keyword name the nearest one."""
    known = list(signature_of(function).parameters)

    @wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> R:
        check_options(kwargs, known, function.__name__)
        return function(*args, **kwargs)

    return checked


class ChecksOptions:
    """The same for a dataclass."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        check_options(kwargs, cls.__dataclass_fields__, cls.__name__)  # type: ignore[attr-defined]
        return super().__new__(cls)


def check_ranges(option: str, given: Any) -> dict[str, tuple[float, float]]:
    """A dict of (low, high) by name, with None for an open side, or None for no ranges."""
    if not isinstance(given, Mapping | None):
        raise TypeError(f"{option} must be a dict such as {{'stress': (None, 250)}}, not {given!r}")
    return {name: _range(f"{option} of {name!r}", sides) for name, sides in (given or {}).items()}


def check_limits(objective: str, given: Any) -> dict[str, tuple[float, float]]:
    """Ranges for outputs other than the objective."""
    if objective in (limits := check_ranges("limits", given)):
        raise ValueError(f"{objective!r} is the objective, so it cannot have limits too")
    return limits


def _range(label: str, sides: Any) -> tuple[float, float]:
    is_pair = isinstance(sides, tuple | list) and len(sides) == 2
    if is_pair and all(isinstance(side, Real | None) for side in sides):
        low = -math.inf if sides[0] is None else float(sides[0])
        high = math.inf if sides[1] is None else float(sides[1])
        if low < high and (math.isfinite(low) or math.isfinite(high)):
            return low, high
    raise ValueError(
        f"the {label} must be (low, high) with low < high, such as (None, 250), not {sides!r}"
    )


def warn(message: str) -> None:
    """Point at the user's own call, however many of ours lie between."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("krigo."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, RuntimeWarning, stacklevel=level)


def suggestion(word: str, known: Iterable[str], likeness: float = 0.7) -> str:
    """A question to append to a message, if one of the known words is close."""
    folded = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(word.casefold(), folded, n=1, cutoff=likeness)
    return f"; did you mean {folded[close[0]]}?" if close else ""
