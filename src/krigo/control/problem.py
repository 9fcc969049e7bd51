"""`Control`: a few actions, which may steer the state."""

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from krigo.arrays import Bools, Floats, Ints
from krigo.checks import check_count, check_takes
from krigo.control.process import MOST_COLUMNS, Transition, columns_in, one_for_each, state_text

State = dict[str, NDArray[Any]]

_MOST_ACTIONS = 12


class Control:
    """A problem of choosing one of a few actions at each date, to maximise the total reward.

    A state is a dict of arrays with an entry for each path. The functions may change what they
    are given in place.

    Args:
        start: The state at date 0: numbers, booleans or strings, by name.
        dates: Actions are taken at dates 0 to dates − 1.
        actions: Their names.
        shocks: `shocks(t, paths, rng)` draws all that is random, with a row for each path.
        step: `step(t, state, action, shock)` gives the reward, discounted to date 0, and the next
            state, for one action by name.
        allowed: `allowed(t, state, action)` gives a boolean for each path.
        terminal: `terminal(state)` gives the discounted reward after the last date.
    """

    def __init__(
        self,
        *,
        start: Mapping[str, float | bool | str],
        dates: int,
        actions: Sequence[str],
        shocks: Callable[[int, int, Generator], ArrayLike],
        step: Callable[[int, State, str, NDArray[Any]], tuple[ArrayLike, Mapping[str, ArrayLike]]],
        allowed: Callable[[int, State, str], ArrayLike] | None = None,
        terminal: Callable[[State], ArrayLike] | None = None,
    ) -> None:
        if not (isinstance(start, Mapping) and 0 < len(start) <= MOST_COLUMNS):
            raise ValueError(
                f"start must be a dict of 1 to {MOST_COLUMNS} values, not {start!r:.80}"
            )
        for name, value in start.items():
            if not isinstance(name, str):
                raise ValueError(f"the names in start must be strings, not {name!r}")
            if not (
                isinstance(value, str | np.bool_)
                or (isinstance(value, Real) and np.isfinite(float(value)))
            ):
                raise ValueError(
                    f"start[{name!r}] must be one number, boolean or string, not {value!r}"
                )
        names = () if isinstance(actions, str) else tuple(actions)
        if not (
            2 <= len(set(names)) == len(names) <= _MOST_ACTIONS
            and all(isinstance(n, str) for n in names)
        ):
            raise ValueError(
                f"actions must be 2 to {_MOST_ACTIONS} distinct names, not {actions!r}"
            )
        check_takes("shocks", shocks, "t", "paths", "rng")
        check_takes("step", step, "t", "state", "action", "shock")
        if allowed is not None:
            check_takes("allowed", allowed, "t", "state", "action")
        if terminal is not None:
            check_takes("terminal", terminal, "state")
        self.start, self.actions, self.names = dict(start), names, tuple(start)
        self.dates = self.stages = check_count("dates", dates, least=1)
        self.shocks, self.step, self.allowed, self.terminal = shocks, step, allowed, terminal
        self.arms, self.allows_all = len(names), allowed is None
        self._kinds = [np.asarray(value).dtype.kind for value in start.values()]
        self._labels: dict[float, str] = {}
        self.labelled: Bools = np.array([kind == "U" for kind in self._kinds])
        self.origin = self.read(start)[0]

    def allowed_at(self, t: int, states: Floats) -> Bools:
        mask = np.ones((len(self.actions), len(states)), dtype=bool)
        if self.allowed is None:
            return mask
        for row, action in zip(mask, self.actions, strict=True):
            verdict = np.asarray(self.allowed(t, self.columns(states), action))
            if verdict.dtype != bool or verdict.shape not in [(), row.shape]:
                raise ValueError(
                    f"at date {t}, allowed must give {len(row)} booleans for {action!r}, "
                    f"not {verdict.dtype} of shape {verdict.shape}"
                )
            row[:] = verdict
        if not (open_ := mask.any(0)).all():
            raise ValueError(
                f"at date {t}, no action is allowed in {state_text(self, states[open_.argmin()])}"
            )
        return mask

    def advance(
        self, t: int, states: Floats, action: Ints, path: Ints, rng: Generator
    ) -> Transition:
        paths = int(path.max()) + 1
        shocks = np.asarray(self.shocks(t, paths, rng))
        if shocks.shape[:1] != (paths,):
            raise ValueError(
                f"at date {t}, shocks must have {paths} rows, not shape {shocks.shape}"
            )
        reward, moved = np.empty(len(states)), np.empty(states.shape)
        for number, name in enumerate(self.actions):
            if len(rows := np.flatnonzero(action == number)):
                own = states.take(rows, axis=0)
                reward[rows], moved[rows] = self._step(
                    t, own, name, shocks.take(path[rows], axis=0)
                )
        return Transition(reward, moved, len(states))

    def is_over(self, states: Floats) -> Bools:
        return np.zeros(len(states), dtype=bool)

    def final_reward(self, states: Floats) -> Floats:
        reward = 0.0 if self.terminal is None else self.terminal(self.columns(states))
        return one_for_each(reward, "the terminal reward", self.dates, self, states)

    def pilot(self, paths: int, rng: Generator) -> Iterator[tuple[Floats, Floats]]:
        """Each path has preferences of its own among the actions, and changes them at its own rate.

        Uniformly random actions would cancel out, and never fill or empty a store.
        """
        states, k = np.tile(self.origin, (paths, 1)), len(self.actions)
        patience = np.exp(rng.uniform(0, np.log(2 * self.dates), paths))
        preference, changes = np.empty((k, paths)), np.ones(paths, dtype=bool)
        reward = np.zeros(paths)
        for t in range(self.dates):
            if t:
                scores = np.where(
                    self.allowed_at(t - 1, states),
                    preference + rng.gumbel(size=preference.shape),
                    -np.inf,
                )
                reward, states, _ = self.advance(
                    t - 1, states, scores.argmax(0), np.arange(paths), rng
                )
                changes = rng.random(paths) * patience < 1
            preference[:, changes] = 3 * rng.standard_normal((k, changes.sum()))
            yield states, reward

    def features(self, t: int, states: Floats) -> Floats:
        return states

    def read(self, states: Any) -> Floats:
        each = zip(columns_in(states, self.names), self.labelled, strict=True)
        return np.column_stack([self._codes(c) if label else c for c, label in each]).astype(float)

    def columns(self, states: Floats) -> State:
        columns: State = {}
        for name, kind, values in zip(self.names, self._kinds, states.T, strict=True):
            if kind == "U":
                codes = np.array(sorted(self._labels))
                labels = np.array([self._labels[code] for code in codes], dtype=object)
                columns[name] = labels[np.searchsorted(codes, values)]
            else:
                # A start of 4 may well go on to 4.5, so a type holds only while the values fit it.
                typed = values.astype({"b": bool, "f": float}.get(kind, int))
                columns[name] = typed if kind == "f" or (typed == values).all() else values.copy()
        return columns

    def _step(
        self, t: int, states: Floats, action: str, shock: NDArray[Any]
    ) -> tuple[Floats, Floats]:
        result = self.step(t, self.columns(states), action, shock)
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping)):
            raise ValueError(
                f"at date {t}, step must give (reward, next state as a dict) for {action!r}"
            )
        reward, following = result
        if set(following) != set(self.names):
            raise ValueError(
                f"at date {t}, the next state must have {list(self.names)}, not {list(following)}"
            )
        moved = np.empty(states.shape)
        for j, name in enumerate(self.names):
            values = (
                self._codes(np.asarray(following[name])) if self.labelled[j] else following[name]
            )
            moved[:, j] = one_for_each(values, f"{name!r} after {action!r}", t, self, states)
        return one_for_each(reward, f"the reward of {action!r}", t, self, states), moved

    def _codes(self, labels: NDArray[Any]) -> Floats:
        """A label's code is its checksum, which is the same in every process and on every day."""
        codes = np.empty(labels.shape)
        for label in set(labels.ravel().tolist()):
            codes[labels == label] = code = float(zlib.crc32(str(label).encode()))
            self._labels[code] = label
        return codes
