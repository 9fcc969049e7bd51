"""`Minimize` and `Maximize`: an optimization's settings, checked and turned into a strategy."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

from krigo import gp
from krigo.arrays import Floats
from krigo.checks import (
    check_between,
    check_choice,
    check_limits,
    check_positive,
    check_takes,
)
from krigo.models.fantasy import Imputation
from krigo.models.feasibility import Output
from krigo.optimize.classic import (
    ExpectedImprovement,
    Forecast,
    LowerConfidenceBound,
    Plus,
    ProbabilityOfImprovement,
    UserAcquisition,
)
from krigo.optimize.context.loss import loss_for_stopping
from krigo.optimize.context.rule import ContextRule
from krigo.optimize.context.strategy import ContextStrategy
from krigo.optimize.default import DefaultRule
from krigo.optimize.options import DecisionGoal
from krigo.optimize.recommend import CRITERIA
from krigo.optimize.rules import AcquisitionRule
from krigo.optimize.stopping import loss_of_answer
from krigo.optimize.strategy import OptimizeStrategy
from krigo.search.contexts import Contexts
from krigo.search.weights import Weights, stored_weights
from krigo.space import Space, SpaceLike, as_space
from krigo.space.listed import within_limits
from krigo.trials import Strategy, TrialSpec
from krigo.trials.measures import measures_from_data

# Each acquisition's rule, made from the exploration ratio.
_RULES: dict[str, Callable[[float], AcquisitionRule]] = {
    "auto": lambda ratio: DefaultRule(),
    "expected-improvement": lambda ratio: ExpectedImprovement(),
    "expected-improvement-plus": lambda ratio: Plus(ExpectedImprovement(), ratio),
    "expected-improvement-per-second": lambda ratio: ExpectedImprovement(per_second=True),
    "expected-improvement-per-second-plus": lambda ratio: Plus(
        ExpectedImprovement(per_second=True), ratio
    ),
    "lower-confidence-bound": lambda ratio: LowerConfidenceBound(),
    "probability-of-improvement": lambda ratio: ProbabilityOfImprovement(),
}
_PENDING = ("clipped-model-prediction", "model-prediction", "max-observed", "min-observed")


@dataclass(frozen=True, eq=False, kw_only=True)
class Optimize(DecisionGoal):
    """What `Minimize` and `Maximize` share. The former describes the options."""

    sign: ClassVar[float]  # −1 to maximise

    objective: str = "value"
    context: SpaceLike | Sequence[str] | None = None
    weights: Weights = None
    acquisition: str | Callable[[Forecast], Floats] = "auto"
    exploration_ratio: float = 0.5
    model: gp.GP | None = None
    criterion: str = "auto"
    alpha: float = 0.01
    pending: str = _PENDING[0]

    def __post_init__(self) -> None:
        if callable(self.acquisition):
            check_takes("acquisition", self.acquisition, "forecast")
        else:
            check_choice("acquisition", self.acquisition, _RULES)
        check_choice("criterion", self.criterion, CRITERIA)
        check_choice("pending", self.pending, _PENDING)
        check_positive("exploration_ratio", self.exploration_ratio)
        check_between("alpha", self.alpha, 1e-12, 0.5)
        super().__post_init__()
        if not isinstance(self.model, gp.GP | None):
            raise TypeError(f"model must be a GP, not {self.model!r}")
        if self._outputs()[0].deterministic and _has_given_noise(self.model):
            raise ValueError("the objective cannot both be deterministic and have a noise_sd")
        if self.model is not None and self.fidelity:
            raise ValueError("model does not go with a fidelity: leave it out")
        if not self._context_names:
            if self.weights is not None:
                raise ValueError("weights says which contexts matter, so it needs a context")
            return
        for name, usual in [
            ("acquisition", "auto"),
            ("criterion", "auto"),
            ("pending", _PENDING[0]),
        ]:
            if getattr(self, name) != usual:
                raise ValueError(f"{name} does not go with a context: leave it out")

    @property
    def trial_spec(self) -> TrialSpec:
        return replace(super().trial_spec, context=self._context_names, added=self._added_context)

    @property
    def identity(self) -> dict[str, Any]:
        kind = "minimize" if self.sign > 0 else "maximize"
        return {"kind": kind, "objective": self.objective} | self.trial_spec.measures_identity

    def to_data(self, space: Space) -> dict[str, Any]:
        data = super().to_data(space) | {"model": self.model and vars(self.model)}
        del data["context"], data["weights"]
        if names := self._context_names:
            data.update(context=names, weights=stored_weights(space.part(names), self.weights))
        return data

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        data.update(model=data["model"] and gp.GP(**data["model"]))
        data.update(weights=data.get("weights") and data["weights"]["table"])
        data.update(measures=measures_from_data(data.get("measures")))
        if _has_given_noise(data["model"]):  # which decides, where a file has both
            names = [data["objective"], *(data["limits"] or ())]
            said = names if data["deterministic"] is True else data["deterministic"]
            data["deterministic"] = said and [name for name in said if name != names[0]]
        return cls(**data)

    def strategy(self, space: Space, budget: int | None, seed: int) -> Strategy[Any]:
        objective, *limited = self._outputs()
        if self.model is not None:
            objective = objective._replace(spec=self._encoded_model(self.model, space))
            if objective.deterministic is None and self.model.noise_sd not in ("auto", "constant"):
                objective = objective._replace(deterministic=self.model.noise_sd == 0)
        given = space, budget, seed, [objective, *limited]
        if names := self._context_names:
            allowed = within_limits(space, check_limits(self.objective, self.limits))
            contexts = Contexts.of(allowed, names, self.weights)
            loss = partial(loss_for_stopping, contexts, seed)
            return self._strategy(
                ContextStrategy, *given, loss, rule=ContextRule(contexts, contexts)
            )
        return self._strategy(
            OptimizeStrategy,
            *given,
            partial(loss_of_answer, self.criterion, self.alpha, seed),
            rule=UserAcquisition(self.acquisition)
            if callable(self.acquisition)
            else _RULES[self.acquisition](self.exploration_ratio),
            imputation=self._imputation(),
            criterion=self.criterion,
            alpha=self.alpha,
        )

    @property
    def _added_context(self) -> Space | None:
        return as_space(self.context) if isinstance(self.context, Space | Mapping) else None

    @property
    def _context_names(self) -> tuple[str, ...]:
        names = self._added_context.names if self._added_context else self.context
        if not isinstance(names, list | tuple | None) or not all(
            type(n) is str for n in names or ()
        ):
            raise TypeError(
                f"context must be variables, such as {{'demand': (20.0, 70.0)}}, or a list of "
                f"names in the space, not {self.context!r}"
            )
        return tuple(names or ())

    def _named_outputs(self) -> list[Output]:
        limits = check_limits(self.objective, self.limits)
        limited = (Output(name, *band) for name, band in limits.items())
        return [Output(self.objective, sign=self.sign), *limited]

    def _imputation(self) -> Imputation:
        if self.pending.endswith("observed"):
            return "worst" if (self.pending == "max-observed") == (self.sign > 0) else "best"
        return "clipped" if self.pending.startswith("clipped") else "mean"

    def _encoded_model(self, model: gp.GP, space: Space) -> gp.ModelSpec:
        encoded = replace(model.encoded(space), link=model.link.replace("auto", "identity"))
        if isinstance(trend := encoded.trend, gp.Constant):
            return replace(encoded, trend=gp.Constant(self.sign * trend.value))
        return (
            replace(encoded, trend=lambda x: self.sign * trend(x)) if callable(trend) else encoded
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Minimize(Optimize):
    """The goal of finding the point with the lowest mean.

    Args:
        objective: The output that counts, when the function returns a dict.
        context: Variables that are not ours to set, or the names of such in the space. The answer
            is then `Decisions`: the best decision in every context.
        weights: How much each context matters: a density, as a function of its variables, or a
            table of typical contexts.
        limits: (low, high) for other outputs by name, with None for an open side.
        deterministic: Whether a point always gives the same result: True, False, or the names of
            the outputs that do. By default this is found out, by running a point again.
        acquisition: The name of an acquisition, or a function that scores a `Forecast`.
        exploration_ratio: The "plus" acquisitions move on from a point whose sd is below this
            multiple of the noise.
        initial: How many runs must succeed before the model is used.
        initial_points: Points to run first.
        replicates: Samples in each trial. By default they grow under noise, if the budget is large.
        paired: Compare points on common random numbers.
        tolerance: Stop once the expected loss is this low.
        model: The objective's `GP`. By default its kernel and scale are chosen by evidence.
        criterion: How the point to recommend is chosen; see `Optimum.best`.
        alpha: The level of the bound, for the criteria that use one.
        pending: What stands in for a running trial: the "model-prediction", the
            "clipped-model-prediction" that is no better than the best so far, or the
            "max-observed" or "min-observed" value.
        most_sites: The most points that a model rests on: the best, and a sample of the rest.
        possible: (low, high) for outputs by name. A result outside is a mistake, and is refused.
        measures: A `Quantile` or `CVaR` for outputs by name, which then counts and not the mean.
        fidelity: One more variable, with the cost of a sample at each of its levels. The last
            level counts, and one whose cost is None has only past results.
    """

    sign: ClassVar[float] = 1.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Maximize(Optimize):
    """The goal of finding the point with the highest mean. It takes the options of `Minimize`."""

    sign: ClassVar[float] = -1.0


def _has_given_noise(model: gp.GP | None) -> bool:
    return model is not None and model.noise_sd not in (0, "auto", "constant", "varying")
