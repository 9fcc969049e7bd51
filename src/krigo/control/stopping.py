"""`Stopping`: when to use one or several rights to a payoff."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from krigo.arrays import Bools, Floats, Ints
from krigo.checks import check_count, check_takes
from krigo.control.process import MOST_COLUMNS, Transition, columns_in, one_for_each, state_text
from krigo.space.tables import is_named

CONTINUE, STOP = range(2)
_RIGHTS, _WAIT = -2, -1  # the state's last columns: rights left, and dates until one may be used


class Stopping:
    """A problem of exercising rights at dates 1 to `dates`. Those left unused pay nothing.

    Args:
        start: x at date 0: a number, a list of d, or a dict of d that also names x's columns.
        dates: The last date.
        step: `step(t, x, rng)` draws x at date t + 1, for x of shape (paths, d).
        payoff: `payoff(t, x)` gives each path's payoff, discounted to date 0.
        rights: How many times it can be had.
        wait: The least number of dates from one exercise to the next.
    """

    actions = ("continue", "stop")
    arms = 1  # both actions share one transition
    allows_all = False

    def __init__(
        self,
        *,
        start: ArrayLike | Mapping[str, float],
        dates: int,
        step: Callable[[int, Floats, Generator], ArrayLike],
        payoff: Callable[[int, Floats], ArrayLike],
        rights: int = 1,
        wait: int = 1,
    ) -> None:
        self.start, names = _read_start(start)
        check_takes("step", step, "t", "x", "rng")
        check_takes("payoff", payoff, "t", "x")
        self.step, self.payoff = step, payoff
        self.dates = check_count("dates", dates, least=1)
        self.rights = check_count("rights", rights, least=1)
        self.wait = check_count("wait", wait, least=1)
        self.stages = self.dates + 1
        self.names = (*names, "rights", "wait")
        self.origin: Floats = np.append(self.start, [self.rights, 1])
        self.labelled: Bools = np.zeros(len(self.names), dtype=bool)

    def payoffs(self, t: int, states: Floats) -> Floats:
        return one_for_each(
            self.payoff(t, states[:, :_RIGHTS].copy()), "the payoff", t, self, states
        )

    def allowed_at(self, t: int, states: Floats) -> Bools:
        """Keeping a right is worth at least nothing, and after the last date exactly that."""
        stop = (states[:, _RIGHTS] > 0) & (states[:, _WAIT] == 0) & (t > 0)
        if stop.any():
            stop &= self.payoffs(t, states) > 0
        return np.array([~stop | (t < self.dates), stop])

    def advance(
        self, t: int, states: Floats, action: Ints, path: Ints, rng: Generator
    ) -> Transition:
        reward, moved = np.zeros(len(states)), states.copy()
        moved[:, _WAIT] = np.maximum(states[:, _WAIT] - 1, 0)
        if len(stops := np.flatnonzero(action == STOP)):
            reward[stops] = self.payoffs(t, states.take(stops, axis=0))
            moved[stops, _RIGHTS] -= 1
            moved[stops, _WAIT] = self.wait - 1
        going = np.flatnonzero(moved[:, _RIGHTS] > 0)
        if t == self.dates or not len(going):
            return Transition(reward, moved, 0)
        # Exercise does not move x, so the rows of a path share one transition.
        leader = np.full(int(path.max()) + 1, -1)
        leader[path[going]] = going
        x = self._step(t, states.take(leader[leader >= 0], axis=0), rng)
        moved[going, :_RIGHTS] = x.take((np.cumsum(leader >= 0) - 1)[path[going]], axis=0)
        return Transition(reward, moved, len(x))

    def is_over(self, states: Floats) -> Bools:
        return np.asarray(states[:, _RIGHTS] == 0)

    def final_reward(self, states: Floats) -> Floats:
        return np.zeros(len(states))

    def pilot(self, paths: int, rng: Generator) -> Iterator[tuple[Floats, Floats]]:
        """x runs free, with any number of rights left, and mostly free to use one."""
        states = np.tile(self.origin, (paths, 1))
        yield states, np.zeros(paths)
        for t in range(self.dates):
            waiting = rng.integers(0, self.wait, paths) * (rng.random(paths) < 0.3)
            rights = rng.integers(1, self.rights + 1, paths)
            states = np.column_stack(
                [self._step(t, states, rng), rights, waiting * (rights < self.rights)]
            )
            yield states, self.payoffs(t + 1, states)

    def features(self, t: int, states: Floats) -> Floats:
        """With several x, their ranks and the payoff too: rainbows and baskets follow those."""
        if len(self.start) == 1 or t == 0:
            return states
        ranks = np.sort(states[:, :_RIGHTS])[:, ::-1]
        ends = ranks if len(self.start) <= 4 else ranks[:, [0, 1, 2, -2, -1]]
        return np.column_stack([states, ends, self.payoffs(t, states)])

    def read(self, states: Any) -> Floats:
        """An array of x, or a table that may also have `rights` and `wait`."""
        d = len(self.start)
        if is_named(states) or self.names[0] in getattr(states, "keys", tuple)():
            columns = columns_in(states, self.names, rights=self.rights, wait=0)
            return np.column_stack(columns).astype(float)
        x = np.asarray(states, dtype=float)
        x = x.reshape(-1, d) if x.ndim < 2 and (d == 1 or x.size == d) else x
        if x.ndim != 2 or x.shape[1] != d:
            raise ValueError(f"the states must have shape (paths, {d}), not {x.shape}")
        return np.column_stack([x, np.tile([self.rights, 0], (len(x), 1))])

    def columns(self, states: Floats) -> dict[str, NDArray[Any]]:
        columns: dict[str, NDArray[Any]] = dict(zip(self.names, states.T, strict=True))
        return columns | {name: columns[name].astype(int) for name in ("rights", "wait")}

    def _step(self, t: int, states: Floats, rng: Generator) -> Floats:
        shape = len(states), len(self.start)
        x = np.asarray(self.step(t, states[:, :_RIGHTS].copy(), rng), dtype=float)
        if x.shape != shape:
            raise ValueError(f"at date {t}, step must give x of shape {shape}, not {x.shape}")
        if not np.isfinite(x).all():
            row = int(np.isfinite(x).all(1).argmin())
            raise ValueError(
                f"at date {t}, step gives {x[row]} from {state_text(self, states[row])}"
            )
        return x


def _read_start(start: ArrayLike | Mapping[str, float]) -> tuple[Floats, list[str]]:
    """x at date 0, and the names of its columns."""
    values = list(start.values()) if isinstance(start, Mapping) else start
    try:
        x = np.atleast_1d(np.asarray(values, dtype=float))
    except (TypeError, ValueError):
        x = np.empty(0)
    if x.ndim > 1 or not 0 < len(x) <= MOST_COLUMNS or not np.isfinite(x).all():
        raise ValueError(f"start must be 1 to {MOST_COLUMNS} finite numbers, not {start!r:.80}")
    if not isinstance(start, Mapping):
        return x, ["x"] if len(x) == 1 else [f"x{i}" for i in range(len(x))]
    for name in start:
        if not isinstance(name, str) or name in ("rights", "wait"):
            raise ValueError(
                f"the names in start must be strings other than 'rights' and 'wait', not {name!r}"
            )
    return x, list(start)
