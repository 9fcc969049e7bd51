"""`Minimize` and `Maximize`: an optimization's settings, checked and turned into a strategy."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from krigo import gp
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
from krigo.optimize.default import DefaultRule
from krigo.optimize.recommend import CRITERIA
from krigo.optimize.rules import AcquisitionRule
from krigo.optimize.schedule import Schedule
from krigo.optimize.stopping import Tolerance
from krigo.optimize.strategy import OptimizeStrategy
from krigo.search.domain import LARGEST_GRID
from krigo.space import Params, Space, Table
from krigo.trials import TrialSpec, check_sites

_MOST_SITES = 100_000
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
class Optimize(ChecksOptions):
    """What `Minimize` and `Maximize` share. The former describes the options."""

    sign: ClassVar[float]  # −1 to maximise

    objective: str = "value"
    limits: Mapping[str, tuple[float | None, float | None]] | None = None
    deterministic: bool | Collection[str] | None = None
    acquisition: str | Callable[[Forecast], Floats] = "auto"
    exploration_ratio: float = 0.5
    initial: int | None = None
    initial_points: Table | None = None
    replicates: int | None = None
    paired: bool = False
    tolerance: float | None = None
    model: gp.GP | None = None
    criterion: str = "auto"
    alpha: float = 0.01
    pending: str = "clipped-model-prediction"
    most_sites: int = 1000
    possible: Mapping[str, tuple[float | None, float | None]] | None = None

    def __post_init__(self) -> None:
        if callable(self.acquisition):
            check_takes("acquisition", self.acquisition, "forecast")
        else:
            check_choice("acquisition", self.acquisition, _RULES)
        check_choice("criterion", self.criterion, CRITERIA)
        check_choice("pending", self.pending, _PENDING)
        check_positive("exploration_ratio", self.exploration_ratio)
        check_between("alpha", self.alpha, 1e-12, 0.5)
        for option, least in [("initial", 1), ("replicates", 1), ("most_sites", 10)]:
            if (count := getattr(self, option)) is not None or option == "most_sites":
                object.__setattr__(self, option, check_count(option, count, least=least))
        check_flag("paired", self.paired)
        if self.tolerance is not None:
            check_positive("tolerance", self.tolerance)
        if self.paired and all(output.deterministic for output in self._outputs()):
            raise ValueError("paired=True shares random numbers, and deterministic=True has none")
        if not isinstance(self.model, gp.GP | None):
            raise TypeError(f"model must be a GP, not {self.model!r}")
        if self._outputs()[0].deterministic and _has_given_noise(self.model):
            raise ValueError("the objective cannot both be deterministic and have a noise_sd")

    @property
    def trial_spec(self) -> TrialSpec:
        names = tuple(output.name for output in self._outputs())
        possible = check_ranges("possible", self.possible)
        return TrialSpec(
            {"": 1.0},
            names,
            "fail",
            _MOST_SITES,
            possible=possible,
            chooses_replicates=self.replicates is None,
        )

    @property
    def identity(self) -> dict[str, Any]:
        return {"kind": "minimize" if self.sign > 0 else "maximize", "objective": self.objective}

    def to_data(self, space: Space) -> dict[str, Any]:
        deterministic = self.deterministic
        return vars(self) | {
            "limits": self.limits and dict(self.limits),
            "possible": self.possible and dict(self.possible),
            "deterministic": sorted(deterministic)
            if isinstance(deterministic, Collection)
            else deterministic,
            "initial_points": self._given(space),
            "model": self.model and vars(self.model),
        }

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        data.update(model=data["model"] and gp.GP(**data["model"]))
        if _has_given_noise(data["model"]):  # which decides, where a file has both
            names = [data["objective"], *(data["limits"] or ())]
            said = names if data["deterministic"] is True else data["deterministic"]
            data["deterministic"] = said and [name for name in said if name != names[0]]
        return cls(**data)

    def strategy(self, space: Space, budget: int | None, seed: int) -> OptimizeStrategy:
        if not space.dimension:
            raise ValueError("an optimization's space needs at least one variable")
        objective, *limited = self._outputs()
        if self.model is not None:
            objective = objective._replace(spec=self._encoded_model(self.model, space))
            if objective.deterministic is None and self.model.noise_sd not in ("auto", "constant"):
                objective = objective._replace(deterministic=self.model.noise_sd == 0)
        samples, dimension = math.inf if budget is None else budget, int(space.free.sum())
        points = math.inf if (grid := space.grid(LARGEST_GRID)) is None else len(grid)
        schedule = Schedule(samples, dimension, points, self.replicates, self.paired, seed)
        outputs, runs = (objective, *limited), samples / (self.replicates or 1)
        if not schedule.is_free or all(output.deterministic for output in outputs):
            check_sites(runs, space, self.trial_spec)
        if self.paired and schedule.replicates(0) == 1:  # no repeat is needed to show the noise
            outputs = tuple(own._replace(deterministic=bool(own.deterministic)) for own in outputs)
        initial = self.initial or int(max(3, min(2 * dimension + 2, runs / 4)))
        return OptimizeStrategy(
            space=space,
            spec=self.trial_spec,
            outputs=outputs,
            sign=self.sign,
            rule=UserAcquisition(self.acquisition)
            if callable(self.acquisition)
            else _RULES[self.acquisition](self.exploration_ratio),
            given=self._given(space),
            initial=initial,
            least_successes=self.initial or 3,
            imputation=self._imputation(),
            most_sites=self.most_sites,
            schedule=schedule,
            tolerance=None
            if self.tolerance is None
            else Tolerance(self.tolerance, max(3 * initial, 20), self.criterion, self.alpha, seed),
            criterion=self.criterion,
            alpha=self.alpha,
            seed=seed,
        )

    def _outputs(self) -> list[Output]:
        limits = check_limits(self.objective, self.limits)
        outputs = [Output(self.objective), *(Output(name, *band) for name, band in limits.items())]
        deterministic = self.deterministic
        if deterministic is None or isinstance(deterministic, bool):
            return [output._replace(deterministic=deterministic) for output in outputs]
        names = [output.name for output in outputs]
        if (
            isinstance(deterministic, str)
            or not isinstance(deterministic, Collection)
            or set(deterministic) - set(names)
        ):
            raise ValueError(
                f"deterministic must be True, False or some of {names}, not {deterministic!r}"
            )
        return [
            output._replace(deterministic=output.name in deterministic or None)
            for output in outputs
        ]

    def _imputation(self) -> Imputation:
        if self.pending.endswith("observed"):
            return "worst" if (self.pending == "max-observed") == (self.sign > 0) else "best"
        return "clipped" if self.pending.startswith("clipped") else "mean"

    def _encoded_model(self, model: gp.GP, space: Space) -> gp.ModelSpec:
        if model.link in ("log", "logit"):
            raise ValueError(f"an optimization's model cannot have link={model.link!r}")
        encoded = replace(model.encoded(space), link="identity")
        if isinstance(trend := encoded.trend, gp.Constant):
            return replace(encoded, trend=gp.Constant(self.sign * trend.value))
        return (
            replace(encoded, trend=lambda x: self.sign * trend(x)) if callable(trend) else encoded
        )

    def _given(self, space: Space) -> Sequence[Params]:
        if self.initial_points is None:
            return []
        points = [space.check(row) for row in space.rows(self.initial_points)]
        for point in points:
            if not space.feasible(space.encode_point(point)[None])[0]:
                raise ValueError(f"the initial point {point} is outside the space")
        return points


@dataclass(frozen=True, eq=False, kw_only=True)
class Minimize(Optimize):
    """The goal of finding the point with the lowest mean.

    Args:
        objective: The output that counts, when the function returns a dict.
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
    """

    sign: ClassVar[float] = 1.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Maximize(Optimize):
    """The goal of finding the point with the highest mean. It takes the options of `Minimize`."""

    sign: ClassVar[float] = -1.0


def _has_given_noise(model: gp.GP | None) -> bool:
    return model is not None and model.noise_sd not in (0, "auto", "constant", "varying")
