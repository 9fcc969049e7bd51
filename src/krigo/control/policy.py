"""`Policy`: what to do at each date and state, and what that is worth."""

import math
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from krigo.arrays import Floats, Ints
from krigo.checks import check_count
from krigo.control.bound import TooManyStatesError, duality_gap
from krigo.control.evaluation import CommonPaths, Estimate, follow
from krigo.control.file import Metadata, PolicyFile, Stage, outline
from krigo.control.problem import Control
from krigo.control.rollout import PathSampler, Rollout, Stream
from krigo.control.sensitivities import finite_differences, read_bumps
from krigo.control.states import read_finite, read_start, read_states
from krigo.control.stock_bound import stock_gap
from krigo.control.stopping import Stopping
from krigo.control.summary import summarize_policy
from krigo.execution.parallel import parallel_map
from krigo.trials import with_columns

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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
        stored = file.resume(self.problem, self._metadata)
        if any(record.transitions != self._records[t].transitions for t, record in stored.items()):
            raise ValueError(f"{path} holds another policy for this problem. It is unchanged.")
        for t in reversed(range(self.problem.stages)):
            file.add(t, self._records[t])

    def act(self, t: int, states: Any) -> NDArray[np.str_]:
        """The name of the action to take at date t in each state.

        For a `Control`, states are a dict of columns or a DataFrame. For a `Stopping` they are an
        array of x with all rights left, or a table that may also have `rights` and `wait`.
        """
        t, matrix = self._date(t), read_finite(self.problem, states)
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
        start: Any = None,
        t: int = 0,
        workers: int | None = None,
        executor: Executor | None = None,
    ) -> Estimate:
        """The policy's value on fresh paths: an unbiased estimate, so a lower bound on the best.

        `start` is one state at date t, and the parts that it leaves out are as in the problem's.
        Equal `seed` and `paths` give every start the same shocks, path by path.
        """
        t, state = self._date(t), read_start(self.problem, start)
        with _common_paths(paths, seed, workers, executor) as common:
            return Estimate.of(common.totals(self._rollout, t, state))

    def value(
        self,
        t: int,
        states: Any,
        *,
        paths: int = 100_000,
        seed: int = 0,
        workers: int | None = None,
        executor: Executor | None = None,
    ) -> Floats:
        """What the policy earns from date t on in each state, discounted to date 0.

        States are as for `act`. Each is simulated as by `evaluate`, on the same shocks.
        """
        t, matrix = self._date(t), read_states(self.problem, states)
        with _common_paths(paths, seed, workers, executor) as common:
            return np.array([common.totals(self._rollout, t, state).mean() for state in matrix])

    def sensitivities(
        self,
        paths: int = 1_000_000,
        seed: int = 0,
        *,
        bumps: Mapping[str, float] | None = None,
        start: Any = None,
        t: int = 0,
        workers: int | None = None,
        executor: Executor | None = None,
    ) -> pd.DataFrame:
        """The first and second derivative of the value by each part of the start.

        A row for each part has `delta` and `gamma`, their standard errors `delta_error` and
        `gamma_error`, and the `bump` of the finite differences. `bumps` picks the parts and the
        sizes. By default they are the floats, each with a small share of its spread.
        """
        problem, t, state = self.problem, self._date(t), read_start(self.problem, start)
        extents = np.array([self._records[date].extent for date in range(problem.stages)])
        sizes = read_bumps(problem, t, state, extents, bumps)
        with _common_paths(paths, seed, workers, executor) as common:
            totals = partial(common.totals, self._rollout, t)
            return finite_differences(problem, totals, state, extents, sizes)

    def compare(
        self,
        other: "Policy | Control | Stopping",
        paths: int = 100_000,
        seed: int = 0,
        *,
        start: Any = None,
        t: int = 0,
        workers: int | None = None,
        executor: Executor | None = None,
    ) -> Estimate:
        """This policy's value less another's, on the same shocks.

        `other` is a policy, which runs under its own problem, or a problem with changed
        functions, under which this policy runs.
        """
        if not isinstance(other, Policy):
            other = self._under(other)
        runs = [(p._rollout, p._date(t), read_start(p.problem, start)) for p in (self, other)]
        with _common_paths(paths, seed, workers, executor) as common:
            return Estimate.of(common.totals(*runs[0]) - common.totals(*runs[1]))

    def duality_gap(
        self,
        paths: int = 200,
        inner: int = 2000,
        seed: int = 0,
        *,
        workers: int | None = None,
        executor: Executor | None = None,
    ) -> Estimate:
        """At most how much more than this policy the best is worth. More `inner` tightens it.

        A `Control` is refused if its actions steer all of a continuous state, or three stocks.
        """
        paths, inner = check_count("paths", paths, least=2), check_count("inner", inner, least=1)
        with parallel_map(workers, executor) as map_:
            sample = PathSampler(check_count("seed", seed, least=0), Stream.BOUND, map_)
            on_a_grid = partial(stock_gap, self._rollout, self._records, paths, inner, sample)
            # Whole inner paths are slow under a regression, whose fitted value spares them.
            is_regressed = isinstance(self.problem, Control) and self._records[0].surfaces
            try:
                gap = on_a_grid() if is_regressed else None
                return gap or duality_gap(self._rollout, paths, inner, sample)
            except TooManyStatesError:
                if is_regressed or (gap := on_a_grid()) is None:
                    raise
                return gap

    def upper_bound(
        self,
        paths: int = 200,
        inner: int = 2000,
        seed: int = 0,
        *,
        workers: int | None = None,
        executor: Executor | None = None,
    ) -> Estimate:
        """A value that no policy exceeds: `duality_gap`, plus `evaluate` on paths × inner."""
        gap = self.duality_gap(paths, inner, seed, workers=workers, executor=executor)
        lower = self.evaluate(paths * inner, seed, workers=workers, executor=executor)
        return Estimate(
            lower.value + gap.value, math.hypot(lower.standard_error, gap.standard_error)
        )

    def simulate(
        self, paths: int = 100, seed: int = 0, *, start: Any = None, t: int = 0
    ) -> pd.DataFrame:
        """Fresh paths: a row for each path and date, with the state, the action and its reward.

        A path ends when its rights do. That of a `Control` ends with a row for the terminal reward.
        """
        problem, frames = self.problem, []
        path = np.arange(check_count("paths", paths, least=1))
        states = np.tile(read_start(problem, start), (len(path), 1))
        if problem.is_over(states).any():
            raise ValueError("start has no rights left, so there is nothing to simulate")

        def note(t: int, rows: Ints, states: Floats, action: Any, reward: Floats) -> None:
            columns: dict[str, Any] = problem.columns(states[rows])
            others = [("path", rows), ("date", t), ("action", action), ("reward", reward[rows])]
            frames.append(with_columns(columns, others))

        for date in follow(
            self._rollout, self._date(t), states, check_count("seed", seed, least=0)
        ):
            action = np.take(problem.actions, date.action[date.live])
            note(date.t, path[date.live], date.states, action, date.reward)
            states = date.following
        if isinstance(problem, Control):
            note(problem.dates, path, states, None, problem.final_reward(states))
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

        return notebook_html(summarize_policy(self))

    def __repr__(self) -> str:
        return str(summarize_policy(self))

    def _under(self, problem: Control | Stopping) -> "Policy":
        if not isinstance(problem, Control | Stopping):
            raise TypeError(f"other must be a Policy, a Stopping or a Control, not {problem!r}")
        own, given = outline(self.problem), outline(problem)
        if name := next((name for name in own if own[name] != given[name]), None):
            raise ValueError(
                f"the policy was solved with {name}={own[name]!r}, not {given[name]!r}"
            )
        return Policy(problem, self._records, self._metadata)

    def _date(self, t: int) -> int:
        if check_count("t", t, least=0) >= self.problem.stages:
            raise ValueError(f"the last date with an action is {self.problem.stages - 1}, not {t}")
        return int(t)


@contextmanager
def _common_paths(
    paths: int, seed: int, workers: int | None, executor: Executor | None
) -> Iterator[CommonPaths]:
    paths, seed = check_count("paths", paths, least=2), check_count("seed", seed, least=0)
    with parallel_map(workers, executor) as map_:
        yield CommonPaths(paths, seed, map_)
