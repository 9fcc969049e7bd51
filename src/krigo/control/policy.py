"""`Policy`: what to do at each date and state, and what that is worth."""

import math
from concurrent.futures import Executor
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from krigo.arrays import Floats
from krigo.checks import check_count
from krigo.control.bound import duality_gaps
from krigo.control.file import Metadata, PolicyFile, Stage
from krigo.control.problem import Control
from krigo.control.rollout import PathSampler, Rollout, Stream, generator
from krigo.control.stopping import Stopping
from krigo.execution.parallel import parallel_map
from krigo.trials import with_columns

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Estimate(NamedTuple):
    value: float
    standard_error: float

    @classmethod
    def of(cls, samples: Floats) -> Self:
        return cls(float(samples.mean()), float(samples.std(ddof=1) / math.sqrt(len(samples))))


class Policy:
    """The answer of `solve`."""

    def __init__(
        self, problem: Control | Stopping, records: dict[int, Stage], metadata: Metadata
    ) -> None:
        self.problem = problem
        self.transitions = records[0].transitions  # simulated to find it
        self._records, self._metadata = records, metadata
        rules = {t: record.solved.rule for t, record in records.items() if record.solved}
        self._rollout = Rollout(problem, rules)

    @classmethod
    def load(cls, path: str | PathLike[str], problem: Control | Stopping) -> Self:
        """A policy from `save`, or from the `path` of `solve`. The file holds no functions."""
        file = PolicyFile(path, create=False)
        records = file.records(problem)
        if 0 not in records:
            raise ValueError(
                f"{path} has {len(records)} dates solved so far: solve(..., path=...) finishes it"
            )
        return cls(problem, records, file.metadata() or {})

    def save(self, path: str | PathLike[str]) -> None:
        """Write it as plain data. A file that holds anything else is refused."""
        file = PolicyFile(path, create=True)
        file.resume(self.problem, self._metadata)
        for t in reversed(range(self.problem.stages)):
            file.add(t, self._records[t])

    def act(self, t: int, states: Any) -> NDArray[np.str_]:
        """The name of the action to take at date t in each state.

        For a `Control`, states are a dict of columns or a DataFrame. For a `Stopping` they are an
        array of x with all rights left, or a table that may also have `rights` and `wait`.
        """
        t, matrix = self._date(t), self.problem.read(states)
        if not np.isfinite(matrix).all():
            raise ValueError(f"state {np.isfinite(matrix).all(1).argmin()} is not finite")
        return np.asarray(np.take(self.problem.actions, self._rollout.choose(t, matrix)))

    def extent(self, t: int) -> dict[str, tuple[float, float]]:
        """The range of each numeric part of the state over which date t was learned."""
        each = zip(
            self.problem.names,
            self._records[self._date(t)].extent.T.tolist(),
            self.problem.labelled,
            strict=True,
        )
        return {name: (low, high) for name, (low, high), labelled in each if not labelled}

    def evaluate(
        self,
        paths: int = 100_000,
        seed: int = 0,
        *,
        workers: int | None = None,
        executor: Executor | None = None,
    ) -> Estimate:
        """The policy's value on fresh paths: an unbiased estimate, so a lower bound on the best."""
        counts = np.array([check_count("paths", paths, least=2)])
        with parallel_map(workers, executor) as map_:
            sample = PathSampler(check_count("seed", seed, least=0), Stream.EVALUATION, map_)
            return Estimate.of(sample(self._rollout, 0, self.problem.origin[None], None, counts, 0))

    def upper_bound(
        self,
        paths: int = 200,
        inner: int = 2000,
        seed: int = 0,
        *,
        workers: int | None = None,
        executor: Executor | None = None,
    ) -> Estimate:
        """A value that no policy exceeds, for stopping with one right. More `inner` tightens it."""
        problem = self.problem
        if not isinstance(problem, Stopping) or problem.rights > 1:
            raise ValueError("an upper bound is available only for a Stopping with one right")
        paths, inner = check_count("paths", paths, least=2), check_count("inner", inner, least=1)
        lower = self.evaluate(paths * inner, seed, workers=workers, executor=executor)
        with parallel_map(workers, executor) as map_:
            sample = PathSampler(seed, Stream.BOUND, map_)
            gap = Estimate.of(duality_gaps(problem, self._rollout, paths, inner, sample))
        return Estimate(
            lower.value + gap.value, math.hypot(lower.standard_error, gap.standard_error)
        )

    def simulate(self, paths: int = 100, seed: int = 0) -> pd.DataFrame:
        """Fresh paths: a row for each path and date, with the state, the action and its reward.

        A path ends when its rights do. That of a `Control` ends with a row for the terminal reward.
        """
        problem, frames = self.problem, []
        rng = generator(check_count("seed", seed, least=0), Stream.EVALUATION)
        path = np.arange(check_count("paths", paths, least=1))
        states = np.tile(problem.origin, (len(path), 1))

        def note(t: int, action: Any, reward: Floats) -> None:
            columns: dict[str, Any] = problem.columns(states)
            others = [("path", path), ("date", t), ("action", action), ("reward", reward)]
            frames.append(with_columns(columns, others))

        for t in range(problem.stages):
            action = self._rollout.choose(t, states)
            reward, moved, _ = problem.advance(t, states, action, np.arange(len(path)), rng)
            note(t, np.take(problem.actions, action), reward)
            live = ~problem.is_over(moved)
            states, path = moved[live], path[live]
            if not len(path):
                break
        if isinstance(problem, Control):
            note(problem.dates, None, problem.final_reward(states))
        table = pd.concat(frames)
        first = list(table.columns[-4:-2])
        return table[[*first, *table.columns.drop(first)]].sort_values(first, ignore_index=True)

    def plot(self, **options: Any) -> "Figure":
        """Draw where each action is taken, by date.

        `dates=` picks dates, `variables=` names one or two parts of the state to draw, `at=` fixes
        the others, and `ax=` takes axes.
        """
        from krigo.plots.policy import plot_policy

        return plot_policy(self, **options)

    def _repr_html_(self) -> str:
        from krigo.report.markup import notebook_html

        return notebook_html(self)

    def __repr__(self) -> str:
        problem = self.problem
        return (
            f"<Policy over {problem.dates} dates, choosing among {', '.join(problem.actions)}; "
            f"from {self.transitions:,} simulated transitions>"
        )

    def _date(self, t: int) -> int:
        if check_count("t", t, least=0) >= self.problem.stages:
            raise ValueError(f"the last date with an action is {self.problem.stages - 1}, not {t}")
        return int(t)
