"""Keep BLAS to one thread while a model works, and only then."""

from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the controller looks for it)
from threadpoolctl import ThreadpoolController


@cache
def _libraries() -> list[Any]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


class single_threaded:
    """At these sizes more threads burn CPU, fight the user's workers and change the rounding.

    This is entered for every trial, where `threadpool_limits` would add 5% to a cheap ranking.
    """

    def __enter__(self) -> None:
        counts = [(library, library.get_num_threads()) for library in _libraries()]
        self._changed = [(library, count) for library, count in counts if count != 1]
        for library, _ in self._changed:
            library.set_num_threads(1)

    def __exit__(self, *exception: object) -> None:
        for library, count in self._changed:
            library.set_num_threads(count)
