"""Which points to run next: given ones, then a design, then the acquisition's choices."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from krigo.arrays import Floats
from krigo.optimize.outlook import Imputation, Outlook
from krigo.optimize.runs import Runs
from krigo.optimize.search import Search
from krigo.optimize.surrogate import Modeller, Output
from krigo.optimize.turn import Turn
from krigo.space import Params, PointIndex, Space
from krigo.trials import History, HistoryCursor

_DESIGN, _TURN = range(2)  # independent random streams


class Chooser(Protocol):
    def choose(self, turn: Turn) -> Floats | None:
        """The next point, or None if every candidate is taken."""

    def score(self, turn: Turn, outlook: Outlook) -> Callable[[Floats], Floats]:
        """The logarithm of the acquisition."""


@dataclass(frozen=True, eq=False)
class Planner:
    space: Space
    outputs: tuple[Output, ...]
    sign: float  # −1 to maximise
    chooser: Chooser
    given: Sequence[Params]  # points to run first
    initial: int  # how many runs come before the model is used
    least_successes: int
    imputation: Imputation
    most_sites: int
    most_runs: float  # that the budget allows
    seed: int

    @cached_property
    def search(self) -> Search:
        return Search(self.space)

    @property
    def may_run_out(self) -> bool:
        return all(output.exact for output in self.outputs) and not self.space.continuous.any()

    def follower(self) -> HistoryCursor[Modeller]:
        start = partial(Modeller, self.space, self.outputs, self.sign, self.most_sites)
        return HistoryCursor(start, Modeller.add)

    def awaited(self, history: History) -> Floats:
        """The points of pending trials, and of lost ones: those might take down a worker again."""
        rows = [self.space.encode_point(t.params) for t in history.with_status("pending", "lost")]
        return np.reshape(rows, (-1, self.space.dimension))

    def propose(
        self, modeller: Modeller, pending: Floats, count: int, *, at_random: bool = False
    ) -> list[tuple[Params, str]]:
        """Up to `count` points, each with its origin."""
        runs, outlook = modeller.log.head(modeller.log.count), None
        proposals: list[tuple[Params, str]] = []
        for _ in range(count):
            used = np.concatenate([runs.x, pending])
            if self.exhausted(used):
                break
            proposal = self._without_model(runs, used)
            if proposal is None and at_random:
                proposal = self._elsewhere(used, "random")
            if proposal is None:
                try:
                    outlook = outlook or self.outlook(modeller, pending)
                    x, origin = self._by_model(self.turn(modeller, outlook, pending))
                except np.linalg.LinAlgError:
                    x, origin = None, "fallback"
                proposal = (
                    self._elsewhere(used, "fallback")
                    if x is None
                    else (self.space.decode_point(x), origin)
                )
            proposals.append(proposal)
            x = self.space.encode_point(proposal[0])
            pending = np.concatenate([pending, x[None]])
            if outlook is not None and len(proposals) < count:
                outlook = outlook.awaiting(x)
        return proposals

    def exhausted(self, used: Floats) -> bool:
        """Whether every point has been run, and would only give the same again."""
        if not self.may_run_out:
            return False
        grid = self.search.grid if self.search.grid is not None else self.space.grid(len(used))
        return grid is not None and bool(PointIndex(used)(grid).all())

    def outlook(self, modeller: Modeller, pending: Floats) -> Outlook:
        surrogate = modeller.surrogate(modeller.log.count)
        assert surrogate is not None
        return Outlook.of(surrogate, self.imputation, pending)

    def turn(self, modeller: Modeller, outlook: Outlook, pending: Floats) -> Turn:
        surrogate = outlook.surrogate
        runs, index = surrogate.runs, len(surrogate.runs) + len(pending)
        # A point is run again only if that could show something new.
        noisy = any(surface.exact is False for surface in surrogate.surfaces)
        taken = np.concatenate([runs.x[~runs.usable] if noisy else runs.x, pending])
        if self.search.grid is not None and PointIndex(taken)(self.search.grid).all():
            all_pending = PointIndex(pending)(self.search.grid).all()
            taken = pending[:0] if all_pending else pending
        rng = self._rng(_TURN, index)
        return Turn(modeller, outlook, self.search, pending, PointIndex(taken), rng, self.most_runs)

    def _without_model(self, runs: Runs, used: Floats) -> tuple[Params, str] | None:
        if self.given:
            # The second copy of a point is due until that point has been used twice.
            copies = np.tril((self._given_x[:, None] == self._given_x).all(2)).sum(1)
            fresh = PointIndex(used).count(self._given_x) < copies
            if fresh.any():
                return self.given[int(fresh.argmax())], "given"
        if len(used) < self.initial:
            fresh = ~PointIndex(used)(self._design)
            if fresh.any():
                return self.space.decode_point(self._design[fresh.argmax()]), "initial"
        values = runs.mean[runs.usable]
        if len(used) < self.initial or len(values) < self.least_successes:
            return self._elsewhere(used, "initial")
        if (values == values[0]).all() and not runs.scatter[runs.usable].any():
            return self._elsewhere(used, "initial")
        return None

    def _by_model(self, turn: Turn) -> tuple[Floats | None, str]:
        if not turn.outlook.feasible.any():
            # With nothing to meet, the runs so far all lie outside today's space.
            x = turn.best(turn.outlook.feasibility) if turn.outlook.bands else None
            return x, "feasibility"
        if self._needs_repeat(turn):
            return turn.outlook.anchors[0], "repeat"
        return self.chooser.choose(turn), "model"

    def _needs_repeat(self, turn: Turn) -> bool:
        """Whether to run the best point again: nothing else can tell noise from roughness."""
        outlook, surrogate = turn.outlook, turn.outlook.surrogate
        if turn.count < max(2 * self.initial, min(self.most_runs / 2, 30)):
            return False
        unsure = [surface for surface in surrogate.surfaces if surface.exact is None]
        if not unsure or (surrogate.objective.sites.size > 1).any():
            return False
        best = outlook.anchors[:1]
        if PointIndex(turn.pending)(surrogate.runs.x).any() or not self.space.feasible(best)[0]:
            return False
        # On a grid a repeat is conspicuous, so it takes real signs of noise.
        return bool(self.space.continuous.any()) or outlook.noise_sd > 0.03

    def _elsewhere(self, used: Floats, origin: str) -> tuple[Params, str]:
        x = self.space.spread(1, self._rng(_TURN, len(used)), used)[0]
        return self.space.decode_point(x), origin

    def _rng(self, stream: int, index: int = 0) -> np.random.Generator:
        return np.random.default_rng([index, stream, self.seed, 2])

    @cached_property
    def _given_x(self) -> Floats:
        return np.array([self.space.encode_point(params) for params in self.given])

    @cached_property
    def _design(self) -> Floats:
        space = self.space
        avoid = self._given_x if self.given else None
        x = space.spread(self.initial, self._rng(_DESIGN), avoid)
        return space.as_seen(x)
