"""Stopping once the expected loss is low enough, whatever the question."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar, Generic, TypeVar

T = TypeVar("T")


@dataclass(eq=False)
class Tolerance(ABC, Generic[T]):
    """It is met at two refits running, and then by the model that would be reported.

    T holds the observations, and gives the models after any count of them.
    """

    # Shares of the tolerance. Stopping at the first low estimate favours those that are too low.
    rough_share: ClassVar[float]
    final_share: ClassVar[float]

    most_loss: float
    _verdict: tuple[T, int, bool] | None = field(default=None, init=False)

    def is_met(self, learner: T, observed: int) -> bool:
        count = self.last_refit(learner, observed)
        if self._verdict is None or self._verdict[:2] != (learner, count):
            self._verdict = learner, count, self._judge(learner, count)
        return self._verdict[2]

    def is_near(self, rough_loss: float) -> bool:
        return rough_loss <= self.rough_share * self.most_loss

    def _judge(self, learner: T, count: int) -> bool:
        if not self.has_evidence(learner, count):
            return False
        refits = count, self.last_refit(learner, count - 1)
        if not all(self.is_near(self.rough_loss(learner, each)) for each in refits):
            return False
        return self.final_loss(learner, count) <= self.final_share * self.most_loss

    @abstractmethod
    def last_refit(self, learner: T, observed: int) -> int: ...

    @abstractmethod
    def has_evidence(self, learner: T, count: int) -> bool:
        """Whether so many observations can vouch for the model that judges them."""

    @abstractmethod
    def rough_loss(self, learner: T, count: int) -> float:
        """By the model that chooses the trials."""

    @abstractmethod
    def final_loss(self, learner: T, count: int) -> float:
        """By the model that would be reported, after its check."""
