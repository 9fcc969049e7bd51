"""When to refit, as a function of the number of results alone.

A resumed study must reach the same model as one that never stopped. So refits fall on fixed
counts, and each starts from the fit at a fixed earlier count, its parent. Powers of two start
afresh, which also frees a fit from a poor local mode. Any model can then be rebuilt from the
results, and no state needs storing.
"""

from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


def round_down(count: int, digits: int) -> int:
    """Keep the leading binary digits: with three, there are four stops to each doubling."""
    dropped = max(0, count.bit_length() - digits)
    return count >> dropped << dropped


def binary_parent(count: int) -> int | None:
    """The count with its lowest binary digit cleared, which keeps every chain of fits short."""
    return count & (count - 1) or None


class Refits(Generic[T]):
    """A memo of `fit(count, the parent's fit)`. It keeps up to `ancestors` earlier fits too."""

    def __init__(
        self,
        fit: Callable[[int, T | None], T],
        parent: Callable[[int], int | None] = binary_parent,
        ancestors: int = 64,
    ) -> None:
        self._fit, self._parent, self._ancestors = fit, parent, ancestors
        self._fits: dict[int, T] = {}

    def __call__(self, count: int) -> T:
        chain = [count]
        while chain[-1] not in self._fits and (parent := self._parent(chain[-1])) is not None:
            chain.append(parent)
        before = -1
        for each in reversed(chain):
            if each not in self._fits:
                fitted = self._fit(each, self._fits.get(before))
                kept = [n for n in reversed(self._fits) if n <= before][: self._ancestors]
                self._fits = {n: self._fits[n] for n in reversed(kept)} | {each: fitted}
            before = each
        return self._fits[count]
