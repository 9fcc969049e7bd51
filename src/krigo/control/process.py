"""A decision problem as the solver sees it: states are the rows of a matrix of floats."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from krigo.arrays import Bools, Floats, Ints
from krigo.space.tables import is_named, read_table

MOST_COLUMNS = 50  # of a start


class Transition(NamedTuple):
    reward: Floats
    states: Floats
    transitions: int  # how many were simulated


class Process(Protocol):
    @property
    def actions(self) -> tuple[str, ...]: ...

    @property
    def dates(self) -> int: ...

    @property
    def arms(self) -> int:
        """The most transitions that trying every action in one state takes."""

    @property
    def stages(self) -> int:
        """Decisions are taken at dates 0 to stages − 1."""

    @property
    def names(self) -> tuple[str, ...]:
        """Of the state's columns."""

    @property
    def origin(self) -> Floats:
        """The state at date 0."""

    @property
    def labelled(self) -> Bools:
        """Which columns hold codes that have no order."""

    @property
    def allows_all(self) -> bool:
        """Whether every action is known to be allowed everywhere."""

    def allowed_at(self, t: int, states: Floats) -> Bools:
        """(actions, states): those worth considering, which is at least one for each state."""

    def advance(
        self, t: int, states: Floats, action: Ints, path: Ints, rng: Generator
    ) -> Transition:
        """Rows with the same `path`, numbered from 0 with no gaps, get the same shock."""

    def is_over(self, states: Floats) -> Bools:
        """Where nothing more can be earned."""

    def final_reward(self, states: Floats) -> Floats: ...

    def pilot(self, paths: int, rng: Generator) -> Iterator[tuple[Floats, Floats]]:
        """For each date, states that cover what a good policy might reach, and some rewards.

        Each date after the first costs `paths` transitions.
        """

    def features(self, t: int, states: Floats) -> Floats:
        """The state's columns, and then any functions of it that a model may find useful."""

    def read(self, states: Any) -> Floats:
        """States as the user gives them."""

    def columns(self, states: Floats) -> dict[str, NDArray[Any]]:
        """States as the user knows them."""


def one_for_each(values: Any, what: str, t: int, process: Process, states: Floats) -> Floats:
    """A finite number for each state, or an error that names the date and the state."""
    try:
        numbers = np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise ValueError(f"at date {t}, {what} must be numbers, not {values!r:.80}") from None
    if numbers.shape not in [(), (len(states),)]:
        raise ValueError(
            f"at date {t}, {what} must have shape ({len(states)},), not {numbers.shape}"
        )
    numbers = np.broadcast_to(numbers, len(states))
    if not np.isfinite(numbers).all():
        row = int(np.isfinite(numbers).argmin())
        raise ValueError(
            f"at date {t}, {what} is {numbers[row]} in {state_text(process, states[row])}"
        )
    return numbers


def columns_in(states: Any, names: Sequence[str], **defaults: float) -> list[NDArray[Any]]:
    """A table's columns, or a row's. A single value serves for every state."""
    if hasattr(states, "keys"):
        cells = {name: np.atleast_1d(states[name]) for name in set(names) & set(states.keys())}
        states = {name: cell.item() if cell.size == 1 else cell for name, cell in cells.items()}
    count, found = read_table(states if is_named(states) else {}, names)
    if missing := [name for name in names if name not in found | defaults]:
        raise ValueError(f"the states have no column {missing[0]!r}: they need {list(names)}")
    return [found[name] if name in found else np.full(count, defaults[name]) for name in names]


def state_text(process: Process, state: Floats) -> str:
    columns = process.columns(state[None])
    return f"the state { {name: column.tolist()[0] for name, column in columns.items()} }"
