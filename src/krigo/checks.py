"""Checks of plain options, with messages that name them."""

import inspect
import math
from collections.abc import Callable, Collection
from numbers import Real
from typing import Any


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


def check_takes(name: str, function: Callable[..., Any], *arguments: str) -> None:
    """Find a wrong signature now, and not after runs have been paid for."""
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        raise TypeError(f"{name} must be a function such as f({', '.join(arguments)})") from None
