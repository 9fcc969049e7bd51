"""Keep BLAS to one thread while a model works, and only then."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, cached_property, wraps
from inspect import isfunction
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the controller looks for it)
from threadpoolctl import ThreadpoolController

Class = TypeVar("Class", bound=type)

_ACCELERATE = "/System/Library/Frameworks/Accelerate.framework/Accelerate"
_BLAS_THREADING_SINGLE_THREADED = 1


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@cache
def _accelerate() -> ctypes.CDLL | None:
    """Apple's BLAS, which threadpoolctl does not know. It has a switch from macOS 15."""
    try:
        library = ctypes.CDLL(_ACCELERATE)
    except OSError:
        return None
    return library if hasattr(library, "BLASSetThreading") else None


def single_threaded() -> AbstractContextManager[object]:
    """At these sizes more threads burn CPU, fight the user's workers and change the rounding."""
    accelerate = _accelerate()
    return _limit_blas() if accelerate is None else _limit_blas_and(accelerate)


@contextmanager
def _limit_blas_and(accelerate: ctypes.CDLL) -> Iterator[None]:
    before = accelerate.BLASGetThreading()
    accelerate.BLASSetThreading(_BLAS_THREADING_SINGLE_THREADED)
    try:
        with _limit_blas():
            yield
    finally:
        accelerate.BLASSetThreading(before)


def _limit_blas() -> AbstractContextManager[object]:
    # This is entered for every trial, and asking costs far less than setting.
    if all(library.get_num_threads() == 1 for library in _blas().lib_controllers):
        return nullcontext()
    limit: AbstractContextManager[object] = _blas().limit(limits=1)
    return limit


def single_threaded_methods(cls: Class) -> Class:
    """Put each public method and property that the class defines under `single_threaded`."""
    for name, member in vars(cls).items():
        if name.startswith("_"):
            continue
        if isinstance(member, cached_property):
            member.func = _limited(member.func)
        elif isinstance(member, property) and member.fget:
            setattr(cls, name, member.getter(_limited(member.fget)))
        elif isfunction(member):
            setattr(cls, name, _limited(member))
    return cls


def _limited(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def limited(*arguments: Any, **options: Any) -> Any:
        with single_threaded():
            return function(*arguments, **options)

    return limited
