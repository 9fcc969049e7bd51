"""Fit a solve into a time limit. Every date must be solved, so each gets its part of the time."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from krigo.control.budget import BudgetPlan
from krigo.control.rollout import Stream, generator

_TIMING_SHARE = 0.01  # of the limit and of the budget
_SIMULATING_SHARE = 0.5  # of the limit
_LEAST_EFFORT = 1e-3


@dataclass
class Pace:
    limit: float  # seconds
    effort: float = 1.0  # the part of its usual work that the next date gets
    began: float = field(default_factory=lambda: time.monotonic())

    def affordable(self, plan: BudgetPlan) -> tuple[int, int]:
        """The most transitions that there is time for, and how many it took to time them."""
        process, paths, spent = plan.process, 1, 0
        action = process.allowed_at(0, process.origin[None]).argmax(0)
        while True:
            states, start = np.tile(process.origin, (paths, 1)), time.monotonic()
            rng = generator(0, Stream.PILOT)
            spent += process.advance(0, states, action.repeat(paths), np.arange(paths), rng)[2]
            seconds = max(time.monotonic() - start, 1e-9)
            # A first call may be slow for reasons of its own, such as compiling.
            is_long = paths > 1 and seconds > _TIMING_SHARE * self.limit
            if is_long or 4 * paths > min(4096, _TIMING_SHARE * plan.budget):
                break
            paths *= 4
        if (least := plan.least_budget() * seconds / paths) > self.limit:
            raise ValueError(
                f"a time_limit of {self.limit:g} s is too short for {process.dates} dates: the "
                f"fewest transitions that would do take about {least:.2g} s"
            )
        budget = int(_SIMULATING_SHARE * self.limit * paths / seconds)
        return max(budget, plan.least_budget()), spent

    @contextmanager
    def date(self, dates_left: int) -> Iterator[float]:
        """The effort for one date. How long that takes decides the effort for those left."""
        start = time.monotonic()
        yield self.effort
        now = time.monotonic()
        each = (self.began + self.limit - now) / (dates_left + 1)  # with one to spare
        change = min(each / max(now - start, 1e-9), 2)
        self.effort = min(max(self.effort * change, _LEAST_EFFORT), 1.0)
