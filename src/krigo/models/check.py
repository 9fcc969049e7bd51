"""Whether surfaces are as accurate as they claim, on results that they had not seen.

Each is fitted to the earlier half of its trials, and predicts the later half.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, compress
from typing import Literal, Protocol, Self, TypeVar

import numpy as np

from krigo import gp
from krigo.arrays import Bools, Floats
from krigo.gp.normal import NINETY

FEWEST_TRIALS = 20  # of several alternatives, for a check
_LEAST_FACTOR = 2.0  # after a failure


class Checkable(Protocol):
    @property
    def samples(self) -> Floats:
        """Of each task."""

    def held_out(self, *, in_hindsight: bool) -> list[gp.Errors]:
        """Of the later half, or none if the trials are too few.

        `in_hindsight` keeps the hyperparameters that were fitted to all trials.
        """

    def reconsidered(self) -> Self:
        """After a failure, by a wider search for hyperparameters if there is one."""

    def widened(self, levels: Floats, gaps: float) -> Self:
        """With each task's variances, and those of differences, multiplied by these."""


C = TypeVar("C", bound=Checkable)


@dataclass(frozen=True)
class ModelCheck:
    """How the models did on the later half of the trials, when fitted to the earlier half.

    The model of a log predicts each point from all the others.

    Attributes:
        verdict: "good", "overconfident", or "not possible" with too few trials.
        fewest_samples: Those of the least sampled alternative, which bound what it could see.
        predictions: How many sites were predicted.
        coverage: The share of them within their 90% range.
        widening: The most by which an sd in the answer was multiplied on account of a failure.
    """

    verdict: Literal["good", "overconfident", "not possible"]
    fewest_samples: int
    predictions: int = 0
    coverage: float | None = None
    widening: float = 1.0

    @property
    def meaning(self) -> str:
        if self.verdict == "not possible":
            return "There are too few trials to check it, so treat the answer as provisional."
        if self.verdict == "good":
            return (
                f"The model predicted {self.predictions:,} results that it had not seen "
                "as well as it said that it would. That tests it only where runs were made."
            )
        return (
            "The model missed later results by more than it expected to, so its intervals were "
            f"made up to {self.widening:,.1f} times as wide."
        )

    @property
    def caveat(self) -> str:
        # An event of chance 3/n fails to show in n samples one time in twenty.
        odds = float(f"{max(self.fewest_samples / 3, 1):.2g}")
        return f"An event rarer than 1 in {odds:,.0f} samples may not have shown yet."

    def __str__(self) -> str:
        return f"Model check: {self.verdict}. {self.meaning}"


def checked(surfaces: Sequence[C]) -> tuple[list[C], ModelCheck]:
    """The surfaces, widened as far as their check calls for."""
    errors = [surface.held_out(in_hindsight=False) for surface in surfaces]
    fewest, tests = int(surfaces[0].samples.min()), sum(map(len, errors))
    result, most = list(surfaces), 1.0
    for i, each in enumerate(errors):
        if any(failed := [one.is_too_large(tests) for one in each]):
            surface = surfaces[i].reconsidered()
            factors = np.ones(len(surface.samples))
            # The final hyperparameters may have learned from the failure. Widen by what they leave.
            for left in compress(surface.held_out(in_hindsight=True), failed):
                factor = max(left.factor, _LEAST_FACTOR)
                factors[left.task] = factors[left.task].clip(factor)
            result[i], most = surface.widened(factors, factors.max()), max(most, factors.max())
    if most == 1 and not all(errors):
        return result, ModelCheck("not possible", fewest)
    z = np.concatenate([each.z for each in chain(*errors) if each.of_sites])
    coverage = float(np.mean(np.abs(z) <= NINETY))
    verdict: Literal["good", "overconfident"] = "good" if most == 1 else "overconfident"
    return result, ModelCheck(verdict, fewest, len(z), coverage, math.sqrt(most))


def is_late(is_added: Bools) -> Bools:
    """Added results alternate between the halves, since a table is often sorted by its inputs."""
    late = np.cumsum(~is_added) > np.count_nonzero(~is_added) // 2
    late[is_added] = np.arange(np.count_nonzero(is_added)) % 2
    return late
