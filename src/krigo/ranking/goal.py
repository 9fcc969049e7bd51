"""`Rank`: the settings of a ranking, checked and turned into a strategy."""

import math
import reprlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, Field, dataclass, fields
from typing import Any, Literal, Self, TypeVar

import numpy as np

from krigo.arrays import Floats
from krigo.checks import (
    ChecksOptions,
    check_between,
    check_choice,
    check_count,
    check_flag,
    check_limits,
    check_positive,
    check_ranges,
    check_takes,
)
from krigo.gp import GP
from krigo.models.levels import Levels
from krigo.models.separate import Separate
from krigo.ranking import planning
from krigo.ranking.integrated import Integrated
from krigo.ranking.pointwise import CRITERIA, Criterion, Pointwise, checked
from krigo.ranking.rules import LatinHypercube, Rule, Uniform
from krigo.ranking.selection.setup import SelectionSetup
from krigo.ranking.selection.strategy import SelectionStrategy
from krigo.ranking.setup import RankingSetup
from krigo.ranking.strategy import RankStrategy
from krigo.search.weights import Weights, domain_of, stored_weights
from krigo.space import Space
from krigo.trials import Name, TrialSpec
from krigo.trials.fidelity import Fidelities, FidelityLike
from krigo.trials.goal import MOST_SITES_IN_ALL, MOST_SITES_OF_ONE, Strategy
from krigo.trials.measures import (
    Measures,
    measures_from_data,
    measures_to_data,
    tails_of,
    worse_side,
)

T = TypeVar("T")

# Those that are not pointwise.
_RULES: dict[str, Callable[[], Rule]] = {
    "integrated": Integrated,
    "uniform": Uniform,
    "lhs": LatinHypercube,
}
_NEED_INPUTS = ("weights", "tolerance", "models", "rule", "gamma", "epsilon")
_LEARNED = GP(kernel="auto")
_MOST_ALTERNATIVES, _MOST_WITHOUT_INPUTS = 100, 5000
_MOST_ADDED = 1_000_000  # trials


@dataclass(frozen=True, eq=False)
class Rank(ChecksOptions):
    """The goal of learning which alternative has the best mean at every input.

    Args:
        alternatives: Their names, as text or numbers.
        maximize: Whether the highest mean wins, rather than the lowest.
        paired: Whether alternatives run on the same random numbers. By default, trials at one
            point may share a seed. With True, one trial runs several. False forbids it, and
            takes a log's rows at one point to be independent.
        objective: The output that counts, when simulators return a dict.
        limits: (low, high) for the means of other outputs by name, with None for an open side.
        confidence: Without inputs, stop once the answer is this sure to be good enough.
        indifference: By how much such an answer may fall short of the best.
        weights: How much each input matters: a density, as a function of the variables, or a
            table of typical inputs. By default all matter alike, or in a study that is only a log,
            as often as they occur there.
        costs: What a sample of each alternative takes from the budget, by default 1. The
            default rule and "gap-sur" weigh it against the gain.
        tolerance: Stop once the expected loss is this low, and fresh samples have confirmed it.
        models: A `GP` for all alternatives, or for some by name.
        rule: The name of a rule, or a function that scores `Candidates`.
        initial: How many samples the initial design takes, over all alternatives.
        replicates: Samples in each trial. By default they grow with the budget.
        gamma: c in the exploration weight c √(log k) of the UCB and ALC rules, for all
            alternatives or by name.
        epsilon: The chance that a trial is chosen at random.
        on_error: Whether a sample that raises or is not finite should "stop" the study, or
            "drop" out of it.
        possible: (low, high) for outputs by name. A result outside is a mistake, and is refused.
        measures: A `Quantile` or `CVaR` for outputs by name, which then counts and not the mean.
        fidelity: One more variable, with the cost of a sample at each of its levels. The last
            level counts, and one whose cost is None has only past results.
    """

    alternatives: Sequence[Name]
    _: KW_ONLY
    maximize: bool = False
    paired: bool | None = None
    objective: str = "value"
    limits: Mapping[str, tuple[float | None, float | None]] | None = None
    confidence: float | None = None
    indifference: float | None = None
    weights: Weights = None
    costs: Mapping[Name, float] | None = None
    tolerance: float | None = None
    models: GP | Mapping[Name, GP] | None = None
    rule: str | Criterion = "integrated"
    initial: int | None = None
    replicates: int | None = None
    gamma: float | Mapping[Name, float] = 1.0
    epsilon: float = 0.0
    on_error: Literal["stop", "drop"] = "stop"
    possible: Mapping[str, tuple[float | None, float | None]] | None = None
    measures: Measures = None
    fidelity: FidelityLike = None

    def __post_init__(self) -> None:
        given = () if isinstance(self.alternatives, str) else self.alternatives
        names = tuple(name.item() if isinstance(name, np.generic) else name for name in given)
        are_names = all(name if isinstance(name, str) else _is_finite(name) for name in names)
        if not are_names or min(len(set(names)), len(set(map(str, names)))) < max(2, len(names)):
            raise ValueError(
                f"a ranking needs two or more alternatives with distinct names or numbers, such as "
                f"['wait', 'act'], not {reprlib.repr(names or self.alternatives)}"
            )
        if len(names) > _MOST_WITHOUT_INPUTS:
            raise ValueError(
                f"a ranking takes at most {_MOST_WITHOUT_INPUTS:,} alternatives, not {len(names):,}"
            )
        object.__setattr__(self, "alternatives", names)
        if callable(self.rule):
            check_takes("rule", self.rule, "candidates")
        else:
            check_choice("rule", self.rule, [*_RULES, *CRITERIA])
        check_choice("on_error", self.on_error, ("stop", "drop"))
        for option in ("initial", "replicates"):
            if (count := getattr(self, option)) is not None:
                object.__setattr__(self, option, check_count(option, count, least=1))
        if self.tolerance is not None:
            check_positive("tolerance", self.tolerance)
        check_flag("maximize", self.maximize)
        if self.paired is not None:
            check_flag("paired", self.paired)
        if self.indifference is not None:
            check_positive("indifference", self.indifference)
        if self.confidence is not None:
            check_between("confidence", self.confidence, 0.5, 1 - 1e-9)
            if self.indifference is None:
                raise ValueError("confidence needs an indifference: the least gap that matters")
        limits = check_limits(self.objective, self.limits)
        if limits and self.rule not in list(_RULES):
            raise ValueError(f"limits take only the rules {', '.join(_RULES)}")
        if limits and self.confidence is not None:
            raise ValueError("limits take no confidence, which a mean on a limit would never reach")
        if self.paired and self.rule == "lhs":
            raise ValueError("the rule 'lhs' shares samples out unequally, which pairing cannot")
        check_between("epsilon", self.epsilon, 0, 1)
        for name, cost in self._each("costs", self.costs, 1.0).items():
            check_positive(f"the cost of {name!r}", cost)
        for gamma in self._each("gamma", self.gamma, 1.0).values():
            check_between("gamma", gamma, 0, math.inf)
        if not all(isinstance(m, GP) for m in self._each("models", self.models, _LEARNED).values()):
            raise TypeError(f"models must be a GP or a dict of them, not {self.models!r}")
        self.trial_spec.check_replicates(self.replicates or math.inf, "replicates is too low")
        if self.fidelity and (self.rule != "integrated" or not self.trial_spec.most_added):
            raise ValueError("fidelity takes only the default rule and models")

    @property
    def trial_spec(self) -> TrialSpec:
        costs = self._each("costs", self.costs, 1.0)
        models = self._each("models", self.models, _LEARNED).values()
        limits = check_ranges("limits", self.limits)
        worse = {self.objective: self._sign} | {n: worse_side(*limits[n]) for n in limits}
        return TrialSpec(
            costs,
            (self.objective, *(self.limits or ())),
            self.on_error,
            min(MOST_SITES_IN_ALL, MOST_SITES_OF_ONE * len(costs)),
            bool(self.paired),
            check_ranges("possible", self.possible),
            MOST_SITES_OF_ONE,
            shares_seeds=self.paired is None,
            most_added=_MOST_ADDED * planning.are_default(models, _LEARNED),
            tails=tails_of(self.measures, worse),
            fidelities=Fidelities.of(self.fidelity),
        )

    @property
    def identity(self) -> dict[str, Any]:
        return {
            "kind": "rank",
            "alternatives": sorted(self.alternatives, key=str),
            "objective": self.objective,
            "maximize": self.maximize,
            "paired": bool(self.paired),
        } | self.trial_spec.measures_identity

    def to_data(self, space: Space) -> dict[str, Any]:
        models = self._each("models", self.models, _LEARNED)
        return vars(self) | {
            "weights": stored_weights(space, self.weights),
            "costs": self.trial_spec.costs,
            "limits": self.limits and dict(self.limits),
            "possible": self.possible and dict(self.possible),
            "gamma": self._each("gamma", self.gamma, 1.0),
            "measures": measures_to_data(self.measures),
            "fidelity": (levels := Fidelities.of(self.fidelity)) and levels.to_data(),
            "models": {name: vars(model) for name, model in models.items()},
        }

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        models = {name: GP(**model) for name, model in data["models"].items()}
        data.update(models=models, weights=data["weights"]["table"])
        data.update(measures=measures_from_data(data.get("measures")))
        return cls(**data)

    def strategy(self, space: Space, budget: int | None, seed: int) -> Strategy[Any]:
        if self.fidelity and space.dimension == 1:
            raise ValueError("fidelity needs a ranking with inputs")
        if not space.dimension:
            return self._selection(space, budget, seed)
        if self.confidence is not None or self.indifference is not None:
            raise ValueError(
                "confidence and indifference are for a ranking without inputs; "
                "with inputs, give a tolerance"
            )
        if (count := len(self.alternatives)) > _MOST_ALTERNATIVES:
            raise ValueError(
                f"with inputs, a ranking takes at most {_MOST_ALTERNATIVES} alternatives, "
                f"not {count}"
            )
        if self.paired and count > planning.MOST_JOINT:
            raise ValueError(
                f"paired=True takes at most {planning.MOST_JOINT} alternatives, not {count}"
            )
        if self.rule == "lhs" and budget is None:
            raise ValueError("the rule 'lhs' plans the whole design at once, so it needs a budget")
        spec, models = self.trial_spec, self._each("models", self.models, _LEARNED).values()
        costs = spec.costs_at_last_level
        least_samples = planning.samples_to_confirm(spec, models, self.replicates)
        # A budget that confirming would use up is better spent by the rule.
        can_confirm = budget is None or costs @ least_samples <= 0.8 * budget
        rule = self._rule(space, costs)
        model = planning.objective_model(space, spec, models, _LEARNED, self._sign)
        is_joint = not isinstance(model, Separate)
        setup = RankingSetup(
            (model, *planning.limited_models(space, spec, _LEARNED)),
            domain_of(space, self.weights),
            planning.replication_schedule(
                space,
                spec,
                budget,
                initial=self.initial,
                replicates=self.replicates,
                may_stop_early=self.tolerance is not None,
                joint=(is_joint and rule.checks_itself) or bool(self.paired),
            ),
            tuple(costs.tolist()),
            math.inf if budget is None else budget,
            seed,
            self.tolerance if can_confirm else None,
            least_samples,
            check_ranges("limits", self.limits),
            # Only the default rule runs a part of the alternatives in a paired trial.
            least_cost=spec.fewest_replicates
            * (costs.sum() if self.paired and not rule.checks_itself else costs.min()),
            paired=bool(self.paired),
            shares_seeds=bool(self.paired)
            or (self.paired is None and is_joint and rule.checks_itself),
            log_models=planning.log_models(space, spec, self._sign),
            levels=Levels.of(space, spec),
            has_weights=self.weights is not None or bool(space.function_constraints),
        )
        return RankStrategy(space, spec, setup, rule, self.epsilon)

    def _selection(self, space: Space, budget: int | None, seed: int) -> SelectionStrategy:
        for option in fields(self):
            if option.name in _NEED_INPUTS and not _is_default(getattr(self, option.name), option):
                raise ValueError(f"{option.name} needs a ranking with inputs")
        setup = SelectionSetup(
            space=space,
            spec=self.trial_spec,
            sign=self._sign,
            limits=check_ranges("limits", self.limits),
            paired=bool(self.paired),
            budget=math.inf if budget is None else budget,
            initial=self.initial,
            replicates=self.replicates,
            confidence=self.confidence,
            indifference=self.indifference or 0.0,
            seed=seed,
        )
        return SelectionStrategy(setup)

    @property
    def _sign(self) -> float:
        return -1.0 if self.maximize else 1.0

    def _each(self, option: str, given: T | Mapping[Name, T] | None, default: T) -> dict[Name, T]:
        if not isinstance(given, Mapping):
            return dict.fromkeys(self.alternatives, default if given is None else given)
        known = set(self.alternatives)
        if unknown := [name for name in given if name not in known]:
            raise ValueError(f"{option} names {unknown[0]!r}, but there are {self.alternatives}")
        return {name: given.get(name, default) for name in self.alternatives}

    def _rule(self, space: Space, costs: Floats) -> Rule:
        rule, gamma = self.rule, np.array(list(self._each("gamma", self.gamma, 1.0).values()))
        if callable(rule):
            return Pointwise(
                getattr(rule, "__name__", "custom"), checked(rule, space), costs, gamma
            )
        return _RULES[rule]() if rule in _RULES else Pointwise(rule, CRITERIA[rule], costs, gamma)


def _is_finite(name: object) -> bool:
    return type(name) in (int, float) and math.isfinite(name)  # type: ignore[arg-type]


def _is_default(value: Any, option: Field[Any]) -> bool:
    """A file gives some options back with a value for each alternative."""
    if isinstance(value, Mapping) and option.name in ("models", "gamma"):
        return all(own in (_LEARNED, option.default) for own in value.values())
    return value is None or (isinstance(value, str | float | int) and value == option.default)
