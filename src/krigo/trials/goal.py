"""What a study needs from a task such as ranking. The study itself knows no model."""

import math
import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Protocol, TypeVar, runtime_checkable

import numpy as np

from krigo.arrays import Floats, are_whole
from krigo.space import RESERVED_NAMES, Space
from krigo.trials.fidelity import Fidelities
from krigo.trials.history import History
from krigo.trials.measures import Tail
from krigo.trials.trial import Moments, Name, Proposal, Trial

R_co = TypeVar("R_co", covariant=True)

# Of a ranking's exact models.
MOST_SITES_OF_ONE, MOST_SITES_IN_ALL = 2500, 20_000


@dataclass(frozen=True)
class TrialSpec:
    """How a goal's functions are run, read and paid for."""

    costs: Mapping[Name, float]  # of one sample, for each alternative in order
    outputs: tuple[str, ...]  # those that must be finite numbers; the objective comes first
    # A sample that raises or is not finite stops the study, is dropped, or fails its trial.
    on_error: Literal["stop", "drop", "fail"]
    most_sites: int  # beyond which the strategy would be too slow to use
    paired: bool = False  # whether a result needs every alternative, on the same random numbers
    possible: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # outputs' ranges
    most_of_one: float = math.inf  # sites of any one alternative
    chooses_replicates: bool = False  # so that fewer samples than were asked for will do
    context: tuple[str, ...] = ()  # the variables that are the world's to set
    shares_seeds: bool = False  # whether results with one point and seed may share their noise
    added: Space | None = None  # variables that the goal adds to the study's own
    most_added: int = 0  # trials from elsewhere, if the limits on sites leave those out
    reader: Callable[[Any], Any] | None = None  # from a result of the goal's own form to outputs
    tails: Mapping[str, Tail] = field(default_factory=dict)  # by output
    fidelities: Fidelities | None = None

    def whole_space(self, space: Space) -> Space:
        """With the variables that the goal adds."""
        space = space.joined(self.added) if self.added else space
        return self.fidelities.added_to(space) if self.fidelities else space

    @cached_property
    def modelled(self) -> tuple[str, ...]:
        """For each output, the one in a trial's moments whose mean is what counts."""
        return tuple(self.tails[n].column if n in self.tails else n for n in self.outputs)

    def is_quantile_of_count(self, output: str, moments: Moments) -> bool:
        """As far as one trial shows."""
        if output not in self.tails or self.tails[output].is_mean or output not in moments.outputs:
            return False
        mean, comoment = moments.select(output)
        return are_whole(moments.count, mean, comoment.diagonal())

    @property
    def measures_identity(self) -> dict[str, Any]:
        """A trial keeps only the measures that it was reduced to, so they may not change."""
        columns = sorted(tail.column for tail in self.tails.values())
        return {"measures": columns} if columns else {}

    @cached_property
    def fewest_replicates(self) -> int:
        return max((tail.fewest for tail in self.tails.values()), default=1)

    @cached_property
    def least_left(self) -> int:
        """The samples without which a trial has no result."""
        return max((tail.least_left for tail in self.tails.values()), default=1)

    def least_replicates(self, samples: float, trials: int) -> int:
        """For a trial of krigo's choosing. Larger ones are less biased, but so many are needed."""
        ample = max((tail.ample for tail in self.tails.values()), default=1)
        return max(self.fewest_replicates, int(min(ample, samples / trials)))

    def check_replicates(self, count: float, what: str) -> None:
        for tail in self.tails.values():
            if count < tail.fewest:
                raise ValueError(
                    f"{what}: {tail} takes at least {tail.fewest:,} samples at a time, not "
                    f"{int(count):,}"
                )

    def read(self, returned: Any) -> Any:
        return self.reader(returned) if self.reader else returned

    def check_takes_tables(self) -> None:
        if self.reader:
            raise ValueError(
                "a calibration's results are whole curves, which a row cannot hold: give the study "
                "file a `command`, or in Python use `tell` and `add`"
            )

    def known_in(self, space: Space) -> tuple[str, ...]:
        """The outputs that are columns of the candidates."""
        columns = space.listing.candidates.columns if space.listing else {}
        return tuple(name for name in self.outputs if name in columns)

    def measured_in(self, space: Space) -> "TrialSpec":
        """With only the outputs that a run must give."""
        if not (space.listing and (known := self.known_in(space))):
            return self
        if len(self.costs) > 1:
            raise ValueError(f"in a ranking, {known[0]!r} cannot be a column of the candidates")
        if not (outputs := tuple(name for name in self.outputs if name not in known)):
            raise ValueError(
                f"the candidates have a column {known[0]!r}, which leaves nothing to measure"
            )
        for name in known:
            space.listing.check_known(name)
        return replace(self, outputs=outputs)

    def forgiving(self) -> "TrialSpec":
        """For runs that are marked as failed. Whoever did so has no program to stop and fix."""
        return replace(self, on_error="drop") if self.on_error == "stop" else self

    @cached_property
    def alternatives(self) -> tuple[Name, ...]:
        return tuple(self.costs)

    @cached_property
    def positions(self) -> dict[Name, int]:
        return {name: i for i, name in enumerate(self.costs)}

    @cached_property
    def _only_cost(self) -> float | None:
        first, *others = set(self.costs.values())
        return None if others else first

    def check_names(self, space: Space) -> None:
        """Outputs share a table with the variables and the reserved names."""
        objective, *others = self.outputs
        if not all(isinstance(name, str) and name for name in self.outputs):
            raise TypeError(f"the objective and other outputs need names, not {self.outputs}")
        if stray := self.possible.keys() - set(self.outputs):
            raise ValueError(f"possible names {min(stray)!r}, but the outputs are {self.outputs}")
        for name in [objective] * (objective != "value") + others:
            if name in space.names or name in RESERVED_NAMES:
                raise ValueError(
                    f"an output cannot be named {name!r}: that is a variable, or reserved"
                )

    @cached_property
    def costs_at_last_level(self) -> Floats:
        """Of a sample of each alternative."""
        factor = self.fidelities.cost if self.fidelities else 1.0
        return np.array([factor * cost for cost in self.costs.values()])

    def cost_of(self, trial: Trial | Proposal) -> float:
        """Of one replicate."""
        cost = sum(self.costs[name] for name in trial.alternatives)
        return cost * self.fidelities.cost_at(trial.params) if self.fidelities else cost

    def spent(self, history: History) -> float:
        if self.fidelities:
            costs = map(self.cost_of, history.trials.values())
            return total_cost(costs, map(history.charged, history.trials))
        if self._only_cost is not None:  # there may be thousands of alternatives
            return total_cost([self._only_cost], [history.total])
        return total_cost(self.costs.values(), (history.samples[name] for name in self.costs))


def check_sites(trials: float, space: Space, spec: TrialSpec) -> None:
    """Refuse more distinct points than a study can take. An endless study is checked as it goes."""
    if (
        spec.most_sites < trials < math.inf
        and space.grid(spec.most_sites // len(spec.costs)) is None
    ):
        raise ValueError(
            f"{trials:,.0f} trials would pass the limit of {spec.most_sites:,} sites for this "
            f"study: ask for fewer, or take more replicates in each"
        )


def check_added(trials: int, space: Space, spec: TrialSpec) -> None:
    """Refuse more results from elsewhere than a study can take."""
    if not spec.most_added:
        check_sites(trials, space, spec)
    elif trials > spec.most_added:
        raise ValueError(
            f"{trials:,} trials would pass the limit of {spec.most_added:,} that a study holds in "
            f"memory: give it a random sample of the log's points"
        )


def check_imported_sites(
    known: list[Trial], new: list[Trial], space: Space, spec: TrialSpec
) -> None:
    """Unlike a study's own trials, imported ones may all be of one alternative."""
    check_added(len(known) + len(new), space, spec)
    if spec.most_added or len(known) + len(new) <= spec.most_of_one:
        return
    for name in {name for trial in new for name in trial.alternatives}:
        sites = {repr(t.params) for t in [*known, *new] if name in t.alternatives}
        if len(sites) > spec.most_of_one:
            raise ValueError(
                f"alternative {name!r} would have {len(sites):,} sites, and the limit is "
                f"{spec.most_of_one:,}: leave out `models`, and a log may be far longer"
            )


def total_cost(costs: Iterable[float], samples: Iterable[float]) -> float:
    """The total cost, rounded so that ten samples at 0.1 come to exactly 1."""
    return round(sum(map(operator.mul, costs, samples)), 9)


class Strategy(Protocol[R_co]):
    """Proposes trials from a history and concludes a result from it.

    It may remember work between calls, provided that a new strategy would answer alike.
    """

    def propose(self, history: History, count: int, at_random: bool) -> list[Proposal]:
        """Up to `count` trials within the budget, mindful of those that are pending."""

    def stop_reason(self, history: History) -> str | None:
        """Why no further trial should be asked for, if that is so."""

    def conclude(self, history: History, stop_reason: str | None) -> R_co: ...


@runtime_checkable
class TakesContext(Protocol):
    def propose_in(
        self, context: Mapping[str, Any], history: History, count: int
    ) -> list[Proposal]:
        """As `Strategy.propose`, with some of the context variables at given values."""


class Goal(Protocol[R_co]):
    @property
    def trial_spec(self) -> TrialSpec: ...

    @property
    def identity(self) -> dict[str, Any]:
        """What may not change in a study's life, as plain data. "kind" names the goal's class."""

    def to_data(self, space: Space) -> dict[str, Any]:
        """The settings, for `pack`."""

    def strategy(self, space: Space, budget: int | None, seed: int) -> Strategy[R_co]: ...


def affordable(cost: float, remaining: float, wanted: int) -> int:
    """How many of the wanted samples the rest of a budget pays for."""
    most = remaining / cost + 1e-9
    return wanted if most >= wanted else max(0, int(most))
