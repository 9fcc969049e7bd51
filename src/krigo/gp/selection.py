"""The choice between models by their evidence: the log marginal likelihood of the same data."""

from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T", covariant=True)


class Scored(NamedTuple, Generic[T]):
    model: T
    evidence: float


def select(default: Scored[T], *rivals: Scored[T], margin: float = 0.0) -> Scored[T]:
    """The likeliest rival if it beats the default by the margin, and otherwise the default.

    The margin is the log of the prior odds against a rival, so a negative one favours it.
    """
    best = max(rivals, key=lambda rival: rival.evidence, default=default)
    return best if best.evidence > default.evidence + margin else default
