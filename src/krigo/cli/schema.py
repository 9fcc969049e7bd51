"""The keys of a study file and their types. The space and the goal check the values themselves."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from krigo.optimize import Maximize, Minimize
from krigo.ranking import Rank
from krigo.space import Choice, Integer, Linear, Real, Space

Count = Annotated[int, Field(ge=1)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]

_SHARED = {"objective", "initial", "replicates"}
_OPTIMIZING = {"limits", "deterministic", "acquisition"}
_RANKING = {"alternatives", "maximize", "paired", "costs", "tolerance", "rule", "on_error"}
_RUNNING = {"templates", "result", "workers", "timeout", "retry_codes", "retries", "retry_wait"}


def _simple(value: Any) -> Any:
    if not isinstance(value, str | int | float):
        raise ValueError("a choice is text in quotes, a number, true or false")
    return value


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class VariableTable(Table):
    low: float | None = None
    high: float | None = None
    type: Literal["real", "integer"] = "real"
    log: bool = False
    step: float | None = None
    choices: list[Annotated[Any, AfterValidator(_simple)]] | None = None
    ordered: bool = False
    when: dict[str, Any] | None = None

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        given = self.model_fields_set
        if self.choices is None and not {"low", "high"} <= given:
            raise ValueError("give both `low` and `high`, or `choices`")
        if self.choices is None and "ordered" in given:
            raise ValueError("`ordered` goes with `choices`: remove it")
        if "choices" in given and (stray := given - {"choices", "ordered", "when"}):
            raise ValueError(f"`{min(stray)}` does not go with `choices`: remove one of them")
        return self

    def variable(self) -> Real | Integer | Choice:
        if self.choices is not None:
            return Choice(self.choices, self.ordered, self.when)
        kind = Integer if self.type == "integer" else Real
        return kind(**self.model_dump(exclude={"type"}, exclude_unset=True))


class LimitTable(Table):
    low: float | None = None
    high: float | None = None


class ConstraintTable(LimitTable):
    coefficients: dict[str, float]
    equals: float | None = None


class StudyTable(Table):
    """The whole file. An option of the goal that is left out takes the goal's own default."""

    goal: Literal["minimize", "maximize", "rank"]
    variables: dict[str, VariableTable]
    constraints: list[ConstraintTable] = []
    budget: Count | None = None
    seed: Annotated[int, Field(ge=0)] | None = None

    objective: str | None = None
    initial: Count | None = None
    replicates: Count | None = None

    limits: dict[str, LimitTable] = {}
    deterministic: bool | None = None
    acquisition: str | None = None

    alternatives: list[str] | None = None
    maximize: bool | None = None
    paired: bool | None = None
    costs: dict[str, float] | None = None
    tolerance: float | None = None
    rule: str | None = None
    on_error: Literal["stop", "drop"] | None = None

    command: Annotated[list[str], Field(min_length=1)] | None = None
    templates: list[str] = []
    result: str | None = None
    workers: Count = 1
    timeout: Seconds | None = None
    retry_codes: list[Annotated[int, Field(ge=1, le=255)]] = []
    retries: Annotated[int, Field(ge=0)] = 3
    retry_wait: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 10.0

    @model_validator(mode="after")
    def _keys_go_together(self) -> Self:
        given, ranking = self.model_fields_set, self.goal == "rank"
        if stray := given & (_OPTIMIZING if ranking else _RANKING):
            raise ValueError(f'{min(stray)}: it does not go with goal = "{self.goal}"; remove it')
        if ranking and self.alternatives is None:
            raise ValueError('alternatives: a ranking needs them, as in alternatives = ["a", "b"]')
        if self.command is None and (stray := given & _RUNNING):
            raise ValueError(f"{min(stray)}: it needs a `command`; add one, or remove this key")
        if self.command is not None and self.budget is None:
            raise ValueError("budget: a study with a command needs one, as in budget = 40")
        return self

    def to_space(self) -> Space:
        variables = {name: table.variable() for name, table in self.variables.items()}
        return Space(variables, [Linear(**table.model_dump()) for table in self.constraints])

    def to_goal(self) -> Minimize | Maximize | Rank:
        options = self.model_dump(include=_SHARED | _OPTIMIZING | _RANKING, exclude_unset=True)
        if self.goal == "rank":
            return Rank(**options)
        options["limits"] = {name: (own.low, own.high) for name, own in self.limits.items()} or None
        return Minimize(**options) if self.goal == "minimize" else Maximize(**options)
