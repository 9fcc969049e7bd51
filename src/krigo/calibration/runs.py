"""A calibration's runs as arrays, and the coordinates in which its parameters move."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from krigo.arrays import Bools, Floats, Ints
from krigo.calibration.observed import Observed
from krigo.space import Params, Space
from krigo.space.distributed import FURTHEST, Scores
from krigo.trials.history import History, HistoryCursor
from krigo.trials.trial import CURVE, Outcome, Trial

_WIDTH = 6.0  # normal scores in a unit of a parameter


@dataclass(frozen=True, eq=False)
class Parameters:
    """The free columns of a space. Each has a flat prior on 0..1, or a normal one about ½."""

    space: Space

    @cached_property
    def pull(self) -> Floats:
        """1/sd of each normal prior, and 0 for a flat one."""
        return np.where(self.space.distributed, _WIDTH, 0.0)[self.space.free]

    @cached_property
    def reach(self) -> Floats:
        """How far each may lie from ½."""
        return np.where(self.pull > 0, FURTHEST / _WIDTH, 0.5)

    def encode(self, params: Params) -> Floats:
        x = self.space.encode_point(params)
        for j, column in self._laws:
            x[j] = 0.5 + column.scores(x[j]) / _WIDTH
        return x[self.space.free]

    def decode(self, x: Floats) -> dict[str, NDArray[np.float64]]:
        whole = np.zeros((len(x), self.space.dimension))
        whole[:, self.space.free] = x
        for j, column in self._laws:
            whole[:, j] = column.from_scores(_WIDTH * (whole[:, j] - 0.5))
        return self.space.decode(whole)

    def point(self, x: Floats) -> Params:
        return {name: column.tolist()[0] for name, column in self.decode(x[None]).items()}

    @cached_property
    def _laws(self) -> list[tuple[int, Scores]]:
        return [(j, c) for j, c in enumerate(self.space.columns) if isinstance(c, Scores)]

    def draws(self, count: int, rng: Generator) -> Floats:
        """From the prior."""
        size = count, len(self.pull)
        x = np.where(self.pull > 0, rng.normal(0.5, 1 / _WIDTH, size), rng.random(size))
        return x.clip(0.5 - self.reach, 0.5 + self.reach)

    def allows(self, x: Floats) -> Bools:
        return np.asarray((np.abs(x - 0.5) <= self.reach + 1e-12).all(-1))

    def penalty(self, x: Floats) -> Floats:
        """−2 log prior."""
        return np.asarray(((self.pull * (x - 0.5)) ** 2).sum(-1))


class Run(NamedTuple):
    x: Floats
    curve: Floats | None = None
    cost: float = np.inf


@dataclass(frozen=True, eq=False)
class Runs:
    """Every trial that counts, in order. One that is pending or failed has no curve."""

    id: NDArray[np.intp]
    origin: NDArray[np.str_]
    is_pending: Bools
    x: Floats
    curves: list[Floats | None]
    cost: Floats  # −2 log posterior, up to a constant; infinite without a curve, or out of bounds

    def __len__(self) -> int:
        return len(self.id)

    @cached_property
    def ok(self) -> Bools:
        return np.array([curve is not None for curve in self.curves], bool)

    def curves_of(self, rows: Ints) -> Floats:
        return np.array([self.curves[row] for row in rows])

    def best(self, among: Bools | bool = True) -> int | None:
        cost = np.where(among, self.cost, np.inf)
        return int(cost.argmin()) if np.isfinite(cost).any() else None

    @cached_property
    def is_noisy(self) -> bool | None:
        """Whether a point that was run twice gave other outputs. None if there is no such point."""
        first: dict[bytes, Floats] = {}
        verdict = None
        for x, curve in zip(self.x, self.curves, strict=True):
            if curve is not None and (earlier := first.setdefault(x.tobytes(), curve)) is not curve:
                if not np.allclose(earlier, curve, rtol=1e-12, atol=0, equal_nan=True):
                    return True
                verdict = False
        return verdict

    def may_succeed(self, x: Floats) -> Bools:
        """Whether the nearest finished run did."""
        if (self.ok | self.is_pending).all():
            return np.ones(len(x), bool)
        distances = ((x[:, None] - self.x[~self.is_pending]) ** 2).sum(-1)
        return np.asarray(self.ok[~self.is_pending][distances.argmin(1)])


class RunReader:
    """Turns a history into `Runs`, and decodes each outcome only once."""

    def __init__(self, parameters: Parameters, observed: Observed) -> None:
        self._parameters, self._observed = parameters, observed
        self._known = HistoryCursor[dict[int, Run]](dict, self._read)

    def __call__(self, history: History) -> Runs:
        parameters, known = self._parameters, self._known(history)
        trials = history.with_status("ok", "failed", "pending", "lost")
        runs = [known.get(trial.id) or Run(parameters.encode(trial.params)) for trial in trials]
        x = np.reshape([run.x for run in runs], (-1, len(parameters.pull)))
        costs = [run.cost for run in runs] + parameters.penalty(x)
        return Runs(
            np.array([trial.id for trial in trials], np.intp),
            np.array([trial.origin for trial in trials], str),
            np.array([trial.id in history.pending for trial in trials], bool),
            x,
            [run.curve for run in runs],
            np.where(parameters.allows(x), costs, np.inf),
        )

    def _read(self, known: dict[int, Run], trial: Trial, outcome: Outcome) -> None:
        if outcome.status != "ok":
            return
        observed = self._observed
        curve = observed.stored_curve(outcome.notes[CURVE])
        # The data may have gained values since, where this run has none.
        if np.isfinite(curve[observed.is_seen]).all():
            cost = observed.costs(observed.squares(observed.errors(curve))).sum()
            known[trial.id] = Run(self._parameters.encode(trial.params), curve, cost)
