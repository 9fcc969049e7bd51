"""Python values as JSON data that keeps their types.

What JSON lacks is wrapped in an object whose one key names its type: {"tuple": [8, 8]},
{"float": "nan"}, {"dict": [[key, value], ...]}. A dict with string keys is {"fields": {...}}.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np


def pack(value: Any, other: Callable[[Any], Any] = repr) -> Any:
    """`other` gives the data for a value of any other type."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if type(value) is float and not math.isfinite(value):
        return {"float": repr(value)}
    if value is None or type(value) in (bool, int, float, str):
        return value
    if type(value) is list:
        return [pack(item, other) for item in value]
    if type(value) is tuple:
        return {"tuple": pack(list(value), other)}
    if type(value) is dict and all(type(key) is str for key in value):
        return {"fields": {key: pack(item, other) for key, item in value.items()}}
    if type(value) is dict:
        return {"dict": pack([list(item) for item in value.items()], other)}
    return other(value)


def unpack(data: Any) -> Any:
    if isinstance(data, list):
        return [unpack(item) for item in data]
    if not isinstance(data, dict):
        return data
    ((kind, content),) = data.items()
    if kind == "fields":
        return {key: unpack(item) for key, item in content.items()}
    return {"float": float, "tuple": tuple, "dict": dict}[kind](unpack(content))
