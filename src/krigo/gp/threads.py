"""Keep BLAS to one thread while a model works, and only then."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache

import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the controller looks for it)
from threadpoolctl import ThreadpoolController


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def single_threaded() -> AbstractContextManager[object]:
    """At these sizes more threads burn CPU, fight the user's workers and change the rounding."""
    # This is entered for every trial, and asking costs far less than setting.
    if all(library.get_num_threads() == 1 for library in _blas().lib_controllers):
        return nullcontext()
    limit: AbstractContextManager[object] = _blas().limit(limits=1)
    return limit
