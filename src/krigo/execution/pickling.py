"""cloudpickle, for functions whose annotations name what is imported only for type checkers."""

import io
from types import FunctionType
from typing import Any, ForwardRef

import cloudpickle


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, ForwardRef):  # as in a dataclass's fields; it holds all the globals
            return ForwardRef, (obj.__forward_arg__,)
        try:
            return super().reducer_override(obj)
        except NameError:  # from Python 3.14, reading annotations evaluates them
            if not isinstance(obj, FunctionType):
                raise
            return super().reducer_override(_without_annotations(obj))


def dumps(value: object) -> bytes:
    _Pickler(file := io.BytesIO()).dump(value)
    return file.getvalue()


def _without_annotations(function: FunctionType) -> FunctionType:
    copy = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    for name in ("name", "qualname", "module", "doc", "defaults", "kwdefaults", "dict"):
        setattr(copy, f"__{name}__", getattr(function, f"__{name}__"))
    return copy
