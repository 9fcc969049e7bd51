"""When to refit, as a function of the number of results alone.

A resumed study must reach the same model as one that never stopped. So refits fall on fixed
counts, and each starts from a fixed earlier one: the count with its lowest binary digit cleared.
Powers of two start afresh, which also frees a fit from a poor local mode. Any model can then be
rebuilt from the results in a few fits, and no state needs storing.
"""

from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


def round_down(count: int, digits: int) -> int:
    """Keep the leading binary digits: with three, there are four stops to each doubling."""
    dropped = max(0, count.bit_length() - digits)
    return count >> dropped << dropped


class Refits(Generic[T]):
    """A memo of `fit(count, earlier fit)`, for counts from `first` on."""

    def __init__(self, fit: Callable[[int, T | None], T], first: int) -> None:
        self._fit = fit
        self._first = first
        self._chain: dict[int, T] = {}

    def __call__(self, count: int) -> T:
        if count not in self._chain:
            parent = count & (count - 1)
            fitted = self._fit(count, self(parent) if parent >= max(self._first, 1) else None)
            self._chain = {n: kept for n, kept in self._chain.items() if n <= parent}
            self._chain[count] = fitted
        return self._chain[count]
