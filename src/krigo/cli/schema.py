"""The keys of a study file and their types."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from krigo.calibration import Calibrate
from krigo.cli.programs.patterns import compiled
from krigo.cli.tables import read_candidates, read_descriptors, read_observed
from krigo.optimize import Explore, Maximize, Minimize, Pareto
from krigo.ranking import Rank
from krigo.space import AtMost, Choice, Exclude, Integer, Linear, Real, Space
from krigo.space.distributed import Distributed
from krigo.trials.measures import measures_from_data

StudyGoal = Minimize | Maximize | Pareto | Rank | Calibrate | Explore
Count = Annotated[int, Field(ge=1)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]

_SHARED = {"initial", "replicates", "possible", "limits", "paired", "tolerance"}
_SINGLE = _SHARED | {"objective"}
_DECIDING = {"measures", "fidelity"}
_OPTIMIZING = _SINGLE | _DECIDING | {"deterministic", "acquisition", "context"}
_RANKING = {"alternatives", "maximize", "confidence", "indifference", "costs", "rule", "on_error"}
# Each goal's class, and the keys that it takes.
_GOALS: dict[str, tuple[type[StudyGoal], set[str]]] = {
    "minimize": (Minimize, _OPTIMIZING),
    "maximize": (Maximize, _OPTIMIZING),
    "pareto": (Pareto, _SHARED | _DECIDING | {"objectives", "deterministic"}),
    "rank": (Rank, _SINGLE | _DECIDING | _RANKING),
    "explore": (Explore, _SINGLE - {"paired"} | {"deterministic"}),
    "calibrate": (Calibrate, {"observed", "series", "sd"}),
}
_OF_GOALS = set.union(*(keys for _, keys in _GOALS.values()))
_RUNNING = {
    "templates",
    "result",
    "patterns",
    "workers",
    "timeout",
    "time_limit",
    "retry_codes",
    "retries",
    "retry_wait",
}


def _simple(value: Any) -> Any:
    if not isinstance(value, str | int | float):
        raise ValueError("a choice is text in quotes, a number, true or false")
    return value


def _name(value: Any) -> Any:
    if type(value) not in (str, int, float):
        raise ValueError("an alternative is text in quotes, or a number")
    return value


def _pattern(text: str) -> str:
    return compiled(text).pattern


class TomlTable(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class VariableTable(TomlTable):
    low: float | None = None
    high: float | None = None
    type: Literal["real", "integer"] = "real"
    log: bool = False
    step: float | None = None
    choices: list[Annotated[Any, AfterValidator(_simple)]] | None = None
    ordered: bool = False
    when: dict[str, Any] | None = None
    descriptors: str | None = None
    earlier: Annotated[Any, AfterValidator(_simple)] = None
    distribution: str | None = None
    parameters: dict[str, float] = {}

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        given = self.model_fields_set
        if given & {"distribution", "parameters"}:
            if self.distribution is None or given - {"distribution", "parameters"}:
                raise ValueError("`distribution` goes with its `parameters`, and with nothing else")
            return self
        if self.choices is None and not {"low", "high"} <= given:
            raise ValueError("give both `low` and `high`, or `choices`")
        if self.choices is None and (stray := given & {"ordered", "descriptors"}):
            raise ValueError(f"`{min(stray)}` goes with `choices`: remove it")
        if "choices" in given and (stray := given & {"low", "high", "type", "log", "step"}):
            raise ValueError(f"`{min(stray)}` does not go with `choices`: remove one of them")
        return self

    def variable(
        self, name: str, folder: Path, headings: dict[str, str], remarks: list[str]
    ) -> Real | Integer | Choice:
        if self.distribution is not None:
            return Distributed.named(name, self.distribution, self.parameters)
        if self.choices is None:
            kind = Integer if self.type == "integer" else Real
            return kind(**self.model_dump(exclude={"type"}, exclude_unset=True))
        table = self.descriptors and read_descriptors(
            folder / self.descriptors, name, self.choices, headings, remarks
        )
        return Choice(self.choices, self.ordered, self.when, table, self.earlier)


class LimitTable(TomlTable):
    low: float | None = None
    high: float | None = None


class MeasureTable(TomlTable):
    quantile: float | None = None
    cvar: float | None = None

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if len(self.model_fields_set) != 1:
            raise ValueError("give either `quantile` or `cvar`")
        return self


class FidelityTable(TomlTable):
    levels: list[Annotated[Any, AfterValidator(_simple)]]
    costs: list[float]

    @model_validator(mode="after")
    def _has_a_cost_for_each(self) -> Self:
        if not len(self.costs) == len(self.levels) == len(set(self.levels)):
            raise ValueError("give distinct `levels`, and one of the `costs` for each")
        return self


class ConstraintTable(LimitTable):
    coefficients: dict[str, float] | None = None
    equals: float | None = None
    exclude: dict[str, Any] | None = None
    at_most: Count | None = None
    of: list[str] | None = None

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        given = self.model_fields_set
        is_linear = {"coefficients"} == given - {"low", "high", "equals"}
        if not (is_linear or given in ({"exclude"}, {"at_most", "of"})):
            raise ValueError(
                "give `coefficients` with `low`, `high` or `equals`; or `exclude`; or `at_most` "
                "with `of`. Each constraint has a [[constraints]] heading of its own"
            )
        return self

    def constraint(self) -> Linear | Exclude | AtMost:
        if self.exclude is not None:
            return Exclude(self.exclude)
        if self.at_most is not None:
            return AtMost(self.at_most, self.of or [])
        return Linear(**self.model_dump(exclude_unset=True))


class StudyTable(TomlTable):
    """The whole file. An option of the goal that is left out takes the goal's own default."""

    goal: Literal["minimize", "maximize", "pareto", "rank", "calibrate", "explore"]
    variables: dict[str, VariableTable] = {}
    context: dict[str, VariableTable] = {}
    constraints: list[ConstraintTable] = []
    candidates: str | None = None
    budget: Count | None = None
    seed: Annotated[int, Field(ge=0)] | None = None

    objective: str | None = None
    objectives: dict[str, Literal["min", "max"]] | None = None
    initial: Count | None = None
    replicates: Count | None = None
    paired: bool | None = None
    tolerance: float | None = None
    possible: dict[str, LimitTable] = {}
    columns: dict[str, str] = {}
    measures: dict[str, MeasureTable] = {}
    fidelity: dict[str, FidelityTable] = {}

    limits: dict[str, LimitTable] = {}
    deterministic: bool | None = None
    acquisition: str | None = None

    alternatives: list[Annotated[Any, AfterValidator(_name)]] | None = None
    confidence: float | None = None
    indifference: float | None = None
    maximize: bool | None = None
    costs: dict[str, float] | None = None
    rule: str | None = None
    on_error: Literal["stop", "drop"] | None = None

    observed: str | None = None
    series: Annotated[list[str], Field(min_length=1)] | None = None
    sd: float | dict[str, float] | None = None

    command: Annotated[list[str], Field(min_length=1)] | None = None
    templates: list[str] = []
    result: str | None = None
    patterns: dict[str, Annotated[str, AfterValidator(_pattern)]] = {}
    workers: Count = 1
    timeout: Seconds | None = None
    time_limit: Seconds | None = None
    retry_codes: list[Annotated[int, Field(ge=1, le=255)]] = []
    retries: Annotated[int, Field(ge=0)] = 3
    retry_wait: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 10.0

    @model_validator(mode="after")
    def _keys_go_together(self) -> Self:
        given, ranking = self.model_fields_set, self.goal == "rank"
        if stray := given & (_OF_GOALS - _GOALS[self.goal][1]):
            raise ValueError(f'{min(stray)}: it does not go with goal = "{self.goal}"; remove it')
        if not ranking and not self.variables:
            raise ValueError(f"variables: it is missing; for example, {EXAMPLES['variables']}")
        if shared := self.variables.keys() & self.context.keys():
            raise ValueError(f"context.{min(shared)}: it is among the variables too; remove one")
        if self.goal == "pareto" and self.objectives is None:
            raise ValueError(f"objectives: it is missing; for example, {EXAMPLES['objectives']}")
        for key in sorted({"observed", "series"} - given) if self.goal == "calibrate" else ():
            raise ValueError(f"{key}: it is missing; for example, {EXAMPLES[key]}")
        if self.goal == "calibrate" and (stray := given & {"patterns", "candidates"}):
            raise ValueError(f'{min(stray)}: it does not go with goal = "calibrate"; remove it')
        if ranking and self.alternatives is None:
            raise ValueError('alternatives: a ranking needs them, as in alternatives = ["a", "b"]')
        if self.command is None and (stray := given & _RUNNING):
            raise ValueError(f"{min(stray)}: it needs a `command`; add one, or remove this key")
        if self.command is not None and not given & {
            "budget",
            "tolerance",
            "confidence",
            "time_limit",
        }:
            raise ValueError("budget: a study with a command needs one, as in budget = 40")
        return self

    def to_space(self, folder: Path, remarks: list[str]) -> Space:
        """`folder` is where its tables are. A remark is added on how each was read."""
        tables = self.variables | self.context
        variables = {
            name: table.variable(name, folder, self.columns, remarks)
            for name, table in tables.items()
        }
        constraints, table = [table.constraint() for table in self.constraints], None
        if self.candidates is not None:
            outputs = self.to_goal(folder).trial_spec.outputs
            table = read_candidates(
                folder / self.candidates, Space(variables), outputs, self.columns, remarks
            )
        return Space(variables, constraints, candidates=table)

    def to_goal(self, folder: Path) -> StudyGoal:
        if self.observed and self.series:
            observed, sds = read_observed(folder / self.observed, self.series, self.sd)
            return Calibrate(observed, sd=sds)
        options = self.model_dump(include=_OF_GOALS, exclude_unset=True)
        for key in {"limits", "possible"} & options.keys():
            options[key] = {
                name: (r["low"], r["high"]) for name, r in self.model_dump()[key].items()
            }
        if "measures" in options:
            options["measures"] = measures_from_data(options["measures"])
        if "fidelity" in options:
            each = self.fidelity.items()
            options["fidelity"] = {n: dict(zip(f.levels, f.costs, strict=True)) for n, f in each}
        if "context" in options:
            options["context"] = list(self.context)
        if self.costs and self.alternatives:  # TOML's keys are text
            names = {str(name): name for name in self.alternatives}
            options["costs"] = {names.get(key, key): cost for key, cost in self.costs.items()}
        return _GOALS[self.goal][0](**options)


EXAMPLES: dict[str | int, str] = {
    "goal": 'goal = "minimize"',
    "command": 'command = ["./solver", "--angle", "{angle}"]',
    "variables": 'angle = { low = 0.0, high = 15.0 } or model = { choices = ["a", "b"] }, '
    "under [variables]",
    "context": "demand = { low = 20.0, high = 70.0 }, under [context]",
    "objectives": 'objectives = { yield = "max", cost = "min" }',
    "observed": 'observed = "measured.csv"',
    "series": 'series = ["cases", "deaths"], which are columns of that table',
    "limits": "stress = { high = 250 }, under [limits]",
    "possible": "value = { low = 0, high = 100 }, under [possible]",
    "measures": "wait = { quantile = 0.95 }, under [measures]",
    "fidelity": 'mesh = { levels = ["coarse", "fine"], costs = [1, 20] }, under [fidelity]',
    "columns": 'value = "Yield (%)", under [columns]',
    "patterns": "value = 'Total drag', under [patterns]",
    "constraints": "coefficients = { a = 1, b = 1 } and high = 10, under [[constraints]]",
}
